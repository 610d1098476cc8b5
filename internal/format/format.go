// Package format turns the keys and values of Kafka records into columns and back.
//
// A [pb.Serde] names the format and the columns. [Check], [Infer], [CheckCompatible] and
// [Register] serve the statement that defines it; [NewDecoder], [NewEncoder] and
// [NewRecordEncoder] serve the query that runs. Decoders and encoders belong to one goroutine.
//
// An error that wraps [registry.ErrUnavailable] says nothing about the record: pause and try again.
// The registry may be nil as long as no format needs one.
package format

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/delimited"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
	"github.com/sluice-sql/sluice/internal/format/kafkafmt"
	"github.com/sluice-sql/sluice/internal/format/protofmt"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type (
	// Decoder reads keys or values into columns.
	Decoder = codec.Decoder
	// Encoder writes columns as keys or values.
	Encoder = codec.Encoder
)

var (
	// ErrNull means that the payload stands for a null record, as JSON's null does.
	ErrNull = codec.ErrNull
	// ErrSchema means that an encoder can write no row at all, because the registry refuses or lacks its schema.
	ErrSchema = errors.New("the topic has no usable schema")
)

// definition is one format. It has either a schema language, or a decoder and a writer.
type definition struct {
	wraps, unwraps bool
	check          func(codec.Layout) error
	decoder        func(codec.Layout) (Decoder, error)
	writer         func(codec.Layout) (codec.Writer, error)
	language       *language
}

var definitions = map[pb.Format]definition{
	pb.Format_FORMAT_NONE: {check: checkNone},
	pb.Format_FORMAT_KAFKA: {
		unwraps: true, check: kafkafmt.Check,
		decoder: func(codec.Layout) (Decoder, error) { return kafkafmt.Decoder{}, nil },
		writer:  func(codec.Layout) (codec.Writer, error) { return kafkafmt.Write, nil },
	},
	pb.Format_FORMAT_DELIMITED: {
		unwraps: true, check: delimited.Check,
		decoder: func(l codec.Layout) (Decoder, error) { return delimited.New(l), nil },
		writer:  func(l codec.Layout) (codec.Writer, error) { return delimited.New(l).Write, nil },
	},
	pb.Format_FORMAT_JSON: {
		wraps: true, unwraps: true, check: codec.CheckMapKeys,
		decoder: func(l codec.Layout) (Decoder, error) { return jsonfmt.NewDecoder(l), nil },
		writer:  func(l codec.Layout) (codec.Writer, error) { return jsonfmt.NewWriter(l, nil) },
	},
	pb.Format_FORMAT_JSON_SR:  {wraps: true, unwraps: true, check: jsonLanguage.check, language: jsonLanguage},
	pb.Format_FORMAT_AVRO:     {wraps: true, unwraps: true, check: avroLanguage.check, language: avroLanguage},
	pb.Format_FORMAT_PROTOBUF: {wraps: true, check: protobufLanguage.check, language: protobufLanguage},
	pb.Format_FORMAT_PROTOBUF_NOSR: {
		wraps: true, check: protobufLanguage.check, decoder: protofmt.NewBareDecoder, writer: protofmt.NewBareWriter,
	},
}

// Parse returns the format with the name, in any case.
func Parse(name string) (pb.Format, error) {
	f := pb.Format(pb.Format_value["FORMAT_"+strings.ToUpper(name)])
	if _, ok := definitions[f]; !ok {
		return 0, fmt.Errorf("unknown format %q: use AVRO, DELIMITED, JSON, JSON_SR, KAFKA, NONE, PROTOBUF or PROTOBUF_NOSR", name)
	}
	return f, nil
}

// Name returns the format's name in SQL.
func Name(f pb.Format) string { return strings.TrimPrefix(f.String(), "FORMAT_") }

// UsesRegistry reports whether the format keeps its schemas in a registry.
func UsesRegistry(f pb.Format) bool { return definitions[f].language != nil }

// formatOf returns the format whose schemas are in a language, if there is one.
func formatOf(language registry.Type) (pb.Format, bool) {
	for format, def := range definitions {
		if def.language != nil && def.language.typ == language {
			return format, true
		}
	}
	return 0, false
}

// CanWrap reports whether the format can write a single column inside a record.
func CanWrap(f pb.Format) bool { return definitions[f].wraps }

// CanUnwrap reports whether the format can write a single column bare.
func CanUnwrap(f pb.Format) bool { return definitions[f].unwraps }

// Check reports whether the serde's format can hold its columns.
func Check(serde *pb.Serde, isKey bool) error {
	layout := codec.LayoutOf(serde)
	if !isKey && serde.GetFormat() == pb.Format_FORMAT_NONE {
		return errors.New("the NONE format is for keys only")
	}
	for _, column := range layout.Columns {
		if isKey && column.Type.Contains(types.KindMap) {
			return fmt.Errorf("key column %s holds a MAP, whose entries have no fixed order, so equal keys could differ", column)
		}
	}
	_, _, err := lookUp(serde)
	return err
}

// lookUp returns the serde's format and layout, if they fit each other.
func lookUp(serde *pb.Serde) (definition, codec.Layout, error) {
	layout := codec.LayoutOf(serde)
	def, ok := definitions[serde.GetFormat()]
	if len(layout.Columns) == 0 {
		return def, layout, nil
	}
	if !ok {
		return def, layout, fmt.Errorf("unknown format %s", Name(serde.GetFormat()))
	}
	layout.Unwrapped = def.unwraps && len(layout.Columns) == 1 && (layout.Unwrapped || !def.wraps)
	if err := def.check(layout); err != nil {
		return def, layout, fmt.Errorf("format %s does not fit: %w", Name(serde.GetFormat()), err)
	}
	return def, layout, nil
}

// NewDecoder returns a decoder of the serde. It sends no request to the registry.
func NewDecoder(serde *pb.Serde, reg registry.Client) (Decoder, error) {
	def, layout, err := lookUp(serde)
	switch {
	case err != nil:
		return nil, err
	case len(layout.Columns) == 0 && layout.Envelope == pb.Envelope_ENVELOPE_UNSPECIFIED:
		return none{}, nil
	case def.language == nil:
		return inEnvelope(layout, def.decoder)
	case reg == nil:
		return nil, noRegistry(serde)
	}
	return &framedDecoder{language: def.language, layout: layout, subject: serde.Subject, registry: reg, programs: map[schemaName]program{}}, nil
}

// NewEncoder returns an encoder of the serde. It reaches the registry when it first encodes.
func NewEncoder(serde *pb.Serde, reg registry.Client) (Encoder, error) {
	def, layout, err := lookUp(serde)
	switch {
	case err != nil:
		return nil, err
	case len(layout.Columns) == 0:
		return none{}, nil
	case def.language != nil && reg == nil:
		return nil, noRegistry(serde)
	case def.language != nil:
		return &encoder{newFramedWriter(def.language, layout, serde, reg), layout.Unwrapped}, nil
	}
	write, err := def.writer(layout)
	if err != nil {
		return nil, err
	}
	return &encoder{write, layout.Unwrapped}, nil
}

type encoder struct {
	write codec.Writer
	bare  bool
}

func (e *encoder) Encode(dst []byte, columns []*vector.Vector, row int) ([]byte, bool, error) {
	if e.bare && columns[0].IsNull(row) {
		return dst, true, nil
	}
	out, err := e.write(dst, columns, row)
	if err != nil {
		return dst, false, err
	}
	return out, false, nil
}

// none is any format with no columns: it ignores what it reads and writes null.
type none struct{}

func (none) Decode([]byte, []*vector.Vector, int) error { return nil }

func (none) Encode(dst []byte, _ []*vector.Vector, _ int) ([]byte, bool, error) {
	return dst, true, nil
}

func checkNone(layout codec.Layout) error {
	return fmt.Errorf("it holds no columns, but there is %s", layout.Columns[0])
}
