package bind

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// protobufZeros are what Protobuf reads back for a NULL. The other types are messages, which can be absent.
var protobufZeros = map[types.Kind]*pb.Value{
	types.KindBoolean: {Kind: &pb.Value_Boolean{}},
	types.KindInt:     {Kind: &pb.Value_Integer{}},
	types.KindBigInt:  {Kind: &pb.Value_Integer{}},
	types.KindDouble:  {Kind: &pb.Value_Double{}},
	types.KindString:  {Kind: &pb.Value_String_{}},
	types.KindBytes:   {Kind: &pb.Value_Bytes{}},
	types.KindArray:   {Kind: &pb.Value_Array{Array: &pb.ValueList{}}},
	types.KindMap:     {Kind: &pb.Value_Map{Map: &pb.ValueMap{}}},
}

// asInTopic makes a pull query see a table's stored columns as a reader of its topic does:
// in Protobuf with no representation for NULL, that is a zero value.
func (b *binder) asInTopic(in *input, r relation) relation {
	serde := in.source.Topic.GetValue()
	protobuf := serde.GetFormat() == pb.Format_FORMAT_PROTOBUF || serde.GetFormat() == pb.Format_FORMAT_PROTOBUF_NOSR
	// A SOURCE TABLE's rows have come from its topic, and a schema of the user's has its own rules.
	if !protobuf || serde.ProtobufNulls != pb.ProtobufNulls_PROTOBUF_NULLS_UNSPECIFIED || serde.SchemaId != 0 || in.source.ReadOnly {
		return r
	}
	stored := r.node.Columns()
	outputs := logical.Pass(stored)
	for i, f := range in.values {
		zero := protobufZeros[f.column.Type.Kind]
		if zero == nil {
			continue
		}
		// Both arguments have one type, which COALESCE always takes.
		value, _ := expr.Call("COALESCE", []*pb.Expr{f.column.Ref(), expr.Literal(zero, f.column.Type)})
		at := logical.Index(stored, f.column.ID)
		f.column = b.newColumn(f.column.Name, f.column.Type)
		in.values[i], in.byName[f.name], outputs[at] = f, f, logical.Output{Column: f.column, Expr: value}
	}
	return r.then(&logical.Project{Outputs: outputs})
}
