package kafka

import (
	"context"
	"sync"
	"time"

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
// position share what is fetched. Records stay compressed until they are read, and are unpacked once too.
type Fetcher struct {
	throttle
	settings    Settings
	router      *router
	bufferBytes int
	ctx         context.Context
	cancel      context.CancelFunc
	running     sync.WaitGroup
	// unplaced wakes the search for leaders.
	unplaced wake.Signal
	// watchedTopics maps the names of watched topics to their *kmsg.MetadataResponseTopic.
	watchedTopics sync.Map

	mu      sync.Mutex
	cursors map[*Cursor]struct{}
	pollers map[pollerID]*poller
	// unpacked has the last reads of each partition's cursors.
	unpacked map[record.Partition][]*unpacked
	// hanging has the offsets that gave ErrHanging, so that a reader that tries again is told at once.
	hanging map[record.Partition]int64
	// silent has the watched partitions whose broker has stopped answering.
	silent map[record.Partition]bool
	// turn dates each answer, so that the cursors that have waited longest go first.
	turn uint64
	// polled is the channel that Polled has last returned, until it is closed.
	polled chan struct{}
}

// NewFetcher returns a fetcher whose busy cursors together hold about bufferBytes.
func NewFetcher(settings Settings, bufferBytes int) (*Fetcher, error) {
	router, err := newRouter(settings)
	if err != nil {
		return nil, err
	}
	f := &Fetcher{
		settings: settings, router: router, bufferBytes: bufferBytes, unplaced: wake.NewSignal(),
		cursors: map[*Cursor]struct{}{}, pollers: map[pollerID]*poller{}, hanging: map[record.Partition]int64{},
		silent: map[record.Partition]bool{}, unpacked: map[record.Partition][]*unpacked{},
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.running.Go(f.placeCursors)
	f.running.Go(f.followLeaders)
	return f, nil
}

// Close ends all requests.
func (f *Fetcher) Close() {
	f.cancel()
	f.running.Wait()
	f.router.close()
}

// Settings returns its own, with the brokers that it has found, so that a new client does not depend on the seeds.
func (f *Fetcher) Settings() Settings {
	settings := f.settings
	settings.discovered = f.router.knownAddresses()
	return settings
}

// wake has a cursor served at once. The caller holds the lock.
func (f *Fetcher) wake(c *Cursor) {
	if c.lane = active; c.leader == noLeader {
		f.unplaced.Notify()
		return
	}
	f.poller(pollerID{c.leader, active}).wake.Notify()
}
