package jsonfmt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// Kafka Connect's JsonConverter wraps each key and value as {"schema": ..., "payload": ...}.
const (
	schemaField, payloadField = `"schema"`, `"payload"`
	// maxSchemas and maxSchemaBytes bound the schemas that one decoder remembers.
	maxSchemas, maxSchemaBytes = 256, 4 << 20
)

// mayBeWrapped is a quick test, which passes few records but the wrapped ones.
func mayBeWrapped(data []byte) bool {
	if len(data) < len(`{"schema":0,"payload":0}`) {
		return false
	}
	return data[1] != '"' || string(data[1:9]) == schemaField || string(data[1:9]) == payloadField[:8]
}

// wrapperReader reads the payloads of wrapped records, with a decoder for each schema.
type wrapperReader struct {
	layout codec.Layout
	// decoders has nil for a text that does not make its record a wrapper.
	decoders map[string]*Decoder
	size     int
	// prefix is the last record up to its payload, if that came last. A record that starts so needs no look at its schema.
	prefix []byte
	last   *Decoder
	// payloads finds their ends, and wants none of their values.
	payloads walker
}

// newWrapperReader returns nil if the columns are those of the wrapper itself.
func newWrapperReader(layout codec.Layout) *wrapperReader {
	if fields := layout.Type().Fields; len(fields) > 0 && !layout.Exact && !slices.ContainsFunc(fields, func(f types.Field) bool { return !isWrapperField(f) }) {
		return nil
	}
	wantsNothing := func(string) (exact, folded int32, err error) { return -1, -1, nil }
	return &wrapperReader{layout: layout, decoders: map[string]*Decoder{}, payloads: walker{learned: newContainer(nil, 1), want: wantsNothing}}
}

func isWrapperField(f types.Field) bool {
	return strings.EqualFold(f.Name, "schema") || strings.EqualFold(f.Name, "payload")
}

// decode leaves the row alone unless the record is wrapped.
func (w *wrapperReader) decode(data []byte, columns []*vector.Vector, row int) (wrapped bool, err error) {
	if w.last != nil && bytes.HasPrefix(data, w.prefix) {
		start := len(w.prefix)
		if end, err := w.payloads.skip(data, start); err == nil && end == len(data)-1 && data[end] == '}' {
			return true, w.last.Decode(data[start:end:end], columns, row)
		}
	}
	schema, payload, ok := splitPair(bytes.TrimPrefix(data, byteOrderMark), schemaField, payloadField)
	if !ok {
		return false, nil
	}
	decoder, known := w.decoders[string(schema)]
	if !known {
		if w.size += len(schema); len(w.decoders) >= maxSchemas || w.size > maxSchemaBytes {
			clear(w.decoders)
			w.size = len(schema)
		}
		decoder = w.compile(schema)
		w.decoders[string(schema)] = decoder
	}
	if decoder == nil {
		return false, nil
	}
	if start := len(data) - 1 - len(payload); &data[start] == &payload[0] {
		w.prefix, w.last = append(w.prefix[:0], data[:start]...), decoder
	}
	return true, decoder.Decode(payload, columns, row)
}

// compile returns the decoder of a schema's payloads, or nil if the record is to be read as it stands.
func (w *wrapperReader) compile(schema []byte) *Decoder {
	layout, t := w.layout, w.layout.Type()
	// A bare STRING or MAP can hold a whole record, and a column can be named as the wrapper's fields.
	holdsAll := t.Kind == types.KindString || t.Kind == types.KindMap || slices.ContainsFunc(t.Fields, isWrapperField)
	shape, err := ConnectShape(schema)
	if err != nil || shape == nil && holdsAll {
		return nil
	}
	if shape != nil && layout.Unwrapped && t.Kind != types.KindStruct && shape.LogicalType().Kind == types.KindStruct {
		// Connect's keys are records, even of one field.
		if len(shape.Members) == 1 && codec.Match(layout.Columns, shape.names())[0] == 0 {
			layout.Unwrapped = false
		} else if holdsAll {
			return nil
		}
	}
	return NewShapedDecoder(layout, shape)
}

// splitPair returns the values of an object that has just two members, whose names are given in quotes.
func splitPair(data []byte, firstName, secondName string) (first, second []byte, ok bool) {
	i := skipSpace(data, 0)
	if at(data, i) != '{' {
		return nil, nil, false
	}
	i, more := enter(data, i, '}')
	for more {
		nameEnd, start, err := skipName(data, i)
		if err != nil {
			return nil, nil, false
		}
		value := &first
		if name := data[i:nameEnd]; string(name) == secondName {
			value = &second
		} else if string(name) != firstName {
			return nil, nil, false
		}
		end, err := skipValue(data, start, 1)
		if err == nil {
			*value = data[start:end:end]
			i, more, err = advance(data, end, '}')
		}
		if err != nil {
			return nil, nil, false
		}
	}
	return first, second, first != nil && second != nil && skipSpace(data, i) == len(data)
}

// connectSchema is a schema as JsonConverter writes it.
type connectSchema struct {
	Type, Name, Field string
	Fields            []*connectSchema
	Items, Values     *connectSchema
	Parameters        map[string]json.RawMessage
}

var connectScalars = map[string]*types.Type{
	"boolean": types.Boolean, "int8": types.Int, "int16": types.Int, "int32": types.Int, "int64": types.BigInt,
	"float": types.Double, "double": types.Double, "float32": types.Double, "float64": types.Double, "string": types.String, "bytes": types.Bytes,
}

// ConnectShape parses the schema in Kafka Connect's wrapper. That of a record without one, null, gives nil.
func ConnectShape(text []byte) (*Shape, error) {
	var schema *connectSchema
	if err := json.Unmarshal(text, &schema); err != nil || schema == nil {
		return nil, err
	}
	shape := schema.shape()
	if shape == nil {
		return nil, fmt.Errorf("%q is not a type of Kafka Connect", schema.Type)
	}
	return shape, nil
}

// shape returns nil for an unknown type.
func (s *connectSchema) shape() *Shape {
	if s == nil {
		return nil
	}
	parameter := func(name string) int {
		n, _ := strconv.ParseInt(strings.Trim(string(s.Parameters[name]), `"`), 10, 32) // One that is missing is 0.
		return int(n)
	}
	shape := &Shape{Type: connectScalars[s.Type], Logical: codec.ConnectEncoding(s.Name, parameter("connect.decimal.precision"), parameter("scale"))}
	switch s.Type {
	case "struct":
		shape.Type = types.Struct()
		for _, field := range s.Fields {
			if member := field.shape(); member != nil {
				shape.Type.Fields = append(shape.Type.Fields, types.Field{Name: field.Field, Type: member.Type})
				shape.Members = append(shape.Members, member)
			}
		}
	case "array":
		if shape.Element = s.Items.shape(); shape.Element != nil {
			shape.Type = types.Array(shape.Element.Type)
		}
	case "map":
		if shape.Element = s.Values.shape(); shape.Element != nil {
			shape.Type = types.Map(types.String, shape.Element.Type)
		}
	}
	if shape.Type == nil {
		return nil
	}
	return shape
}
