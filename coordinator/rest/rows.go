package rest

import (
	"math"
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
	writeValues(w, row.Values)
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
		writeBytes(w, message)
		endRow(w, row)
		return nil
	}, err
}

func writeValues(w *jx.Writer, values []*pb.Value) {
	w.ArrStart()
	for i, value := range values {
		if i > 0 {
			w.Comma()
		}
		writeValue(w, value)
	}
	w.ArrEnd()
}

func writeValue(w *jx.Writer, value *pb.Value) {
	switch x := value.GetKind().(type) {
	case *pb.Value_Integer:
		w.Int64(x.Integer)
	case *pb.Value_String_:
		w.Str(x.String_)
	case *pb.Value_Double:
		if math.IsNaN(x.Double) || math.IsInf(x.Double, 0) {
			w.ByteStr(sqlvalue.AppendDouble(nil, x.Double))
		} else {
			w.Buf = sqlvalue.AppendDouble(w.Buf, x.Double)
		}
	case *pb.Value_Boolean:
		w.Bool(x.Boolean)
	case *pb.Value_Decimal:
		w.RawStr(x.Decimal)
	case *pb.Value_Bytes:
		writeBytes(w, x.Bytes)
	case *pb.Value_Date:
		w.Str(x.Date)
	case *pb.Value_Time:
		// As CAST writes it: without milliseconds, and without seconds if they are zero.
		seconds, _, _ := strings.Cut(x.Time, ".")
		w.Str(strings.TrimSuffix(seconds, ":00"))
	case *pb.Value_Timestamp:
		w.Str(x.Timestamp)
	case *pb.Value_Array:
		writeValues(w, x.Array.GetValues())
	case *pb.Value_Map:
		writeMap(w, x.Map.GetEntries())
	case *pb.Value_Struct:
		w.ObjStart()
		for i, member := range x.Struct.GetMembers() {
			if i > 0 {
				w.Comma()
			}
			w.FieldStart(member.Name)
			writeValue(w, member.Value)
		}
		w.ObjEnd()
	default:
		w.Null()
	}
}

func writeBytes(w *jx.Writer, data []byte) {
	if len(data) == 0 {
		w.Str("") // jx would write a nil slice as null.
	} else {
		w.Base64(data)
	}
}

func writeMap(w *jx.Writer, entries []*pb.ValueMap_Entry) {
	w.ObjStart()
	for i, entry := range entries {
		if i > 0 {
			w.Comma()
		}
		start := len(w.Buf)
		if writeValue(w, entry.Key); w.Buf[start] != '"' {
			// JSON has only strings for names.
			key := string(w.Buf[start:])
			w.Buf = w.Buf[:start]
			w.Str(key)
		}
		w.RawStr(":")
		writeValue(w, entry.Value)
	}
	w.ObjEnd()
}
