// Package record describes Kafka records, and partitions to read them from, without
// any Kafka client: tasks run the same on a broker and in memory.
package record

import (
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
