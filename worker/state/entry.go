package state

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/base/varint"
)

const rankBytes = 8

// entryFormat is how a page packs its entries, one after another. Both end with uvarint(length) and the value.
type entryFormat uint8

const (
	// A ranked entry starts with a signed number: 8 bytes, big-endian.
	ranked entryFormat = iota
	// A keyed entry starts with uvarint(length) and the key.
	keyed
)

func (f entryFormat) appendEntry(dst, key, value []byte) []byte {
	if f == keyed {
		return varint.AppendSized(varint.AppendSized(dst, key), value)
	}
	return varint.AppendSized(append(dst, key...), value)
}

// entryAt unpacks the entry at an offset, and returns the offset of the next.
func (f entryFormat) entryAt(packed []byte, at int) (key, value []byte, next int) {
	if f == keyed {
		key, next = sizedAt(packed, at)
	} else {
		key, next = packed[at:at+rankBytes], at+rankBytes
	}
	value, next = sizedAt(packed, next)
	return key, value, next
}

// leadOf returns a key's first 8 bytes, padded with zeros. Keys whose leads differ are in the order of those,
// which spares a search of a page most of its calls of bytes.Compare.
func leadOf(key []byte) (lead uint64) {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	for i, b := range key {
		lead |= uint64(b) << (56 - 8*i)
	}
	return lead
}

// startOfLast returns the offset of the last entry in packed[first:end], which is not empty.
func (f entryFormat) startOfLast(packed []byte, first, end int) int {
	for {
		_, _, next := f.entryAt(packed, first)
		if next >= end {
			return first
		}
		first = next
	}
}

// AppendRanked packs an entry: its rank (8 bytes), uvarint(length) and the value.
func AppendRanked(dst []byte, rank int64, value []byte) []byte {
	return varint.AppendSized(appendInt64(dst, rank), value)
}

// RankedAt unpacks the ranked entry at an offset, and returns the offset of the next.
func RankedAt(packed []byte, at int) (rank int64, value []byte, next int) {
	value, next = sizedAt(packed, at+rankBytes)
	return int64At(packed[at:]), value, next
}

// EachRanked visits the ranked entries that are packed one after another.
func EachRanked(packed []byte, visit func(rank int64, value []byte)) {
	for at := 0; at < len(packed); {
		rank, value, next := RankedAt(packed, at)
		visit(rank, value)
		at = next
	}
}

// sizedAt decodes its uvarint by hand, which lets the compiler inline it into the loops over a page.
func sizedAt(packed []byte, at int) (b []byte, next int) {
	size := 0
	for shift := uint(0); ; shift += 7 {
		c := packed[at]
		at++
		if size |= int(c&0x7f) << shift; c < 0x80 {
			return packed[at : at+size : at+size], at + size
		}
	}
}

func int64At(b []byte) int64                 { return int64(binary.BigEndian.Uint64(b)) }
func putInt64(b []byte, n int64)             { binary.BigEndian.PutUint64(b, uint64(n)) }
func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }
func uint32At(b []byte) int                  { return int(binary.BigEndian.Uint32(b)) }
func putUint32(b []byte, n int)              { binary.BigEndian.PutUint32(b, uint32(n)) }
func appendUint32(dst []byte, n int) []byte  { return binary.BigEndian.AppendUint32(dst, uint32(n)) }
