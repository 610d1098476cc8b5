package kafka

import "github.com/sluice-sql/sluice/internal/kafka/record"

// Extent is a run of one task's records in a partition.
type Extent struct {
	// End is the offset after the last of them.
	End int64
	// Bytes is about what they take on a broker's disk: it counts a last, unfilled batch as it is before compression.
	Bytes int64
}

// Shuffled returns, once the outbox is committed, what it has added to each partition of a shuffle.
func (o *Outbox) Shuffled() map[record.Partition]Extent { return o.shuffled }

func (o *Outbox) noteSize(b *batcher) {
	if !b.packed {
		return
	}
	if o.shuffled == nil {
		o.shuffled = map[record.Partition]Extent{}
	}
	size := len(b.open)
	for i := range b.full {
		size += len(b.full[i].data)
	}
	o.shuffled[b.to] = Extent{Bytes: int64(size)}
}

func (o *Outbox) noteEnd(partition record.Partition, end int64) {
	if extent, isShuffle := o.shuffled[partition]; isShuffle {
		o.shuffled[partition] = Extent{End: end, Bytes: extent.Bytes}
	}
}
