package sqlvalue

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ToProto returns a copy of a value. Bytes of a STRING that are not UTF-8 become U+FFFD.
func ToProto(v *vector.Vector, row int) *pb.Value {
	value := &pb.Value{}
	if v.IsNull(row) {
		value.Kind = &pb.Value_Null{}
		return value
	}
	switch v.Type.Kind {
	case types.KindBoolean:
		value.Kind = &pb.Value_Boolean{Boolean: v.Ints[row] != 0}
	case types.KindDouble:
		value.Kind = &pb.Value_Double{Double: v.Floats[row]}
	case types.KindDecimal:
		value.Kind = &pb.Value_Decimal{Decimal: decimal.At(v, row).String()}
	case types.KindString:
		value.Kind = &pb.Value_String_{String_: strings.ToValidUTF8(string(v.Texts[row]), "\uFFFD")}
	case types.KindBytes:
		value.Kind = &pb.Value_Bytes{Bytes: bytes.Clone(v.Texts[row])}
	case types.KindDate:
		value.Kind = &pb.Value_Date{Date: string(AppendDate(nil, v.Ints[row]))}
	case types.KindTime:
		value.Kind = &pb.Value_Time{Time: time.UnixMilli(v.Ints[row]).UTC().Format("15:04:05.000")}
	case types.KindTimestamp:
		value.Kind = &pb.Value_Timestamp{Timestamp: string(AppendTimestamp(nil, v.Ints[row]))}
	case types.KindArray:
		list := &pb.ValueList{}
		for i := int(v.Spans[row].Start); i < int(v.Spans[row].End); i++ {
			list.Values = append(list.Values, ToProto(v.Children[0], i))
		}
		value.Kind = &pb.Value_Array{Array: list}
	case types.KindMap:
		m := &pb.ValueMap{}
		for i := int(v.Spans[row].Start); i < int(v.Spans[row].End); i++ {
			m.Entries = append(m.Entries, &pb.ValueMap_Entry{Key: ToProto(v.Children[0], i), Value: ToProto(v.Children[1], i)})
		}
		value.Kind = &pb.Value_Map{Map: m}
	case types.KindStruct:
		s := &pb.ValueStruct{}
		for i, field := range v.Type.Fields {
			s.Members = append(s.Members, &pb.ValueStruct_Member{Name: field.Name, Value: ToProto(v.Children[i], row)})
		}
		value.Kind = &pb.Value_Struct{Struct: s}
	default:
		value.Kind = &pb.Value_Integer{Integer: v.Ints[row]}
	}
	return value
}

// IsNull reports whether a value, which may be nil, is NULL.
func IsNull(value *pb.Value) bool {
	_, null := value.GetKind().(*pb.Value_Null)
	return null || value.GetKind() == nil
}

// FromProto sets a row to a copy of value. Numbers widen, a string converts as by CAST, and a
// struct's members go by name, or else by their upper-cased name. A decimal must fit exactly.
func FromProto(value *pb.Value, v *vector.Vector, row int) error {
	v.Clear(row)
	if IsNull(value) {
		return nil
	}
	kind := v.Type.Kind
	switch x := value.Kind.(type) {
	case *pb.Value_Boolean:
		if kind == types.KindBoolean {
			v.SetBool(row, x.Boolean)
			return nil
		}
	case *pb.Value_Integer:
		if kind == types.KindInt || kind == types.KindBigInt {
			return SetInteger(v, row, x.Integer)
		}
		if v.Type.IsNumber() {
			return setFraction(decimal.New(x.Integer, 0), nil, v, row)
		}
	case *pb.Value_Double:
		if kind == types.KindDouble {
			v.SetFloat(row, x.Double)
			return nil
		}
		if kind == types.KindDecimal {
			n, err := decimal.FromFloat(x.Double)
			return setFraction(n, err, v, row)
		}
	case *pb.Value_Decimal:
		if kind == types.KindDecimal || kind == types.KindDouble {
			n, err := decimal.Parse([]byte(x.Decimal))
			return setFraction(n, err, v, row)
		}
	case *pb.Value_String_:
		return ParseText([]byte(x.String_), v, row)
	case *pb.Value_Bytes:
		if kind == types.KindBytes {
			v.CopyText(row, x.Bytes)
			return nil
		}
	case *pb.Value_Date:
		if kind == types.KindDate || kind == types.KindTimestamp {
			return ParseText([]byte(x.Date), v, row)
		}
	case *pb.Value_Time:
		if kind == types.KindTime {
			return ParseText([]byte(x.Time), v, row)
		}
	case *pb.Value_Timestamp:
		if kind == types.KindTimestamp {
			return ParseText([]byte(x.Timestamp), v, row)
		}
	case *pb.Value_Array:
		if kind == types.KindArray {
			return setArray(x.Array.GetValues(), v, row)
		}
	case *pb.Value_Map:
		if kind == types.KindMap {
			return setMap(x.Map.GetEntries(), v, row)
		}
	case *pb.Value_Struct:
		if kind == types.KindStruct {
			return setStruct(x.Struct.GetMembers(), v, row)
		}
	}
	message := value.ProtoReflect()
	return fmt.Errorf("expected %s, but the value is of kind %s", v.Type, message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name())
}

// setFraction sets a DOUBLE or DECIMAL row to the outcome of reading a number.
func setFraction(n decimal.Number, err error, v *vector.Vector, row int) error {
	switch {
	case err != nil:
		return err
	case v.Type.Kind == types.KindDecimal:
		return n.Store(v, row, decimal.Exact)
	}
	v.SetFloat(row, n.Float64())
	return nil
}

func setArray(values []*pb.Value, v *vector.Vector, row int) error {
	first := v.SetElements(row, len(values))
	for i, element := range values {
		if err := FromProto(element, v.Children[0], first+i); err != nil {
			return err
		}
	}
	return nil
}

func setMap(entries []*pb.ValueMap_Entry, v *vector.Vector, row int) error {
	first := v.SetElements(row, len(entries))
	for i, entry := range entries {
		if err := FromProto(entry.GetKey(), v.Children[0], first+i); err != nil {
			return err
		}
		if err := FromProto(entry.GetValue(), v.Children[1], first+i); err != nil {
			return err
		}
	}
	return nil
}

func setStruct(members []*pb.ValueStruct_Member, v *vector.Vector, row int) error {
	for k, member := range members {
		i := k
		if i >= len(v.Children) || v.Type.Fields[i].Name != member.GetName() {
			i = v.Type.FieldIndex(member.GetName())
		}
		if i < 0 {
			i = slices.IndexFunc(v.Type.Fields, func(f types.Field) bool { return f.Name == strings.ToUpper(member.GetName()) })
		}
		if i < 0 {
			return fmt.Errorf("%s has no field %s", v.Type, member.GetName())
		}
		if err := FromProto(member.GetValue(), v.Children[i], row); err != nil {
			return fmt.Errorf("field %s: %w", member.GetName(), err)
		}
	}
	v.SetValid(row)
	return nil
}
