package protofmt

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// failing fails only the records that have a value in the field.
func failing(field protoreflect.FieldDescriptor, t *types.Type) setter {
	err := mismatch(field, t)
	return func(uint64, []byte, *vector.Vector, int) error { return err }
}

// newSetter compiles the reading of one value of a field as t.
func newSetter(field protoreflect.FieldDescriptor, t *types.Type, e codec.Encoding) setter {
	switch source, boxed := scalar(field), Boxed(field.Message()); {
	case field.Kind() == protoreflect.MessageKind && t.Kind == types.KindStruct:
		message := newMessageReader(field.Message(), t.Fields, e)
		return func(_ uint64, content []byte, v *vector.Vector, row int) error {
			if !v.IsNull(row) {
				return message.merge(content, v.Children, row)
			}
			v.SetValid(row)
			return message.read(content, v.Children, row)
		}
	case boxed != nil && (repeated(boxed) || boxed.Message() == nil):
		box := newPlacedReader([]place{{field: boxed, member: -1, typ: t}}, codec.Encoding{Members: []codec.Encoding{e}})
		only := make([]*vector.Vector, 1)
		return func(_ uint64, content []byte, v *vector.Vector, row int) error {
			only[0] = v
			return box.read(content, only, row)
		}
	case isVariableDecimal(field.Message()) && codec.TakesDecimal(t):
		return setVariableDecimal
	case source == nil:
	case field.Kind() == protoreflect.StringKind && t.IsTemporal():
		return func(_ uint64, content []byte, v *vector.Vector, row int) error {
			if len(content) == 0 { // how Protobuf spells a string that is not set
				v.Clear(row)
				return nil
			}
			return codec.SetISO(v, row, content)
		}
	case isVerbatim(field, t):
		return setBigInt
	case codec.Reads(source.Kind, t.Kind):
		return newScalarSetter(field, source, &e)
	}
	return failing(field, t)
}

// isVerbatim reports whether a field's bits on the wire are the column's value.
func isVerbatim(field protoreflect.FieldDescriptor, t *types.Type) bool {
	return field.Kind() == protoreflect.Int64Kind && t.Kind == types.KindBigInt
}

func setBigInt(bits uint64, _ []byte, v *vector.Vector, row int) error {
	v.SetInt(row, int64(bits))
	return nil
}

func newScalarSetter(field protoreflect.FieldDescriptor, source *types.Type, e *codec.Encoding) setter {
	switch kind := field.Kind(); kind {
	case protoreflect.BoolKind:
		return func(bits uint64, _ []byte, v *vector.Vector, row int) error {
			codec.SetBool(v, row, bits != 0)
			return nil
		}
	case protoreflect.FloatKind:
		return func(bits uint64, _ []byte, v *vector.Vector, row int) error {
			codec.SetFloat(v, row, uint32(bits))
			return nil
		}
	case protoreflect.DoubleKind:
		return func(bits uint64, _ []byte, v *vector.Vector, row int) error {
			codec.SetDouble(v, row, math.Float64frombits(bits))
			return nil
		}
	case protoreflect.StringKind, protoreflect.BytesKind:
		return func(_ uint64, content []byte, v *vector.Vector, row int) error {
			if kind == protoreflect.StringKind {
				content = codec.ValidText(content)
			}
			v.SetText(row, content)
			return nil
		}
	case protoreflect.EnumKind:
		values := field.Enum().Values()
		return func(bits uint64, _ []byte, v *vector.Vector, row int) error {
			if value := values.ByNumber(protoreflect.EnumNumber(bits)); value != nil {
				v.SetString(row, string(value.Name()))
				return nil
			}
			return codec.SetInteger(v, row, int64(int32(bits)))
		}
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return func(_ uint64, content []byte, v *vector.Vector, row int) error {
			return setWellKnown(source.Kind, content, v, row)
		}
	default:
		return func(bits uint64, _ []byte, v *vector.Vector, row int) error { return setInteger(kind, bits, e, v, row) }
	}
}

func setInteger(kind protoreflect.Kind, bits uint64, e *codec.Encoding, v *vector.Vector, row int) error {
	n := int64(bits)
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		n = int64(int32(bits))
	case protoreflect.Uint32Kind:
		n = int64(uint32(bits))
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		n = protowire.DecodeZigZag(bits)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if n >= 0 {
			break
		}
		if v.Type.Kind != types.KindDecimal && v.Type.Kind != types.KindString && v.Type.Kind != types.KindDouble {
			return fmt.Errorf("%d is out of the range of %s: declare the column as DECIMAL(20, 0)", bits, v.Type)
		}
		return codec.SetDecimal(v, row, binary.BigEndian.AppendUint64([]byte{0}, bits), 0)
	default:
	}
	if !v.Type.IsTemporal() {
		return codec.SetInteger(v, row, n)
	}
	return e.SetInteger(v, row, n)
}

// readParts returns the numbers of a small message by their field numbers, and the content of one field.
func readParts(data []byte, bytesField uint64) (parts [5]int64, unscaled []byte, _ error) {
	for len(data) > 0 {
		tag, bits, content, size := nextField(data)
		if size <= 0 {
			return parts, nil, errFraming
		}
		if number := tag >> 3; number < uint64(len(parts)) {
			if parts[number] = int64(bits); number == bytesField {
				unscaled = content
			}
		}
		data = data[size:]
	}
	return parts, unscaled, nil
}

// isVariableDecimal reports whether m is Debezium's scale and unscaled value. Confluent's converter keeps only the last part of its name.
func isVariableDecimal(m protoreflect.MessageDescriptor) bool {
	is := func(number protoreflect.FieldNumber, kind protoreflect.Kind) bool {
		field := m.Fields().ByNumber(number)
		return field != nil && field.Kind() == kind
	}
	return m != nil && m.Name() == "VariableScaleDecimal" && is(1, protoreflect.Int32Kind) && is(2, protoreflect.BytesKind)
}

func setVariableDecimal(_ uint64, data []byte, v *vector.Vector, row int) error {
	parts, unscaled, err := readParts(data, 2)
	if err != nil {
		return err
	}
	return codec.SetDecimal(v, row, unscaled, int(int32(parts[1])))
}

// setWellKnown reads a message that stands for a DECIMAL, DATE, TIME or TIMESTAMP.
func setWellKnown(kind types.Kind, data []byte, v *vector.Vector, row int) error {
	parts, unscaled, err := readParts(data, 1)
	if err != nil {
		return err
	}
	switch kind {
	case types.KindDecimal:
		return codec.SetDecimal(v, row, unscaled, int(int32(parts[3])))
	case types.KindDate:
		day := time.Date(int(int32(parts[1])), time.Month(int32(parts[2])), int(int32(parts[3])), 0, 0, 0, 0, time.UTC)
		if int64(day.Month()) != parts[2] || int64(day.Day()) != parts[3] {
			return fmt.Errorf("year %d, month %d, day %d is not a date", parts[1], parts[2], parts[3])
		}
		return codec.SetInteger(v, row, day.Unix()/(sqlvalue.DayMillis/1000))
	case types.KindTime:
		return codec.SetInteger(v, row, ((parts[1]*60+parts[2])*60+parts[3])*1000+parts[4]/1e6)
	default:
		millis := parts[1]*1000 + parts[2]/1e6
		if d := millis/1000 - parts[1]; d < -1 || d > 1 {
			return fmt.Errorf("%d seconds is out of the range of TIMESTAMP", parts[1])
		}
		return codec.SetInteger(v, row, millis)
	}
}

// defaultOf returns a field's default as it would be on the wire.
func defaultOf(field protoreflect.FieldDescriptor) (bits uint64, content []byte) {
	switch value := field.Default().Interface().(type) {
	case bool:
		return protowire.EncodeBool(value), nil
	case float32:
		return uint64(math.Float32bits(value)), nil
	case float64:
		return math.Float64bits(value), nil
	case string:
		return 0, []byte(value)
	case []byte:
		return 0, append([]byte{}, value...)
	case protoreflect.EnumNumber:
		return uint64(value), nil
	case uint32, uint64:
		return field.Default().Uint(), nil
	default:
		return integerBits(field.Kind(), field.Default().Int()), nil
	}
}

func integerBits(kind protoreflect.Kind, n int64) uint64 {
	if kind == protoreflect.Sint32Kind || kind == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(n)
	}
	return uint64(n)
}
