package kafka

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// CursorConfig says what a Cursor reads.
type CursorConfig struct {
	Partition record.Partition
	// Offset is the first to read, or record.Earliest. One that the partition does not hold is an error.
	Offset int64
	// TopicID, if set, is the id that the topic must have.
	TopicID []byte
	// Watch lists the partitions whose ends come with each batch.
	Watch []record.Partition
	// MaxOpen, if set, is how long one open transaction may hold the cursor up before that is an error.
	MaxOpen time.Duration
	// SkipRemoved makes the cursor go on from the partition's start if it lacks the next offset.
	SkipRemoved bool
	// Interval, if set, says that the reader's results show only on its beats. A trickle is then fetched on those, and little between them.
	Interval time.Duration
	// Bursts says that records come a transaction at a time, and are wanted at once. The cursor waits for them in a long poll.
	Bursts bool
	// Notify is called, on any goroutine, when Read has something new to say. It must not block.
	Notify func()
}

// Cursor is a record.Source on a broker. It fetches a bounded amount ahead of its reader.
type Cursor struct {
	fetcher *Fetcher
	cfg     CursorConfig

	// The fetcher's lock guards these.
	topicID [16]byte
	// epoch is that of the leader, and readEpoch that of the last one to answer.
	leader, epoch, readEpoch int32
	fetchAt, end             int64
	// start is what record.Earliest has turned out to be.
	start int64
	// stride is how many offsets its last answer with any had.
	stride int64
	queue  []batch
	// It is fetched for while its queue holds less than limit.
	queued, limit int
	lane          lane
	turn          uint64
	lastRecord    time.Time
	failingSince  time.Time
	// notBefore puts its next fetch off, after one whose records it could not be given.
	notBefore time.Time
	// heldSince is when it came up against the open transaction at fetchAt, if there is one.
	heldSince time.Time
	err       error

	// These belong to the reader.
	next int64
	last *unpacked
}

// Open starts to read a partition.
func (f *Fetcher) Open(cfg CursorConfig) *Cursor {
	// A leader that refers the client to a follower holds no long poll.
	cfg.Bursts = cfg.Bursts && f.settings.rack() == ""
	c := &Cursor{
		fetcher: f, cfg: cfg, leader: noLeader, readEpoch: noEpoch, fetchAt: cfg.Offset, next: cfg.Offset, start: record.Earliest,
		end: record.Unknown, limit: minPartitionBytes,
	}
	copy(c.topicID[:], cfg.TopicID)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors[c] = struct{}{}
	f.wake(c)
	return c
}

// Close implements record.Source.
func (c *Cursor) Close() {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	c.release()
	delete(c.fetcher.cursors, c)
	c.dequeue(len(c.queue))
}

// MoveTo implements record.Source.
func (c *Cursor) MoveTo(offset int64) {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	if offset < c.next || offset > c.fetchAt {
		c.dequeue(len(c.queue))
		c.fetchAt = offset
	}
	for len(c.queue) > 0 && c.queue[0].nextOffset() <= offset {
		c.dequeue(1)
	}
	c.next = offset
	c.fetcher.wake(c)
}

// End returns where the partition's committed records were last seen to end, or record.Unknown. Any goroutine may call it.
func (c *Cursor) End() int64 {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	return c.end
}

// Starved reports whether the reader has had all that was fetched, and more is on its way.
func (c *Cursor) Starved() bool {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	return len(c.queue) == 0 && c.behind() && c.err == nil
}

// Read implements record.Source. An error comes after all the records before it, and is final.
func (c *Cursor) Read() (record.Batch, error) {
	read, fresh, err := c.take()
	if fresh {
		if _, err = c.last.unpack(c.last.batches, c.next); err == nil {
			c.fetcher.mu.Lock()
			c.offer()
			c.fetcher.mu.Unlock()
		}
	}
	if err != nil {
		return record.Batch{}, fmt.Errorf("%s partition %d: %w", c.cfg.Partition.Topic, c.cfg.Partition.Index, err)
	}
	if c.last != nil {
		read.Records = c.last.since(c.next)
	}
	c.next = read.Next
	return read, nil
}

// take moves about a vector's worth of records from the queue to last. If they are fresh, they have yet to be unpacked.
func (c *Cursor) take() (read record.Batch, fresh bool, err error) {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	c.release()
	c.next, read = max(c.next, c.start), record.Batch{Next: c.fetchAt, End: c.end}
	if len(c.queue) == 0 {
		return read, false, c.err
	}
	var n int
	if c.last, n = c.findUnpacked(); c.last == nil {
		for records, size := 0, 0; n < len(c.queue) && records < vector.BatchRows && size < minPartitionBytes; n++ {
			records, size = records+c.queue[n].count(), size+len(c.queue[n].data)
		}
		c.last, fresh = &unpacked{unpacker: unpackers.Get().(*unpacker), batches: slices.Clone(c.queue[:n]), from: c.next}, true
		for _, b := range c.last.batches {
			b.buffer.hold()
		}
	}
	c.last.readers++
	hadRoom := c.hasRoom()
	read.Ends = c.queue[n-1].ends
	if c.dequeue(n); len(c.queue) > 0 {
		read.Next = max(c.queue[0].firstOffset(), c.next)
	}
	if !hadRoom && c.hasRoom() {
		c.fetcher.wake(c)
	}
	return read, fresh, nil
}

// The caller of each method below holds the fetcher's lock.

func (c *Cursor) dequeue(n int) {
	for _, b := range c.queue[:n] {
		c.queued -= len(b.data)
	}
	releaseAll(c.queue[:n])
	c.queue = c.queue[n:]
}

func (c *Cursor) hasRoom() bool { return c.queued < c.limit }

// canRide reports whether a cursor without room may take what is fetched for another, which costs no more memory.
// Two at one place rarely get room at the same moment, and would otherwise fetch everything twice.
func (c *Cursor) canRide() bool { return c.queued < 2*c.limit }

func (c *Cursor) behind() bool { return c.fetchAt < c.end }

func (c *Cursor) accept(a *partitionFetch, ends record.Ends) {
	for _, b := range a.batches {
		if b.nextOffset() > c.fetchAt {
			b.ends = ends
			b.buffer.hold()
			c.queue, c.queued = append(c.queue, b), c.queued+len(b.data)
		}
	}
	if c.checkHeld(a); a.next > a.offset {
		c.stride = a.next - a.offset
	}
	changed := c.fetchAt != a.next || c.end != a.end
	c.fetchAt, c.end, c.readEpoch, c.failingSince = a.next, a.end, a.epoch, time.Time{}
	if changed {
		c.cfg.Notify()
	}
}

// ErrHanging says that Kafka has lost track of a transaction, which no timeout will end.
var ErrHanging = errors.New("a transaction hangs in Kafka, and hides all later records: see kafka-transactions.sh find-hanging")

func (c *Cursor) checkHeld(a *partitionFetch) {
	if c.cfg.MaxOpen == 0 {
		return
	}
	known, hung := c.fetcher.hanging[a.partition]
	switch {
	case a.next != c.fetchAt || a.next != a.end || a.end >= a.highWatermark:
		c.heldSince = time.Time{}
	case hung && known == a.end || !c.heldSince.IsZero() && time.Since(c.heldSince) > c.cfg.MaxOpen:
		c.fetcher.hanging[a.partition] = a.end
		c.fail(fmt.Errorf("offset %d: %w", a.end, ErrHanging))
	case c.heldSince.IsZero():
		c.heldSince = time.Now()
	}
}

func (c *Cursor) noteFailure(err error) {
	if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	} else if time.Since(c.failingSince) > failureLimit {
		c.fail(err)
	}
}

func (c *Cursor) fail(err error) {
	if c.err == nil {
		c.err = err
		c.cfg.Notify()
	}
}
