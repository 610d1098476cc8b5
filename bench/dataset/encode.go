package dataset

import (
	"embed"
	"encoding/binary"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Format is how values are written. Keys are big-endian 64-bit integers, or text in Shop.
type Format string

// The formats. Wide is JSON in which bids have about 1 KB of nested fields. Standard is JSON with the fields that Nexmark's queries read.
// Avro and Protobuf have the registry's framing, and hold only bids and persons. Shop is the JSON of orders and customers.
const (
	JSON     Format = "json"
	Wide     Format = "wide"
	Standard Format = "standard"
	Avro     Format = "avro"
	Protobuf Format = "protobuf"
	Shop     Format = "shop"
)

// Encoding returns the format that an engine reads f as.
func (f Format) Encoding() Format {
	if f == Wide || f == Standard || f == Shop {
		return JSON
	}
	return f
}

// Partitions returns how many partitions the sources and sinks of f have.
func (f Format) Partitions() int {
	if f == Shop {
		return 12
	}
	return 2
}

//go:embed schemas
var schemas embed.FS

// Schema returns the schema of a source, or "" if the format has none for it.
func (f Format) Schema(s Source) string {
	extension := map[Format]string{Avro: ".avsc", Protobuf: ".proto"}[f]
	text, _ := schemas.ReadFile("schemas/" + strings.TrimSuffix(string(s), "s") + extension)
	return string(text)
}

// An Encoder writes one source's events. It is not safe to share.
type Encoder struct {
	Data     Data
	Source   Source
	Format   Format
	SchemaID uint32

	key, out, scratch []byte
	fields            protowire.Number
}

// Encode returns the key, time and value of the event numbered n. The bytes are valid until the next call.
func (e *Encoder) Encode(n int64) (key []byte, time int64, value []byte) {
	switch e.Source {
	case Orders:
		o := e.Data.Order(n)
		e.key, time, e.out = o.ID(e.key[:0]), o.Time, o.appendJSON(e.out[:0])
	case Customers:
		c := e.Data.Customer(n)
		e.key, time, e.out = c.ID(e.key[:0]), c.Time, c.appendJSON(e.out[:0])
	default:
		var id int64
		id, time = e.auctionEvent(n)
		e.key = binary.BigEndian.AppendUint64(e.key[:0], uint64(id))
	}
	return e.key, time, e.out
}

func (e *Encoder) auctionEvent(n int64) (key, time int64) {
	e.begin()
	switch {
	case e.Format == Standard:
		key, time = e.standard(n)
	case e.Source == Persons:
		p := e.Data.Person(n)
		key, time = p.ID, p.Time
		e.number("region", p.Region)
		e.text("name", p.Name(e.scratch))
		e.text("city", p.City(e.scratch))
		e.text("email", p.email(e.scratch))
		e.text("extra", p.extra(e.scratch))
	case e.Source == Auctions:
		a := e.Data.Auction(n)
		key, time = a.ID, a.Time
		e.number("seller", a.Seller)
		e.number("category", a.Category)
		e.text("item", a.Item(e.scratch))
		e.text("description", a.Description(e.scratch))
	default:
		b := e.Data.Bid(n)
		key, time = b.Bidder, b.Time
		e.bid(b)
	}
	if e.Format.Encoding() == JSON {
		e.out[len(e.out)-1] = '}'
	}
	return key, time
}

func (e *Encoder) bid(b Bid) {
	e.number("id", b.ID)
	e.number("auction", b.Auction)
	e.number("price", b.Price)
	e.number("visitor", b.Visitor)
	e.number("device", b.Device)
	e.number("ts", b.Time)
	e.text("channel", b.Channel(e.scratch))
	e.text("url", b.URL(e.scratch))
	if e.Format == Wide {
		e.nested(b)
	}
	e.text("extra", b.Extra(e.scratch))
}

func (e *Encoder) nested(b Bid) {
	r := b.text.field(6)
	word := func(name string, choices int64) { e.text(name, random(r.below(choices)).letters(e.scratch, 10)) }
	e.open("client", '{')
	e.text("agent", append(e.scratch, "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"...))
	e.open("screen", '{')
	e.number("width", 320+r.below(3000))
	e.number("height", 320+r.below(2000))
	e.close('}')
	e.open("place", '{')
	word("town", 5000)
	e.text("country", b.Country(e.scratch))
	e.number("postcode", r.below(100_000))
	e.close('}')
	e.close('}')
	e.open("labels", '{')
	for _, name := range [...]string{"campaign", "experiment", "partner", "referrer", "segment", "tier"} {
		word(name, 20)
	}
	e.close('}')
	e.open("history", '[')
	for range 5 {
		e.out = append(e.out, '{')
		e.number("seen", b.Time-r.below(3_600_000))
		word("page", 200)
		word("widget", 8)
		e.number("dwell", r.below(60_000))
		e.number("scrolled", r.below(100))
		e.close('}')
	}
	e.close(']')
}

func (e *Encoder) begin() {
	e.out, e.fields = e.out[:0], 0
	if e.scratch == nil {
		e.scratch = make([]byte, 0, 256)
	}
	switch e.Format {
	case Avro:
		e.out = binary.BigEndian.AppendUint32(append(e.out, 0), e.SchemaID)
	case Protobuf:
		e.out = append(binary.BigEndian.AppendUint32(append(e.out, 0), e.SchemaID), 0)
	default:
		e.out = append(e.out, '{')
	}
}

// field starts the next field. In Avro that is the second branch of ["null", T].
func (e *Encoder) field(name string, wire protowire.Type) {
	switch e.fields++; e.Format {
	case Avro:
		e.out = binary.AppendVarint(e.out, 1)
	case Protobuf:
		e.out = protowire.AppendTag(e.out, e.fields, wire)
	default:
		e.out = append(append(append(e.out, '"'), name...), '"', ':')
	}
}

func (e *Encoder) number(name string, n int64) {
	switch e.field(name, protowire.VarintType); e.Format {
	case Avro:
		e.out = binary.AppendVarint(e.out, n)
	case Protobuf:
		e.out = protowire.AppendVarint(e.out, uint64(n))
	default:
		e.out = append(strconv.AppendInt(e.out, n, 10), ',')
	}
}

// text takes generated text, none of which needs escaping.
func (e *Encoder) text(name string, s []byte) {
	switch e.field(name, protowire.BytesType); e.Format {
	case Avro:
		e.out = append(binary.AppendVarint(e.out, int64(len(s))), s...)
	case Protobuf:
		e.out = protowire.AppendBytes(e.out, s)
	default:
		e.out = append(append(append(e.out, '"'), s...), '"', ',')
	}
}

func (e *Encoder) open(name string, bracket byte) {
	e.field(name, protowire.BytesType)
	e.out = append(e.out, bracket)
}

// close ends a JSON object or array in place of its last member's comma.
func (e *Encoder) close(bracket byte) { e.out = append(e.out[:len(e.out)-1], bracket, ',') }
