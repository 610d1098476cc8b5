package kafka

import (
	"cmp"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// Outbox is a record.Writer that holds one task's records until they are committed.
// It belongs to one goroutine at a time.
type Outbox struct {
	// Compressor may be nil, for no compression.
	Compressor Compressor

	topics []outboxTopic
	// last took the last record.
	last  *batcher
	bytes int64
	// now stands for record.Now, once a record has asked for it.
	now int64
	// receipt is nil unless one has been asked for.
	receipt *receipt

	// Producer.Commit sets these.
	lastPartition record.Partition
	lastOffset    int64
	fault         error
}

type outboxTopic struct {
	name string
	// partitions has nil for those that have never had a record.
	partitions []*batcher
}

// Bytes returns the size of what has been written, before compression.
func (o *Outbox) Bytes() int64 { return o.bytes }

// LastOffset returns, once the outbox is committed, the transaction's last offset in the partition of the last record.
func (o *Outbox) LastOffset() int64 { return o.lastOffset }

// Fault returns the error with which the outbox's own records or topics made a commit fail, or nil.
func (o *Outbox) Fault() error { return o.fault }

// Write implements record.Writer.
func (o *Outbox) Write(to record.Partition, r *record.Record) {
	if o.last == nil || o.last.to != to {
		o.last = o.batcher(to)
	}
	o.bytes += int64(maxFraming + len(r.Key) + len(r.Value) + len(r.Headers))
	if r.Time != record.Now {
		o.last.add(r)
		return
	}
	if o.now == 0 {
		o.now = time.Now().UnixMilli()
	}
	o.last.add(&record.Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Time: o.now})
}

func (o *Outbox) batcher(to record.Partition) *batcher {
	i := 0
	for i < len(o.topics) && o.topics[i].name != to.Topic {
		i++
	}
	if i == len(o.topics) {
		o.topics = append(o.topics, outboxTopic{name: to.Topic})
	}
	topic := &o.topics[i]
	if more := int(to.Index) + 1 - len(topic.partitions); more > 0 {
		topic.partitions = append(topic.partitions, make([]*batcher, more)...)
	}
	if topic.partitions[to.Index] == nil {
		topic.partitions[to.Index] = &batcher{to: to, compressor: o.Compressor, packed: isShuffle(to.Topic), limit: batchBytes}
	}
	return topic.partitions[to.Index]
}

// batchers yields one for each partition that the outbox has written to, now or before.
func (o *Outbox) batchers(yield func(*batcher) bool) {
	for _, topic := range o.topics {
		for _, b := range topic.partitions {
			if b != nil && !yield(b) {
				return
			}
		}
	}
}

// Take returns all that has been written, and leaves o empty. spare is nil, or an outbox that has been
// committed and is done with. A task writes to the same partitions again and again, so its memory is used again.
func (o *Outbox) Take(spare *Outbox) *Outbox {
	spare = cmp.Or(spare, new(Outbox))
	for b := range spare.batchers {
		b.extent = Extent{}
	}
	*spare, *o = *o, Outbox{Compressor: o.Compressor, topics: spare.topics}
	return spare
}
