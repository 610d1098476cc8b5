package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// epochInterval is how often cursors' leaders are checked while those are all in the cluster.
const epochInterval = 15 * time.Second

// ErrTruncated says that a partition's new leader lacks records that were read from the one before.
var ErrTruncated = errors.New("the partition has been truncated, as by an unclean leader election, so Kafka has lost records that were read")

// placeCursors finds the leader, and if need be the first offset, of each cursor that has none.
func (f *Fetcher) placeCursors() {
	for {
		select {
		case <-f.unplaced:
		case <-f.ctx.Done():
			return
		}
		if !f.place() {
			f.unplaced.Notify()
			_ = sleep.For(f.ctx, retryPause)
		}
	}
}

// placement is a cursor's search for its leader. It has copies of what the fetcher's lock guards.
type placement struct {
	cursor    *Cursor
	topicID   [16]byte
	fetchAt   int64
	readEpoch int32

	leader leader
	err    error
}

// place reports whether no cursor is left to try again.
func (f *Fetcher) place() bool {
	var placements []*placement
	var partitions, unstarted []record.Partition
	f.mu.Lock()
	for c := range f.cursors {
		if c.leader == noLeader && c.err == nil {
			placements = append(placements, &placement{cursor: c, topicID: c.topicID, fetchAt: c.fetchAt, readEpoch: c.readEpoch})
			if partitions = append(partitions, c.cfg.Partition); c.fetchAt == record.Earliest {
				unstarted = append(unstarted, c.cfg.Partition)
			}
		}
	}
	f.mu.Unlock()
	if len(placements) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(f.ctx, failureLimit)
	defer cancel()
	topics, err := f.router.describe(ctx, topicsOf(partitions)...)
	var checks sync.WaitGroup
	for _, p := range placements {
		if p.err = err; err == nil {
			p.leader, p.err = topics.leaderOf(p.cursor.cfg.Partition, &p.topicID)
		}
		if p.err == nil && p.readEpoch != noEpoch && p.readEpoch < p.leader.epoch {
			checks.Go(func() { p.err = f.checkTruncation(ctx, p) })
		}
	}
	starts, startErr := f.router.listOffsets(ctx, topics, unstarted, atStart, readUncommitted)
	checks.Wait()

	f.mu.Lock()
	defer f.mu.Unlock()
	placed := true
	for _, p := range placements {
		c, err := p.cursor, p.err
		c.topicID = p.topicID
		if isAny(err, ErrRecreated, ErrTruncated) {
			c.fail(err)
		}
		if err == nil && c.fetchAt == record.Earliest {
			if start, found := starts[c.cfg.Partition]; found {
				c.fetchAt, c.start = start, start
			} else {
				err = startErr
			}
		}
		if err != nil {
			c.noteFailure(err)
			placed = false
			continue
		}
		c.leader, c.epoch = p.leader.broker, p.leader.epoch
		f.wake(c)
	}
	return placed
}

// checkTruncation asks a new leader where the epoch ends in which a cursor last read (KIP-320).
func (f *Fetcher) checkTruncation(ctx context.Context, p *placement) error {
	at := p.cursor.cfg.Partition
	partition := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.LeaderEpoch = at.Index, p.leader.epoch, p.readEpoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: at.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, f.router.broker(p.leader.broker))
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return errUnanswered
	}
	answer := response.Topics[0].Partitions[0]
	knowsEpoch := answer.ErrorCode == 0 && answer.EndOffset >= 0 && answer.LeaderEpoch <= p.readEpoch
	if knowsEpoch && answer.EndOffset < p.fetchAt {
		return fmt.Errorf("offsets %d to %d: %w", answer.EndOffset, p.fetchAt-1, ErrTruncated)
	}
	return kerr.ErrorForCode(answer.ErrorCode)
}

// followLeaders takes cursors from leaders that have been deposed. Such a broker may never say so
// itself: if it has lost the controller, it goes on answering that there are no new records.
func (f *Fetcher) followLeaders() {
	for compared := time.Now(); sleep.For(f.ctx, checkInterval) == nil; {
		due := time.Since(compared) > epochInterval
		if due {
			compared = time.Now()
			f.watchedTopics.Clear()
		}
		// A lone broker has no successor, unless the cluster has grown.
		if known := len(f.router.knownAddresses()); known > 1 || known == 1 && due {
			f.compareEpochs(due && known > 1)
		}
	}
}

// compareEpochs checks all cursors, or only those whose brokers the cluster has dropped.
func (f *Fetcher) compareEpochs(all bool) {
	ctx, cancel := context.WithTimeout(f.ctx, failureLimit)
	defer cancel()
	if _, err := f.router.describe(ctx); err != nil {
		return
	}
	live := f.router.liveBrokers()
	var cursors []*Cursor
	var names []string
	f.mu.Lock()
	for c := range f.cursors {
		if c.leader != noLeader && (all || !slices.Contains(live, c.leader)) {
			cursors, names = append(cursors, c), append(names, c.cfg.Partition.Topic)
		}
	}
	f.mu.Unlock()
	if len(cursors) == 0 {
		return
	}
	topics, err := f.router.describe(ctx, names...)
	if err != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range cursors {
		if current, err := topics.leaderOf(c.cfg.Partition, &c.topicID); err != nil || current.epoch > c.epoch {
			c.leader = noLeader
			f.wake(c)
		}
	}
}
