package jsonfmt

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// overRead is how far followAVX2 may load past the data's end. What it finds there has no effect.
	overRead = stepBytes
	// pageBytes is the smallest unit of memory that can be missing.
	pageBytes = 4096
)

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// follow does what followPortable does. The data is not empty.
func follow(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int) {
	if lastByte := uintptr(unsafe.Pointer(&data[len(data)-1])); hasAVX2 && lastByte%pageBytes < pageBytes-overRead {
		return followAVX2(data, i, from, values)
	}
	return followPortable(data, i, from, values)
}

//go:noescape
func followAVX2(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int)
