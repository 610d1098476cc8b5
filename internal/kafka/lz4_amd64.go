package kafka

import (
	"slices"
	"unsafe"

	"github.com/pierrec/lz4/v4"
	"golang.org/x/sys/cpu"
)

// lz4VectorMargin leaves room for a vector and the last literals after any position that is searched.
const lz4VectorMargin = 32 + lz4LastLiterals

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// appendLZ4Block compresses up to lz4BlockSize bytes.
func appendLZ4Block(dst, src []byte) []byte {
	if !hasAVX2 {
		return appendLZ4BlockPortable(dst, src)
	}
	var seen lz4Table
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(src))+lz4VectorMargin)
	written, read := putLZ4MatchesAVX2(unsafe.SliceData(dst[len(dst):]), src, &seen)
	return appendLZ4Literals(dst[:len(dst)+written], src[read:], 0)
}

// putLZ4MatchesAVX2 writes a block but for its last literals. It searches as appendLZ4BlockPortable does,
// and may write a vector past what it reports.
//
//go:noescape
func putLZ4MatchesAVX2(dst *byte, src []byte, seen *lz4Table) (written, read int)
