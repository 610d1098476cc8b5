package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// AnyPartition is the partition of a record with a null key.
const AnyPartition = -1

// Record is an encoded row. A nil Key or Value is null.
type Record struct {
	Key, Value []byte
	// Partition is where the Java client would put the key, or AnyPartition.
	Partition int32
}

// RecordEncoder writes rows as records of one topic.
type RecordEncoder struct {
	topic                          *pb.Topic
	key, value                     Encoder
	keyColumns, valueFrom, valueTo int
}

// NewRecordEncoder returns an encoder of batches that have the topic's key columns, then
// WINDOWSTART and WINDOWEND if it is windowed, then its value columns. It ignores any others.
func NewRecordEncoder(topic *pb.Topic, reg registry.Client) (*RecordEncoder, error) {
	e := &RecordEncoder{topic: topic, keyColumns: len(topic.GetKey().GetColumns())}
	if e.valueFrom = e.keyColumns; topic.GetWindow() != nil {
		e.valueFrom += 2
	}
	e.valueTo = e.valueFrom + len(topic.GetValue().GetColumns())
	var err error
	if e.key, err = NewEncoder(topic.GetKey(), reg); err != nil {
		return nil, fmt.Errorf("key of topic %s: %w", topic.GetName(), err)
	}
	if e.value, err = NewEncoder(topic.GetValue(), reg); err != nil {
		return nil, fmt.Errorf("value of topic %s: %w", topic.GetName(), err)
	}
	return e, nil
}

// Encode appends a row's key and value to dst, and returns the longer buffer. It fills
// record with slices of that. On an error it returns dst as it was.
func (e *RecordEncoder) Encode(dst []byte, batch *vector.Batch, row int, record *Record) (out []byte, err error) {
	flags := batch.Meta[row].Flags
	nullKey, nullValue := flags&vector.NullKey != 0, flags&vector.Delete != 0
	out, record.Key, record.Value, record.Partition = dst, nil, nil, AnyPartition
	if out == nil {
		out = []byte{} // An empty key or value is not a null one.
	}
	if !nullKey {
		if out, nullKey, err = e.key.Encode(out, batch.Columns[:e.keyColumns], row); err != nil {
			return dst, fmt.Errorf("key: %w", err)
		}
	}
	if !nullKey {
		record.Partition = Partition(out[len(dst):], e.topic.Partitions)
		if window := e.topic.Window; window != nil {
			out = AppendWindow(out, window, batch.Columns[e.keyColumns].Ints[row], batch.Columns[e.keyColumns+1].Ints[row])
		}
	}
	keyEnd := len(out)
	if !nullValue {
		if out, nullValue, err = e.value.Encode(out, batch.Columns[e.valueFrom:e.valueTo], row); err != nil {
			return dst, fmt.Errorf("value: %w", err)
		}
	}
	if !nullKey {
		record.Key = out[len(dst):keyEnd:keyEnd]
	}
	if !nullValue {
		record.Value = out[keyEnd:len(out):len(out)]
	}
	return out, nil
}

// Partition returns the partition that the Java client picks for a key, given without its window suffix.
func Partition(key []byte, partitions int32) int32 {
	if partitions <= 1 {
		return 0
	}
	return int32(murmur2(key)&math.MaxInt32) % partitions
}

func murmur2(data []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		for i, b := range data {
			h ^= uint32(b) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

// Oversized reports whether a row could not be written for the size of a value, which no retry changes.
func Oversized(err error) bool { return errors.Is(err, codec.ErrTooManyDigits) }
