// Package jsonfmt is the JSON format, and the payload of JSON_SR. It reads straight from bytes
// into vectors and writes straight from them, with no allocation for a row of common types.
package jsonfmt

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

var (
	errNotUTF8    = errors.New("a JSON string is not valid UTF-8")
	byteOrderMark = []byte("\uFEFF")
)

// Decoder reads JSON. It learns the order of fields as it goes, so it belongs to one goroutine.
type Decoder struct {
	root      node
	unwrapped bool
	wrapper   *wrapperReader // nil if records are read as they stand
}

// NewDecoder returns a decoder of the layout, for JSON that may be in Kafka Connect's wrapper.
func NewDecoder(layout codec.Layout) *Decoder {
	d := NewShapedDecoder(layout, nil)
	d.wrapper = newWrapperReader(layout)
	return d
}

// NewShapedDecoder returns a decoder of JSON that has a schema.
func NewShapedDecoder(layout codec.Layout, shape *Shape) *Decoder {
	t := layout.Type()
	encoding := shape.encoding(t, layout.TypeEncoding())
	if layout.Unwrapped {
		return &Decoder{root: newNode(t, encoding, 0), unwrapped: true}
	}
	root := newObject(layout.Columns, encoding, 0)
	root.exact = layout.Exact
	return &Decoder{root: node{object: root}}
}

// Decode implements [codec.Decoder].
func (d *Decoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	if mayBeWrapped(data) && d.wrapper != nil {
		if wrapped, err := d.wrapper.decode(data, columns, row); wrapped {
			return err
		}
	}
	i := 0
	if at(data, 0) != '{' {
		data = bytes.TrimPrefix(data, byteOrderMark)
		i = skipSpace(data, 0)
	}
	first := at(data, i)
	var err error
	switch {
	case first == 'n' || (d.unwrapped && columns[0] == nil):
		i, err = skipValue(data, i, 0)
	case d.unwrapped:
		i, err = d.root.read(data, i, columns[0], row)
	case first == '{':
		i, err = d.root.object.read(data, i, columns, row)
	default:
		return syntaxError(data, i, "an object")
	}
	if err != nil {
		return err
	}
	if i = skipSpace(data, i); i < len(data) {
		return syntaxError(data, i, "the end of the record")
	}
	if first == 'n' {
		return codec.ErrNull
	}
	return nil
}

// node reads values of one type.
type node struct {
	kind  types.Kind
	union bool
	// verbatim is true of a STRING that takes a JSON string as it is.
	verbatim bool
	// An integer from least on, and below limit, is the value itself.
	least, limit int64
	depth        int
	object       *object // a STRUCT's members, or those of a MAP's entry
	element      *node
	encoding     *codec.Encoding
}

func newNode(t *types.Type, encoding codec.Encoding, depth int) node {
	n := node{kind: t.Kind, depth: depth, union: IsUnion(t), encoding: &encoding}
	n.verbatim = t.Kind == types.KindString && !n.isEncodedDecimal('"')
	switch t.Kind {
	case types.KindStruct:
		n.object = newObject(t.Fields, encoding, depth)
	case types.KindArray:
		n.element = new(newNode(t.Elem, encoding, depth+1))
	case types.KindMap:
		n.object = newObject([]types.Field{{Name: "key", Type: t.Key}, {Name: "value", Type: t.Elem}}, codec.Encoding{Members: []codec.Encoding{{}, encoding}}, depth)
		n.element = &n.object.members[1].node
	default:
		n.least, n.limit = encoding.Unconverted(t)
	}
	return n
}

func (n *node) takesAsItIs(integer int64) bool { return integer >= n.least && integer < n.limit }

// read stores the value at i in a row that is NULL.
func (n *node) read(data []byte, i int, v *vector.Vector, row int) (int, error) {
	c := at(data, i)
	switch {
	case c == '"' && n.verbatim:
		if end := plainRun(data, i+1); at(data, end) == '"' {
			v.SetText(row, data[i+1:end:end])
			return end + 1, nil
		}
		return readString(data, i, v, row)
	case (c-'0' <= 9 || c == '-') && takesNumbers>>n.kind&1 != 0:
		return n.readNumber(data, i, v, row)
	case c == 'n':
		return skipWord(data, i, "null")
	case c == 't' && n.kind == types.KindBoolean:
		v.SetInt(row, 1)
		return skipWord(data, i, "true")
	case c == 'f' && n.kind == types.KindBoolean:
		v.SetInt(row, 0)
		return skipWord(data, i, "false")
	case isSpace(c):
		return n.read(data, skipSpace(data, i), v, row)
	case n.union:
		return n.readUnion(data, i, v, row)
	case c == '{' && n.kind == types.KindStruct:
		v.SetValid(row)
		return n.object.read(data, i, v.Children, row)
	case c == '[' && n.element != nil, c == '{' && n.kind == types.KindMap:
		return n.readElements(data, i, v, row)
	}
	return n.convert(data, i, v, row)
}

const takesNumbers uint32 = 1<<types.KindInt | 1<<types.KindBigInt | 1<<types.KindDouble | 1<<types.KindDecimal |
	1<<types.KindDate | 1<<types.KindTime | 1<<types.KindTimestamp

// convert stores a value whose JSON type is not the column's own.
func (n *node) convert(data []byte, i int, v *vector.Vector, row int) (int, error) {
	end, err := skipValue(data, i, n.depth)
	if err != nil {
		return end, err
	}
	value := data[i:end:end]
	switch {
	case n.isEncodedDecimal(value[0]):
		return end, n.readEncodedDecimal(value, v, row)
	case n.kind == types.KindString:
		if !utf8.Valid(value) {
			return end, errNotUTF8
		}
		if value[0] == '{' || value[0] == '[' {
			value = v.Arena.Keep(appendAsText(v.Arena.Tail(2*len(value)), value))
		}
		v.SetText(row, value)
		return end, nil
	case value[0] == '"' && (takesNumbers>>n.kind&1 != 0 || n.kind == types.KindBytes):
		text := unquote(value, v)
		if err = n.encoding.ParseScalar(text, v, row); err != nil && looksLikeBase64(text, v.Type) {
			err = fmt.Errorf("%w; if it is base64, as Kafka Connect writes decimals, declare a DECIMAL of the database's scale and add DECIMAL_ENCODING = 'BASE64'", err)
		}
		return end, err
	}
	return end, codec.Mismatch("the JSON value "+codec.Quote(value), v.Type)
}

// unquote returns the inside of a well-framed string: a view, or else a copy in v's arena.
func unquote(quoted []byte, v *vector.Vector) []byte {
	text := quoted[1 : len(quoted)-1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return unescape(text, v)
}

func unescape(text []byte, v *vector.Vector) []byte {
	return v.Arena.Keep(appendUnescaped(v.Arena.Tail(len(text)), text))
}

func readString(data []byte, i int, v *vector.Vector, row int) (int, error) {
	end, plain, err := skipString(data, i)
	switch {
	case err != nil:
	case plain:
		v.SetText(row, data[i+1:end-1:end-1])
	case !utf8.Valid(data[i:end]):
		err = errNotUTF8
	default:
		v.SetText(row, unquote(data[i:end], v))
	}
	return end, err
}

// appendAsText spells a well-framed value as a STRING column gets it: objects as compact JSON, arrays as [a, b].
func appendAsText(dst, value []byte) []byte {
	objects := 0
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '"':
			end, _, _ := skipString(value, i)
			if objects > 0 {
				dst = append(dst, value[i:end]...)
			} else {
				dst = appendUnescaped(dst, value[i+1:end-1])
			}
			i = end - 1
		case c == ',' && objects == 0:
			dst = append(dst, ", "...)
		case c == '{':
			dst, objects = append(dst, c), objects+1
		case c == '}':
			dst, objects = append(dst, c), objects-1
		case !isSpace(c):
			dst = append(dst, c)
		}
	}
	return dst
}

// readNumber takes a number that fits a machine integer and has no exponent in one pass, and hands on all others.
func (n *node) readNumber(data []byte, start int, v *vector.Vector, row int) (int, error) {
	first, sign := start, int64(1)
	if data[start] == '-' {
		first, sign = start+1, -1
	}
	size, end := readDigits(data, first, 0)
	whole, scale := end-first, 0
	pointed := at(data, end) == '.'
	if pointed {
		size, end = readDigits(data, end+1, size)
		scale = end - first - whole - 1
	}
	if whole == 0 || (whole > 1 && data[first] == '0') || (pointed && scale == 0) || whole+scale > digits.Max || at(data, end)|0x20 == 'e' {
		return n.readAnyNumber(data, start, v, row)
	}
	unscaled := sign * int64(size)
	switch {
	case n.kind == types.KindDouble:
		v.SetFloat(row, math.Copysign(digits.Double(size, scale), float64(sign)))
	case whole+scale > decimal.SmallDigits:
		return n.readAnyNumber(data, start, v, row)
	case n.kind == types.KindDecimal:
		return end, decimal.New(unscaled, scale).Store(v, row, decimal.Exact)
	case pointed && unscaled%decimal.Pow10(scale) != 0:
		return end, fractionError(data[start:end], v.Type)
	case pointed:
		return end, n.encoding.SetInteger(v, row, unscaled/decimal.Pow10(scale))
	case n.takesAsItIs(unscaled):
		v.SetInt(row, unscaled)
	default:
		return end, n.encoding.SetInteger(v, row, unscaled)
	}
	return end, nil
}

func (n *node) readAnyNumber(data []byte, i int, v *vector.Vector, row int) (int, error) {
	end, err := skipNumber(data, i)
	if err != nil {
		return end, err
	}
	text := data[i:end]
	if v.Type.Kind == types.KindDouble || v.Type.Kind == types.KindDecimal {
		return end, n.encoding.ParseScalar(text, v, row)
	}
	if skipDigits(text, 1) == len(text) {
		if whole, err := strconv.ParseInt(codec.View(text), 10, 64); err == nil {
			return end, n.encoding.SetInteger(v, row, whole)
		}
	}
	number, err := decimal.Parse(text)
	if err != nil {
		return end, err
	}
	return end, n.setWhole(number, v, row)
}

func fractionError(number []byte, t *types.Type) error {
	return fmt.Errorf("%.40s has a fraction, which %s cannot hold: declare the column as DOUBLE or DECIMAL", number, t)
}

// readElements reads an ARRAY, or a MAP from an object or from an array of key and value objects.
func (n *node) readElements(data []byte, i int, v *vector.Vector, row int) (int, error) {
	closer := data[i] + 2
	codec.StartElements(v, row)
	i, more := enter(data, i, closer)
	var err error
	for more {
		if v.Spans[row].Len() >= limits.DecodedElements {
			return i, codec.ErrTooManyElements
		}
		switch child := codec.AddElement(v, row); {
		case n.kind == types.KindArray:
			i, err = n.element.read(data, i, v.Children[0], child)
		case closer == '}':
			i, err = n.readEntry(data, i, v, child)
		case at(data, i) == '{':
			if i, err = n.object.read(data, i, v.Children, child); err == nil && n.object.members[0].set < n.object.visit {
				err = codec.Mismatch("an array of objects without a key", v.Type)
			}
		default:
			err = codec.Mismatch("a JSON array", v.Type)
		}
		if err != nil {
			return i, err
		}
		i, more, err = advance(data, i, closer)
	}
	if err == nil && n.kind == types.KindMap {
		codec.MergeKeys(v, row)
	}
	return i, err
}

func (n *node) readEntry(data []byte, i int, v *vector.Vector, child int) (int, error) {
	_, value, err := skipName(data, i)
	if err == nil {
		_, err = readString(data, i, v.Children[0], child)
	}
	if err != nil {
		return i, err
	}
	return n.element.read(data, value, v.Children[1], child)
}
