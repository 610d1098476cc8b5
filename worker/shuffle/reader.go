package shuffle

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Reader sorts the blocks of one shuffle partition by sender. It holds a bounded
// amount for each: the blocks of a sender that is far ahead are passed over, and
// fetched again when their turn comes.
type Reader struct {
	// Widenings is that of the shuffle in the task's plan.
	Widenings uint32

	source  record.Source
	senders []*Sender
	// bufferBytes is shared among the senders.
	bufferBytes int
	// position is the next offset that the source gives, and end is where the partition was last seen to end.
	position, end int64
	// ends is what was seen of the watched partitions after the newest block was fetched.
	ends record.Ends
}

// Sender is the queue of rows from one upstream task.
type Sender struct {
	reader *Reader
	queue  []queued
	bytes  int
	// All its blocks before the offset scanned have been queued or processed.
	scanned int64
	// skip counts the rows of the block at scanned that were processed before the checkpoint.
	skip int32
	// mustRefetch says that the block at scanned is its own, and found no room.
	mustRefetch bool
	progress    *pb.ShuffleProgress
}

// queued is a block whose head is a row that has not been taken.
type queued struct {
	block
	offset int64
	size   int
	taken  int32
	ends   record.Ends
}

// NewReader reads from source, which is at checkpoint.Offset. It buffers about bufferBytes,
// and at least one block for each sender.
func NewReader(source record.Source, senders int32, checkpoint *pb.InputCheckpoint, bufferBytes int) *Reader {
	r := &Reader{source: source, bufferBytes: bufferBytes, position: checkpoint.GetOffset(), end: record.Unknown}
	for _, s := range checkpoint.GetSenders() {
		r.senders = append(r.senders, &Sender{reader: r, scanned: s.Offset, skip: s.Rows, progress: s.Progress})
	}
	r.grow(int(senders), r.position)
	return r
}

func (r *Reader) grow(senders int, offset int64) {
	for len(r.senders) < senders {
		r.senders = append(r.senders, &Sender{reader: r, scanned: offset})
	}
}

// Senders lists the upstream tasks. It gets longer when a source gains partitions.
func (r *Reader) Senders() []*Sender { return r.senders }

// Offset returns the lowest offset that is still needed.
func (r *Reader) Offset() int64 {
	lowest := int64(math.MaxInt64)
	for _, s := range r.senders {
		offset, _ := s.position()
		lowest = min(lowest, offset)
	}
	return lowest
}

// End returns where the partition was last seen to end.
func (r *Reader) End() int64 { return r.end }

// Columns returns how many columns the next row has.
func (s *Sender) Columns() int { return s.queue[0].head.columns }

// Ends returns what was seen of the watched partitions after all the senders' progress was fetched.
func (r *Reader) Ends() record.Ends { return r.ends }

// Checkpoint returns the position after the rows that have been taken.
func (r *Reader) Checkpoint() *pb.InputCheckpoint {
	checkpoint := &pb.InputCheckpoint{Offset: r.Offset(), Senders: make([]*pb.SenderCheckpoint, len(r.senders))}
	senders := make([]pb.SenderCheckpoint, len(r.senders))
	for i, s := range r.senders {
		sender := &senders[i]
		sender.Offset, sender.Rows = s.position()
		sender.Progress, checkpoint.Senders[i] = s.progress, sender
	}
	return checkpoint
}

// Fill reads on if no sender has a row, and reports whether it got anywhere.
func (r *Reader) Fill() (bool, error) {
	slowest := r.senders[0]
	for _, s := range r.senders {
		if len(s.queue) > 0 {
			return false, nil
		}
		if s.scanned < slowest.scanned {
			slowest = s
		}
	}
	return slowest.Fill()
}

// Fill reads on in search of this sender's blocks, and reports whether it got anywhere.
func (s *Sender) Fill() (bool, error) {
	r := s.reader
	from := s.scanned
	for _, other := range r.senders {
		// Serve those on the way too, rather than jump over them and come back.
		if other.scanned >= r.position && 2*other.bytes <= r.share() {
			from = min(from, other.scanned)
		}
	}
	if from != r.position {
		r.source.MoveTo(from)
		r.position = from
	}
	batch, err := r.source.Read()
	if err != nil {
		return false, err
	}
	if r.end = batch.End; len(batch.Records) > 0 {
		r.ends = batch.Ends
	}
	for i := range batch.Records {
		if err := r.accept(&batch.Records[i], batch.Ends); err != nil {
			return false, fmt.Errorf("offset %d: %w", batch.Records[i].Offset, err)
		}
		r.moveTo(batch.Records[i].Offset + 1)
	}
	r.moveTo(batch.Next)
	return r.position > from, nil
}

func (r *Reader) share() int { return r.bufferBytes / len(r.senders) }

// moveTo notes that all has been seen up to offset, for the senders that have missed nothing before.
func (r *Reader) moveTo(offset int64) {
	for _, s := range r.senders {
		if !s.mustRefetch && s.scanned >= r.position && s.scanned < offset {
			s.scanned, s.skip = offset, 0
		}
	}
	r.position = max(r.position, offset)
}

func (r *Reader) accept(rec *record.Record, ends record.Ends) error {
	b, err := parseBlock(rec.Value)
	if err != nil {
		return err
	}
	if b.widenings > r.Widenings {
		return errWider
	}
	r.grow(b.sender+1, rec.Offset)
	s := r.senders[b.sender]
	if s.scanned < r.position || s.scanned > rec.Offset {
		return nil
	}
	if s.mustRefetch = s.bytes > r.share(); s.mustRefetch {
		s.scanned = rec.Offset
		return nil
	}
	if len(b.rest) == 0 {
		s.setProgress(b.progress)
		return nil
	}
	b.rest = bytes.Clone(b.rest)
	q := queued{block: b, offset: rec.Offset, size: len(b.rest), ends: ends}
	if rec.Offset == s.scanned {
		q.taken = s.skip
	}
	for range q.taken + 1 {
		if err := q.advance(); err != nil {
			return err
		}
	}
	s.queue, s.bytes = append(s.queue, q), s.bytes+q.size
	return nil
}

// setProgress takes progress that holds after all the queued rows.
func (s *Sender) setProgress(progress *pb.ShuffleProgress) {
	if len(s.queue) == 0 {
		s.progress = progress
	} else {
		s.queue[len(s.queue)-1].progress = progress
	}
}

func (s *Sender) position() (offset int64, rows int32) {
	if len(s.queue) > 0 {
		return s.queue[0].offset, s.queue[0].taken
	}
	return s.scanned, s.skip
}

// Offset returns the offset before which all the sender's blocks have been taken.
func (s *Sender) Offset() int64 {
	offset, _ := s.position()
	return offset
}

// Head returns the effective time of the next row, if there is one.
func (s *Sender) Head() (time int64, ok bool) {
	if len(s.queue) == 0 {
		return 0, false
	}
	return s.queue[0].head.Meta.Effective(), true
}

// Ends returns what was seen of the watched partitions after the next row was fetched.
func (s *Sender) Ends() record.Ends { return s.queue[0].ends }

// Progress returns what the sender last reported before the next row. It is nil if there has been none.
func (s *Sender) Progress() *pb.ShuffleProgress { return s.progress }

// Idle reports whether the sender has no rows left of the input that it had when ends was taken.
func (s *Sender) Idle(ends record.Ends) bool {
	if len(s.queue) > 0 || s.mustRefetch {
		return false
	}
	idle, proven := IdleAt(s.progress, ends)
	return idle && (proven || s.scanned >= s.reader.end)
}

// HeldBy returns the earliest time of a row that a writer may yet give out of order, if it can hold rows at all.
func HeldBy(progress *pb.ShuffleProgress, idle bool) (time int64, canHold bool) {
	switch {
	case progress == nil || progress.HeldTime == nil:
		return math.MaxInt64, false
	case idle:
		return *progress.HeldTime, true
	}
	// It may have gone on to hold any row that it has taken since.
	return min(*progress.HeldTime, progress.Time), true
}

// IdleAt reports whether progress says that a task had nothing left of the input that it had when ends
// was taken. That is proven if ends has all its sources, and otherwise holds only as its last word.
func IdleAt(progress *pb.ShuffleProgress, ends record.Ends) (idle, proven bool) {
	if !progress.GetIdle() {
		return false, false
	}
	proven = true
	for _, source := range progress.Sources {
		end, known := ends[record.Partition{Topic: source.Topic, Index: source.Partition}]
		if known && source.Offset < end || hasNewPartitions(source, ends) {
			return false, false
		}
		proven = proven && known
	}
	return true, proven
}

// hasNewPartitions reports whether a source's topic has records in partitions that its query was not yet reading.
func hasNewPartitions(source *pb.SourceOffset, ends record.Ends) bool {
	for partition := source.Partitions; partition > 0; partition++ {
		if end, known := ends[record.Partition{Topic: source.Topic, Index: partition}]; !known || end > 0 {
			return known
		}
	}
	return false
}

// Take appends the next row to rows, and those after it in its block while their time is
// at most latest and there are fewer than room. It reports whether it finished the block.
func (s *Sender) Take(rows []Row, latest int64, room int) (_ []Row, finished bool, err error) {
	q := &s.queue[0]
	rows = append(rows, q.head)
	for q.taken++; len(q.rest) > 0; q.taken++ {
		// The next row is parsed in place, since a copy would have to wait for the stores that made it.
		n, paired := len(rows), q.paired
		rows = slices.Grow(rows, 1)[:n+1]
		next := &rows[n]
		if err := q.read(&rows[n-1], next); err != nil {
			return nil, false, fmt.Errorf("offset %d: %w", q.offset, err)
		}
		if !paired && (next.Meta.Effective() > latest || n >= room) {
			q.head, *next = *next, Row{}
			return rows[:n], false, nil
		}
	}
	s.pop()
	return rows, true, nil
}

func (s *Sender) pop() {
	q := &s.queue[0]
	if q.progress != nil {
		s.progress = q.progress
	} else if s.progress.GetIdle() {
		s.progress = &pb.ShuffleProgress{Time: s.progress.Time, HeldTime: s.progress.HeldTime, Mark: s.progress.Mark, AtLimit: s.progress.AtLimit}
	}
	s.bytes -= q.size
	if *q = (queued{}); len(s.queue) == 1 {
		// A sender that has caught up needs no new queue for each block.
		s.queue = s.queue[:0]
	} else {
		s.queue = s.queue[1:]
	}
}

// Decode makes the rows the whole of b. Columns that were added to the plan since a row was written are NULL.
func Decode(rows []Row, b *vector.Batch) error {
	b.Reset(len(rows))
	b.Sel = vector.Sequence(b.Sel, len(rows))
	for i := range rows {
		row := &rows[i]
		b.Meta[i] = row.Meta
		if _, err := rowcodec.Decode(row.values, b.Columns[:min(row.columns, len(b.Columns))], i); err != nil {
			return err
		}
	}
	return nil
}
