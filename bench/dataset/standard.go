package dataset

import "strconv"

// These are the fields that only the format Standard has, or has with other values.

const (
	firstCategory, categories = 10, 5
	// The bids for an auction come within about 170 ms, so some auctions expire before their last.
	longestAuctionMillis = 340
	rareChannels         = 10_000
)

var (
	states      = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	hotChannels = []string{"Apple", "Google", "Facebook", "Baidu"}
)

// State returns one of six.
func (p Person) State() string { return states[max(p.Region, 0)%int64(len(states))] }

// StandardCategory returns one of five numbers from 10, or a closing auction's own number.
func (a Auction) StandardCategory() int64 {
	if a.ID < 0 {
		return a.ID
	}
	return firstCategory + a.Category%categories
}

// Expires returns the time of the last bid that would be valid.
func (a Auction) Expires() int64 {
	r := a.text.field(3)
	return a.Time + r.below(longestAuctionMillis)
}

// Reserve returns the least price at which the seller would sell.
func (a Auction) Reserve() int64 {
	r := a.text.field(4)
	return r.below(1_000_000)
}

// channel numbers the hot channels, which have half of the bids, before the rare ones.
func (b Bid) channel() int64 {
	r, hot := b.text.field(1), int64(len(hotChannels))
	if r.below(2) == 0 {
		return r.below(hot)
	}
	return hot + r.below(rareChannels)
}

// StandardChannel appends one of four well-known names, or one of 10,000 others.
func (b Bid) StandardChannel(out []byte) []byte {
	n := b.channel()
	if n < int64(len(hotChannels)) {
		return append(out, hotChannels[n]...)
	}
	return strconv.AppendInt(append(out, "channel-"...), n, 10)
}

// StandardURL appends the page of the bid's channel. It has three folders, and for nine rare channels in ten a channel_id.
func (b Bid) StandardURL(out []byte) []byte {
	n := b.channel()
	out = append(out, "https://example.com/"...)
	for folder := range uint64(3) {
		out = append(random(n<<2).field(folder).letters(out, 5), '/')
	}
	out = append(out, "item.htm?query=1"...)
	if n >= int64(len(hotChannels)) && n%10 != 0 {
		out = strconv.AppendInt(append(out, "&channel_id="...), 7919*n, 10)
	}
	return out
}

// Label appends the value of the row of Labels that has the given key.
func Label(out []byte, key int64) []byte { return random(key).letters(out, 8) }

func (e *Encoder) standard(n int64) (key, time int64) {
	switch e.Source {
	case Persons:
		p := e.Data.Person(n)
		e.text("name", p.Name(e.scratch))
		e.text("city", p.City(e.scratch))
		e.text("state", append(e.scratch, p.State()...))
		e.text("email", p.email(e.scratch))
		e.text("extra", p.extra(e.scratch))
		return p.ID, p.Time
	case Auctions:
		a := e.Data.Auction(n)
		e.number("seller", a.Seller)
		e.number("category", a.StandardCategory())
		e.number("reserve", a.Reserve())
		e.number("starts", a.Time)
		e.number("expires", a.Expires())
		e.text("item", a.Item(e.scratch))
		e.text("description", a.Description(e.scratch))
		return a.ID, a.Time
	case Bids:
		b := e.Data.Bid(n)
		e.number("id", b.ID)
		e.number("auction", b.Auction)
		e.number("price", b.Price)
		e.number("ts", b.Time)
		e.text("channel", b.StandardChannel(e.scratch))
		e.text("url", b.StandardURL(e.scratch))
		e.text("extra", b.Extra(e.scratch))
		return b.Bidder, b.Time
	}
	e.text("label", Label(e.scratch, n))
	if n < 0 {
		return n, e.Data.closingTime()
	}
	return n, start
}
