// Package varint reads and writes the variable-length fields of Kafka's records, shuffle blocks and state.
//
// Each reader starts at position i and returns the position after the field. That is past the end of
// data if the field is cut short or too long, and stays so through further reads, so a caller checks
// once, after its last field. All are small enough to be inlined, which keeps the position in a register.
package varint

import "encoding/binary"

// Uint reads an unsigned number.
func Uint(data []byte, i int) (n uint64, next int) {
	for shift := uint(0); shift < 64 && uint(i) < uint(len(data)); shift += 7 {
		b := data[i]
		i++
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n, i
		}
	}
	return 0, len(data) + 1
}

// Int reads a signed number, in zigzag encoding.
func Int(data []byte, i int) (n int64, next int) {
	u, i := Uint(data, i)
	return int64(u>>1) ^ -int64(u&1), i
}

// Bytes returns a view of size bytes.
func Bytes(data []byte, i int, size uint64) (field []byte, next int) {
	if i > len(data) || size > uint64(len(data)-i) {
		return nil, len(data) + 1
	}
	next = i + int(size)
	return data[i:next:next], next
}

// AppendSized appends a field after its length. Nil and empty are the same.
func AppendSized[T ~string | ~[]byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}
