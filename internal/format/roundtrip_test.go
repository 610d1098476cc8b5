package format_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// fillCollections replaces the NULLs that Protobuf cannot keep: of collections and of array elements.
func fillCollections(v *vector.Vector) {
	for row := range v.Len() {
		if v.Layout() == vector.LayoutSpans && v.IsNull(row) {
			v.SetSpan(row, 0, 0)
		}
		for i := 0; v.Type.Kind == types.KindArray && i < v.Spans[row].Len(); i++ {
			if v.Children[0].IsNull(int(v.Spans[row].Start) + i) {
				v.Spans[row].End = v.Spans[row].Start + int32(i)
			}
		}
	}
	for _, child := range v.Children {
		fillCollections(child)
	}
}

// Random rows must survive each format, and the libraries' generic paths must agree in both directions.
func TestRandomRowsSurvive(t *testing.T) {
	const rows = 6
	for seed := range uint64(240) {
		r := rand.New(rand.NewPCG(seed, 1))
		f := []pb.Format{pb.Format_FORMAT_JSON, pb.Format_FORMAT_JSON_SR, pb.Format_FORMAT_AVRO, pb.Format_FORMAT_PROTOBUF, pb.Format_FORMAT_PROTOBUF_NOSR}[seed%5]
		serde := &pb.Serde{Format: f, Subject: "t-value", ProtobufNulls: pb.ProtobufNulls(1 + r.IntN(2))}
		var columns []*vector.Vector
		for i := range 1 + r.IntN(4) {
			v := vectortest.Vector(r, vectortest.Type(r, 3), rows)
			if !format.CanUnwrap(f) {
				fillCollections(v)
			}
			columns, serde.Columns = append(columns, v), append(serde.Columns, &pb.Field{Name: fmt.Sprint("C", i), Type: v.Type.Proto()})
		}
		serde.Unwrapped = len(columns) == 1 && format.CanUnwrap(f) && r.IntN(2) == 0
		t.Run(fmt.Sprint(format.Name(f), "/", seed), func(t *testing.T) { checkRows(t, serde, columns) })
	}
}

func checkRows(t *testing.T, serde *pb.Serde, columns []*vector.Vector) {
	reg, batch := registry.NewMemory(), newBatch(serde)
	encoder, decoder := must(format.NewEncoder(serde, reg)), must(format.NewDecoder(serde, reg))
	for row := range columns[0].Len() {
		data, null, err := encoder.Encode([]byte{}, columns, row)
		if err != nil {
			t.Fatal(err)
		}
		if null {
			continue
		}
		text := must(encode(asJSON(serde), nil, columns, row))
		want := must(fixture.DecodeValue(t.Context(), reg, asJSON(serde), text, nil))
		if got := must(fixture.DecodeValue(t.Context(), reg, serde, data, nil)); !reflect.DeepEqual(got, want) {
			t.Fatalf("the library reads %s, not %s", must(json.Marshal(got)), text)
		}
		for _, data := range [][]byte{data, must(fixture.EncodeValue(t.Context(), reg, serde, text))} {
			at := batch.Append(vector.Meta{})
			if err := decoder.Decode(data, batch.Columns, at); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			for c, v := range columns {
				if !sqlvalue.Equal(v, row, batch.Columns[c], at) {
					t.Fatalf("%s came back as %s", text, must(encode(asJSON(serde), nil, batch.Columns, at)))
				}
			}
		}
	}
	if format.UsesRegistry(serde.Format) {
		inferred := must(format.Infer(t.Context(), reg, serde, false))
		if got, want := types.Of(inferred.Columns), types.Of(types.FieldsFromProto(serde.Columns)); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("inferred %v from the schema of %v", got, want)
		}
	}
}
