package task

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A pb.Mark travels through a query with its rows. A Scan has passed it at its offset, and a shuffle once the progress
// of each sender names it. A task has passed it when all its inputs have, and then its own progress names it.
//
// An input that a limit stops would be waited for without end. So it counts as idle until the task has passed the
// mark, which takes the task to where it would be if the topics ended at the limits.
//
// A table in which events are looked up has no limit. It would run on past the idle streams, and the events after the
// limits would find rows of their future. So under a mark that does not name it, it trails: it is read only while
// an event waits behind it, and counts neither for the task's time nor for the mark.

// marker is how a task stands to its query's Mark.
type marker struct {
	*pb.Mark // nil if there is none
	// requestsPassed leaves out the responses of a foreign-key join, which pass the mark only after their requests.
	requestsPassed, passed bool
	atLimit                bool
	// news says that one of those has changed since the last Prepare.
	news bool
}

func newMarker(mark *pb.Mark, checkpoint *pb.Checkpoint) marker {
	passed := mark != nil && (checkpoint.Mark == mark.Id || mark.Kind == pb.Mark_KIND_HOLD)
	return marker{Mark: mark, requestsPassed: passed, passed: passed, atLimit: passed && checkpoint.AtLimit}
}

// draining reports whether the inputs that have reached a limit count as idle.
func (m *marker) draining() bool {
	return m.Mark != nil && (!m.passed || m.Kind == pb.Mark_KIND_FINAL)
}

// stopped reports whether the task may take no more input.
func (m *marker) stopped() bool {
	return m.passed && (m.Kind == pb.Mark_KIND_HOLD || m.Kind == pb.Mark_KIND_FINAL && m.atLimit)
}

// trails reports whether a leaf is a table that trails.
func (t *Task) trails(leaf *pb.Node) bool {
	scans := t.marker.GetScans()
	if len(scans) == 0 || slices.ContainsFunc(scans, func(s *pb.Mark_Scan) bool { return !s.Limit }) {
		return false
	}
	path := plannode.EventPath(t.plan)
	onPath := func(n *pb.Node) bool { return slices.Contains(path, n) }
	return !onPath(leaf) && slices.ContainsFunc(t.fragment.Nodes, onPath)
}

// timedQueues returns those that say how far the task has got.
func (t *Task) timedQueues() []rankedQueue {
	return slices.DeleteFunc(t.merger.queuesOf(t.inputs), func(q rankedQueue) bool { return q.trails })
}

// in returns the mark's offset in a partition of a Scan, and whether that is a limit.
func (m *marker) in(scan *pb.Node, partition int32) (offset int64, limit bool) {
	i := slices.IndexFunc(m.GetScans(), func(s *pb.Mark_Scan) bool { return s.Node == scan.Id })
	if i < 0 {
		return 0, false
	}
	if offsets := m.Scans[i].Offsets; int(partition) < len(offsets) {
		offset = offsets[partition]
	}
	return offset, m.Scans[i].Limit
}

// added returns progress, which may be nil, with the mark if the task has passed it.
func (m *marker) added(progress *pb.ShuffleProgress, requests bool) *pb.ShuffleProgress {
	if !m.passed && (!requests || !m.requestsPassed) {
		return progress
	}
	marked := &pb.ShuffleProgress{}
	if progress != nil {
		marked = message.ShallowCopy(progress)
	}
	marked.Mark, marked.AtLimit = m.Id, m.atLimit
	return marked
}

// passMark follows a step, and reports whether that took the task past the mark.
func (t *Task) passMark() bool {
	m := &t.marker
	if m.Mark == nil || m.passed || t.differences != nil || t.pipeline.Pending() || !t.takeover.informed() {
		return false
	}
	responses, atLimit := true, false
	for _, in := range t.inputs {
		passed, limited := in.atMark()
		if shuffled, ok := in.(*shuffleInput); ok && shuffled.edge.Feedback {
			responses = responses && passed
		} else if !passed {
			return false
		}
		atLimit = atLimit || limited
	}
	if m.requestsPassed && !responses {
		return false
	}
	m.requestsPassed, m.passed, m.atLimit, m.news = true, responses, atLimit, true
	t.wasIdle = t.wasIdle || atLimit
	return true
}

func (t *Task) inputsAtMark() bool {
	return !slices.ContainsFunc(t.inputs, func(in input) bool { passed, _ := in.atMark(); return !passed })
}

func (in *scanInput) atMark() (passed, atLimit bool) {
	passed = max(in.offset(), 0) >= in.mark
	return passed, passed && in.limited
}

func (in *shuffleInput) atMark() (passed, atLimit bool) {
	if in.base.trails {
		return true, false
	}
	for _, sender := range in.reader.Senders() {
		if sender.Progress().GetMark() != in.marker.GetId() {
			return false, false
		}
		atLimit = atLimit || sender.Progress().GetAtLimit()
	}
	return true, atLimit
}

// drained reports whether a limit has stopped the Scan, which then counts as idle.
func (in *scanInput) drained() bool {
	return in.limited && in.task.marker.draining() && max(in.offset(), 0) >= in.mark
}

// drained reports whether a limit has stopped the sender, which then counts as idle.
func (q *senderQueue) drained() bool {
	m, progress := q.in.marker, q.sender.Progress()
	if !m.draining() {
		return false
	}
	_, hasRow := q.head()
	return !hasRow && progress.GetAtLimit() && progress.GetMark() == m.Id
}

// openLimited opens a Scan's partition, up to the mark's limit if there is one.
func (t *Task) openLimited(scan *pb.Node, input Input) record.Source {
	source := t.cfg.Open(input)
	if limit, limited := t.marker.in(scan, input.Partition.Index); limited {
		return &limitedSource{Source: source, limit: limit, last: record.Batch{Next: input.Offset, End: record.Unknown}}
	}
	return source
}

// limitedSource gives the records before an offset. It is never moved.
type limitedSource struct {
	record.Source
	limit int64
	last  record.Batch
}

// Read implements record.Source.
func (s *limitedSource) Read() (batch record.Batch, err error) {
	if max(s.last.Next, 0) >= s.limit {
		return s.last, nil
	}
	if batch, err = s.Source.Read(); err != nil {
		return batch, err
	}
	for len(batch.Records) > 0 && batch.Records[len(batch.Records)-1].Offset >= s.limit {
		batch.Records = batch.Records[:len(batch.Records)-1]
	}
	batch.Next = min(batch.Next, s.limit)
	s.last = record.Batch{Next: batch.Next, End: batch.End, Ends: batch.Ends}
	return batch, nil
}

// Standing is what the leader needs to know of a task to rebuild its query. The fields are those of pb.TaskReport.
type Standing struct {
	Mark               uint64
	TookOver, Settling bool
	FinalTime          int64
}

// Standing is exact directly after New or Prepare.
func (t *Task) Standing() Standing {
	standing := Standing{TookOver: t.tookOver, Settling: t.takeover.settling()}
	if t.marker.passed {
		standing.Mark = t.marker.Id
	}
	if t.marker.GetKind() == pb.Mark_KIND_FINAL && t.marker.stopped() {
		standing.FinalTime = t.merger.time
	}
	return standing
}

// Urgent reports whether others are waiting for the task's next commit.
func (t *Task) Urgent() bool { return t.marker.news }
