package format

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Bare reports whether a serde writes its one column with nothing around it. A NULL there is a null record.
func Bare(serde *pb.Serde) bool {
	_, layout, err := lookUp(serde)
	return err == nil && layout.Unwrapped
}

// ChangesValues reports whether a value may be read as another than was written. Protobuf may lack
// NULL, DELIMITED has no empty string, and a schema of the user's may have narrower types.
func ChangesValues(serde *pb.Serde) bool {
	f := serde.GetFormat()
	return f == pb.Format_FORMAT_PROTOBUF || f == pb.Format_FORMAT_PROTOBUF_NOSR || f == pb.Format_FORMAT_DELIMITED || serde.GetSchemaId() != 0
}

// ReadBack gives values as the readers of a topic would find them.
type ReadBack struct {
	// Columns holds the rows since the last Reset.
	Columns []*vector.Vector
	encoder Encoder
	decoder Decoder
	// encoded holds their records, into which Columns may point.
	encoded []byte
}

// NewReadBack returns nil unless the serde ChangesValues.
func NewReadBack(serde *pb.Serde, reg registry.Client) (_ *ReadBack, err error) {
	if !ChangesValues(serde) {
		return nil, nil
	}
	r := &ReadBack{Columns: vector.NewColumns(types.Of(types.FieldsFromProto(serde.Columns))), encoded: []byte{}}
	if r.encoder, err = NewEncoder(serde, reg); err != nil {
		return nil, err
	}
	r.decoder, err = NewDecoder(OwnRecords(serde), reg)
	return r, err
}

// Reset gives Columns so many rows of NULL.
func (r *ReadBack) Reset(rows int) {
	r.encoded = r.encoded[:0]
	for _, column := range r.Columns {
		column.Reset(rows)
	}
}

// Copy writes a row of columns and reads it into the same row of Columns. It returns ErrNull for a null record.
func (r *ReadBack) Copy(columns []*vector.Vector, row int) error {
	start := len(r.encoded)
	encoded, null, err := r.encoder.Encode(r.encoded, columns[:len(r.Columns)], row)
	if r.encoded = encoded; err != nil {
		return err
	}
	if null {
		return ErrNull
	}
	return r.decoder.Decode(encoded[start:len(encoded):len(encoded)], r.Columns, row)
}
