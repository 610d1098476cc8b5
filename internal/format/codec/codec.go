// Package codec holds what the formats share: their interfaces, the matching of
// fields to columns, and the conversion of decoded scalars to a column's type.
package codec

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Decoder reads keys or values. It is not safe for concurrent use.
type Decoder interface {
	// Decode fills a row, which exists and is NULL, from data, which is not nil. Columns parallels
	// the serde's columns; nil ones are not wanted, and are the same on every call. Text may be
	// a view of data. After an error the row is undefined.
	Decode(data []byte, columns []*vector.Vector, row int) error
}

// Encoder writes keys or values. It is not safe for concurrent use.
type Encoder interface {
	// Encode appends a row to dst. It appends nothing to a null record, and returns dst on an error.
	Encode(dst []byte, columns []*vector.Vector, row int) (out []byte, null bool, err error)
}

// Writer appends the payload of a row that is not a null record.
type Writer func(dst []byte, columns []*vector.Vector, row int) ([]byte, error)

var (
	// ErrNull means that the payload stands for a null record, as JSON's null does.
	ErrNull = errors.New("the payload is null")
	// ErrNoRow means that a record is good, but stands for no row.
	ErrNoRow = errors.New("the record stands for no row")
	// ErrTruncated means that the payload ends inside a value.
	ErrTruncated = errors.New("the record ends in the middle of a value")
	// ErrTooDeep means that a value nests past the limit.
	ErrTooDeep = fmt.Errorf("values nest deeper than the limit of %d levels", limits.ValueDepth)
)

// Layout is a serde's columns and options in the form that formats use.
type Layout struct {
	Columns []types.Field
	// Unwrapped means that the only column is the payload.
	Unwrapped bool
	Delimiter string
	FullName  string
	// RecordType is the name by which readers tell these records from the topic's others.
	RecordType string
	Nulls      pb.ProtobufNulls
	// ISOTimes means that times are written as ISO 8601 text, not as numbers.
	ISOTimes bool
	// Encoding is that of a STRUCT of the columns, as the user declared it. Only decoders heed it.
	Encoding Encoding
	Envelope pb.Envelope
	// Exact means that the record must have just the columns' fields.
	Exact bool
}

// LayoutOf reads a serde.
func LayoutOf(serde *pb.Serde) Layout {
	columns := types.FieldsFromProto(serde.GetColumns())
	return Layout{
		Columns:    columns,
		Unwrapped:  serde.GetUnwrapped() && len(columns) == 1,
		Delimiter:  serde.GetDelimiter(),
		FullName:   serde.GetFullName(),
		RecordType: serde.GetRecordType(),
		Nulls:      serde.GetProtobufNulls(),
		ISOTimes:   serde.GetIsoTimes(),
		Encoding:   encodingOf(serde),
		Envelope:   serde.GetEnvelope(),
		Exact:      serde.GetExactFields(),
	}
}

// Type returns the type of the whole payload.
func (l Layout) Type() *types.Type {
	if l.Unwrapped {
		return l.Columns[0].Type
	}
	return types.Struct(l.Columns...)
}

// TypeEncoding returns the encoding that goes with Type.
func (l Layout) TypeEncoding() Encoding {
	if l.Unwrapped {
		return l.Encoding.Member(0)
	}
	return l.Encoding
}

// UndeclaredKeyField is the error for a key's field that an exact layout lacks.
func UndeclaredKeyField(name string) error {
	return fmt.Errorf("its field %.100s is not in the PRIMARY KEY, so different rows would share a key", name)
}

// InField says where an error arose.
func InField(name string, err error) error { return fmt.Errorf("field %s: %w", name, err) }
