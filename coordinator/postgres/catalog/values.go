package catalog

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
)

// value is nil for NULL, or a bool, an int64, a float64, a string, a bareName, a reference, an []value or a record.
type value = any

// bareName is a name that Sluice has folded to upper case. PostgreSQL's clients fold to lower
// case, so it also equals text, and matches patterns, in that: psql's \d orders finds ORDERS.
type bareName string

// reference is a value of regclass or the like, which compares as its object's id and shows as its name.
type reference struct {
	oid  int64
	name string
}

// record is a row as a value.
type record struct {
	fields []field
	values row
}

func asString(v value) string {
	switch v := v.(type) {
	case string:
		return v
	case bareName:
		return string(v)
	case reference:
		return v.name
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	}
	return ""
}

func asNumber(v value) (n float64, ok bool) {
	switch v := v.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	case reference:
		return float64(v.oid), true
	}
	return 0, false
}

// asInt is for the arguments of functions, where a number may be in quotes.
func asInt(v value) int64 {
	if n, ok := v.(int64); ok {
		return n
	}
	n, ok := asNumber(v)
	if !ok {
		n, _ = strconv.ParseFloat(asString(v), 64)
	}
	return int64(n)
}

func asArray(v value) []value {
	elements, _ := v.([]value)
	return elements
}

// order compares two values, with NULL last.
func order(a, b value) int {
	if a == nil || b == nil {
		return order(a == nil, b == nil)
	}
	switch a := a.(type) {
	case []value:
		return slices.CompareFunc(a, asArray(b), order)
	case record:
		other, _ := b.(record)
		return order(a.values, other.values)
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b)
		}
	}
	x, aIsNumber := asNumber(a)
	y, bIsNumber := asNumber(b)
	if aIsNumber && bIsNumber {
		return cmp.Compare(x, y)
	}
	return strings.Compare(asString(a), asString(b))
}

func equal(a, b value) bool {
	_, aIsBare := a.(bareName)
	_, bIsBare := b.(bareName)
	switch {
	case order(a, b) == 0:
		return true
	case aIsBare && !bIsBare:
		return b == strings.ToLower(asString(a))
	case bIsBare && !aIsBare:
		return a == strings.ToLower(asString(b))
	}
	return false
}

// key returns the same text for rows whose values are in the same place of the order.
func (r *run) key(values row) string {
	var key strings.Builder
	for _, v := range values {
		text := r.text(v, unknownType)
		if ref, ok := v.(reference); ok {
			text = asString(ref.oid)
		}
		if v != nil {
			key.WriteString(strconv.Itoa(len(text)) + ":" + text)
		}
		key.WriteByte(',')
	}
	return key.String()
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// text writes a value as PostgreSQL does.
func (r *run) text(v value, typ uint32) (text string) {
	switch v := v.(type) {
	case bool:
		text = asString(v)[:1]
	case record:
		text = "(" + r.joinElements(v.values, "") + ")"
	case []value:
		if text = r.joinElements(v, "NULL"); isVector(typ) {
			return strings.ReplaceAll(text, ",", " ")
		}
		text = "{" + text + "}"
	default:
		text = asString(v)
	}
	if !r.step(1 + len(text)/bytesPerStep) {
		return ""
	}
	return text
}

func (r *run) joinElements(elements []value, null string) string {
	texts := make([]string, len(elements))
	for i, element := range elements {
		_, nested := element.([]value)
		switch texts[i] = r.text(element, unknownType); {
		case element == nil:
			texts[i] = null
		case !nested && (texts[i] == "" || strings.EqualFold(texts[i], "null") || strings.ContainsAny(texts[i], "{}(),\"\\ \t\n")):
			texts[i] = `"` + elementEscapes.Replace(texts[i]) + `"`
		}
	}
	return strings.Join(texts, ",")
}

// ParseBoolean reads any of PostgreSQL's spellings.
func ParseBoolean(text string) (b, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "t", "true", "y", "yes", "on", "1":
		return true, true
	case "f", "false", "n", "no", "off", "0":
		return false, true
	}
	return false, false
}

// ParseArray returns the text of each element of an array of one dimension, and nil for NULL.
func ParseArray(text string) ([]*string, error) {
	var array pgtype.Array[*string]
	if pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array) != nil || len(array.Dims) > 1 {
		return nil, pgsql.Errorf(pgsql.InvalidText, "%.60q is not an array of one dimension", text)
	}
	return array.Elements, nil
}

// cast converts a value of one type to another.
func (r *run) cast(v value, from, to uint32) value {
	if v == nil {
		return nil
	}
	converted, ok := r.convert(v, from, to)
	if !ok {
		r.fail(pgsql.Errorf(pgsql.InvalidText, "%.60q is not a value of the type %s", r.text(v, from), typeOf(to).sqlName))
		return nil
	}
	return converted
}

func (r *run) convert(v value, from, to uint32) (value, bool) {
	n, isNumber := asNumber(v)
	switch category := typeOf(to).category; {
	case isArray(to):
		return r.convertArray(v, from, to)
	case isReference(to):
		return r.referTo(v, to), true
	case category == "B":
		return ParseBoolean(asString(v))
	case category == "N":
		if b, ok := v.(bool); ok {
			return int64(order(b, false)), true
		}
		text := strings.TrimSpace(asString(v))
		if isFraction(to) && isNumber {
			return n, true
		} else if isFraction(to) {
			f, err := strconv.ParseFloat(text, 64)
			return f, err == nil
		} else if _, rounds := v.(float64); rounds {
			return int64(math.Round(n)), true
		} else if isNumber {
			return asInt(v), true
		}
		i, err := strconv.ParseInt(text, 10, 64)
		return i, err == nil
	}
	switch v.(type) {
	case string, bareName:
		return v, true
	case bool:
		return asString(v), true
	}
	return r.text(v, from), true
}

func (r *run) convertArray(v value, from, to uint32) (value, bool) {
	elements, given := v.([]value)
	if text := asString(v); !given && isVector(to) {
		for word := range strings.FieldsSeq(text) {
			elements = append(elements, word)
		}
	} else if !given {
		texts, err := ParseArray(text)
		if err != nil {
			return nil, false
		}
		for _, element := range texts {
			elements = append(elements, fromText(element))
		}
	}
	converted := make([]value, len(elements))
	for i := 0; i < len(elements) && r.step(keepSteps); i++ {
		converted[i] = r.cast(elements[i], elementOf(from), elementOf(to))
	}
	return converted, true
}

func fromText(text *string) value {
	if text == nil {
		return nil
	}
	return *text
}
