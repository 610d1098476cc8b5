package format

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
	"github.com/sluice-sql/sluice/internal/format/protofmt"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Origin is what a record tells of the schema of its key or value, beside the bytes. Either field may be empty.
type Origin struct {
	Subject string
	// Header is the value of the record's [SchemaHeader].
	Header []byte
}

// Guess renders a key or value of unknown format as text without control characters, and names the
// formats that it may be in, the likeliest first. What fits no format is shown in hexadecimal.
func Guess(ctx context.Context, reg registry.Client, origin Origin, data []byte) (text string, formats []string) {
	if data == nil {
		return "<null>", nil
	}
	if text, formats = guessPlain(ctx, reg, origin, data); formats != nil {
		return text, formats
	}
	for _, kind := range []pb.WindowKind{pb.WindowKind_WINDOW_KIND_SESSION, pb.WindowKind_WINDOW_KIND_TUMBLING} {
		const latestMillis = 1 << 43 // in the year 2248
		key, start, end, err := SplitWindow(data, &pb.Window{Kind: kind})
		if err != nil || len(key) == 0 || start < 0 || end < start || end > latestMillis {
			continue
		}
		if text, formats = guessPlain(ctx, reg, origin, key); formats == nil {
			continue
		}
		if kind == pb.WindowKind_WINDOW_KIND_SESSION {
			return fmt.Sprintf("[%s@%d/%d]", text, start, end), []string{"SESSION(" + formats[0] + ")"}
		}
		return fmt.Sprintf("[%s@%d/-]", text, start), []string{"TUMBLING(" + formats[0] + ")", "HOPPING(" + formats[0] + ")"}
	}
	return fmt.Sprintf("0x%X", data), nil
}

func guessPlain(ctx context.Context, reg registry.Client, origin Origin, data []byte) (text string, formats []string) {
	if text, format, ok := guessFramed(ctx, reg, origin, data); ok {
		return text, []string{Name(format)}
	}
	switch {
	case IsText(data):
		var compact bytes.Buffer
		if json.Compact(&compact, data) == nil {
			return compact.String(), []string{"JSON", "KAFKA_STRING"}
		}
		if bytes.ContainsFunc(data, unicode.IsControl) {
			return strconv.Quote(string(data)), []string{"KAFKA_STRING"}
		}
		return string(data), []string{"KAFKA_STRING"}
	case len(data) == 4:
		return fmt.Sprint(int32(binary.BigEndian.Uint32(data))), []string{"KAFKA_INT"}
	case len(data) == 8:
		bits := binary.BigEndian.Uint64(data)
		if IsLikelyDouble(data) {
			return string(sqlvalue.AppendDouble(nil, math.Float64frombits(bits))), []string{"KAFKA_DOUBLE", "KAFKA_BIGINT"}
		}
		return fmt.Sprint(int64(bits)), []string{"KAFKA_BIGINT", "KAFKA_DOUBLE"}
	}
	return "", nil
}

// IsText reports whether data is UTF-8 with no control characters but tabs and line breaks.
func IsText(data []byte) bool {
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }
	return utf8.Valid(data) && !bytes.ContainsFunc(data, control)
}

// IsLikelyDouble reports whether 8 bytes are a double of an everyday size, which few integers' bytes are.
func IsLikelyDouble(data []byte) bool {
	size := math.Abs(math.Float64frombits(binary.BigEndian.Uint64(data)))
	return size > 1e-9 && size < 1e15
}

// splitSchemaName returns the schema that a header's value or else the data names, and the payload as its decoder takes it.
func splitSchemaName(header, data []byte) (name schemaName, payload []byte, ok bool) {
	var err error
	if len(header) > 0 {
		name, payload, err = splitSchemaHeader(header)
		payload = slices.Concat(payload, data)
	} else {
		name.id, payload, err = SplitHeader(data)
	}
	return name, payload, err == nil && name != schemaName{}
}

// guessFramed renders a record of a registry format as JSON.
func guessFramed(ctx context.Context, reg registry.Client, origin Origin, data []byte) (text string, format pb.Format, ok bool) {
	name, payload, ok := splitSchemaName(origin.Header, data)
	if !ok || reg == nil {
		return "", 0, false
	}
	schema, err := name.fetch(ctx, reg, origin.Subject)
	if err != nil {
		return "", 0, false
	}
	if format, ok = formatOf(schema.Type); !ok {
		return "", 0, false
	}
	rendered, err := render(definitions[format], schema, payload)
	return string(rendered), format, err == nil
}

func render(def definition, schema *registry.Schema, payload []byte) ([]byte, error) {
	parsed, err := def.language.parse(schema)
	if err != nil {
		return nil, err
	}
	var name string
	if file, ok := parsed.(*protofmt.Schema); ok {
		message, _, err := file.Open(payload)
		if err != nil {
			return nil, err
		}
		name = string(message.FullName())
	}
	t, _, err := parsed.Infer(name)
	if err != nil {
		return nil, err
	}
	layout := codec.Layout{Columns: t.Fields}
	if def.unwraps {
		layout = codec.Layout{Columns: []types.Field{{Type: t}}, Unwrapped: true}
	}
	decoder, err := parsed.NewDecoder(layout)
	if err != nil {
		return nil, err
	}
	batch := vector.NewBatch(types.Of(layout.Columns))
	if err := decoder.Decode(payload, batch.Columns, batch.Append(vector.Meta{})); err != nil {
		return nil, err
	}
	write, err := jsonfmt.NewWriter(layout, nil)
	if err != nil {
		return nil, err
	}
	return write(nil, batch.Columns, 0)
}
