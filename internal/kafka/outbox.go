package kafka

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/internal/vector"
)

const (
	chunkBytes = 64 << 10
	// Before each record's key, value and headers: its time, topic, partition and their three lengths.
	entryBytes = 8 + 5*4
	nullLength = 1<<32 - 1
)

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// Outbox is a record.Writer that holds one task's records until they are committed.
// The zero value is empty. It belongs to one goroutine at a time.
type Outbox struct {
	topics []string
	chunks [][]byte
	bytes  int64

	// Producer.Commit sets these.
	lastOffset int64
	err        error
}

// Bytes returns the size of what has been written.
func (o *Outbox) Bytes() int64 { return o.bytes }

// LastOffset returns the offset of the last record, once the outbox is committed.
func (o *Outbox) LastOffset() int64 { return o.lastOffset }

// Write implements record.Writer.
func (o *Outbox) Write(to record.Partition, r record.Record) {
	topic := slices.Index(o.topics, to.Topic)
	if topic < 0 {
		topic, o.topics = len(o.topics), append(o.topics, to.Topic)
	}
	out := o.reserve(entryBytes + len(r.Key) + len(r.Value) + len(r.Headers))
	binary.LittleEndian.PutUint64(out, uint64(r.Time))
	binary.LittleEndian.PutUint32(out[8:], uint32(topic))
	binary.LittleEndian.PutUint32(out[12:], uint32(to.Index))
	binary.LittleEndian.PutUint32(out[16:], lengthOf(r.Key))
	binary.LittleEndian.PutUint32(out[20:], lengthOf(r.Value))
	binary.LittleEndian.PutUint32(out[24:], uint32(len(r.Headers)))
	out = out[entryBytes:]
	out = out[copy(out, r.Key):]
	copy(out[copy(out, r.Value):], r.Headers)
}

func lengthOf(b []byte) uint32 {
	if b == nil {
		return nullLength
	}
	return uint32(len(b))
}

func (o *Outbox) reserve(size int) []byte {
	o.bytes += int64(size)
	last := len(o.chunks) - 1
	if last < 0 || cap(o.chunks[last])-len(o.chunks[last]) < size {
		if last++; size > chunkBytes {
			o.chunks = append(o.chunks, make([]byte, 0, size))
		} else {
			o.chunks = append(o.chunks, chunks.Get().(*[chunkBytes]byte)[:0])
		}
	}
	chunk := o.chunks[last]
	o.chunks[last] = chunk[:len(chunk)+size]
	return o.chunks[last][len(chunk):]
}

// Take returns all that has been written, and leaves o empty.
func (o *Outbox) Take() *Outbox {
	taken := *o
	*o = Outbox{}
	return &taken
}

// recycle gives the memory to other outboxes. No client may still hold its records.
func (o *Outbox) recycle() {
	for _, chunk := range o.chunks {
		if cap(chunk) == chunkBytes {
			chunks.Put((*[chunkBytes]byte)(chunk[:chunkBytes]))
		}
	}
	o.chunks = nil
}

// read makes r a view of the first record of chunk, and returns the rest.
func (o *Outbox) read(chunk []byte, r *kgo.Record, now time.Time) []byte {
	entry, rest := chunk[:entryBytes], chunk[entryBytes:]
	field := func(at int) uint32 { return binary.LittleEndian.Uint32(entry[at:]) }
	cut := func(length uint32) (b []byte) {
		if length != nullLength {
			b, rest = rest[:length], rest[length:]
		}
		return b
	}
	*r = kgo.Record{Topic: o.topics[field(8)], Partition: int32(field(12)), Timestamp: now, Headers: r.Headers[:0]}
	if millis := int64(binary.LittleEndian.Uint64(entry)); millis != record.Now {
		r.Timestamp = time.UnixMilli(millis)
	}
	r.Key = cut(field(16))
	r.Value = cut(field(20))
	if headers := cut(field(24)); len(headers) > 0 {
		for key, value := range vector.Headers(unsafe.String(&headers[0], len(headers))).All() {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: key, Value: value})
		}
	}
	return rest
}
