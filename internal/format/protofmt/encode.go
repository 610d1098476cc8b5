package protofmt

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// writer appends something for a row that is not NULL.
type writer func(dst []byte, v *vector.Vector, row int) ([]byte, error)

// NewWriter implements [codec.Schema].
func (s *Schema) NewWriter(layout codec.Layout) (codec.Writer, error) {
	message, err := s.Message(layout.FullName)
	if err != nil {
		return nil, err
	}
	write, err := newMessageWriter(message, layout.Columns)
	path := AppendPath(nil, message)
	return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
		return write(append(dst, path...), columns, row)
	}, err
}

func newMessageWriter(m protoreflect.MessageDescriptor, columns []types.Field) (_ codec.Writer, err error) {
	places, missing := placesOf(m, columns)
	if missing != nil {
		return nil, fmt.Errorf("the message %s has no field for %s", m.FullName(), missing)
	}
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(a.field.Number(), b.field.Number()) })
	writers := make([]writer, len(places))
	required := make([]bool, len(places))
	for i, p := range places {
		if writers[i], err = newFieldWriter(p.field, p.typ); err != nil {
			return nil, codec.InField(string(p.field.Name()), err)
		}
		required[i] = p.field.Cardinality() == protoreflect.Required
	}
	return func(dst []byte, columns []*vector.Vector, row int) (_ []byte, err error) {
		for i := range places {
			p := &places[i]
			v := columns[p.column]
			if p.member >= 0 && !v.IsNull(row) {
				v = v.Children[p.member]
			}
			if !v.IsNull(row) {
				dst, err = writers[i](dst, v, row)
			} else if required[i] {
				err = errors.New("it is required, but NULL")
			}
			if err != nil {
				return nil, codec.InField(string(p.field.Name()), err)
			}
		}
		return dst, nil
	}, nil
}

// newFieldWriter compiles the writing of a whole field, with its tags.
func newFieldWriter(field protoreflect.FieldDescriptor, t *types.Type) (writer, error) {
	wire := wireType(field.Kind())
	tag := protowire.EncodeTag(field.Number(), wire)
	if repeated(field) {
		return newListWriter(field, t, tag)
	}
	write, err := newValueWriter(field, t)
	keepZero := field.HasPresence() || field.ContainingMessage().IsMapEntry()
	if isVerbatim(field, t) {
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			if n := v.Ints[row]; n != 0 || keepZero {
				dst = binary.AppendUvarint(binary.AppendUvarint(dst, tag), uint64(n))
			}
			return dst, nil
		}, err
	}
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		tagged := binary.AppendUvarint(dst, tag)
		out, err := write(tagged, v, row)
		// Proto3 leaves out a zero value, which is all zero bytes in every wire type.
		if err == nil && !keepZero && out[len(tagged)] == 0 && !slices.ContainsFunc(out[len(tagged):], func(b byte) bool { return b != 0 }) {
			out = out[:len(dst)]
		}
		return out, err
	}, err
}

func newListWriter(field protoreflect.FieldDescriptor, t *types.Type, tag uint64) (writer, error) {
	var element writer
	switch {
	case t.Kind == types.KindMap && isEntry(field.Message()):
		entry, err := newMessageWriter(field.Message(), entryFields(t))
		if err != nil {
			return nil, err
		}
		element = delimited(func(dst []byte, v *vector.Vector, i int) ([]byte, error) { return entry(dst, v.Children, i) })
	case t.Kind == types.KindArray:
		value, err := newValueWriter(field, t.Elem)
		if err != nil {
			return nil, err
		}
		// A list has no place for NULL, so it holds the zero value.
		zero := make([]byte, map[protowire.Type]int{protowire.Fixed32Type: 3, protowire.Fixed64Type: 7}[wireType(field.Kind())]+1)
		element = func(dst []byte, v *vector.Vector, i int) ([]byte, error) {
			switch {
			case !v.Children[0].IsNull(i):
				return value(dst, v.Children[0], i)
			case t.Elem.Kind == types.KindDate:
				return nil, errors.New("a Protobuf list cannot hold a NULL date")
			}
			return append(dst, zero...), nil
		}
	default:
		return nil, mismatch(field, t)
	}
	packed := field.IsPacked()
	each := func(dst []byte, v *vector.Vector, row int) (_ []byte, err error) {
		for i := v.Spans[row].Start; i < v.Spans[row].End && err == nil; i++ {
			if !packed {
				dst = binary.AppendUvarint(dst, tag)
			}
			dst, err = element(dst, v, int(i))
		}
		return dst, err
	}
	if !packed {
		return each, nil
	}
	pack, packedTag := delimited(each), protowire.EncodeTag(field.Number(), protowire.BytesType)
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		if v.Spans[row].Len() == 0 {
			return dst, nil
		}
		return pack(binary.AppendUvarint(dst, packedTag), v, row)
	}, nil
}

// delimited puts the length before what content writes.
func delimited(content writer) writer {
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		out, err := content(append(dst, 0), v, row)
		if err != nil {
			return nil, err
		}
		return setLength(out, len(dst)), nil
	}
}

// setLength writes the length of what follows the byte at, which is widened if the length needs more.
func setLength(out []byte, at int) []byte {
	length := len(out) - at - 1
	if extra := protowire.SizeVarint(uint64(length)) - 1; extra > 0 {
		out = append(out, out[:extra]...)
		copy(out[at+1+extra:], out[at+1:])
	}
	binary.PutUvarint(out[at:], uint64(length))
	return out
}

// newValueWriter compiles the writing of one value of a field, without its tag.
func newValueWriter(field protoreflect.FieldDescriptor, t *types.Type) (writer, error) {
	switch target, boxed := scalar(field), Boxed(field.Message()); {
	case field.Kind() == protoreflect.MessageKind && t.Kind == types.KindStruct:
		write, err := newMessageWriter(field.Message(), t.Fields)
		return delimited(func(dst []byte, v *vector.Vector, row int) ([]byte, error) { return write(dst, v.Children, row) }), err
	case boxed != nil && (repeated(boxed) || boxed.Message() == nil):
		write, err := newFieldWriter(boxed, t)
		return delimited(write), err
	case target == nil:
	case field.Kind() == protoreflect.MessageKind && target.Kind == t.Kind:
		return delimited(appendWellKnown), nil
	case field.Message() == nil && codec.Writes(t, target):
		return newScalarWriter(field), nil
	}
	return nil, mismatch(field, t)
}

func newScalarWriter(field protoreflect.FieldDescriptor) writer {
	switch kind := field.Kind(); kind {
	case protoreflect.StringKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return protowire.AppendBytes(dst, codec.ValidText(v.Texts[row])), nil
		}
	case protoreflect.BytesKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return protowire.AppendBytes(dst, v.Texts[row]), nil
		}
	case protoreflect.DoubleKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return protowire.AppendFixed64(dst, math.Float64bits(v.Floats[row])), nil
		}
	case protoreflect.FloatKind:
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			return protowire.AppendFixed32(dst, math.Float32bits(float32(v.Floats[row]))), nil
		}
	case protoreflect.EnumKind:
		enum := field.Enum()
		return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
			value := enum.Values().ByName(protoreflect.Name(codec.View(v.Texts[row])))
			if value == nil {
				return nil, fmt.Errorf("%s is not a value of the enum %s", codec.Quote(v.Texts[row]), enum.FullName())
			}
			return binary.AppendUvarint(dst, uint64(value.Number())), nil
		}
	default:
		return newIntegerWriter(kind)
	}
}

func newIntegerWriter(kind protoreflect.Kind) writer {
	low, high, wire := int64(math.MinInt64), int64(math.MaxInt64), wireType(kind)
	if isUnsigned32(kind) {
		low, high = 0, math.MaxUint32
	} else if kind == protoreflect.Uint64Kind || kind == protoreflect.Fixed64Kind {
		low = 0
	}
	return func(dst []byte, v *vector.Vector, row int) ([]byte, error) {
		switch n := v.Ints[row]; {
		case n < low || n > high:
			return nil, fmt.Errorf("%d is out of the range of %s", n, kind)
		case wire == protowire.Fixed32Type:
			return protowire.AppendFixed32(dst, uint32(n)), nil
		case wire == protowire.Fixed64Type:
			return protowire.AppendFixed64(dst, uint64(n)), nil
		default:
			return binary.AppendUvarint(dst, integerBits(kind, n)), nil
		}
	}
}

// appendWellKnown writes the fields of the message that stands for a DECIMAL, DATE, TIME or TIMESTAMP.
func appendWellKnown(dst []byte, v *vector.Vector, row int) ([]byte, error) {
	switch n := v.Ints[row]; v.Type.Kind {
	case types.KindDecimal:
		if err := codec.CheckPrecision(decimal.At(v, row), v.Type.Precision); err != nil {
			return nil, err
		}
		dst = protowire.AppendTag(dst, 1, protowire.BytesType)
		dst = setLength(decimal.At(v, row).AppendBytes(append(dst, 0)), len(dst))
		return appendParts(dst, 0, int64(v.Type.Precision), int64(v.Type.Scale)), nil
	case types.KindDate:
		year, month, day := time.UnixMilli(n * sqlvalue.DayMillis).UTC().Date()
		return appendParts(dst, int64(year), int64(month), int64(day)), nil
	case types.KindTime:
		return appendParts(dst, n/3_600_000, n/60_000%60, n/1000%60, n%1000*1e6), nil
	default:
		instant := time.UnixMilli(n)
		return appendParts(dst, instant.Unix(), int64(instant.Nanosecond())), nil
	}
}

// appendParts writes varint fields numbered from 1.
func appendParts(dst []byte, parts ...int64) []byte {
	for i, part := range parts {
		if part != 0 {
			dst = binary.AppendUvarint(protowire.AppendTag(dst, protowire.Number(i+1), protowire.VarintType), uint64(part))
		}
	}
	return dst
}

func isUnsigned32(kind protoreflect.Kind) bool {
	return kind == protoreflect.Uint32Kind || kind == protoreflect.Fixed32Kind
}
