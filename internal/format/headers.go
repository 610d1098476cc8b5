package format

import (
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// SchemaHeader names a record header in which a serializer may put what otherwise precedes the
// payload. Its value is a one byte and the schema's GUID, or a zero byte and its id, and then
// Protobuf's message indexes.
type SchemaHeader string

// The headers for a record's key and its value.
const (
	KeySchemaHeader   SchemaHeader = "__key" + schemaHeaderSuffix
	ValueSchemaHeader SchemaHeader = "__value" + schemaHeaderSuffix

	schemaHeaderSuffix = "_schema_id"
	// joinedBytes is the size of the blocks in which payloads are joined to their message indexes.
	joinedBytes = 64 << 10
)

// Decode is d.Decode for a key or value whose record has the headers.
func (h SchemaHeader) Decode(d Decoder, headers vector.Headers, data []byte, columns []*vector.Vector, row int) error {
	if key, ok := d.(*textKeyDecoder); ok {
		if err := h.Decode(key.Decoder, headers, data, columns, row); err != nil {
			return err
		}
		return CheckKeyText(data, columns, row)
	}
	if framed, ok := d.(*framedDecoder); ok && headers != "" {
		if value := h.last(headers); len(value) > 0 {
			return framed.decodeWithHeader(value, data, columns, row)
		}
	}
	return d.Decode(data, columns, row)
}

func (h SchemaHeader) last(headers vector.Headers) (last []byte) {
	for name, value := range headers.All() {
		if name == string(h) {
			last = value
		}
	}
	return last
}

// splitSchemaHeader cuts a header's value into the schema that it names and the message indexes.
func splitSchemaHeader(value []byte) (name schemaName, indexes []byte, err error) {
	if end := 1 + len(name.guid); len(value) >= end && value[0] == 1 {
		return schemaName{guid: registry.GUID(value[1:end])}, value[end:], nil
	}
	if name.id, indexes, err = SplitHeader(value); err != nil {
		err = fmt.Errorf("the record's schema header, of %d bytes, holds neither an id nor a GUID", len(value))
	}
	return name, indexes, err
}

func (d *framedDecoder) decodeWithHeader(header, payload []byte, columns []*vector.Vector, row int) error {
	name, indexes, err := splitSchemaHeader(header)
	if err != nil {
		return err
	}
	if name != d.lastName || d.last == nil {
		if err := d.switchTo(name); err != nil {
			return err
		}
	}
	if d.language.typ == registry.Protobuf {
		// Decoded text is a view of the payload, so a block is never written over.
		if size := len(indexes) + len(payload); size > cap(d.joined) {
			d.joined = make([]byte, 0, max(size, joinedBytes))
		}
		payload = append(append(d.joined, indexes...), payload...)
		d.joined = payload[len(payload):]
	}
	return d.last.Decode(payload, columns, row)
}

// WithoutSchemaHeaders returns the headers to pass on from an input record to an output record.
// A consumer would decode the output with the input's schema if those that name it were kept.
func WithoutSchemaHeaders(headers vector.Headers) vector.Headers {
	if !strings.Contains(string(headers), schemaHeaderSuffix) {
		return headers
	}
	var kept []byte
	for name, value := range headers.All() {
		if h := SchemaHeader(name); h != KeySchemaHeader && h != ValueSchemaHeader {
			kept = vector.AppendHeader(kept, name, value)
		}
	}
	return vector.Headers(kept)
}
