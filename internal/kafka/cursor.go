package kafka

import (
	"errors"
	"fmt"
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
	queue []batch
	// It is fetched for while its queue holds less than limit.
	queued, limit int
	quiet         bool
	turn          uint64
	lastRecord    time.Time
	failingSince  time.Time
	// notBefore puts its next fetch off, after one whose records it could not be given.
	notBefore time.Time
	// heldSince is when it came up against the open transaction at fetchAt, if there is one.
	heldSince time.Time
	err       error

	// These belong to the reader.
	next     int64
	taken    []batch
	unpacker *unpacker
}

// Open starts to read a partition.
func (f *Fetcher) Open(cfg CursorConfig) *Cursor {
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
	c.release()
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	delete(c.fetcher.cursors, c)
	c.queue = nil
}

// MoveTo implements record.Source.
func (c *Cursor) MoveTo(offset int64) {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	if offset < c.next || offset > c.fetchAt {
		c.queue, c.queued, c.fetchAt = nil, 0, offset
	}
	for len(c.queue) > 0 && c.queue[0].nextOffset() <= offset {
		c.queue, c.queued = c.queue[1:], c.queued-len(c.queue[0].data)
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

// Read implements record.Source. An error comes after all the records before it, and is final.
func (c *Cursor) Read() (record.Batch, error) {
	read, err := c.take()
	if len(c.taken) == 0 {
		c.release()
	} else {
		if c.unpacker == nil {
			c.unpacker = unpackers.Get().(*unpacker)
		}
		read.Records, err = c.unpacker.unpack(c.taken, c.next)
		clear(c.taken)
	}
	if err != nil {
		return record.Batch{}, fmt.Errorf("%s partition %d: %w", c.cfg.Partition.Topic, c.cfg.Partition.Index, err)
	}
	c.next = read.Next
	return read, nil
}

// take moves about a vector's worth of records from the queue to taken.
func (c *Cursor) take() (record.Batch, error) {
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	c.taken, c.next = c.taken[:0], max(c.next, c.start)
	read := record.Batch{Next: c.fetchAt, End: c.end}
	if len(c.queue) == 0 {
		return read, c.err
	}
	hadRoom := c.hasRoom()
	n := 0
	for records, size := 0, 0; n < len(c.queue) && records < vector.BatchRows && size < minPartitionBytes; n++ {
		b := &c.queue[n]
		records, size, c.queued, read.Ends = records+b.count(), size+len(b.data), c.queued-len(b.data), b.ends
	}
	c.taken = append(c.taken, c.queue[:n]...)
	clear(c.queue[:n])
	if c.queue = c.queue[n:]; len(c.queue) > 0 {
		read.Next = max(c.queue[0].firstOffset(), c.next)
	}
	if !hadRoom && c.hasRoom() {
		c.fetcher.wake(c)
	}
	return read, nil
}

// release gives the buffers of a reader that has nothing to read to others.
func (c *Cursor) release() {
	if c.unpacker != nil {
		c.unpacker.release()
		c.unpacker = nil
	}
}

// The caller of each method below holds the fetcher's lock.

func (c *Cursor) hasRoom() bool { return c.queued < c.limit }

func (c *Cursor) behind() bool { return c.fetchAt < c.end }

func (c *Cursor) accept(a *partitionFetch, ends record.Ends) {
	for _, b := range a.batches {
		if b.nextOffset() > c.fetchAt {
			b.ends = ends
			c.queue, c.queued = append(c.queue, b), c.queued+len(b.data)
		}
	}
	c.checkHeld(a)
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
