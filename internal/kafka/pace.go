package kafka

import (
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/base/beat"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

const (
	// Cursors that have caught up are polled no faster than this, which batches a steady trickle.
	activePace = 10 * time.Millisecond
	// A broker that is slow even to say that it has nothing, or where partitions end, is left alone for slowRatio times as long, up to slowestPace.
	slowRatio, slowestPace = 4, 100 * time.Millisecond
	// After this long without a record a cursor is quiet.
	quietAfter = 200 * time.Millisecond
	// Long polls follow each other at once, but past a burst of longPollBurst only at longPollPace.
	longPollBurst, longPollPace = 16, activePace / 2
	// A leader that refers a client to a follower does not wait for records, so the long poll takes this pace instead.
	referredPace = 100 * time.Millisecond
)

// A lane is a way to fetch from a broker. A request costs both sides time for each partition in it, so
// the cursors that get records are kept apart from those that get none.
type lane int

const (
	// active cursors are polled, and the broker answers at once.
	active lane = iota
	// bursting cursors wait for their next transaction in a long poll, and quiet ones in another.
	bursting
	quiet
)

var lanes = [...]struct {
	use  use
	wait time.Duration
}{active: {forPolls, 0}, bursting: {forBursts, quietAfter}, quiet: {forLongPolls, time.Second}}

// pause returns the wait after a round of the active poller. The round before it began at previous.
func pause(fetches []*partitionFetch, previous, began time.Time) time.Duration {
	records, eager := 0, slices.ContainsFunc(fetches, (*partitionFetch).failed)
	var next time.Time
	for _, a := range fetches {
		records += a.records
		for _, c := range a.cursors {
			if c.cfg.Interval == 0 {
				eager = true
			} else if due := beat.Next(began, c.cfg.Interval); next.IsZero() || due.Before(next) {
				next = due
			}
		}
	}
	wait := slowestPace
	switch {
	case eager && records == 0:
		wait = slowRatio * time.Since(began)
	case eager:
		wait = activePace
	case records > 0:
		// About a vector's worth is left for the beat, so that a commit does not wait for a whole interval's work.
		wait = min(began.Sub(previous), slowestPace) * vector.BatchRows / time.Duration(records)
	}
	if wait = min(max(wait, activePace), slowestPace); next.IsZero() {
		return wait
	}
	return min(wait, time.Until(next))
}

// rest returns how long to spare brokers that took so long to list the watched ends, as each round asks several of them.
func rest(listing time.Duration) time.Duration {
	if listing < activePace {
		return 0
	}
	return min(slowRatio*listing, slowestPace)
}

// wantedLane returns the lane that suits the cursor now. The caller holds the fetcher's lock.
func (c *Cursor) wantedLane(now time.Time) lane {
	switch {
	case c.behind():
		return active
	case now.Sub(c.lastRecord) > quietAfter:
		return quiet
	case c.cfg.Bursts:
		return bursting
	}
	return active
}

// Polled returns a time since which every cursor that has room, and is not in a long poll, has been
// fetched for. The channel is closed when that may have changed.
func (f *Fetcher) Polled() (time.Time, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	since := time.Now()
	for _, p := range f.pollers {
		if p.hasCursors && p.polled.Before(since) {
			since = p.polled
		}
	}
	if f.polled == nil {
		f.polled = make(chan struct{})
	}
	return since, f.polled
}

// notePolled follows each round of an active poller, also one that had nothing to fetch.
func (p *poller) notePolled(began time.Time, hadCursors bool) {
	f := p.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.polled, p.hasCursors = began, hadCursors; f.polled != nil {
		close(f.polled)
		f.polled = nil
	}
}
