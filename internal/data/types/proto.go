package types

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

var plain = map[Kind]*Type{
	KindBoolean: Boolean, KindInt: Int, KindBigInt: BigInt, KindDouble: Double, KindString: String,
	KindBytes: Bytes, KindDate: Date, KindTime: Time, KindTimestamp: Timestamp,
}

// FromProto converts a stored type. A nil or unknown one is Null.
func FromProto(p *pb.Type) *Type {
	switch kind := Kind(p.GetKind()); kind {
	case KindDecimal:
		return Decimal(int(p.Precision), int(p.Scale))
	case KindArray:
		return Array(FromProto(p.Element))
	case KindMap:
		return Map(FromProto(p.Key), FromProto(p.Element))
	case KindStruct:
		return Struct(FieldsFromProto(p.Fields)...)
	default:
		if t, ok := plain[kind]; ok {
			return t
		}
		return Null
	}
}

// Proto converts t for storage.
func (t *Type) Proto() *pb.Type {
	if t == nil {
		return nil
	}
	return &pb.Type{
		Kind:      pb.TypeKind(t.Kind),
		Precision: int32(t.Precision),
		Scale:     int32(t.Scale),
		Element:   t.Elem.Proto(),
		Key:       t.Key.Proto(),
		Fields:    FieldsProto(t.Fields),
	}
}

// FieldsFromProto converts stored fields.
func FieldsFromProto(ps []*pb.Field) []Field {
	var fields []Field
	for _, p := range ps {
		fields = append(fields, Field{p.GetName(), FromProto(p.GetType())})
	}
	return fields
}

// FieldsProto converts fields for storage.
func FieldsProto(fields []Field) []*pb.Field {
	var ps []*pb.Field
	for _, f := range fields {
		ps = append(ps, &pb.Field{Name: f.Name, Type: f.Type.Proto()})
	}
	return ps
}
