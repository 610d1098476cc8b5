package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// A route is what a producer keeps of a partition from one transaction to the next.
type route struct {
	topicID [16]byte
	leader  int32
	// sequence numbers the next record, so that the broker can tell a batch that is sent again.
	sequence int32
}

// A partitionWrite is the part of a transaction that goes to one partition. The broker takes its
// batches only in the order of their sequence numbers, so several may be under way.
type partitionWrite struct {
	to record.Partition
	// batcher holds the batches that Kafka has not acknowledged. route is the producer's.
	batcher *batcher
	route   *route
	// writers are the outboxes that the records came from.
	writers       []*Outbox
	owners        owners
	inTransaction bool
	// writtenBytes is the size of the acknowledged batches before compression.
	writtenBytes int64
	// streak counts the batches that have been acknowledged since the last failure.
	streak int
	// err is how the last attempt failed.
	err     error
	retries retryState
	// blamed has the places in the first batch of the records that the broker's last answer named.
	blamed []int32
	// refused has the records that the broker has refused, the first of them at refusedAt.
	refused   []refusal
	refusedAt time.Time
}

// gather empties the outboxes into one write for each partition, ordered by topic.
func (p *Producer) gather(outboxes []*Outbox) (writes []*partitionWrite, err error) {
	byPartition := make(map[record.Partition]*partitionWrite, len(outboxes))
	for _, o := range outboxes {
		for b := range o.batchers {
			if b.empty() {
				continue
			}
			w := byPartition[b.to]
			if w == nil {
				if p.routes[b.to] == nil {
					p.routes[b.to] = &route{leader: noLeader}
				}
				w = &partitionWrite{to: b.to, batcher: b, route: p.routes[b.to], inTransaction: !p.explicit}
				writes, byPartition[b.to] = append(writes, w), w
			}
			w.owners.add(o, b)
			if w.batcher != b {
				if err := w.batcher.absorb(b); err != nil {
					return nil, err
				}
			}
			w.owners.seal(int(w.batcher.count))
			w.writers = append(w.writers, o)
		}
		if o.last != nil {
			o.lastPartition = o.last.to
		}
		o.last = nil
	}
	for _, w := range writes {
		w.batcher.close()
		w.owners.seal(0)
	}
	slices.SortStableFunc(writes, func(a, b *partitionWrite) int { return cmp.Compare(a.to.Topic, b.to.Topic) })
	return writes, nil
}

// deliver returns once Kafka has acknowledged every batch. Each round sends the next batches of each write.
// After a refusal it goes on for a while, so that one rollback deals with many.
func (p *Producer) deliver(ctx context.Context, writes []*partitionWrite) (err error) {
	all := writes
	defer func() { err = cmp.Or(refusals(all), err) }()
	for !slices.ContainsFunc(writes, (*partitionWrite).searchedEnough) {
		if writes = where(writes, func(w *partitionWrite) bool { return len(w.batcher.full) > 0 }); len(writes) == 0 {
			return nil
		}
		waited, err := p.Quota.wait(ctx)
		if p.throttled += waited; err != nil {
			return err
		}
		for _, w := range writes {
			if w.err = nil; !w.batcher.full[0].maybeWritten {
				w.err = w.batcher.splitFirst(p.batchLimit(w.to.Topic))
			}
		}
		if lost := where(writes, func(w *partitionWrite) bool { return w.err == nil && w.route.leader == noLeader }); len(lost) > 0 {
			p.findLeaders(ctx, lost)
		}
		if outside := where(writes, func(w *partitionWrite) bool { return w.err == nil && !w.inTransaction }); len(outside) > 0 {
			p.addToTransaction(ctx, outside)
		}
		if err := p.sendRound(ctx, where(writes, func(w *partitionWrite) bool { return w.err == nil })); err != nil {
			return err
		}
		if failed := where(writes, func(w *partitionWrite) bool { return w.err != nil }); len(failed) > 0 {
			if err := p.prepareRetries(ctx, failed); err != nil {
				return err
			}
		}
	}
	return nil
}

// batchLimit is the size of the largest batch to send to a topic.
func (p *Producer) batchLimit(topic string) int { return cmp.Or(p.limits[topic], batchBytes) }

func where(writes []*partitionWrite, holds func(*partitionWrite) bool) []*partitionWrite {
	return slices.DeleteFunc(slices.Clone(writes), func(w *partitionWrite) bool { return !holds(w) })
}

func (p *Producer) findLeaders(ctx context.Context, writes []*partitionWrite) {
	var names []string
	for _, w := range writes {
		names = append(names, w.to.Topic)
	}
	topics, err := p.router.describe(ctx, names...)
	for _, w := range writes {
		if w.err = err; err == nil {
			var led leader
			led, w.err = topics.leaderOf(w.to, &w.route.topicID)
			w.route.leader = led.broker
		}
	}
}
