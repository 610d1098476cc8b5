package task

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// scanInput is a Scan. It decodes a batch ahead, since a column may give the time,
// and hands it to the pipeline in as many parts as the merge needs.
type scanInput struct {
	base    leaf
	task    *Task
	topicID []byte
	decoder *recordDecoder
	where   *whereCheck
	// prefilter may be nil.
	prefilter *prefilter
	shared    sharedScan
	// batch is the decoder's, or the view of shared.
	batch *vector.Batch
	// chained is the source, if that merges the tasks which write the topic. Records then come in no order of offsets.
	chained *chainedSource
	// mark is the offset of the query's mark, past which a limited input does not read.
	mark    int64
	limited bool

	// read.Records holds the records that have not been decoded.
	read record.Batch
	// waiting lists the decoded rows that have not been taken; the first taken of them are in this step.
	waiting []int32
	taken   int
	good    []int32
	// decoded holds the records of the batch, and undecoded their errors that wait to be dead letters.
	decoded   []record.Record
	undecoded []operator.Failure
	// With QuerySettings.use_partition_time, newest is the highest time among the decoded
	// records, if any, and newestBefore is what it was before each row of the batch.
	newest       *int64
	newestBefore []*int64
}

func (t *Task) openScan(base leaf, start *pb.InputCheckpoint, watch []record.Partition) (*scanInput, error) {
	decoder, err := newRecordDecoder(base.node, base.partition.Index, t.cfg.Registry)
	if err != nil {
		return nil, err
	}
	decoder.checkKeysOf(t.plan)
	where := &whereCheck{plan: t.plan, full: decoder, registry: t.cfg.Registry}
	prefilter, err := newPrefilter(where)
	if err != nil {
		return nil, err
	}
	input := Input{Partition: base.partition, Offset: start.Offset, TopicID: start.TopicId, Watch: watch}
	chained, err := t.openChained(base.node, input, start)
	if err != nil {
		return nil, err
	}
	if base.source = chained; chained == nil {
		base.source = t.openLimited(base.node, input)
	}
	mark, limited := t.marker.in(base.node, base.partition.Index)
	return &scanInput{
		base: base, task: t, topicID: start.TopicId, decoder: decoder, batch: decoder.batch, read: record.Batch{Next: start.Offset, End: record.Unknown},
		newest: start.PartitionTime, where: where, prefilter: prefilter, chained: chained, mark: mark, limited: limited,
	}, nil
}

func (in *scanInput) leaf() *leaf { return &in.base }

// offset returns the lowest offset that has not been processed.
func (in *scanInput) offset() int64 {
	switch {
	case in.chained != nil:
		return in.chained.offset(in.left())
	case in.taken < len(in.waiting):
		return in.batch.Meta[in.waiting[in.taken]].Offset
	case len(in.read.Records) > 0:
		return in.read.Records[0].Offset
	default:
		return in.read.Next
	}
}

// untaken returns the decoded records from that of the next row on.
func (in *scanInput) untaken() []record.Record {
	if in.taken == len(in.waiting) {
		return nil
	}
	return in.decoded[in.waiting[in.taken]:]
}

// left counts the records that have been read, from that of the next row on.
func (in *scanInput) left() int { return len(in.untaken()) + len(in.read.Records) }

// passed reports whether the position has gone past a record of the batch that was last decoded.
func (in *scanInput) passed(offset int64) bool {
	if in.chained == nil {
		return offset < in.offset()
	}
	return indexOf(in.untaken(), offset) < 0
}

func indexOf(records []record.Record, offset int64) int {
	return slices.IndexFunc(records, func(r record.Record) bool { return r.Offset == offset })
}

func (in *scanInput) seen() record.Ends {
	if in.chained == nil {
		return nil
	}
	return in.chained.reader.Seen()
}

func (in *scanInput) position() Position {
	p := Position{Partition: in.base.partition, Offset: in.offset(), End: in.read.End}
	if p.UntouchedFrom = p.Offset; in.chained != nil {
		p.UntouchedFrom = in.chained.reader.Sorted()
	}
	return p
}

func (in *scanInput) checkpoint() *pb.InputCheckpoint {
	checkpoint := &pb.InputCheckpoint{TopicId: in.topicID, Offset: in.offset(), PartitionTime: in.newest}
	if in.taken < len(in.waiting) && len(in.newestBefore) > 0 {
		checkpoint.PartitionTime = in.newestBefore[in.waiting[in.taken]]
	}
	if in.chained != nil {
		checkpoint.Chain = in.chained.reader.Checkpoint()
	}
	return checkpoint
}

// withPartitionTime returns the record, or for one without a time a copy with the partition's.
func (in *scanInput) withPartitionTime(r record.Record, now int64) *record.Record {
	in.newestBefore = append(in.newestBefore, in.newest)
	switch {
	case r.Time < 0 && in.newest != nil:
		r.Time = *in.newest
	case r.Time >= 0 && r.Time <= now && (in.newest == nil || r.Time > *in.newest):
		in.newest = &r.Time
	}
	return &r
}

func (in *scanInput) begin() (bool, error) {
	if in.waiting, in.taken = in.waiting[in.taken:], 0; len(in.waiting) > 0 {
		return false, nil
	}
	before := in.offset()
	if len(in.read.Records) == 0 {
		in.shared.hold(nil)
		read, err := in.base.source.Read()
		if err != nil {
			return false, sourceError{fmt.Errorf("reading %s: %w", in.base.node.GetScan().Source, err)}
		}
		in.read = read
	}
	var err error
	now := in.task.now(in.base.node)
	if alone, taken := in.takeShared(); !taken {
		err = in.decode(in.read.Records[:alone], now)
	}
	in.markAhead(now)
	return in.offset() != before || in.chained != nil && in.chained.takeMoved(), err
}

// decode stops before a record that must not be skipped, and fails once that record is the next.
func (in *scanInput) decode(records []record.Record, now int64) error {
	in.batch = in.decoder.batch
	in.batch.Reset(len(records))
	in.good, in.newestBefore = in.good[:0], in.newestBefore[:0]
	usePartitionTime := in.task.plan.Settings.GetUsePartitionTime()
	var stop error
	row, rejected := 0, in.prefilter.apply(records)
	for ; row < len(records); row++ {
		if rejected != nil && rejected[row] {
			in.good = append(in.good, int32(row))
			continue
		}
		r := &records[row]
		if usePartitionTime {
			r = in.withPartitionTime(*r, now)
		}
		reason, err := in.decoder.decode(r, row)
		if err == nil {
			in.good = append(in.good, int32(row))
			continue
		}
		if errors.Is(err, format.ErrNoRow) {
			in.task.recordsIn++
			continue
		}
		if !errors.Is(err, registry.ErrUnavailable) && in.where.rejects(r, row) {
			in.passOver(row)
			continue
		}
		if in.fatal(reason, err) {
			if row == 0 {
				stop = in.task.stoppedAt(in.batch.Meta[row], err)
			}
			break
		}
		in.task.recordsIn++
		in.undecoded = append(in.undecoded, operator.Failure{Reason: reason, Meta: in.batch.Meta[row], Err: err, Row: operator.Row{Node: in.base.node.Id}})
	}
	in.waiting, in.decoded, in.read.Records = in.good, records[:row], in.read.Records[row:]
	return stop
}

// passOver takes a row that was only partly decoded, and that WHERE rejects. In a table it still ends its key's earlier row.
func (in *scanInput) passOver(row int) {
	if !in.base.node.Table {
		in.task.recordsIn++
		return
	}
	in.batch.Meta[row].Flags |= vector.Delete
	for _, v := range in.decoder.valueColumns {
		if v != nil {
			v.Clear(row)
		}
	}
	in.good = append(in.good, int32(row))
}

func (in *scanInput) fatal(reason rowerror.Reason, err error) bool {
	settings := in.task.plan.Settings
	// To go on past a truncate leaves a whole table wrong, which only an ON_ERROR of the user's may choose.
	choseToGoOn := settings.GetDiscard() || settings.GetDeadLetters() != nil
	return errors.Is(err, registry.ErrUnavailable) || errors.Is(err, format.ErrTruncate) && !choseToGoOn ||
		reason == rowerror.Undecodable && settings.GetFailOnBadRecord() ||
		reason == rowerror.BadTimestamp && settings.GetFailOnBadTimestamp()
}

func (in *scanInput) appendQueues(queues []rankedQueue) []rankedQueue {
	own := rankedQueue{queue: in, table: in.base.node.Table, preload: in.base.node.GetScan().Preload, oneBatch: true}
	if queues = append(queues, own); in.chained != nil && in.left() == 0 {
		queues = in.chained.appendUpcoming(queues, own)
	}
	return queues
}

func (in *scanInput) describe() string {
	return fmt.Sprintf("topic %s partition %d", in.base.partition.Topic, in.base.partition.Index)
}

func (in *scanInput) finish() (*vector.Batch, error) {
	if in.taken == 0 {
		return nil, nil
	}
	in.batch.Sel = in.waiting[:in.taken:in.taken]
	return in.batch, nil
}

func (in *scanInput) head() (int64, bool) {
	if in.taken == len(in.waiting) {
		return 0, false
	}
	return in.batch.Meta[in.waiting[in.taken]].Effective(), true
}

func (in *scanInput) take(s *step, latest int64) (bool, error) {
	metas := in.batch.Meta
	for {
		s.add(&metas[in.waiting[in.taken]])
		if in.taken++; in.taken == len(in.waiting) {
			return true, nil
		}
		if s.rows >= s.room || metas[in.waiting[in.taken]].Effective() > latest {
			return false, nil
		}
	}
}

func (in *scanInput) idle(ends record.Ends) bool {
	if in.drained() {
		return true
	}
	end, known := ends[in.base.partition]
	if !known {
		end = in.read.End
	}
	if in.chained != nil {
		// The senders' own queues stand for the records that have been sorted.
		return in.left() == 0 && in.chained.reader.Sorted() >= end
	}
	return in.offset() >= end
}

func (in *scanInput) appendSources(sources []*pb.SourceOffset) []*pb.SourceOffset {
	topic := in.base.node.GetScan().Topic
	return append(sources, &pb.SourceOffset{Topic: topic.Name, Partition: in.base.partition.Index, Offset: in.offset(), Partitions: topic.Partitions})
}

func (in *scanInput) ends() record.Ends { return in.read.Ends }

// reached promises nothing: the next record may have any time.
func (*scanInput) reached() int64 { return math.MinInt64 }

// fill leaves reading to begin.
func (*scanInput) fill() (bool, error) { return false, nil }
