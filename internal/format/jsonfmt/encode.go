package jsonfmt

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"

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
	closing        literal
}

type memberWriter struct {
	// prefix is all that stands between the previous value and this one.
	prefix literal
	column int
	writer
}

// literal is text that is the same in every row.
type literal struct {
	// head is the start of text. Copying all of it, and keeping a part, saves a call.
	head [32]byte
	text []byte
}

func newLiteral(text []byte) literal {
	l := literal{text: text}
	copy(l.head[:], text)
	return l
}

func (l *literal) appendTo(dst []byte) []byte {
	if room := dst[len(dst):cap(dst)]; len(room) >= len(l.head) && len(l.text) <= len(l.head) {
		*(*[16]byte)(room) = *(*[16]byte)(l.head[:])
		*(*[16]byte)(room[16:]) = *(*[16]byte)(l.head[16:])
		return dst[:len(dst)+len(l.text)]
	}
	return append(dst, l.text...)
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
		w.members, text = append(w.members, memberWriter{newLiteral(text), column, member}), nil
	}
	w.closing = newLiteral(append(text, '}'))
	return nil
}

func (w *writer) appendMembers(dst []byte, columns []*vector.Vector, row int) []byte {
	for i := range w.members {
		m := &w.members[i]
		dst = m.prefix.appendTo(dst)
		// The commonest types are written here, which saves a call.
		switch v := columns[m.column]; {
		case m.kind == types.KindBigInt && !v.IsNull(row):
			dst = digits.AppendInt(dst, v.Ints[row])
		case m.kind == types.KindString && !v.IsNull(row):
			dst = appendStringWithRoom(dst, v.Texts[row])
		default:
			dst = m.append(dst, v, row)
		}
	}
	return w.closing.appendTo(dst)
}

func (w *writer) append(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch w.kind {
	case types.KindString:
		return appendStringWithRoom(dst, v.Texts[row])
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
			dst = w.element.append(append(appendStringWithRoom(dst, first.Texts[i]), ':'), v.Children[1], i)
		}
	}
	return append(dst, opener+2)
}

var keyWriter = writer{kind: types.KindString}
