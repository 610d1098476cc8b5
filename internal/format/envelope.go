package format

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/debezium"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	// ErrNoRow means that a record is good, but stands for no row.
	ErrNoRow = codec.ErrNoRow
	// ErrTruncate means that a record says that all rows of its table are gone.
	ErrTruncate = debezium.ErrTruncate
)

// inEnvelope returns the decoder of a layout, given that of its format.
func inEnvelope(layout codec.Layout, compile debezium.Compile) (Decoder, error) {
	switch {
	case layout.Envelope != pb.Envelope_ENVELOPE_UNSPECIFIED:
		return debezium.NewDecoder(layout, layout.Envelope == pb.Envelope_ENVELOPE_DEBEZIUM_STREAM, compile), nil
	case layout.Exact:
		return debezium.NewKeyDecoder(layout, compile)
	}
	return compile(layout)
}

// decoderOf returns the decoder of the payloads that have a registered schema.
func decoderOf(schema codec.Schema, layout codec.Layout) (Decoder, error) {
	if layout.Exact {
		if err := debezium.CheckKeySchema(schema, layout.Columns); err != nil {
			return nil, err
		}
	}
	return inEnvelope(layout, schema.NewDecoder)
}

// OwnRecords returns the serde with which to read what Sluice itself wrote. Those times are
// in milliseconds however far off they lie, so a reader must not take them for a wrong unit.
func OwnRecords(serde *pb.Serde) *pb.Serde {
	schemaless := serde.GetFormat() == pb.Format_FORMAT_JSON || serde.GetFormat() == pb.Format_FORMAT_DELIMITED
	if !schemaless || !codec.LayoutOf(serde).Type().Contains(types.KindTimestamp) {
		return serde
	}
	own := proto.CloneOf(serde)
	own.TimeUnits = []*pb.TimeUnit{{Nanoseconds: int64(time.Millisecond)}}
	return own
}

// ReadOnlyProperty returns the WITH property, if any, that has a serde read records in a form that encoders do not write.
func ReadOnlyProperty(serde *pb.Serde) string {
	switch {
	case serde.GetEnvelope() != pb.Envelope_ENVELOPE_UNSPECIFIED:
		return "ENVELOPE"
	case serde.GetBase64Decimals():
		return "DECIMAL_ENCODING"
	}
	for _, unit := range serde.GetTimeUnits() {
		if time.Duration(unit.GetNanoseconds()) != time.Millisecond {
			return "TIME_UNIT"
		}
	}
	return ""
}
