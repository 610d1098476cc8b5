package kafka

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	produceTimeout = 10 * time.Second
	// A request takes no further batch once it has this many bytes.
	requestBytes = 8 << 20
)

// A route is what a producer keeps of a partition from one transaction to the next.
type route struct {
	topicID [16]byte
	leader  int32
	// sequence numbers the next record, so that the broker can tell a batch that is sent again.
	sequence int32
}

// A partitionWrite is the part of a transaction that goes to one partition. It has one batch under
// way at a time, so its records cannot overtake each other.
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
	// maybeWritten says that the broker may have the first batch, which must then be sent again as it is.
	maybeWritten bool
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
	byPartition := map[record.Partition]*partitionWrite{}
	for _, o := range outboxes {
		for _, topic := range o.topics {
			for _, b := range topic.partitions {
				if b == nil {
					continue
				}
				if p.routes[b.to] == nil {
					p.routes[b.to] = &route{leader: noLeader}
				}
				w := byPartition[b.to]
				if w == nil {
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
		}
		if o.last != nil {
			o.lastPartition = o.last.to
		}
		o.topics, o.last = nil, nil
	}
	for _, w := range writes {
		w.batcher.close()
		w.owners.seal(0)
	}
	slices.SortStableFunc(writes, func(a, b *partitionWrite) int { return cmp.Compare(a.to.Topic, b.to.Topic) })
	return writes, nil
}

// deliver returns once Kafka has acknowledged every batch. Each round sends the next batch of each write.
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
			if w.err = nil; !w.maybeWritten {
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

// sendRound sends to all the partitions' leaders at once. Failures go to each write's err; it returns only a panic.
func (p *Producer) sendRound(ctx context.Context, writes []*partitionWrite) error {
	byLeader, sizes := map[int32][]*partitionWrite{}, map[int32]int{}
	for _, w := range writes {
		if sizes[w.route.leader] < requestBytes {
			byLeader[w.route.leader] = append(byLeader[w.route.leader], w)
			sizes[w.route.leader] += len(w.batcher.full[0].data)
		}
	}
	var requests errgroup.Group
	for leader, led := range byLeader {
		requests.Go(func() (err error) {
			defer bug.Recover(&err)
			p.produce(ctx, leader, led)
			return nil
		})
	}
	return requests.Wait()
}

func (p *Producer) produce(ctx context.Context, leader int32, writes []*partitionWrite) {
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = &p.transactionalID, -1, int32(produceTimeout.Milliseconds())
	for _, w := range writes {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != w.to.Topic || request.Topics[n-1].TopicID != w.route.topicID {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: w.to.Topic, TopicID: w.route.topicID})
		}
		w.batcher.full[0].stamp(p.producerID, w.route.sequence)
		w.maybeWritten = true
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: w.to.Index, Records: w.batcher.full[0].data})
	}
	response, err := request.RequestWith(ctx, p.router.broker(leader))
	asked := expectAnswers(writes, err)
	if err != nil {
		return
	}
	p.Quota.note(response.ThrottleMillis)
	p.answering.Lock()
	defer p.answering.Unlock()
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			// A write that has been answered takes no second answer, which would count for its next batch.
			if w := asked[answerKey{topic.Topic, topic.TopicID, answer.Partition}]; w != nil && w.err != nil {
				if w.err = kerr.ErrorForCode(answer.ErrorCode); w.err == nil {
					w.acknowledge(answer.BaseOffset)
				}
				w.blamed = w.blamed[:0]
				for _, blamed := range answer.ErrorRecords {
					w.blamed = append(w.blamed, blamed.RelativeOffset)
				}
			}
		}
	}
}

// expectAnswers indexes the writes of a request, and counts each as failed until its answer is found.
func expectAnswers(writes []*partitionWrite, err error) map[answerKey]*partitionWrite {
	asked := make(map[answerKey]*partitionWrite, 2*len(writes))
	for _, w := range writes {
		w.err = cmp.Or(err, errUnanswered)
		index(asked, w.to, w.route.topicID, w)
	}
	return asked
}

func (w *partitionWrite) acknowledge(firstOffset int64) {
	count := w.batcher.full[0].count()
	w.writtenBytes += int64(w.batcher.full[0].plainBytes)
	recycle(w.batcher.full[0].data)
	w.batcher.full, w.maybeWritten, w.retries = w.batcher.full[1:], false, retryState{}
	w.route.sequence = (w.route.sequence + int32(count)) & math.MaxInt32
	w.owners.place(w, firstOffset, count)
	for _, o := range w.writers {
		if o.lastPartition == w.to {
			o.lastOffset = firstOffset + int64(count) - 1
		}
	}
}
