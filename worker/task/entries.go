package task

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// entryWriter makes the entries for the progress topic of a task's sink: see package chain.
type entryWriter struct {
	task *Task
	sink *sink
	// unordered says that a table's updates reach the task merged, or as a foreign-key join's responses come.
	unordered bool

	// written is the sink's count at the last entry, and progress what that said. Without one the next commit has news.
	written  int64
	progress *pb.ShuffleProgress
	// reached is the time that the task had reached then.
	reached  int64
	prepared *pb.ProgressEntry
}

func newEntryWriter(t *Task) *entryWriter {
	if t.cfg.Query.Chain.GetProgressTopic() == "" || t.muted() {
		return nil
	}
	unordered := slices.ContainsFunc(t.fragment.Nodes, func(n *pb.Node) bool {
		return n.GetAggregate().GetPhase() == pb.Aggregate_PHASE_FINAL && !n.EveryUpdate
	}) || slices.ContainsFunc(t.plan.Shuffles, (*pb.Shuffle).GetFeedback) || operator.MergesSources(t.plan)
	for _, s := range t.sinks {
		return &entryWriter{task: t, sink: s, unordered: unordered, reached: t.merger.time}
	}
	return nil
}

// prepare makes the entry of a commit, if the task has written records or its progress has changed.
func (w *entryWriter) prepare(own *pb.ShuffleProgress) {
	t := w.task
	progress := &pb.ShuffleProgress{Time: w.timeReached(own), Idle: own.Idle, Sources: own.Sources, HeldTime: own.HeldTime}
	stamped := w.sink.clock != nil
	if stamped {
		// A column gives the records their times, of which the task's own say nothing.
		if w.sink.newest > t.cfg.Clock().UnixMilli()+limits.FutureMs {
			w.sink.newest = w.progress.GetTime()
		}
		progress.Time, progress.HeldTime = w.sink.newest, nil
	}
	merged, wrote := t.pipeline.TakeMerged() || w.unordered, w.sink.written > w.written
	if w.prepared = nil; !wrote && progress.Time == w.progress.GetTime() && proto.Equal(progress, w.progress) {
		return
	}
	w.prepared = &pb.ProgressEntry{QueryUid: t.cfg.Query.Uid, Task: t.cfg.Partition, Tasks: t.fragment.Partitions, Progress: progress}
	if merged && wrote && !stamped {
		w.prepared.MergedSince = max(w.reached, 0) + 1
	}
	w.written, w.progress, w.reached = w.sink.written, progress, progress.Time
}

// timeReached returns the time up to which readers need not wait for the task's records.
func (w *entryWriter) timeReached(own *pb.ShuffleProgress) int64 {
	t, reached := w.task, own.Time
	if !t.merger.byTime {
		// It takes rows as they come, so its own time is that of its fastest sender.
		for _, q := range t.merger.queuesOf(t.inputs) {
			if !q.feedback && !q.idle(nil) {
				reached = min(reached, q.reached())
			}
		}
	}
	return reached
}

// Entry returns what the last Prepare has for the progress topic of the task's sink, if anything. It lacks the records' offsets.
func (t *Task) Entry() (sink string, entry *pb.ProgressEntry) {
	if t.entries == nil {
		return "", nil
	}
	return t.entries.sink.topic.Name, t.entries.prepared
}

// RepeatEntry has a task that writes entries commit one, even if it has no news.
func (t *Task) RepeatEntry() {
	if t.entries != nil {
		t.entries.progress, t.dirty = nil, true
	}
}
