package chain

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/shuffle"
)

// recordBytes is about what a buffered record takes besides its key and value.
const recordBytes = 80

// senderID names a writing task. The zero one stands for all other producers.
type senderID struct {
	queryUID string
	task     int32
}

// Sender is the queue of records that one task has written to the partition.
type Sender struct {
	reader *Reader
	id     senderID
	// query is the id of its query if that is waited for. index is its place among the reader's senders.
	query    string
	index    int
	progress *pb.ShuffleProgress
	// heard says that this reader has read an entry of it, so it may be a writer that the task has yet to be told of.
	heard bool
	// beforeClaims has, for each of its claims, what it had said before it.
	beforeClaims []word

	// spans has its sorted records that have not been processed, all below spansEnd.
	// Those below loaded have been taken or are in chunks.
	spans            spanQueue
	spansEnd, loaded int64
	chunks           []chunk
	bytes            int
	// newest is the latest of the times that Config.TimeOf has given its records.
	newest int64
}

// chunk is records that were fetched together.
type chunk struct {
	records []record.Record
	// times parallels the records if any ranks by another time than its timestamp.
	times []int64
	size  int
	ends  record.Ends
	// borrowed says that the records last only until the partition is next read.
	borrowed bool
}

func (c *chunk) time(i int) int64 {
	if c.times != nil {
		return c.times[i]
	}
	return c.records[i].Time
}

// own replaces the records with copies.
func (c *chunk) own() { c.records, c.borrowed = new(record.Copies).Of(c.records), false }

// countBefore returns how many of the records lie before an offset.
func countBefore(records []record.Record, offset int64) int {
	n, _ := record.Search(records, offset)
	return n
}

// String names the sender for a user.
func (s *Sender) String() string {
	if s.awaited() {
		return fmt.Sprintf("query %s partition %d", s.query, s.id.task)
	}
	return "earlier writers"
}

func (s *Sender) awaited() bool { return s.query != "" }

// passedOver reports whether it has sorted records that must be fetched again.
func (s *Sender) passedOver() bool { return len(s.spans.head) > 0 && s.loaded < s.spansEnd }

func (s *Sender) full() bool { return s.bytes > s.reader.cfg.BufferBytes/len(s.reader.senders) }

// load adds a chunk of borrowed records.
func (s *Sender) load(records []record.Record, backdate int64, ends record.Ends) *chunk {
	if backdate != 0 {
		// Other queries may have been lent the same records.
		records = slices.Clone(records)
		for i := range records {
			// A row that was deleted in the end was there until then.
			if records[i].Value != nil {
				records[i].Time = min(records[i].Time, backdate)
			}
		}
	}
	c := chunk{records: records, size: record.Payload(records) + recordBytes*len(records), ends: ends, borrowed: true}
	c.times = s.rankingTimes(records)
	s.chunks, s.bytes = append(s.chunks, c), s.bytes+c.size
	return &s.chunks[len(s.chunks)-1]
}

// rankingTimes returns nil if the records' timestamps will do.
func (s *Sender) rankingTimes(records []record.Record) []int64 {
	timeOf, future := s.reader.cfg.TimeOf, s.reader.cfg.Future()
	if timeOf == nil && !slices.ContainsFunc(records, func(r record.Record) bool { return r.Time > future }) {
		return nil
	}
	times := make([]int64, len(records))
	for i := range records {
		if times[i] = records[i].Time; timeOf != nil {
			times[i] = timeOf(&records[i])
		}
		if times[i] > future {
			times[i] = math.MinInt64
		}
		s.newest = max(s.newest, times[i])
	}
	return times
}

// Head returns the time of the next record, if that is at hand.
func (s *Sender) Head() (time int64, ok bool) {
	if len(s.chunks) == 0 {
		return 0, false
	}
	return s.chunks[0].time(0), true
}

// Ends returns what was seen of the watched partitions after the next record was fetched.
func (s *Sender) Ends() record.Ends { return s.chunks[0].ends }

// word is what a task's progress promises of its later records: the time that it has reached, and the earliest that it may hold back.
type word struct{ reached, held int64 }

var unknownWord = word{reached: math.MinInt64}

func (s *Sender) lastWord() word {
	if s.progress == nil {
		return unknownWord
	}
	held, _ := shuffle.HeldBy(s.progress, false)
	return word{s.progress.Time, held}
}

// Held returns the earliest time of a row that the sender may yet give out of order, after those
// that have been processed, if it can hold rows back at all.
func (s *Sender) Held() (time int64, canHold bool) {
	if _, canHold = shuffle.HeldBy(s.progress, false); !canHold || s.reader.cfg.TimeOf != nil {
		return math.MaxInt64, false
	}
	switch {
	case len(s.spans.head) > 0:
		return s.spans.head[0].held, true
	case len(s.beforeClaims) > 0:
		return s.beforeClaims[0].held, true
	case !s.reader.log.informed():
		return unknownWord.held, true
	case !s.awaited() && s.reader.log.atEnd():
		// What an ended writer held will never come.
		return math.MaxInt64, true
	}
	return shuffle.HeldBy(s.progress, s.Idle(nil))
}

// Reached returns the time up to which other queues need not wait for this one.
func (s *Sender) Reached() int64 {
	switch {
	case len(s.chunks) > 0:
		return s.chunks[0].time(0)
	case s.passedOver() || !s.reader.log.informed():
		return math.MinInt64
	case s.reader.cfg.TimeOf != nil:
		// The writer's time is not the reader's.
		return s.newest
	case len(s.beforeClaims) > 0:
		return s.beforeClaims[0].reached
	}
	return s.lastWord().reached
}

// Idle reports whether the sender has no records left of the input that it had when ends was taken.
func (s *Sender) Idle(ends record.Ends) bool {
	log := &s.reader.log
	switch {
	case len(s.chunks) > 0 || s.passedOver():
		return false
	case s.reader.cfg.EndsAt != nil && s.reader.cfg.EndsAt(s.reader.sorted):
		return true
	case len(s.beforeClaims) > 0 || !log.informed():
		return false
	case s.id == senderID{}:
		return true
	case !s.awaited():
		return log.atEnd()
	}
	idle, proven := shuffle.IdleAt(s.progress, ends)
	return idle && (proven || log.atEnd())
}

// Excused reports whether the reader's other senders must go on without waiting for this one: see Config.Table.
func (s *Sender) Excused() bool { return s.reader.atBarrier && !s.passedOver() }

// Sources returns how far an idle sender has got in the topics upstream, if it is waited for.
func (s *Sender) Sources() []*pb.SourceOffset {
	if !s.awaited() {
		return nil
	}
	return s.progress.GetSources()
}

// Take adds the next record to the reader's batch, and those after it in its chunk while their time
// is at most latest, up to room in all. It returns their number, and whether they finished the chunk.
func (s *Sender) Take(latest int64, room int) (n int, finished bool) {
	r, c := s.reader, &s.chunks[0]
	n = 1
	for most := min(room, len(c.records)); n < most && c.time(n) <= latest; {
		n++
	}
	r.batch = append(r.batch, c.records[:n]...)
	r.runs = append(r.runs, run{s, len(r.batch)})
	if n < len(c.records) {
		if c.records = c.records[n:]; c.times != nil {
			c.times = c.times[n:]
		}
		return n, false
	}
	s.bytes -= c.size
	*c = chunk{}
	s.chunks = s.chunks[1:]
	return n, true
}

// Fill looks for the records of a sender that has none at hand, and reports whether it got anywhere.
func (s *Sender) Fill() (bool, error) {
	r := s.reader
	if s.passedOver() {
		return s.refetch()
	}
	// To pass over records costs a second fetch, so it is done only to reach this sender's.
	if len(s.beforeClaims) == 0 && r.log.atEnd() && slices.ContainsFunc(r.senders, (*Sender).full) {
		return false, nil
	}
	return r.sort()
}

// refetch loads records that were passed over, until there is no room or no more have arrived.
func (s *Sender) refetch() (moved bool, err error) {
	if err := s.spans.dropBefore(s.loaded); err != nil {
		return false, err
	}
	r, spans := s.reader, s.spans.head
	for len(spans) > 0 && (len(s.chunks) == 0 || !s.full()) {
		from := max(spans[0].from, s.loaded)
		batch, err := r.readAgain(s, from)
		if err != nil || batch.Next <= from {
			return moved, err
		}
		if r.ends == nil {
			r.ends = batch.Ends
		}
		for ; len(spans) > 0 && spans[0].from < batch.Next; spans = spans[1:] {
			within := batch.Records[countBefore(batch.Records, spans[0].from):countBefore(batch.Records, spans[0].to)]
			if len(within) > 0 {
				s.load(within, spans[0].backdate, batch.Ends).own()
			}
			if s.loaded, moved = min(spans[0].to, batch.Next), true; s.loaded < spans[0].to {
				break
			}
		}
	}
	return moved, nil
}
