// Package record describes Kafka records, and partitions to read them from, without
// any Kafka client: tasks run the same on a broker and in memory.
package record

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

const (
	// Earliest, as an offset, is wherever a partition begins.
	Earliest = -2
	// Now, as the time of a record to write, is the wall clock's.
	Now = -1
)

// Record is one Kafka record. A nil Key or Value is null.
type Record struct {
	Key, Value []byte
	Headers    vector.Headers
	// Time is in epoch milliseconds.
	Time   int64
	Offset int64
}

// Search returns where an offset is, or would be, among records in the order of their offsets.
func Search(records []Record, offset int64) (int, bool) {
	return slices.BinarySearchFunc(records, offset, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
}

// Equal reports whether two records are alike in all their parts.
func (r *Record) Equal(other *Record) bool {
	same := func(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
	return r.Offset == other.Offset && r.Time == other.Time && same(r.Key, other.Key) && same(r.Value, other.Value) && r.Headers == other.Headers
}

// Payload returns the bytes of the records' keys and values.
func Payload(records []Record) (size int) {
	for i := range records {
		size += len(records[i].Key) + len(records[i].Value)
	}
	return size
}

// Copies holds records that outlast their source's next call. The zero value is ready.
type Copies struct {
	records []Record
	data    []byte
}

// Of returns copies of the records, which take the place of the last.
func (c *Copies) Of(records []Record) []Record {
	// The spare byte keeps an empty key or value from becoming a null one.
	c.records, c.data = append(c.records[:0], records...), slices.Grow(c.data[:0], Payload(records)+1)
	keep := func(field []byte) []byte {
		if field == nil {
			return nil
		}
		c.data = append(c.data, field...)
		return slices.Clip(c.data[len(c.data)-len(field):])
	}
	for i := range c.records {
		c.records[i].Key, c.records[i].Value = keep(c.records[i].Key), keep(c.records[i].Value)
	}
	return c.records
}

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// Range is the offsets from From up to To in one partition of a topic.
type Range struct {
	Partition int32
	From, To  int64
}

// Ends holds the offsets at which partitions' committed records ended at one moment. It never changes.
type Ends map[Partition]int64

// PartitionCount is the key under which Ends has the number of partitions that a watched topic had at that moment.
func PartitionCount(topic string) Partition { return Partition{Topic: topic, Index: -1} }

// Batch is what one read of a Source gives.
type Batch struct {
	// Records, with their keys and values, last until the source is next called. Other readers may have them too, so they must not be changed.
	Records []Record
	// Next is the offset to read after them. It also moves past transaction markers and aborted records.
	Next int64
	// End is where the partition's committed records were last seen to end, or Unknown.
	End int64
	// Ends, if the reader asked to watch other partitions, was taken after the records were fetched.
	Ends Ends
}

// Unknown is the End of a partition that has not been reached yet.
const Unknown = 1<<63 - 1

// Source gives the committed records of one partition in order. It belongs to one goroutine.
type Source interface {
	// Read never waits: it returns no records only if none have arrived.
	Read() (Batch, error)
	// MoveTo makes offset the next one to read.
	MoveTo(offset int64)
	Close()
}

// Writer takes records for any topic. It copies what it keeps, and ignores Record.Offset.
type Writer interface {
	Write(to Partition, r *Record)
}
