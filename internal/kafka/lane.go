package kafka

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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

// A lane is the part of a transaction that goes to one partition. It has one batch under
// way at a time, so its records cannot overtake each other.
type lane struct {
	*batcher
	*route
	// writers are the outboxes that the records came from.
	writers  []*Outbox
	enlisted bool
	// unsure says that the broker may have the first batch, which must then be sent again as it is.
	unsure bool
	// err is how the last attempt failed. Of the failures in a row, the last misses did not find the partition.
	err              error
	failures, misses int
	// behindMarkers says that it waits for Kafka to finish the transaction before, through no fault of its own.
	behindMarkers bool
}

// gather empties the outboxes into lanes, which it orders by topic.
func (p *Producer) gather(outboxes []*Outbox) (lanes []*lane, err error) {
	byPartition := map[record.Partition]*lane{}
	for _, o := range outboxes {
		for _, topic := range o.topics {
			for _, b := range topic.partitions {
				if b == nil {
					continue
				}
				if p.routes[b.to] == nil {
					p.routes[b.to] = &route{leader: noLeader}
				}
				l := byPartition[b.to]
				if l == nil {
					l = &lane{batcher: b, route: p.routes[b.to], enlisted: !p.explicit}
					lanes, byPartition[b.to] = append(lanes, l), l
				} else if err := l.absorb(b); err != nil {
					return nil, err
				}
				l.writers = append(l.writers, o)
			}
		}
		if o.last != nil {
			o.lastPartition = o.last.to
		}
		o.topics, o.last = nil, nil
	}
	for _, l := range lanes {
		l.close()
	}
	slices.SortStableFunc(lanes, func(a, b *lane) int { return cmp.Compare(a.to.Topic, b.to.Topic) })
	return lanes, nil
}

// deliver returns once Kafka has acknowledged every batch. Each round sends the next batch of each lane.
func (p *Producer) deliver(ctx context.Context, lanes []*lane) error {
	for {
		if lanes = where(lanes, func(l *lane) bool { return len(l.full) > 0 }); len(lanes) == 0 {
			return nil
		}
		for _, l := range lanes {
			if l.err = nil; !l.unsure {
				l.err = l.splitFirst(cmp.Or(p.limits[l.to.Topic], batchBytes))
			}
		}
		if lost := where(lanes, func(l *lane) bool { return l.err == nil && l.leader == noLeader }); len(lost) > 0 {
			p.locate(ctx, lost)
		}
		if outside := where(lanes, func(l *lane) bool { return l.err == nil && !l.enlisted }); len(outside) > 0 {
			p.enlist(ctx, outside)
		}
		p.round(ctx, where(lanes, func(l *lane) bool { return l.err == nil }))
		if failed := where(lanes, func(l *lane) bool { return l.err != nil }); len(failed) > 0 {
			if err := p.endure(ctx, failed); err != nil {
				return err
			}
		}
	}
}

func where(lanes []*lane, holds func(*lane) bool) []*lane {
	return slices.DeleteFunc(slices.Clone(lanes), func(l *lane) bool { return !holds(l) })
}

func (p *Producer) locate(ctx context.Context, lanes []*lane) {
	topics := map[string]*kmsg.MetadataResponseTopic{}
	for _, l := range lanes {
		topics[l.to.Topic] = nil
	}
	err := describe(ctx, p.client, topics)
	for _, l := range lanes {
		if l.err = err; err == nil {
			l.leader, l.err = leaderOf(topics[l.to.Topic], l.to.Index, &l.topicID)
		}
	}
}

// round asks all the lanes' leaders at once.
func (p *Producer) round(ctx context.Context, lanes []*lane) {
	byLeader, sizes := map[int32][]*lane{}, map[int32]int{}
	for _, l := range lanes {
		if sizes[l.leader] < requestBytes {
			byLeader[l.leader] = append(byLeader[l.leader], l)
			sizes[l.leader] += len(l.full[0].data)
		}
	}
	var requests sync.WaitGroup
	for leader, led := range byLeader {
		requests.Go(func() { p.produce(ctx, leader, led) })
	}
	requests.Wait()
}

func (p *Producer) produce(ctx context.Context, leader int32, lanes []*lane) {
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = &p.transactionalID, -1, int32(produceTimeout.Milliseconds())
	for _, l := range lanes {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != l.to.Topic || request.Topics[n-1].TopicID != l.topicID {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: l.to.Topic, TopicID: l.topicID})
		}
		l.full[0].stamp(p.producerID, l.sequence)
		l.unsure = true
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: l.to.Index, Records: l.full[0].data})
	}
	response, err := request.RequestWith(ctx, p.client.Broker(int(leader)))
	asked := awaiting(lanes, err)
	if err != nil {
		return
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			// A lane that has been answered takes no second answer, which would count for its next batch.
			if l := asked[answerKey{topic.Topic, topic.TopicID, answer.Partition}]; l != nil && l.err != nil {
				if l.err = kerr.ErrorForCode(answer.ErrorCode); l.err == nil {
					l.acknowledge(answer.BaseOffset)
				}
			}
		}
	}
}

// awaiting indexes the lanes of a request, and counts each as failed until its answer is found.
func awaiting(lanes []*lane, err error) map[answerKey]*lane {
	asked := make(map[answerKey]*lane, 2*len(lanes))
	for _, l := range lanes {
		l.err = errUnanswered
		if err != nil {
			l.err = &requestError{err}
		}
		index(asked, l.to, l.topicID, l)
	}
	return asked
}

func (l *lane) acknowledge(firstOffset int64) {
	count := l.full[0].count()
	recycle(l.full[0].data)
	l.full, l.unsure, l.failures, l.misses, l.behindMarkers = l.full[1:], false, 0, 0, false
	l.sequence = (l.sequence + int32(count)) & math.MaxInt32
	for _, o := range l.writers {
		if o.lastPartition == l.to {
			o.lastOffset = firstOffset + int64(count) - 1
		}
	}
}
