package kafka

import "github.com/sluice-sql/sluice/internal/kafka/record"

// Extent is a run of one task's records in a partition.
type Extent struct {
	// End is the offset after the last of them.
	End int64
	// Bytes is about what they take on a broker's disk: it counts a last, unfilled batch as it is before compression.
	Bytes int64
}

// Shuffled yields, once the outbox is committed, what it has added to each partition of a shuffle.
func (o *Outbox) Shuffled(yield func(record.Partition, Extent) bool) {
	for b := range o.batchers {
		if b.packed && b.extent.Bytes > 0 && !yield(b.to, b.extent) {
			return
		}
	}
}
