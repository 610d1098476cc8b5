package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	minPartitionBytes = 128 << 10
	// These leave room for the framing, as a buffer's size is a power of two.
	maxPartitionBytes = 2<<20 - 32<<10
	maxResponseBytes  = 2 * maxPartitionBytes
	// A partition's share of a response is copied if the whole is this many times larger, so as not to pin it.
	pinRatio = 8
)

type pollerID struct {
	broker int32
	lane   lane
}

// poller fetches from one broker for the cursors of one lane.
type poller struct {
	pollerID
	fetcher   *Fetcher
	wake      wake.Signal
	session   fetchSession
	followers followers
	// The fetcher's lock guards these, which describe an active poller's last round: see Fetcher.Polled.
	polled     time.Time
	hasCursors bool
}

// partitionFetch is one partition of a fetch request, and its answer.
type partitionFetch struct {
	partition record.Partition
	topicID   [16]byte
	epoch     int32
	offset    int64
	turn      uint64
	// cursors are all that read the partition and have room. Those that the answer reaches take it.
	cursors []*Cursor
	// riders have no room. They take records that go on from theirs, and nothing else.
	riders []*Cursor

	err     error
	batches []batch
	records int
	// next is the offset after the batches, and end the partition's last stable offset.
	next, end, highWatermark int64
	// follower is the broker to which the leader has referred the client for the records, or noLeader.
	follower int32
}

// poller returns the one with the id, which it starts if it is new. The caller holds the lock.
func (f *Fetcher) poller(id pollerID) *poller {
	if f.pollers[id] == nil {
		f.pollers[id] = &poller{pollerID: id, fetcher: f, wake: wake.NewSignal()}
		f.running.Go(f.pollers[id].run)
	}
	return f.pollers[id]
}

func (p *poller) run() {
	f := p.fetcher
	defer p.endSession()
	longPolls := rate.NewLimiter(rate.Every(longPollPace), longPollBurst)
	for f.ctx.Err() == nil && (p.lane == active || longPolls.Wait(f.ctx) == nil) {
		began, previous := time.Now(), p.polled
		fetches, partitionBytes := p.plan()
		var more bool
		var listing time.Duration
		if len(fetches) > 0 {
			more, listing = p.round(fetches, partitionBytes)
		}
		if p.lane == active {
			p.notePolled(began, len(fetches) > 0)
		}
		var paused <-chan time.Time
		switch {
		case len(fetches) == 0:
		case more:
			continue
		case p.lane == active || slices.ContainsFunc(fetches, (*partitionFetch).failed):
			paused = time.After(max(pause(fetches, previous, began), rest(listing)))
		case slices.ContainsFunc(fetches, (*partitionFetch).referred):
			paused = time.After(referredPace)
		case rest(listing) > 0:
			paused = time.After(rest(listing))
		default:
			continue
		}
		select {
		case <-paused:
		case <-p.wake:
		case <-f.ctx.Done():
		}
	}
}

// round fetches and delivers. It reports whether another should follow at once, and how long the watched ends took.
func (p *poller) round(fetches []*partitionFetch, partitionBytes int) (more bool, listing time.Duration) {
	throttled := p.fetch(fetches, partitionBytes)
	fetched := time.Now()
	ends, err := p.fetcher.watch(p.broker, fetches)
	listing = time.Since(fetched)
	more = p.deliver(fetches, ends, err)
	for _, a := range fetches {
		a.release()
	}
	if throttled > 0 {
		_ = sleep.For(p.fetcher.ctx, throttled)
	}
	return more, listing
}

func (a *partitionFetch) failed() bool { return a.err != nil }

func (a *partitionFetch) referred() bool { return a.follower != noLeader }

// plan picks one offset in each partition that needs fetching, and the bytes to ask of each.
func (p *poller) plan() ([]*partitionFetch, int) {
	f := p.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	now, partitionBytes := time.Now(), f.partitionBytes()
	var fetches []*partitionFetch
	var riders []*Cursor
	byPartition := map[record.Partition]*partitionFetch{}
	for c := range f.cursors {
		if c.leader != p.broker || c.err != nil || now.Before(c.notBefore) {
			continue
		}
		// It stays in its lane until the slower one's request in progress is over.
		if wanted := c.wantedLane(now); wanted > c.lane && wanted == p.lane {
			c.lane = wanted
		} else if wanted > c.lane {
			f.poller(pollerID{p.broker, wanted}).wake.Notify()
		}
		if c.limit = partitionBytes; c.lane != p.lane {
			continue
		}
		if !c.hasRoom() {
			if c.canRide() {
				riders = append(riders, c)
			}
			continue
		}
		a := byPartition[c.cfg.Partition]
		if a == nil {
			a = &partitionFetch{partition: c.cfg.Partition, topicID: c.topicID, epoch: c.epoch, offset: c.fetchAt, turn: c.turn, follower: noLeader}
			fetches, byPartition[a.partition] = append(fetches, a), a
		} else if cmp.Or(cmp.Compare(c.turn, a.turn), cmp.Compare(c.fetchAt, a.offset)) < 0 {
			a.topicID, a.epoch, a.offset, a.turn = c.topicID, c.epoch, c.fetchAt, c.turn
		}
		a.cursors = append(a.cursors, c)
	}
	for _, a := range fetches {
		a.reachBack()
	}
	for _, c := range riders {
		if a := byPartition[c.cfg.Partition]; a != nil {
			a.riders = append(a.riders, c)
		}
	}
	// Only the first partition with records is sure to get a whole batch, however large.
	slices.SortFunc(fetches, func(a, b *partitionFetch) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.partition.Topic, b.partition.Topic))
	})
	return fetches, partitionBytes
}

// partitionBytes divides the fetcher's memory among the places that busy cursors are at, as those at one share it.
// The caller holds the lock.
func (f *Fetcher) partitionBytes() int {
	type place struct {
		partition record.Partition
		offset    int64
	}
	// A cursor holds up to two answers.
	busy, enough := map[place]bool{}, f.bufferBytes/2/minPartitionBytes
	for c := range f.cursors {
		if c.lane == quiet {
			continue
		}
		if busy[place{c.cfg.Partition, c.fetchAt}] = true; len(busy) >= enough {
			break
		}
	}
	return min(max(f.bufferBytes/(len(busy)+1)/2, minPartitionBytes), maxPartitionBytes)
}

// reachBack starts the fetch at a cursor that is less than an answer behind, so that it serves both and leaves them
// at one place. If they took turns, each would pass the other for ever, and all would be read twice.
func (a *partitionFetch) reachBack() {
	wanted := a.offset
	for _, c := range a.cursors {
		if c.behind() && c.fetchAt < a.offset && wanted < c.fetchAt+c.stride && c.topicID == a.topicID && c.epoch == a.epoch {
			a.offset = c.fetchAt
		}
	}
}

// fetch fills in each partition's answer, and returns how long the brokers want no further request.
func (p *poller) fetch(fetches []*partitionFetch, partitionBytes int) (throttled time.Duration) {
	f := p.fetcher
	ctx, cancel := context.WithTimeout(f.ctx, fetchTimeout)
	defer cancel()
	response, err := p.askLeader(ctx, fetches, partitionBytes)
	if isAny(err, kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError) {
		response, err = p.askLeader(ctx, fetches, partitionBytes)
	}
	if err == nil && response.ThrottleMillis > 0 {
		// Such an answer has no partitions.
		f.note(response.ThrottleMillis)
		throttled, err = time.Duration(response.ThrottleMillis)*time.Millisecond, ErrThrottled
	}
	for _, a := range fetches {
		a.err = cmp.Or(err, errUnanswered)
	}
	if err != nil {
		return throttled
	}
	defer response.body.release()
	unwanted := 0
	for _, topic := range response.Topics {
		unwanted += len(topic.Partitions)
	}
	for a, answer := range answers(fetches, response) {
		unwanted--
		a.end, a.highWatermark, a.follower = answer.LastStableOffset, answer.HighWatermark, max(answer.PreferredReadReplica, noLeader)
		if a.err = kerr.ErrorForCode(answer.ErrorCode); a.err == nil {
			a.err = a.readRecords(answer, response)
		}
	}
	p.session.complete(fetches)
	if unwanted > 0 {
		// The session has kept a partition that it was told to forget, as the embedded broker's does of a deleted topic.
		// That one's answer would end every long poll at once.
		p.session.restart()
	}
	return p.followers.fetch(f, fetches, partitionBytes)
}

func (p *poller) leader() broker {
	return broker{p.fetcher.router, p.broker, lanes[p.lane].use}
}

func (p *poller) askLeader(ctx context.Context, fetches []*partitionFetch, partitionBytes int) (*fetchResponse, error) {
	request := p.session.request(fetches, partitionBytes)
	request.MaxWaitMillis = int32(lanes[p.lane].wait.Milliseconds())
	if p.followers.usable() {
		request.Rack = p.fetcher.settings.rack()
	}
	response, err := p.leader().fetch(ctx, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil || response.ThrottleMillis > 0 {
		p.session.restart()
	} else {
		p.session.advance(response.SessionID)
	}
	return response, err
}

// endSession frees the broker's slot for it, which it would otherwise keep until it runs out.
func (p *poller) endSession() {
	if p.session.id != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), answerGrace)
		defer cancel()
		_, _ = p.leader().fetch(ctx, p.session.last())
	}
}

// deliver hands out the answers, and reports whether another request should follow at once.
func (p *poller) deliver(fetches []*partitionFetch, ends record.Ends, endsErr error) bool {
	f := p.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	f.turn++
	now := time.Now()
	unlisted := func(watched record.Partition) bool { _, listed := ends[watched]; return !listed }
	var served, behind, passedOver bool
	for _, a := range fetches {
		for _, c := range a.cursors {
			switch _, open := f.cursors[c]; {
			case !open || c.topicID != a.topicID || c.leader != p.broker:
			case c.epoch != a.epoch:
				// It must not pass an election without the check for truncation.
				c.leader = noLeader
				f.wake(c)
			case a.err != nil:
				p.handleError(c, a)
			case endsErr != nil && len(a.batches) > 0 && slices.ContainsFunc(c.cfg.Watch, unlisted):
				// Without the ends, its reader could not tell what to wait for. The records are fetched again.
				c.noteFailure(endsErr)
				c.turn, c.lastRecord, c.notBefore, c.lane = f.turn, now, now.Add(retryPause), active
				time.AfterFunc(retryPause, f.poller(pollerID{p.broker, active}).wake.Notify)
				continue
			case a.reaches(c):
				c.accept(a, ends)
				c.turn, c.lastRecord, served = f.turn, now, true
				if c.wantedLane(now) < c.lane {
					f.wake(c)
				}
			case a.offset == c.fetchAt:
				c.accept(a, nil)
				if !c.behind() {
					c.turn = f.turn
				} else if c.lane != active {
					f.wake(c)
				}
			default:
				// Another cursor's offset was asked for, and this one may well have records waiting.
				passedOver = passedOver || c.behind()
				if c.fetchAt < a.end && c.lane != active {
					c.end = a.end
					f.wake(c)
				}
			}
			behind = behind || c.behind()
		}
		for _, c := range a.riders {
			_, open := f.cursors[c]
			if open && a.err == nil && endsErr == nil && c.topicID == a.topicID && c.leader == p.broker && c.epoch == a.epoch && a.reaches(c) {
				c.accept(a, ends)
				c.turn, c.lastRecord = f.turn, now
			}
		}
	}
	return served && behind || passedOver && !slices.ContainsFunc(fetches, (*partitionFetch).stuck)
}

// reaches reports whether the answer has what the cursor needs next.
func (a *partitionFetch) reaches(c *Cursor) bool { return a.offset <= c.fetchAt && c.fetchAt < a.next }

// stuck reports whether asking again at once would get the same answer.
func (a *partitionFetch) stuck() bool { return a.err != nil || a.next == a.offset && a.offset < a.end }

// ErrOutOfRange says that a partition does not hold the offset that is to be read next.
var ErrOutOfRange = errors.New("records that were not yet read have been removed, by retention or by hand, or the partition has been truncated")

func (p *poller) handleError(c *Cursor, a *partitionFetch) {
	var unreadable *batchError
	switch {
	case errors.Is(a.err, ErrThrottled):
		c.failingSince = time.Time{}
	case errors.Is(a.err, kerr.OffsetOutOfRange):
		if c.fetchAt == a.offset && c.cfg.SkipRemoved {
			c.fetchAt, c.leader, c.readEpoch = record.Earliest, noLeader, noEpoch
			p.fetcher.wake(c)
		} else if c.fetchAt == a.offset {
			c.fail(fmt.Errorf("offset %d: %w", a.offset, ErrOutOfRange))
		}
	case errors.As(a.err, &unreadable):
		if c.fetchAt == a.offset {
			c.fail(a.err)
		}
	default:
		c.noteFailure(a.err)
		c.leader = noLeader
		time.AfterFunc(retryPause, p.fetcher.unplaced.Notify)
	}
}
