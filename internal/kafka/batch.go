package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// Where the fields of a record batch are, and its attributes: see "Record Batch" in Kafka's documentation.
const (
	lengthAt          = 8
	lengthEnd         = 12
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimeAt       = 27
	maxTimeAt         = 35
	producerAt        = 43
	epochAt           = 51
	sequenceAt        = 53
	countAt           = 57
	recordsAt         = 61

	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batch is a record batch as it travels. Cursors share the data of one that was fetched, and hold its buffer meanwhile.
type batch struct {
	data   []byte
	buffer *sharedBuffer
	ends   record.Ends
}

func (b *batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b.data[at:])) }
func (b *batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b.data[at:])) }
func (b *batch) attributes() byte     { return b.data[attributesAt+1] }
func (b *batch) count() int           { return int(b.int32At(countAt)) }
func (b *batch) firstOffset() int64   { return b.int64At(0) }
func (b *batch) nextOffset() int64    { return b.firstOffset() + int64(b.int32At(lastOffsetDeltaAt)) + 1 }

func (b *batch) putInt32(at int, n int32) { binary.BigEndian.PutUint32(b.data[at:], uint32(n)) }
func (b *batch) putInt64(at int, n int64) { binary.BigEndian.PutUint64(b.data[at:], uint64(n)) }

// releaseAll lets go of the buffers of some batches, and clears them.
func releaseAll(batches []batch) {
	for i := range batches {
		batches[i].buffer.release()
	}
	clear(batches)
}

// batchError says that a batch cannot be read, however often it is fetched.
type batchError struct {
	offset int64
	err    error
}

func (e *batchError) Error() string {
	return fmt.Sprintf("the batch at offset %d: %v", e.offset, e.err)
}

var (
	errChecksum  = errors.New("its checksum is wrong")
	errMalformed = errors.New("it is malformed")
	errOldFormat = errors.New("it is in the message format of Kafka 0.10 or earlier")
)

// committedBatches returns the batches that hold committed records, and the offset after
// all the whole batches: those of markers and aborted transactions count too.
func committedBatches(answer *kmsg.FetchResponseTopicPartition, offset int64) (batches []batch, next int64, err error) {
	upcoming := answer.AbortedTransactions
	slices.SortFunc(upcoming, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborted := map[int64]bool{}
	next = offset
	for rest := (batch{data: answer.RecordBatches}); len(rest.data) > magicAt; {
		size := lengthEnd + int(uint32(rest.int32At(lengthAt)))
		if size > len(rest.data) {
			break
		}
		b := batch{data: rest.data[:size:size]}
		if err := b.check(); err != nil {
			if next > offset {
				break
			}
			return nil, offset, &batchError{rest.firstOffset(), err}
		}
		for ; len(upcoming) > 0 && upcoming[0].FirstOffset < b.nextOffset(); upcoming = upcoming[1:] {
			aborted[upcoming[0].ProducerID] = true
		}
		switch producer := b.int64At(producerAt); {
		case b.attributes()&controlBit != 0:
			delete(aborted, producer)
		case b.attributes()&transactionalBit != 0 && aborted[producer]:
		case b.nextOffset() > offset && b.count() > 0:
			batches = append(batches, b)
		}
		next, rest.data = max(next, b.nextOffset()), rest.data[size:]
	}
	return batches, next, nil
}

func (b *batch) check() error {
	switch {
	case len(b.data) > magicAt && b.data[magicAt] < 2:
		return errOldFormat
	case len(b.data) < recordsAt || b.data[magicAt] > 2:
		return errMalformed
	case crc32.Checksum(b.data[attributesAt:], castagnoli) != uint32(b.int32At(checksumAt)):
		return errChecksum
	default:
		return nil
	}
}

// unpacker turns batches into records, in buffers that it reuses.
type unpacker struct {
	decompressor kgo.Decompressor
	arena        vector.Arena
	records      []record.Record
	// headers is never reused, as rows keep theirs. scratch holds those of one record.
	headers strings.Builder
	scratch []byte
}

var unpackers = sync.Pool{New: func() any {
	u := new(unpacker)
	u.decompressor = kgo.DefaultDecompressor(u)
	return u
}}

// GetDecompressBytes implements kgo.PoolDecompressBytes.
func (u *unpacker) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return u.arena.Tail(4*len(compressed) + 1024)
}

// PutDecompressBytes implements kgo.PoolDecompressBytes.
func (*unpacker) PutDecompressBytes([]byte) {}

func (u *unpacker) reset() {
	clear(u.records)
	u.records = u.records[:0]
	u.arena.Reset()
	u.headers.Reset()
}

func (u *unpacker) release() {
	u.reset()
	unpackers.Put(u)
}

// unpack returns the records from offset on. They last until the next call.
func (u *unpacker) unpack(batches []batch, offset int64) ([]record.Record, error) {
	u.reset()
	for i := range batches {
		if err := u.add(&batches[i], offset); err != nil {
			return nil, &batchError{batches[i].firstOffset(), err}
		}
	}
	return u.records, nil
}

func (u *unpacker) add(b *batch, offset int64) error {
	data := b.data[recordsAt:]
	if codec := kgo.CompressionCodecType(b.attributes() & codecBits); codec != kgo.CodecNone {
		plain, err := u.decompress(data, codec)
		if err != nil {
			return err
		}
		data = u.arena.Keep(plain)
	}
	firstOffset, firstTime := b.firstOffset(), b.int64At(firstTimeAt)
	appendTime := b.attributes()&appendTimeBit != 0
	if appendTime {
		firstTime = b.int64At(maxTimeAt)
	}
	// This loop calls nothing for a record without headers, so its variables stay in registers.
	for at, left := 0, b.count(); left > 0; left-- {
		size, i := varint.Int(data, at)
		var fields []byte
		fields, at = varint.Bytes(data, i, uint64(size))
		// Filled in place, since a copy would have to wait for the stores that made it.
		u.records = append(u.records, record.Record{})
		r := &u.records[len(u.records)-1]
		timeDelta, i := varint.Int(fields, 1)
		if r.Time = firstTime; !appendTime {
			r.Time += timeDelta
		}
		offsetDelta, i := varint.Int(fields, i)
		r.Offset = firstOffset + offsetDelta
		if size, i = varint.Int(fields, i); size >= 0 {
			r.Key, i = varint.Bytes(fields, i, uint64(size))
		}
		if size, i = varint.Int(fields, i); size >= 0 {
			r.Value, i = varint.Bytes(fields, i, uint64(size))
		}
		headers, i := varint.Int(fields, i)
		if headers > 0 && headers <= int64(len(fields)) {
			r.Headers, i = u.packHeaders(fields, i, headers)
		}
		if i > len(fields) || headers > int64(len(fields)) || offsetDelta != int64(int32(offsetDelta)) {
			return errMalformed
		}
		if r.Offset < offset {
			*r, u.records = record.Record{}, u.records[:len(u.records)-1]
		}
	}
	return nil
}

// bytesAt reads a field that follows its length, which is negative for null. It returns positions as package varint does.
func bytesAt(data []byte, i int) (field []byte, next int) {
	size, i := varint.Int(data, i)
	if size < 0 {
		return nil, i
	}
	return varint.Bytes(data, i, uint64(size))
}

func (u *unpacker) decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecLz4 {
		if plain, ok := appendLZ4Frame(u.GetDecompressBytes(data, codec), data); ok {
			return plain, nil
		}
	}
	return u.decompressor.Decompress(data, codec)
}

func (u *unpacker) packHeaders(fields []byte, i int, count int64) (_ vector.Headers, next int) {
	u.scratch = u.scratch[:0]
	for range count {
		var key, value []byte
		key, i = bytesAt(fields, i)
		value, i = bytesAt(fields, i)
		u.scratch = vector.AppendHeader(u.scratch, string(key), value)
	}
	start := u.headers.Len()
	u.headers.Write(u.scratch)
	return vector.Headers(u.headers.String()[start:]), i
}
