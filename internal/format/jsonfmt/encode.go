package jsonfmt

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/digits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// writer writes values of one type.
type writer struct {
	kind           types.Kind
	entries, union bool
	isoTime        bool
	element        *writer
	members        []memberWriter
	closing        string
}

type memberWriter struct {
	// prefix is all that stands between the previous value and this one.
	prefix string
	column int
	writer
}

// NewWriter returns a writer of compact JSON.
func NewWriter(layout codec.Layout, shape *Shape) (codec.Writer, error) {
	w, err := newWriter(layout.Type(), shape, layout.ISOTimes)
	if layout.Unwrapped {
		return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
			return w.append(dst, columns[0], row), nil
		}, err
	}
	return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
		return w.appendMembers(dst, columns, row), nil
	}, err
}

func newWriter(t *types.Type, shape *Shape, isoTimes bool) (writer, error) {
	w := writer{kind: t.Kind, union: IsUnion(t), isoTime: isoTimes && t.IsTemporal()}
	var element *Shape
	if shape != nil {
		if want := shape.Type; want.Kind != t.Kind && (!want.IsNumber() || !codec.Converts(t.Kind, want.Kind)) {
			return w, codec.Mismatch("the schema's "+want.String(), t)
		}
		if unit := shape.Logical.Unit; t.IsTemporal() && unit != 0 && unit != time.Millisecond {
			return w, fmt.Errorf("the schema has a unit finer than the milliseconds in which a %s is written", t)
		}
		w.entries, element = shape.Entries, shape.Element
	}
	var err error
	switch t.Kind {
	case types.KindArray, types.KindMap:
		w.element = &writer{}
		*w.element, err = newWriter(t.Elem, element, isoTimes)
	case types.KindStruct:
		err = w.addMembers(t, shape, isoTimes)
	default:
	}
	return w, err
}

func (w *writer) addMembers(t *types.Type, shape *Shape, isoTimes bool) error {
	if shape == nil {
		shape = &Shape{Type: t, Members: make([]*Shape, len(t.Fields))}
	}
	names := shape.names()
	sources, err := codec.Sources(t.Fields, names)
	if err != nil {
		return err
	}
	text := []byte{'{'}
	for i, column := range sources {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(AppendString(text, []byte(names[i])), ':')
		if column < 0 {
			text = append(text, shape.Members[i].Default...)
			continue
		}
		member, err := newWriter(t.Fields[column].Type, shape.Members[i], isoTimes)
		if err != nil {
			return codec.InField(names[i], err)
		}
		w.members, text = append(w.members, memberWriter{string(text), column, member}), nil
	}
	w.closing = string(text) + "}"
	return nil
}

func (w *writer) appendMembers(dst []byte, columns []*vector.Vector, row int) []byte {
	for i := range w.members {
		m := &w.members[i]
		dst = m.append(append(dst, m.prefix...), columns[m.column], row)
	}
	return append(dst, w.closing...)
}

func (w *writer) append(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch w.kind {
	case types.KindString:
		return AppendString(dst, v.Texts[row])
	case types.KindBoolean:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case types.KindDouble:
		f := v.Floats[row]
		if math.IsNaN(f) || math.IsInf(f, 0) {
			// JSON has no such numbers. The decoder reads these strings back.
			return append(sqlvalue.AppendDouble(append(dst, '"'), f), '"')
		}
		return sqlvalue.AppendDouble(dst, f)
	case types.KindDecimal:
		return decimal.At(v, row).Append(dst)
	case types.KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Texts[row]), '"')
	case types.KindArray, types.KindMap:
		return w.appendElements(dst, v, v.Spans[row])
	case types.KindStruct:
		if w.union {
			return w.appendChoice(dst, v.Children, row)
		}
		return w.appendMembers(dst, v.Children, row)
	default:
		if w.isoTime {
			return append(sqlvalue.AppendISO(append(dst, '"'), w.kind, v.Ints[row]), '"')
		}
		return digits.AppendInt(dst, v.Ints[row])
	}
}

func (w *writer) appendChoice(dst []byte, members []*vector.Vector, row int) []byte {
	for i := range w.members {
		if m := &w.members[i]; !members[m.column].IsNull(row) {
			return m.append(dst, members[m.column], row)
		}
	}
	return append(dst, "null"...)
}

func (w *writer) appendElements(dst []byte, v *vector.Vector, span vector.Span) []byte {
	opener, first := byte('['), v.Children[0]
	if w.kind == types.KindMap && !w.entries {
		opener = '{'
	}
	dst = append(dst, opener)
	for i := int(span.Start); i < int(span.End); i++ {
		if i > int(span.Start) {
			dst = append(dst, ',')
		}
		switch {
		case w.kind == types.KindArray:
			dst = w.element.append(dst, first, i)
		case w.entries:
			dst = keyWriter.append(append(dst, `{"key":`...), first, i)
			dst = append(w.element.append(append(dst, `,"value":`...), v.Children[1], i), '}')
		case first.IsNull(i):
			dst = w.element.append(append(dst, `"null":`...), v.Children[1], i)
		default:
			dst = w.element.append(append(AppendString(dst, first.Texts[i]), ':'), v.Children[1], i)
		}
	}
	return append(dst, opener+2)
}

var (
	keyWriter = writer{kind: types.KindString}
	escapes   = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

// AppendString appends text as a JSON string, with U+FFFD in place of what is not UTF-8.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	copied := 0
	for i := plainRun(text, 0); i < len(text); i = plainRun(text, i) {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size
				continue
			}
		}
		switch dst = append(dst, text[copied:i]...); {
		case c >= utf8.RuneSelf:
			dst = append(dst, "\uFFFD"...)
		case escapes[c] != 0:
			dst = append(dst, '\\', escapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		i++
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}
