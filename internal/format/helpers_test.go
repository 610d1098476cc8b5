package format_test

import (
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// must returns a value, and ends the test by panicking if there is an error instead.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serdeOf takes columns as SQL declares them. A leading "bare " unwraps the only one.
func serdeOf(name, columns string) *pb.Serde {
	columns, bare := strings.CutPrefix(columns, "bare ")
	t := must(bind.Type(must(syntax.ParseType("STRUCT<"+columns+">")), &pb.Catalog{}))
	return &pb.Serde{Format: must(format.Parse(name)), Columns: types.FieldsProto(t.Fields), Unwrapped: bare, Subject: "t-value"}
}

func newBatch(serde *pb.Serde) *vector.Batch {
	return vector.NewBatch(types.Of(types.FieldsFromProto(serde.Columns)))
}

func decode(serde *pb.Serde, reg registry.Client, data []byte) ([]*vector.Vector, error) {
	batch := newBatch(serde)
	return batch.Columns, must(format.NewDecoder(serde, reg)).Decode(data, batch.Columns, batch.Append(vector.Meta{}))
}

func encode(serde *pb.Serde, reg registry.Client, columns []*vector.Vector, row int) ([]byte, error) {
	data, null, err := must(format.NewEncoder(serde, reg)).Encode([]byte{}, columns, row)
	if null {
		data = nil
	}
	return data, err
}

func asJSON(serde *pb.Serde) *pb.Serde {
	return &pb.Serde{Format: pb.Format_FORMAT_JSON, Columns: serde.Columns, Unwrapped: serde.Unwrapped}
}

// read decodes a record and spells the row as JSON, or the failure as "error: ...".
func read(serde *pb.Serde, reg registry.Client, data []byte) string {
	columns, err := decode(serde, reg, data)
	if err != nil {
		return "error: " + err.Error()
	}
	return string(must(encode(asJSON(serde), nil, columns, 0)))
}

// write encodes the row that is spelled as JSON.
func write(serde *pb.Serde, reg registry.Client, row string) ([]byte, error) {
	return encode(serde, reg, must(decode(asJSON(serde), nil, []byte(row))), 0)
}

// expect compares results. An expected error needs only to be part of the actual one.
func expect(t *testing.T, what, got, want string) {
	t.Helper()
	part, isError := strings.CutPrefix(want, "error: ")
	if got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("%.200s:\n got %.300s\nwant %.300s", what, got, want)
	}
}

func orError(text string, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return text
}
