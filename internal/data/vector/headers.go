package vector

import (
	"encoding/binary"
	"iter"
	"unsafe"

	"github.com/sluice-sql/sluice/internal/base/varint"
)

// Headers is a record's headers, packed, so that a row can carry them for as long as
// it likes. Empty means none. Each header is uvarint(key length), the key,
// uvarint(1 + value length, or 0 for null) and the value.
type Headers string

// AppendHeader packs one header. Convert the result to Headers when all are in.
func AppendHeader(dst []byte, key string, value []byte) []byte {
	dst = varint.AppendSized(dst, key)
	if value == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

// header is how a Kafka client has one.
type header = struct {
	Key   string
	Value []byte
}

// PackHeaders packs those of a Kafka client's record.
func PackHeaders[H ~header](headers []H) Headers {
	var packed []byte
	for _, h := range headers {
		packed = AppendHeader(packed, header(h).Key, header(h).Value)
	}
	return Headers(packed)
}

// All yields each key and value, which must not be changed. It stops where the packing is corrupt.
func (h Headers) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		packed := unsafe.Slice(unsafe.StringData(string(h)), len(h))
		for at := 0; at < len(packed); {
			keyLen, width := binary.Uvarint(packed[at:])
			if at += width; width <= 0 || keyLen > uint64(len(packed)-at) {
				return
			}
			key := string(h[at : at+int(keyLen)])
			at += len(key)
			tag, width := binary.Uvarint(packed[at:])
			if at += width; width <= 0 || tag > uint64(len(packed)-at)+1 {
				return
			}
			var value []byte
			if tag > 0 {
				end := at + int(tag-1)
				value, at = packed[at:end:end], end
			}
			if !yield(key, value) {
				return
			}
		}
	}
}
