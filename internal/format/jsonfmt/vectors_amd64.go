package jsonfmt

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// overRead is how far a kernel may load past the data's end. What it finds there has no effect.
	overRead = stepBytes
	// pageBytes is the smallest unit of memory that can be missing.
	pageBytes = 4096
)

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// takesVectors reports whether the AVX2 kernels can work on the data: their loads must stay in its last page.
func takesVectors(data []byte) bool {
	lastByte := uintptr(unsafe.Pointer(unsafe.SliceData(data))) + uintptr(len(data)) - 1
	return hasAVX2 && len(data) > 0 && lastByte%pageBytes < pageBytes-overRead
}

// follow does what followPortable does.
func follow(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int) {
	if takesVectors(data) {
		return followAVX2(data, i, from, values)
	}
	return followPortable(data, i, from, values)
}

//go:noescape
func followAVX2(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int)

// appendStringWithRoom is AppendString for a buffer that is reused, and so may be grown further than the text needs.
func appendStringWithRoom(dst, text []byte) []byte {
	if !takesVectors(text) {
		return AppendString(dst, text)
	}
	dst = append(slices.Grow(dst, 2*len(text)+overRead), '"')
	read, written := putEscapedAVX2(unsafe.SliceData(dst[len(dst):]), text)
	if dst = dst[:len(dst)+written]; read < len(text) {
		dst = appendEscaped(dst, text[read:])
	}
	return append(dst, '"')
}

// putEscapedAVX2 does what appendEscaped does, up to the first control character or byte that is not ASCII.
// It may write a vector past what it reports.
//
//go:noescape
func putEscapedAVX2(dst *byte, text []byte) (read, written int)

const vectorBytes = 16

// plainRun passes over the bytes that stand for themselves in a string. i is at most len(data).
func plainRun(data []byte, i int) int {
	if len(data) < vectorBytes {
		return plainRunPortable(data, i)
	}
	return plainRunSSE2(data, i)
}

// plainRunSSE2 needs at least vectorBytes of data. Every amd64 processor has its instructions.
//
//go:noescape
func plainRunSSE2(data []byte, i int) int
