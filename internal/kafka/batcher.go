package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	// batchBytes is within Kafka's default max.message.bytes, even if the broker stores a batch uncompressed.
	batchBytes = 1 << 20
	// maxFraming is the most that a record takes besides its key, value and headers.
	maxFraming = 1 + binary.MaxVarintLen64 + 4*binary.MaxVarintLen32
)

// sealed is a batch that lacks only its producer's stamp.
type sealed struct {
	batch
	// plainBytes is its size before compression.
	plainBytes int
	// maybeWritten says that the broker may have it, so that it must be sent again as it is.
	maybeWritten bool
}

// A batcher packs the records of one partition into Kafka's batches, and compresses each
// while it is still in the CPU's cache.
type batcher struct {
	to         record.Partition
	compressor Compressor
	// packed says that the records are shuffle blocks, whose numbers are as short as they can be already.
	packed bool
	// limit bounds a batch before compression, unless it has only one record.
	limit int
	full  []sealed
	// extent describes its own records, once a producer has taken them.
	extent Extent

	// open has room for a batch's header, and then count records.
	open               []byte
	count              int32
	firstTime, maxTime int64
	// headers has those of the last record that had any.
	headers []byte
}

var noHeaders = []byte{0}

func (b *batcher) add(r *record.Record) {
	headers := noHeaders
	if r.Headers != "" {
		b.headers = appendHeaders(b.headers[:0], r.Headers)
		headers = b.headers
	}
	payload := len(r.Key) + len(r.Value) + len(headers)
	if need := len(b.open) + payload + maxFraming; b.count == 0 || need > min(cap(b.open), b.limit) {
		b.makeRoom(payload+maxFraming, r.Time)
	}
	timeDelta, offsetDelta := zigzag(r.Time-b.firstTime), zigzag(int64(b.count))
	keyLength, valueLength := lengthOf(r.Key), lengthOf(r.Value)
	size := 1 + varint.Size(timeDelta) + varint.Size(offsetDelta) + varint.Size(keyLength) + varint.Size(valueLength) + payload

	out := b.open[:cap(b.open)]
	i := putUvarint(out, len(b.open), zigzag(int64(size)))
	out[i] = 0 // attributes
	i = putUvarint(out, putUvarint(out, putUvarint(out, i+1, timeDelta), offsetDelta), keyLength)
	i = putUvarint(out, i+copy(out[i:], r.Key), valueLength)
	i += copy(out[i:], r.Value)
	if out[i] = 0; len(headers) > 1 {
		copy(out[i:], headers)
	}
	b.open, b.count, b.maxTime = b.open[:i+len(headers)], b.count+1, max(b.maxTime, r.Time)
}

// putUvarint writes at i, and returns the position after the number.
func putUvarint(out []byte, i int, n uint64) int {
	for ; n >= 0x80; n, i = n>>7, i+1 {
		out[i] = byte(n) | 0x80
	}
	out[i] = byte(n)
	return i + 1
}

func zigzag(n int64) uint64 { return uint64(n<<1 ^ n>>63) }

func lengthOf(field []byte) uint64 {
	if field == nil {
		return zigzag(-1)
	}
	return zigzag(int64(len(field)))
}

func appendHeaders(out []byte, headers vector.Headers) []byte {
	var count int64
	for range headers.All() {
		count++
	}
	out = binary.AppendVarint(out, count)
	for key, value := range headers.All() {
		out = append(binary.AppendVarint(out, int64(len(key))), key...)
		out = append(binary.AppendUvarint(out, lengthOf(value)), value...)
	}
	return out
}

// makeRoom leaves an open batch that can take a record of the size and time.
func (b *batcher) makeRoom(size int, time int64) {
	if len(b.open)+size > b.limit {
		b.seal()
	}
	used := len(b.open)
	if b.count == 0 {
		used, b.firstTime, b.maxTime = recordsAt, time, time
	}
	if used+size > cap(b.open) {
		grown := append(newBuffer(used+size), b.open...)
		recycle(b.open)
		b.open = grown
	}
	b.open = b.open[:used]
}

// plain completes the header of the open batch, which must have a record.
func (b *batcher) plain() batch {
	clear(b.open[:recordsAt])
	header := batch{data: b.open}
	header.putInt32(leaderEpochAt, -1)
	header.data[magicAt], header.data[attributesAt+1] = 2, transactionalBit
	header.putInt32(lastOffsetDeltaAt, b.count-1)
	header.putInt64(firstTimeAt, b.firstTime)
	header.putInt64(maxTimeAt, b.maxTime)
	header.putInt32(countAt, b.count)
	return header
}

var compressions = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// seal moves the open batch, if there is one, to the full ones.
func (b *batcher) seal() {
	if b.count == 0 {
		return
	}
	plain := b.plain().data
	records, codec := plain[recordsAt:], kgo.CodecNone
	if b.compressor != nil && (!b.packed || b.shrinks(records)) {
		scratch := compressions.Get().(*bytes.Buffer)
		defer compressions.Put(scratch)
		scratch.Reset()
		if compressed, used := b.compressor.Compress(scratch, records); used > kgo.CodecNone && len(compressed) < len(records) {
			records, codec = compressed, used
		}
	}
	out := batch{data: append(append(newBuffer(recordsAt+len(records)), plain[:recordsAt]...), records...)}
	out.data[attributesAt+1] |= byte(codec)
	out.putInt32(lengthAt, int32(len(out.data)-lengthEnd))
	b.full, b.open, b.count = append(b.full, sealed{batch: out, plainBytes: len(plain)}), b.open[:0], 0
}

// sampleBytes is enough to tell whether a batch of shuffle blocks has text that repeats.
const sampleBytes = 8 << 10

// shrinks reports whether compression takes a third off the start of the records. For less it is not worth its time.
func (b *batcher) shrinks(records []byte) bool {
	scratch := compressions.Get().(*bytes.Buffer)
	defer compressions.Put(scratch)
	scratch.Reset()
	sample := records[:min(len(records), sampleBytes)]
	compressed, _ := b.compressor.Compress(scratch, sample)
	return 3*len(compressed) <= 2*len(sample)
}

func (b *batcher) empty() bool { return b.count == 0 && len(b.full) == 0 }

// close seals the last batch, and gives its buffer back.
func (b *batcher) close() {
	b.seal()
	recycle(b.open)
	b.open, b.headers = nil, nil
}

// addAll adds the records of a batch, and recycles it.
func (b *batcher) addAll(from batch) error {
	u := unpackers.Get().(*unpacker)
	records, err := u.unpack([]batch{from}, 0)
	for i := range records {
		b.add(&records[i])
	}
	u.release()
	recycle(from.data)
	return err
}

// absorb takes over the records of another batcher, in their order. What the two have open becomes
// one batch, as a request can take only one for a partition.
func (b *batcher) absorb(other *batcher) error {
	if b.full, other.full = append(b.full, other.full...), nil; other.count == 0 {
		return nil
	}
	open := other.plain()
	other.open, other.count = nil, 0
	return b.addAll(open)
}

// splitFirst brings the first full batch within a limit, unless it has only one record.
func (b *batcher) splitFirst(limit int) error {
	first := b.full[0]
	if first.plainBytes <= limit || first.count() == 1 {
		return nil
	}
	parts := batcher{compressor: b.compressor, limit: limit}
	err := parts.addAll(first.batch)
	parts.close()
	b.full = append(parts.full, b.full[1:]...)
	return err
}

// stamp makes a batch one producer's, at a place in its sequence, for it to be sent.
func (s *sealed) stamp(by producerID, sequence int32) {
	s.maybeWritten = true
	s.putInt64(producerAt, by.id)
	binary.BigEndian.PutUint16(s.data[epochAt:], uint16(by.epoch))
	s.putInt32(sequenceAt, sequence)
	s.putInt32(checksumAt, int32(crc32.Checksum(s.data[attributesAt:], castagnoli)))
}
