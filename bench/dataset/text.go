package dataset

import "strconv"

// Text fields are made on demand, and appended to the caller's buffer.

var countries = []string{"AR", "BR", "CA", "DE", "ES", "FR", "IN", "JP", "KE", "NO", "US"}

// field returns a generator that is independent of the event's other fields.
func (r random) field(number uint64) random {
	r ^= random(number)
	return random(r.next())
}

func (r random) letters(out []byte, n int) []byte {
	const alphabet = "abcdefghijklmnopqrstuvwxyzaeiost"
	for n > 0 {
		word := r.next()
		for range min(n, 12) {
			out = append(out, alphabet[word&31])
			word >>= 5
		}
		n -= 12
	}
	return out
}

// Name appends the person's name.
func (p Person) Name(out []byte) []byte {
	return p.text.field(1).letters(append(p.text.field(2).letters(out, 6), ' '), 8)
}

// City appends the city of the person's region.
func (p Person) City(out []byte) []byte { return random(p.Region).letters(out, 9) }

func (p Person) email(out []byte) []byte {
	return append(p.text.field(3).letters(out, 10), "@example.com"...)
}

func (p Person) extra(out []byte) []byte { return p.text.field(4).letters(out, 90) }

// Item appends the name of what is on sale.
func (a Auction) Item(out []byte) []byte { return a.text.field(1).letters(out, 16) }

// Description appends 200 letters.
func (a Auction) Description(out []byte) []byte { return a.text.field(2).letters(out, 200) }

// Channel appends one of 100 names.
func (b Bid) Channel(out []byte) []byte {
	r := b.text.field(1)
	return strconv.AppendInt(append(out, "channel-"...), r.below(100), 10)
}

// URL appends the page that the bid came from.
func (b Bid) URL(out []byte) []byte {
	out = b.text.field(2).letters(append(out, "https://example.com/"...), 6)
	out = b.text.field(3).letters(append(out, '/'), 6)
	return append(out, ".htm?query=1"...)
}

// Extra appends the padding that brings a JSON bid to about 250 bytes.
func (b Bid) Extra(out []byte) []byte { return b.text.field(4).letters(out, 66) }

// Country appends client.place.country of a wide bid.
func (b Bid) Country(out []byte) []byte {
	r := b.text.field(5)
	return append(out, countries[r.below(int64(len(countries)))]...)
}
