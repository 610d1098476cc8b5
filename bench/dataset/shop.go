package dataset

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"time"
)

// The shop's data is what applications commonly write: JSON with spaces, UUIDs, doubles, arrays and nested objects.

const (
	// Shops is the number of values of Order.Shop, which are equally likely.
	Shops = 5000

	customers = 50_000
	cities    = 1000
	regulars  = 20 // A tenth of a shop's orders come from this many customers.
	// With this many, every partition of a topic of the shop gets a closing event.
	shopClosingEvents = 64
)

var (
	statuses = []string{"paid", "paid", "paid", "paid", "shipped", "shipped", "shipped", "open", "open", "refunded"}
	tags     = []string{"gift", "sale", "bulk", "new", "eco", "rush", "promo", "club", "local", "heavy", "fresh", "used"}
	systems  = []string{"ios", "android", "web"}
	tiers    = []string{"basic", "silver", "gold"}
)

// An Order is keyed by its id, and is later than all customers. Seq is its number.
type Order struct {
	Seq, Time, Customer, Shop, City, Quantity, Build int64
	Total, Latitude                                  float64
	Status, System                                   string
	Tags                                             []string
	id                                               random
}

// Order returns the order numbered n.
func (d Data) Order(n int64) Order {
	if n < 0 {
		return Order{Seq: n, Time: d.closingTime(), Customer: n, Shop: n, City: n, Quantity: 1, Status: statuses[0], System: systems[0], Tags: tags[:1]}
	}
	r := d.random(Orders, n)
	o := Order{Seq: n, Time: start + 1 + n*roundMillis/EventsPerRound, Shop: r.below(Shops), Customer: r.below(customers)}
	if r.below(10) == 0 {
		o.Customer = (o.Shop*regulars + r.below(regulars)) % customers
	}
	o.City, o.Quantity, o.Build = r.below(cities), 1+r.below(10), 100+r.below(900)
	o.Total, o.Latitude = 1000*r.fraction(), 180*r.fraction()-90
	o.Status, o.System = r.choose(statuses), r.choose(systems)
	count := 1 + r.below(4)
	o.Tags = tags[r.below(int64(len(tags))-count+1):][:count]
	o.id = r
	return o
}

// ID appends the order's key.
func (o Order) ID(out []byte) []byte { return o.id.uuid(out, o.Seq) }

// CustomerID appends the key of the order's customer.
func (o Order) CustomerID(out []byte) []byte { return Customer{Number: o.Customer}.ID(out) }

// ShopName appends the name of the order's shop.
func (o Order) ShopName(out []byte) []byte {
	if o.Shop >= 0 {
		out = append(out, "shop-"...)
	}
	return strconv.AppendInt(out, o.Shop, 10)
}

// CityName appends address.city.
func (o Order) CityName(out []byte) []byte {
	if o.City < 0 {
		return strconv.AppendInt(out, o.City, 10)
	}
	return random(o.City).letters(out, 8)
}

// A Customer is a row of a fixed table.
type Customer struct {
	Number, Time int64
	Tier         string
	text         random
}

// Customer returns the customer numbered n.
func (d Data) Customer(n int64) Customer {
	if n < 0 {
		return Customer{Number: n, Time: d.closingTime(), Tier: tiers[0]}
	}
	r := d.random(Customers, n)
	tier := r.choose(tiers)
	return Customer{Number: n, Time: start, Tier: tier, text: r}
}

// ID appends the customer's key.
func (c Customer) ID(out []byte) []byte { return random(c.Number).field(0).uuid(out, c.Number) }

// Name appends the customer's name.
func (c Customer) Name(out []byte) []byte { return Person{text: c.text}.Name(out) }

func (r *random) fraction() float64 { return float64(r.next()>>11) / (1 << 53) }

func (r *random) choose(words []string) string { return words[r.below(int64(len(words)))] }

// uuid appends the key of the event numbered n: a random UUID, or the number itself for a closing event.
func (r random) uuid(out []byte, n int64) []byte {
	if n < 0 {
		return strconv.AppendInt(out, n, 10)
	}
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], r.next())
	binary.BigEndian.PutUint64(id[8:], r.next())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	out = hex.AppendEncode(out, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		out = hex.AppendEncode(append(out, '-'), group)
	}
	return out
}

// appendJSON puts a space after each colon and comma. The field "context" is a string that holds JSON itself.
func (o Order) appendJSON(out []byte) []byte {
	out = strconv.AppendInt(append(out, `{"seq": `...), o.Seq, 10)
	out = o.CustomerID(append(out, `, "customer": "`...))
	out = o.ShopName(append(out, `", "shop": "`...))
	out = append(append(out, `", "status": "`...), o.Status...)
	out = strconv.AppendInt(append(out, `", "quantity": `...), o.Quantity, 10)
	out = strconv.AppendFloat(append(out, `, "total": `...), o.Total, 'g', 17, 64)
	out = o.Placed(append(out, `, "placed": "`...))
	out = o.CityName(append(out, `", "address": {"city": "`...))
	out = strconv.AppendFloat(append(out, `", "lat": `...), o.Latitude, 'g', 17, 64)
	out = append(append(out, `}, "tags": ["`...), o.Tags[0]...)
	for _, tag := range o.Tags[1:] {
		out = append(append(out, `", "`...), tag...)
	}
	out = append(append(out, `"], "context": "{\"app\": {\"os\": \"`...), o.System...)
	out = strconv.AppendInt(append(out, `\", \"build\": `...), o.Build, 10)
	return append(out, `}}"}`...)
}

// Placed appends the order's time as text.
func (o Order) Placed(out []byte) []byte {
	return time.UnixMilli(o.Time).UTC().AppendFormat(out, "2006-01-02 15:04:05.000")
}

func (c Customer) appendJSON(out []byte) []byte {
	out = c.Name(append(out, `{"name": "`...))
	out = Person{text: c.text}.email(append(out, `", "email": "`...))
	out = append(append(out, `", "tier": "`...), c.Tier...)
	return append(out, `"}`...)
}
