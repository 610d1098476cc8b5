package infer

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
)

const (
	// An object with more names than these is taken for a MAP: at the top of a record, and inside one.
	mostColumns, mostMembers = 1000, 100
	// deepest is how far values are looked into. What lies below is read as text.
	deepest = limits.ValueDepth / 4
	// A DOUBLE holds any integer of exactDigits digits, and is written with at most doubleDigits.
	exactDigits, doubleDigits = 15, 17
	// A DECIMAL gets spareDigits more than the sample needs, and at least leastPrecision.
	spareDigits, leastPrecision = 4, 18
)

// kinds is a set of the kinds of value.
type kinds uint16

const (
	boolean kinds = 1 << iota
	integer
	fraction
	text
	date
	timeOfDay
	timestamp
	array
	object
)

// observed sums up the values that were found at one place in records without a schema.
type observed struct {
	kinds kinds
	// Of the numbers: the most digits before and after the point, and what speaks for a DECIMAL or against one.
	whole, scale            int
	pastBigInt, exact, huge bool
	exponent                bool

	elements *observed
	// names are those of the members, in the order in which they were found.
	names   []string
	members map[string]*observed
}

// addJSON takes a valid document.
func (o *observed) addJSON(data []byte) {
	// The library refuses only text that the sample's reading will refuse too, with a better message.
	_ = o.add(jx.DecodeBytes(data), 0)
}

func (o *observed) add(d *jx.Decoder, depth int) error {
	switch next := d.Next(); {
	case next == jx.Null:
	case next == jx.Bool:
		o.kinds |= boolean
	case next == jx.Number:
		number, err := d.Raw()
		o.addNumber(strings.TrimSpace(string(number)))
		return err
	case next == jx.String:
		value, err := d.Str()
		o.addText(value)
		return err
	case depth == deepest:
		o.kinds |= text
	case next == jx.Array:
		o.kinds |= array
		return d.Arr(func(d *jx.Decoder) error { return o.element().add(d, depth+1) })
	default:
		o.kinds |= object
		return d.Obj(func(d *jx.Decoder, name string) error { return o.member(name).add(d, depth+1) })
	}
	return d.Skip()
}

func (o *observed) element() *observed {
	if o.elements == nil {
		o.elements = &observed{}
	}
	return o.elements
}

func (o *observed) member(name string) *observed {
	if o.members == nil {
		o.members = map[string]*observed{}
	}
	if o.members[name] == nil {
		o.names, o.members[name] = append(o.names, name), &observed{}
	}
	return o.members[name]
}

// addField takes a field of a DELIMITED record. One such as 007 is no JSON number, and stays text.
func (o *observed) addField(field string) {
	switch {
	case field == "":
	case field == "true" || field == "false":
		o.kinds |= boolean
	case strings.Trim(field, "0123456789+-.eE") == "" && json.Valid([]byte(field)):
		o.addNumber(field)
	default:
		o.addText(field)
	}
}

func (o *observed) addNumber(number string) {
	if _, err := strconv.ParseFloat(number, 64); err != nil {
		o.huge = true
	}
	if strings.ContainsAny(number, "eE") {
		o.kinds, o.exponent = o.kinds|fraction, true
		return
	}
	whole, decimals, hasPoint := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	o.whole, o.scale = max(o.whole, len(whole)), max(o.scale, len(decimals))
	if !hasPoint {
		_, err := strconv.ParseInt(number, 10, 64)
		o.kinds, o.pastBigInt, o.exact = o.kinds|integer, o.pastBigInt || err != nil, o.exact || len(whole) > exactDigits
		return
	}
	// No program prints a double as 19.90, or with that many digits.
	padded := len(decimals) > 1 && strings.HasSuffix(decimals, "0")
	o.kinds, o.exact = o.kinds|fraction, o.exact || padded || len(strings.TrimLeft(whole+decimals, "0")) > doubleDigits
}

// isoForms are narrower than what a time column reads, since 20310405 may as well be an id, and 10:30 a score.
var isoForms = []struct {
	form *regexp.Regexp
	kind kinds
	typ  *types.Type
}{
	{regexp.MustCompile(`^\d{4}-\d\d-\d\d$`), date, types.Date},
	{regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d`), timestamp, types.Timestamp},
	{regexp.MustCompile(`^\d\d:\d\d:\d\d`), timeOfDay, types.Time},
}

func (o *observed) addText(value string) {
	for _, iso := range isoForms {
		if !iso.form.MatchString(value) {
			continue
		}
		if _, err := sqlvalue.ParseISO([]byte(value), iso.typ.Kind); err == nil {
			o.kinds |= iso.kind
			return
		}
	}
	o.kinds |= text
}

func (o *observed) merge(other *observed) {
	o.kinds, o.whole, o.scale = o.kinds|other.kinds, max(o.whole, other.whole), max(o.scale, other.scale)
	o.pastBigInt, o.exact = o.pastBigInt || other.pastBigInt, o.exact || other.exact
	o.huge, o.exponent = o.huge || other.huge, o.exponent || other.exponent
	if other.elements != nil {
		o.element().merge(other.elements)
	}
	for _, name := range other.names {
		o.member(name).merge(other.members[name])
	}
}

// sqlType returns a type that holds all the values. For mixed kinds, and for none, that is STRING, which reads any JSON.
func (o *observed) sqlType(mostNames int) *types.Type {
	switch o.kinds {
	case boolean:
		return types.Boolean
	case integer, fraction, integer | fraction:
		return o.numberType()
	case date:
		return types.Date
	case timeOfDay:
		return types.Time
	case timestamp, date | timestamp:
		return types.Timestamp
	case array:
		return types.Array(o.element().sqlType(mostMembers))
	case object:
		return o.objectType(mostNames)
	default:
		return types.String
	}
}

func (o *observed) numberType() *types.Type {
	precision := max(o.whole+spareDigits+o.scale, leastPrecision)
	switch {
	case o.huge || precision > limits.DecimalDigits:
		return types.String
	case o.kinds == integer && !o.pastBigInt:
		// A sample does not show that an INT will always do.
		return types.BigInt
	case o.exact && !o.exponent:
		return types.Decimal(precision, o.scale)
	}
	return types.Double
}

func (o *observed) objectType(mostNames int) *types.Type {
	if len(o.names) == 0 || len(o.names) > mostNames {
		var values observed
		for _, name := range o.names {
			values.merge(o.members[name])
		}
		return types.Map(types.String, values.sqlType(mostMembers))
	}
	// A column with a name in upper case also reads the other spellings.
	for _, name := range o.names {
		if upper := o.members[strings.ToUpper(name)]; upper != nil && upper != o.members[name] {
			upper.merge(o.members[name])
		}
	}
	t := types.Struct()
	for _, name := range o.names {
		t.Fields = append(t.Fields, types.Field{Name: name, Type: o.members[name].sqlType(mostMembers)})
	}
	return t
}
