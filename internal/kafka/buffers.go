package kafka

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

const minBufferBytes = 512

// buffers has a pool for each power of two, so that a few records never pin a buffer made for many.
// A pool holds the pointer to the first byte, which unlike a slice costs no allocation.
var buffers [bits.UintSize]sync.Pool

// newBuffer returns an empty buffer with room for at least size bytes.
func newBuffer(size int) []byte {
	power := bits.Len(uint(max(size, minBufferBytes) - 1))
	if first, ok := buffers[power].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<power)[:0]
	}
	return make([]byte, 0, 1<<power)
}

// recycle takes back a buffer from newBuffer, or nil.
func recycle(buffer []byte) {
	if cap(buffer) > 0 {
		buffers[bits.Len(uint(cap(buffer)))-1].Put(unsafe.SliceData(buffer))
	}
}

// sharedBuffer is recycled when its last holder lets go, and collected if one never does. A nil one needs no holding.
type sharedBuffer struct {
	data    []byte
	holders atomic.Int32
}

// newSharedBuffer returns one that the caller holds.
func newSharedBuffer(size int) *sharedBuffer {
	return (&sharedBuffer{data: newBuffer(size)[:size]}).hold()
}

func (b *sharedBuffer) hold() *sharedBuffer {
	if b != nil {
		b.holders.Add(1)
	}
	return b
}

func (b *sharedBuffer) release() {
	if b != nil && b.holders.Add(-1) == 0 {
		recycle(b.data)
	}
}
