package kafka

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/internal/base/bug"
)

const (
	produceTimeout = 10 * time.Second
	// A request takes no further batch once it has this many bytes.
	requestBytes = 8 << 20
	// maxInFlight is how many of a producer's batches a broker remembers for a partition, and so can tell if they come again.
	maxInFlight = 5
)

// sendRound sends to all the partitions' leaders at once. Failures go to each write's err; it returns only a panic.
func (p *Producer) sendRound(ctx context.Context, writes []*partitionWrite) error {
	byLeader, sizes := map[int32][]*partitionWrite{}, map[int32]int{}
	for _, w := range writes {
		if sizes[w.route.leader] < requestBytes {
			byLeader[w.route.leader] = append(byLeader[w.route.leader], w)
			sizes[w.route.leader] += len(w.batcher.full[0].data)
		}
	}
	var leaders errgroup.Group
	for leader, led := range byLeader {
		leaders.Go(func() (err error) {
			defer bug.Recover(&err)
			return p.produce(ctx, leader, led)
		})
	}
	return leaders.Wait()
}

// produce sends a leader the next batches of some writes, and notes the answers.
// A request takes one batch of a partition, so further ones follow in requests that do not wait for the answers before.
func (p *Producer) produce(ctx context.Context, leader int32, writes []*partitionWrite) error {
	requests := []*produceRequest{p.newProduceRequest(writes, 0)}
	for n := 1; ; n++ {
		if writes = where(writes, func(w *partitionWrite) bool { return p.maySendAhead(w, n) }); len(writes) == 0 {
			break
		}
		requests = append(requests, p.newProduceRequest(writes, n))
	}
	var inFlight errgroup.Group
	for _, r := range requests[:len(requests)-1] {
		serialized := make(chan struct{})
		r.serialized = sync.OnceFunc(func() { close(serialized) })
		inFlight.Go(func() (err error) {
			defer bug.Recover(&err)
			defer r.serialized()
			r.send(ctx, p.router.broker(leader))
			return nil
		})
		<-serialized
	}
	requests[len(requests)-1].send(ctx, p.router.broker(leader))
	if err := inFlight.Wait(); err != nil {
		return err
	}
	p.answering.Lock()
	defer p.answering.Unlock()
	for _, r := range requests {
		if r.err == nil {
			p.Quota.note(r.response.ThrottleMillis)
		}
		r.noteAnswers()
	}
	return nil
}

// maySendAhead reports whether a write's batch may be sent while the n before it are under way.
//
// The first must go alone, since a broker that has no batch of the producer may take any sequence number.
// From there on the number in flight grows with each success, so that a quota shows before it is far exceeded.
func (p *Producer) maySendAhead(w *partitionWrite, n int) bool {
	if n >= min(len(w.batcher.full), w.streak+1, maxInFlight) || p.Quota.binds() {
		return false
	}
	return w.batcher.full[n].plainBytes <= p.batchLimit(w.to.Topic)
}

// produceRequest has a batch of each of its writes.
type produceRequest struct {
	*kmsg.ProduceRequest
	writes []*partitionWrite
	// ahead is how many batches of each write are under way before this one.
	ahead int
	// serialized, if set, is called once the request has its turn on the connection, or has failed.
	serialized func()

	response *kmsg.ProduceResponse
	err      error
}

func (p *Producer) newProduceRequest(writes []*partitionWrite, ahead int) *produceRequest {
	r := &produceRequest{ProduceRequest: kmsg.NewPtrProduceRequest(), writes: writes, ahead: ahead}
	r.TransactionID, r.Acks, r.TimeoutMillis = &p.transactionalID, -1, int32(produceTimeout.Milliseconds())
	for _, w := range writes {
		if n := len(r.Topics); n == 0 || r.Topics[n-1].Topic != w.to.Topic || r.Topics[n-1].TopicID != w.route.topicID {
			r.Topics = append(r.Topics, kmsg.ProduceRequestTopic{Topic: w.to.Topic, TopicID: w.route.topicID})
		}
		sequence := w.route.sequence
		for i := range ahead {
			sequence = w.batcher.full[i].sequenceAfter(sequence)
		}
		b := &w.batcher.full[ahead]
		b.stamp(p.producerID, sequence)
		topic := &r.Topics[len(r.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: w.to.Index, Records: b.data})
	}
	return r
}

func (s *sealed) sequenceAfter(own int32) int32 { return (own + int32(s.count())) & math.MaxInt32 }

// AppendTo implements kmsg.Request. franz-go calls it just before it writes the request, and writes in order.
func (r *produceRequest) AppendTo(dst []byte) []byte {
	if r.serialized != nil {
		r.serialized()
	}
	return r.ProduceRequest.AppendTo(dst)
}

func (r *produceRequest) send(ctx context.Context, to broker) {
	response, err := to.Request(ctx, r)
	r.response, _ = response.(*kmsg.ProduceResponse)
	r.err = err
}

// noteAnswers acknowledges the batches that are next in their writes, and that the broker has taken.
//
// Only the first request's failures count. A later batch may have failed for no fault but the gap before it.
// So it is sent again as it is, first and alone, and that answer decides.
func (r *produceRequest) noteAnswers() {
	next := where(r.writes, func(w *partitionWrite) bool { return r.ahead == 0 || w.streak > 0 })
	asked := expectAnswers(next, r.err)
	if r.err == nil {
		for _, topic := range r.response.Topics {
			for i := range topic.Partitions {
				answer := &topic.Partitions[i]
				// A write that has been answered takes no second answer, which would count for its next batch.
				if w := asked[answerKey{topic.Topic, topic.TopicID, answer.Partition}]; w != nil && w.err != nil {
					w.noteAnswer(answer)
				}
			}
		}
	}
	for _, w := range next {
		if w.err != nil {
			w.streak = 0
		}
		if r.ahead > 0 {
			w.err = nil
		}
	}
}

func (w *partitionWrite) noteAnswer(answer *kmsg.ProduceResponseTopicPartition) {
	if w.err = kerr.ErrorForCode(answer.ErrorCode); w.err == nil {
		w.acknowledge(answer.BaseOffset)
	}
	w.blamed = w.blamed[:0]
	for _, blamed := range answer.ErrorRecords {
		w.blamed = append(w.blamed, blamed.RelativeOffset)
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
	w.route.sequence = w.batcher.full[0].sequenceAfter(w.route.sequence)
	recycle(w.batcher.full[0].data)
	w.batcher.full, w.streak, w.retries = w.batcher.full[1:], w.streak+1, retryState{}
	w.owners.place(w, firstOffset, count)
	for _, o := range w.writers {
		if o.lastPartition == w.to {
			o.lastOffset = firstOffset + int64(count) - 1
		}
	}
}
