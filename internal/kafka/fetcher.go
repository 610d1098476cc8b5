package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	// A cursor fails after this long without a good answer, so that its reader can say why it stands still.
	failureLimit = 10 * time.Second
	retryPause   = 100 * time.Millisecond
	// fetchTimeout bounds each request of a Fetcher.
	fetchTimeout = 15 * time.Second
)

// Fetcher reads the committed records of any number of partitions, each through a Cursor.
// It is safe to share.
//
// It sends fetch requests through franz-go itself, because a consumer of franz-go holds one
// position in each partition and a worker's queries each have their own. Cursors at the same
// position share what is fetched. Records stay compressed until they are read.
type Fetcher struct {
	// A broker answers a connection's requests in order, so long polls have a client of their own.
	active, quiet *kgo.Client
	bufferBytes   int
	ctx           context.Context
	cancel        context.CancelFunc
	running       sync.WaitGroup
	// unplaced wakes the search for leaders.
	unplaced wake.Signal

	mu      sync.Mutex
	cursors map[*Cursor]struct{}
	pollers map[pollerID]*poller
	// hanging has the offsets that gave ErrHanging, so that a reader that tries again is told at once.
	hanging map[record.Partition]int64
	// silent has the watched partitions whose broker has stopped answering.
	silent map[record.Partition]bool
	// turn dates each answer, so that the cursors that have waited longest go first.
	turn uint64
}

// NewFetcher returns a fetcher whose busy cursors together hold about bufferBytes.
func NewFetcher(settings Settings, bufferBytes int) (*Fetcher, error) {
	active, err := settings.NewClient(kgo.MetadataMinAge(retryPause))
	if err != nil {
		return nil, err
	}
	quiet, err := settings.NewClient(kgo.MetadataMinAge(retryPause))
	if err != nil {
		active.Close()
		return nil, err
	}
	f := &Fetcher{
		active: active, quiet: quiet, bufferBytes: bufferBytes, unplaced: wake.NewSignal(),
		cursors: map[*Cursor]struct{}{}, pollers: map[pollerID]*poller{}, hanging: map[record.Partition]int64{},
		silent: map[record.Partition]bool{},
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.running.Go(f.placeCursors)
	return f, nil
}

// Close ends all requests.
func (f *Fetcher) Close() {
	f.cancel()
	f.running.Wait()
	f.active.Close()
	f.quiet.Close()
}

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

// place reports whether no cursor is left to try again.
func (f *Fetcher) place() bool {
	var cursors []*Cursor
	var unstarted []record.Partition
	topics := map[string]*kmsg.MetadataResponseTopic{}
	f.mu.Lock()
	for c := range f.cursors {
		if c.leader == noLeader && c.err == nil {
			cursors, topics[c.cfg.Partition.Topic] = append(cursors, c), nil
			if c.fetchAt == record.Earliest {
				unstarted = append(unstarted, c.cfg.Partition)
			}
		}
	}
	f.mu.Unlock()
	if len(cursors) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(f.ctx, failureLimit)
	defer cancel()
	err := describe(ctx, f.active, topics)
	starts, startErr := listOffsets(ctx, f.active, unstarted, atStart, readUncommitted)

	f.mu.Lock()
	defer f.mu.Unlock()
	placed := true
	for _, c := range cursors {
		leader, err := int32(noLeader), err
		if err == nil {
			leader, err = leaderOf(topics[c.cfg.Partition.Topic], c.cfg.Partition.Index, &c.topicID)
		}
		if errors.Is(err, ErrRecreated) {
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
		c.leader = leader
		f.wake(c)
	}
	return placed
}

// FetchNow has the active cursors that have caught up fetched at once, and not at their next poll.
func (f *Fetcher) FetchNow() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.pollers {
		if !p.quiet {
			p.wake.Notify()
		}
	}
}

// wake has a cursor served at once. The caller holds the lock.
func (f *Fetcher) wake(c *Cursor) {
	if c.quiet = false; c.leader == noLeader {
		f.unplaced.Notify()
		return
	}
	f.poller(pollerID{c.leader, false}).wake.Notify()
	f.poller(pollerID{c.leader, true})
}

// Ends returns where partitions end: with committed set, at their last stable offsets,
// and else at their high watermarks, past all open transactions.
func (f *Fetcher) Ends(ctx context.Context, partitions []record.Partition, committed bool) (record.Ends, error) {
	isolation := readUncommitted
	if committed {
		isolation = readCommitted
	}
	ctx, cancel := context.WithTimeout(ctx, failureLimit)
	defer cancel()
	var ends record.Ends
	err := retry(ctx, kerr.IsRetriable, fixedBackoff(retryPause), func() (err error) {
		ends, err = listOffsets(ctx, f.active, partitions, atEnd, isolation)
		return err
	})
	if err != nil {
		return nil, err
	}
	return ends, nil
}

// The timestamps and isolation levels of Kafka's ListOffsets.
const (
	atEnd, atStart                 int64 = -1, -2
	readUncommitted, readCommitted int8  = 0, 1
)

// listOffsets returns the offsets that it got, and an error if any is missing.
func listOffsets(ctx context.Context, client *kgo.Client, partitions []record.Partition, at int64, isolation int8) (record.Ends, error) {
	wanted := map[record.Partition]bool{}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for topic, indexes := range byTopic(partitions) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, index := range indexes {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp = index, at
			asked.Partitions = append(asked.Partitions, partition)
			wanted[record.Partition{Topic: topic, Index: index}] = true
		}
		request.Topics = append(request.Topics, asked)
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	offsets := record.Ends{}
	var failure error = kerr.UnknownTopicOrPartition
	for _, shard := range client.RequestSharded(ctx, request) {
		response, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if shard.Err != nil || !ok {
			failure = cmp.Or(shard.Err, failure)
			continue
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					failure = err
				} else {
					offsets[record.Partition{Topic: topic.Topic, Index: partition.Partition}] = partition.Offset
				}
			}
		}
	}
	for partition := range wanted {
		if _, found := offsets[partition]; !found {
			return offsets, fmt.Errorf("listing the offsets of %s partition %d: %w", partition.Topic, partition.Index, failure)
		}
	}
	return offsets, nil
}

// byTopic groups partitions, each once.
func byTopic(partitions []record.Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	for topic, indexes := range topics {
		slices.Sort(indexes)
		topics[topic] = slices.Compact(indexes)
	}
	return topics
}
