// Package chain lets a query read a topic that other queries write as if it were a shuffle, so
// that a chain of queries gives on a backlog what it gives live.
//
// A sink is an ordinary topic, in which the records of its writers' tasks lie as their commits
// fell. With each commit a task also writes a pb.ProgressEntry to the sink's progress topic, which
// has one partition: how far it has got, and at which offsets its records are. A Reader sorts the
// records of one partition into a queue for each such Sender, and one for those that no entry
// claims. Its task merges the queues by time.
//
// Entries decide only the order. The checkpoint itself says which records are left, so each is
// processed once even if entries have expired. A Reader belongs to one goroutine.
package chain

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// refetchers bounds the sources that fetch records again, since each has buffers. Further senders share them.
const refetchers = 8

// Config describes a task's end of a chain.
type Config struct {
	Input     *pb.ChainInput
	Partition int32
	// TopicID, if set, tells the topic from an earlier one of its name.
	TopicID []byte
	// Source reads the partition from StartOffset, and stays the caller's to close.
	Source record.Source
	// OpenAgain opens the partition once more, and OpenProgress the progress topic, which must skip what has expired.
	OpenAgain, OpenProgress func(offset int64) record.Source
	// ListEnds starts to find where partitions end, open transactions included. The channel gets nil after a failure.
	ListEnds func([]record.Partition) <-chan record.Ends
	Store    Store
	// BufferBytes is shared among the senders. The records of one that is far ahead are passed over, and fetched again.
	BufferBytes int
	// TimeOf, if set, gives a record's time in place of its timestamp.
	TimeOf func(*record.Record) int64
	// Future returns the time past which a record ranks with the one before it.
	Future func() int64
	// EndsAt, if set, reports whether the records from an offset on are not to be waited for.
	EndsAt func(offset int64) bool
	// Table keeps the offset order between the present writers, each ended one and other producers.
	// They may write the same keys, and a table's row is the last in its partition.
	Table bool
}

// Reader sorts the records of one partition by sender.
//
// Call Begin, take records from the senders, fill those that hold the others up while none has
// been taken, and call Batch. Say with Processed how far the batch has been used.
type Reader struct {
	cfg Config
	log progressLog
	// The first sender has the records that no entry claims.
	senders []*Sender
	byID    map[senderID]*Sender

	// The records before the offset sorted have been given to senders, the last of them to lastSender.
	sorted     int64
	lastSender *Sender
	// unsorted is what is left of the source's last batch. end and ends are the latest that were seen.
	unsorted record.Batch
	end      int64
	ends     record.Ends
	// atBarrier says that the next record must wait for all before it: see Config.Table.
	atBarrier bool
	again     [refetchers]record.Source

	// batch has the records that have been taken, and runs the senders of those that have not been processed.
	batch     []record.Record
	runs      []run
	processed int
}

// run is records of one sender, up to an index of the batch.
type run struct {
	sender *Sender
	end    int
}

// StartOffset returns where the source of a reader with this checkpoint starts.
func StartOffset(checkpoint *pb.InputCheckpoint) int64 {
	if checkpoint.Chain != nil {
		return checkpoint.Chain.SortedOffset
	}
	return checkpoint.Offset
}

// NewReader carries on from a checkpoint. If that is not a Reader's, it starts at firstEntry in the progress topic.
func NewReader(cfg Config, checkpoint *pb.InputCheckpoint, firstEntry int64) *Reader {
	saved := checkpoint.Chain
	if saved != nil {
		firstEntry = saved.FirstEntry
	}
	r := &Reader{
		cfg: cfg, byID: map[senderID]*Sender{}, sorted: StartOffset(checkpoint), end: record.Unknown,
		log: progressLog{source: cfg.OpenProgress(firstEntry), next: firstEntry, end: record.Unknown, resumeAt: saved.GetNextEntry()},
	}
	r.sender(senderID{})
	for _, writer := range cfg.Input.Writers {
		for task := range writer.Tasks {
			r.sender(senderID{writer.Uid, task}).query = writer.Id
		}
	}
	for _, c := range saved.GetSenders() {
		s := r.sender(senderID{c.QueryUid, c.Task})
		s.spans.load(c)
		s.progress, s.spansEnd = c.Progress, r.sorted
	}
	return r
}

// sender returns the one with an id, which it adds if it is new.
func (r *Reader) sender(id senderID) *Sender {
	if r.byID[id] == nil {
		spans := newSpanQueue(r.cfg.Store, r.cfg.Input.Node, r.cfg.Partition, id)
		r.byID[id] = &Sender{reader: r, id: id, index: len(r.senders), spans: spans}
		r.senders = append(r.senders, r.byID[id])
	}
	return r.byID[id]
}

// Close closes the sources that the reader has opened.
func (r *Reader) Close() {
	r.log.source.Close()
	r.closeRefetchers()
}

func (r *Reader) closeRefetchers() {
	for i, source := range r.again {
		if source != nil {
			source.Close()
			r.again[i] = nil
		}
	}
}

// Senders lists the queues. It gets longer when an entry names a new task.
func (r *Reader) Senders() []*Sender { return r.senders }

// Sorted returns the offset up to which the senders have been given the partition's records.
func (r *Reader) Sorted() int64 { return r.sorted }

// Seen returns what was seen of the watched partitions after the senders' last progress was fetched.
func (r *Reader) Seen() record.Ends { return r.log.ends }

// Offset returns the lowest offset that is still needed.
func (r *Reader) Offset() int64 {
	lowest := r.sorted
	for _, s := range r.senders {
		if len(s.spans.head) > 0 {
			lowest = min(lowest, s.spans.head[0].from)
		}
	}
	return lowest
}

// Checkpoint returns the position after the records that have been processed.
func (r *Reader) Checkpoint() *pb.ChainCheckpoint {
	checkpoint := &pb.ChainCheckpoint{SortedOffset: r.sorted, FirstEntry: r.log.firstNeeded(), NextEntry: max(r.log.next, r.log.resumeAt)}
	for _, s := range r.senders {
		if s.awaited() || s.heard || len(s.spans.head) > 0 {
			sender := &pb.ChainSenderCheckpoint{QueryUid: s.id.queryUID, Task: s.id.task, Progress: s.progress}
			s.spans.save(sender)
			checkpoint.Senders = append(checkpoint.Senders, sender)
		}
	}
	return checkpoint
}

// Begin starts a batch, once all of the last has been processed. It reports whether it got anywhere.
func (r *Reader) Begin() (bool, error) {
	if err := r.Processed(0); err != nil {
		return false, err
	}
	clear(r.batch)
	r.batch, r.runs, r.processed = r.batch[:0], r.runs[:0], 0
	for _, s := range r.senders {
		if len(s.chunks) > 0 {
			continue
		}
		// Compaction may have removed the last records of a span.
		if err := s.spans.dropBefore(s.loaded); err != nil {
			return false, err
		}
	}
	if !slices.ContainsFunc(r.senders, (*Sender).passedOver) {
		r.closeRefetchers()
	}
	news, err := r.readEntries()
	if err != nil || slices.ContainsFunc(r.senders, func(s *Sender) bool { return len(s.chunks) > 0 }) {
		return news, err
	}
	fill := r.sort
	if i := slices.IndexFunc(r.senders, (*Sender).passedOver); i >= 0 {
		fill = r.senders[i].refetch
	}
	moved, err := fill()
	return news || moved, err
}

// Batch returns the records that have been taken since Begin, in that order. Its Next is Sorted.
func (r *Reader) Batch() record.Batch {
	return record.Batch{Records: r.batch, Next: r.sorted, End: r.end, Ends: r.ends}
}

// Processed notes that all but the last few records of the batch have been processed.
func (r *Reader) Processed(left int) error {
	for done := len(r.batch) - left; r.processed < done; {
		next := r.runs[0]
		if r.processed = min(next.end, done); r.processed == next.end {
			r.runs = r.runs[1:]
		}
		if err := next.sender.spans.dropBefore(r.batch[r.processed-1].Offset + 1); err != nil {
			return err
		}
	}
	return nil
}

// sort gives the partition's next records to their senders, and reports whether it got anywhere.
func (r *Reader) sort() (bool, error) {
	before, batch := r.sorted, &r.unsorted
	if !r.log.informed() {
		return false, nil
	}
	if len(batch.Records) == 0 {
		if err := r.read(); err != nil {
			return false, err
		}
	}
	wasAtBarrier := r.atBarrier
	for len(batch.Records) > 0 {
		c, known := r.claimOn(batch.Records[0].Offset)
		if r.atBarrier = known && r.mustWait(c.sender); !known || r.atBarrier {
			return r.sorted != before || r.atBarrier && !wasAtBarrier, nil
		}
		n := countBefore(batch.Records, c.to)
		if err := r.give(c, batch.Records[:n]); err != nil {
			return false, err
		}
		batch.Records = batch.Records[n:]
	}
	r.sorted = batch.Next
	r.log.dropClaims(r.sorted)
	return r.sorted != before, nil
}

func (r *Reader) read() (err error) {
	for _, s := range r.senders {
		for i := len(s.chunks) - 1; i >= 0 && s.chunks[i].borrowed; i-- {
			s.chunks[i].own()
		}
	}
	if r.unsorted, err = r.cfg.Source.Read(); err != nil {
		return err
	}
	if r.end = r.unsorted.End; r.unsorted.Ends != nil {
		r.ends = r.unsorted.Ends
	}
	return nil
}

// mustWait reports whether the sender's next record could overtake one that must stay before it.
func (r *Reader) mustWait(next *Sender) bool {
	return r.cfg.Table && slices.ContainsFunc(r.senders, func(s *Sender) bool {
		together := s.awaited() && next.awaited() || s.id.queryUID == next.id.queryUID
		return len(s.spans.head) > 0 && !together
	})
}

func (r *Reader) give(c claim, records []record.Record) error {
	s, given := c.sender, c.span
	given.from, given.to = records[0].Offset, records[len(records)-1].Offset+1
	if !s.passedOver() && !s.full() {
		s.load(records, c.backdate, r.unsorted.Ends)
		s.loaded = given.to
	}
	adjacent := s == r.lastSender
	r.sorted, r.lastSender, s.spansEnd = given.to, s, given.to
	return s.spans.push(given, adjacent)
}

// readAgain reads for a sender whose records were passed over.
func (r *Reader) readAgain(s *Sender, offset int64) (record.Batch, error) {
	source := &r.again[s.index%refetchers]
	if *source == nil {
		*source = r.cfg.OpenAgain(offset)
	}
	(*source).MoveTo(offset)
	return (*source).Read()
}
