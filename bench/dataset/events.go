// Package dataset generates the benchmark's events: persons, auctions and bids after the Nexmark
// auction model, and a shop's orders and customers. Every event is a pure function of the seed and its number, so topics and
// reference results can be made apart from each other. Data is a value and safe to share.
package dataset

import "iter"

// A Source is one kind of event, and one topic.
type Source string

// The sources. Persons and auctions are keyed by their ids, and bids by their bidders.
const (
	Persons  Source = "persons"
	Auctions Source = "auctions"
	Bids     Source = "bids"
	// Labels is a fixed table that comes before all events. Only the format Standard has it.
	Labels Source = "labels"
	// Orders and Customers are keyed by UUIDs. Only the format Shop has them.
	Orders    Source = "orders"
	Customers Source = "customers"
)

const (
	// EventsPerRound is one person, three auctions and 46 bids, or as many orders.
	EventsPerRound = 1 + auctionsPerRound + bidsPerRound
	// MaxDelay bounds how far a bid is out of order, in milliseconds.
	MaxDelay = 3000
	// Visitors is the number of values of Bid.Visitor. The first that many bids all differ in it.
	Visitors = 5_000_000
	// Devices is the number of values of Bid.Device, which are equally likely.
	Devices = 1_000_000

	auctionsPerRound = 3
	bidsPerRound     = 46
	roundMillis      = 5 // 10,000 events to a second of event time, as in Nexmark
	start            = 1_700_000_000_000
	activePersons    = 1000
	openAuctions     = 100
	labels           = 10_000
	closingEvents    = 8
	closingGap       = 60_000
)

// PerRound returns how many of a round's events belong to s.
func (s Source) PerRound() int64 {
	switch s {
	case Orders:
		return EventsPerRound
	case Bids:
		return bidsPerRound
	case Auctions:
		return auctionsPerRound
	case Persons:
		return 1
	}
	return 0
}

// Data is a sequence of events. A longer one with the same seed starts with the same events.
//
// The closing events of each source are numbered -1, -2 and so on. They come a minute after
// all others, to close windows and move watermarks, and every key in them is their number.
type Data struct {
	Seed   uint64
	Rounds int64
}

// Person is a bidder or a seller.
type Person struct {
	ID, Time, Region int64
	text             random
}

// Auction is an item on sale.
type Auction struct {
	ID, Time, Seller, Category int64
	text                       random
}

// Bid is later than the person and the auction that it names, so joins have one right answer.
type Bid struct {
	ID, Time, Bidder, Auction, Price, Visitor, Device int64
	text                                              random
}

// Count returns the number of events of s, without the closing ones.
func (d Data) Count(s Source) int64 {
	switch s {
	case Labels:
		return labels
	case Customers:
		return customers
	}
	return d.Rounds * s.PerRound()
}

// Closing yields the numbers of the closing events.
func (f Format) Closing() iter.Seq[int64] {
	count := int64(closingEvents)
	if f == Shop {
		count = shopClosingEvents
	}
	return func(yield func(int64) bool) {
		for n := int64(-1); n >= -count && yield(n); n-- {
		}
	}
}

func (d Data) closingTime() int64 { return start + d.Rounds*roundMillis + closingGap }

// Person returns the person numbered n.
func (d Data) Person(n int64) Person {
	if n < 0 {
		return Person{ID: n, Time: d.closingTime(), Region: n}
	}
	r := d.random(Persons, n)
	region := r.below(1000)
	return Person{ID: n, Time: start + n*roundMillis, Region: region, text: r}
}

// Auction returns the auction numbered n.
func (d Data) Auction(n int64) Auction {
	if n < 0 {
		return Auction{ID: n, Time: d.closingTime(), Seller: n}
	}
	r, round := d.random(Auctions, n), n/auctionsPerRound
	seller, category := r.recent(round+1, activePersons), r.below(50)
	return Auction{ID: n, Time: start + round*roundMillis, Seller: seller, Category: category, text: r}
}

// Bid returns the bid numbered n. Half go to the hot auction, which changes every 100 auctions.
func (d Data) Bid(n int64) Bid {
	if n < 0 {
		return Bid{ID: n, Time: d.closingTime(), Bidder: n, Auction: n, Price: 999_999, Visitor: n, Device: n}
	}
	r := d.random(Bids, n)
	millis := n * roundMillis / bidsPerRound
	if r.below(10) == 0 {
		millis -= r.below(MaxDelay)
	}
	millis = max(millis, roundMillis)
	rounds := millis / roundMillis // those that began before the bid
	b := Bid{ID: n, Time: start + millis, Bidder: r.recent(rounds, activePersons)}
	b.Auction = (rounds*auctionsPerRound - 1) / openAuctions * openAuctions
	if r.below(2) == 0 {
		b.Auction = r.recent(rounds*auctionsPerRound, openAuctions)
	}
	b.Price, b.Device, b.Visitor = 100+r.below(1_000_000), r.below(Devices), r.below(Visitors)
	if n < Visitors {
		const prime = 2_654_435_761
		b.Visitor = (n + int64(d.Seed%Visitors)) * prime % Visitors
	}
	b.text = r
	return b
}

// AllBids yields the bids in order, without the closing ones.
func (d Data) AllBids() iter.Seq[Bid] {
	return func(yield func(Bid) bool) {
		for n := int64(0); n < d.Count(Bids) && yield(d.Bid(n)); n++ {
		}
	}
}

// random is SplitMix64, which unlike the standard generators starts anywhere at no cost.
type random uint64

func (d Data) random(s Source, n int64) random {
	r := random(d.Seed)
	r = random(r.next() + uint64(n)*EventsPerRound + uint64(s.PerRound()))
	return random(r.next())
}

func (r *random) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	z := uint64(*r)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (r *random) below(n int64) int64 { return int64(r.next() >> 32 * uint64(n) >> 32) }

// recent picks one of the last span numbers below count.
func (r *random) recent(count, span int64) int64 { return count - 1 - r.below(min(count, span)) }
