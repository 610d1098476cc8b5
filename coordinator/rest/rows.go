package rest

import (
	"strings"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/protofmt"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// rowWriter appends one row as an element of a reply.
type rowWriter func(*jx.Writer, *pb.Row) error

func writeRow(w *jx.Writer, row *pb.Row) error {
	w.RawStr(`{"row":{"columns":`)
	ksqlJSON.WriteArray(w, row.Values)
	endRow(w, row)
	return nil
}

func endRow(w *jx.Writer, row *pb.Row) {
	if row.Tombstone {
		w.RawStr(`,"tombstone":true`)
	}
	w.RawStr("}}")
}

// newProtobufRows returns the schema of the columns as a Protobuf message, and a writer of rows in it.
func newProtobufRows(columns []*pb.Field) (string, rowWriter, error) {
	serde := &pb.Serde{Format: pb.Format_FORMAT_PROTOBUF_NOSR, Columns: columns}
	schema, err := protofmt.Derive(codec.LayoutOf(serde))
	if err != nil {
		return "", nil, err
	}
	encoder, err := format.NewEncoder(serde, nil)
	batch := vector.NewBatch(types.Of(types.FieldsFromProto(columns)))
	var message []byte
	return schema.Text, func(w *jx.Writer, row *pb.Row) (err error) {
		batch.Reset(1)
		for i, value := range row.Values {
			if err := sqlvalue.FromProto(value, batch.Columns[i], 0); err != nil {
				return err
			}
		}
		if message, _, err = encoder.Encode(message[:0], batch.Columns, 0); err != nil {
			return err
		}
		w.RawStr(`{"row":{"protobufBytes":`)
		sqlvalue.WriteJSONBytes(w, message)
		endRow(w, row)
		return nil
	}, err
}

// ksqlJSON spells values as ksqlDB does.
var ksqlJSON = &sqlvalue.JSONStyle{
	String:       func(w *jx.Writer, text string) { w.Str(text) },
	AppendDouble: sqlvalue.AppendDouble,
	// As CAST writes it: without milliseconds, and without seconds if they are zero.
	Time: func(text string) string {
		seconds, _, _ := strings.Cut(text, ".")
		return strings.TrimSuffix(seconds, ":00")
	},
}
