package task

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Ordered reports whether a fragment's results depend on the order in which its inputs are
// merged. They do not if it only adds up partial aggregates, which take any order,
// and need not emit every update.
func Ordered(fragment *pb.Fragment) bool {
	anyOrder := false
	for _, node := range fragment.Nodes {
		switch plannode.Of(node).Order {
		case plannode.FollowsOrder:
		case plannode.AnyOrder:
			if anyOrder = true; node.EveryUpdate {
				return true
			}
		default:
			return true
		}
	}
	return !anyOrder
}

// watched lists the source partitions upstream of a task that merges several queues, or would if a source grew.
// Their ends tell whether an empty queue is waiting for data.
func (t *Task) watched() []record.Partition {
	sources := map[record.Partition]bool{}
	queues := t.upstream(t.fragment, t.cfg.Partition, t.cfg.Partition+1, sources)
	merges := queues > 1 || plannode.ReadsShuffle(t.fragment)
	if !merges || !Ordered(t.fragment) || t.plan.Settings.GetMaxIdleMs() < 0 && !slices.ContainsFunc(t.fragment.Nodes, t.preloads) {
		return nil
	}
	return slices.Collect(maps.Keys(sources))
}

func (t *Task) preloads(node *pb.Node) bool {
	if read := node.GetShuffleRead(); read != nil {
		return t.plan.Shuffles[read.Shuffle].Preload
	}
	return node.GetScan().GetPreload()
}

// Awaited names the input that the task must hear from before it takes the rows that it has, if there is one.
func (t *Task) Awaited() string {
	for _, in := range t.inputs {
		if scan, ok := in.(*scanInput); ok && scan.chained != nil && scan.chained.merger.describeWait() != "" {
			return scan.chained.merger.describeWait()
		}
	}
	return t.merger.describeWait()
}

func (m *merger) describeWait() string {
	if m.grown != "" {
		return "the new partitions of topic " + m.grown
	}
	if m.awaited == nil {
		return ""
	}
	return m.awaited.describe()
}

// upstream adds the sources of a fragment's partitions from first up to end, and returns the queues that each task waits for.
func (t *Task) upstream(fragment *pb.Fragment, first, end int32, sources map[record.Partition]bool) (queues int32) {
	for _, node := range fragment.Nodes {
		if topic := node.GetScan().GetTopic(); topic != nil {
			for task := first; task < end; task++ {
				for _, partition := range scannedPartitions(topic, fragment, task) {
					sources[record.Partition{Topic: topic.Name, Index: partition}] = true
				}
			}
			queues += 1 + t.upstreamOfWriters(node, sources)
		}
		if read := node.GetShuffleRead(); read != nil && !t.plan.Shuffles[read.Shuffle].Feedback {
			from := t.plan.Fragments[t.plan.Shuffles[read.Shuffle].FromFragment]
			t.upstream(from, 0, from.Partitions, sources)
			queues += from.Partitions
		}
	}
	return queues
}

// sendsProgress reports whether any reader waits for the task's progress.
func (t *Task) sendsProgress() bool {
	return t.entries != nil || slices.ContainsFunc(t.writers, func(w *shuffleOutput) bool { return w.sendsProgress })
}

// idle reports whether the task has processed all the input that it knows of.
func (t *Task) idle() bool { return t.caughtUp(nil) }

// caughtUp reports whether the task has processed all that its sources held when ends was taken.
func (t *Task) caughtUp(ends record.Ends) bool {
	return t.differences == nil && !t.pipeline.Pending() && !slices.ContainsFunc(t.timedQueues(), func(q rankedQueue) bool { return !q.feedback && !q.idle(ends) })
}

// Sending reports whether readers of the task's shuffles have reason to wait for it, and the bytes that it has sent them.
// A preloaded table does not count: it must not be held in step with a stream that waits for all of it.
func (t *Task) Sending() (sending bool, sent int64) {
	for _, w := range t.writers {
		if w.awaited && !w.preload {
			sending, sent = true, sent+w.Written()
		}
	}
	return sending && !t.idle(), sent
}

// idleAsSeen reports whether a queue is idle as of all that the task has seen upstream. One whose last word
// is older than a busy one's may have earlier rows on their way, so time must not move on without it.
func (t *Task) idleAsSeen(q queue) bool {
	return !slices.ContainsFunc(t.inputs, func(in input) bool { return !q.idle(in.seen()) })
}

// progress returns what the readers of the task's shuffles are to be told, if any.
func (t *Task) progress() *pb.ShuffleProgress {
	if !t.sendsProgress() {
		return nil
	}
	progress := &pb.ShuffleProgress{Idle: t.idle(), HeldTime: t.heldTime(), SkippedAt: t.skippedAt}
	// Time also moves on with senders whose rows all went elsewhere.
	reached, queues := int64(math.MaxInt64), t.timedQueues()
	if progress.Idle {
		progress.Sources = make([]*pb.SourceOffset, 0, len(queues))
	}
	for _, q := range queues {
		switch _, hasRow := q.head(); {
		case q.feedback:
		case progress.Idle:
			progress.Sources = q.appendSources(progress.Sources)
		case !hasRow && t.idleAsSeen(q):
		case q.preload:
			reached = math.MinInt64
		default:
			reached = min(reached, q.reached())
		}
	}
	if reached < math.MaxInt64 && !t.pipeline.Pending() {
		t.merger.time = max(t.merger.time, reached)
	}
	progress.Time = min(t.merger.time, t.pipeline.BacklogTime())
	if progress.Idle {
		progress.Sources = lowestOffsets(t.appendMissingPartitions(progress.Sources))
	}
	return progress
}

// clockSlack allows for workers' clocks that differ.
const clockSlack = 5 * time.Second

// readersTime returns a record time that no reader of the task's shuffles has passed. They wait for the
// time that it last sent them. But once it has been idle, they may have gone on as far as the clock.
func (t *Task) readersTime() int64 {
	waited := !t.wasIdle || t.fragment.Partitions == 1 && t.plan.IdleTimeoutMs == 0
	if waited && t.plan.Settings.GetMaxIdleMs() >= 0 {
		return t.sentTime
	}
	var ahead int64
	for _, fragment := range t.plan.Fragments {
		for _, node := range fragment.Nodes {
			ahead = max(ahead, min(node.GetScan().GetTimeAheadMs(), rankedTime))
		}
	}
	return max(t.sentTime, t.cfg.Clock().Add(clockSlack).UnixMilli()+ahead)
}

// withResponses returns progress that also covers the responses of a foreign-key join which are on
// their way, if another query joins a stream with the result and so must wait for them.
func (t *Task) withResponses(own *pb.ShuffleProgress) *pb.ShuffleProgress {
	if own == nil || !t.cfg.Query.Chain.GetEveryUpdate() {
		return own
	}
	progress := proto.CloneOf(own)
	for _, q := range t.merger.queuesOf(t.inputs) {
		if q.feedback {
			progress.Time, progress.Idle = min(progress.Time, q.reached()), progress.Idle && q.idle(nil)
			progress.Sources = q.appendSources(progress.Sources)
		}
	}
	if progress.Sources = lowestOffsets(progress.Sources); !progress.Idle {
		progress.Sources = nil
	}
	return progress
}

// lowestOffsets keeps, of several offsets in one partition, the one that counts.
func lowestOffsets(sources []*pb.SourceOffset) []*pb.SourceOffset {
	slices.SortFunc(sources, func(a, b *pb.SourceOffset) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Partitions, b.Partitions))
	})
	return slices.CompactFunc(sources, func(a, b *pb.SourceOffset) bool {
		return a.Topic == b.Topic && a.Partition == b.Partition
	})
}

// mayHaveBeenIdle reports whether the readers of the task's shuffles may have gone on without it. A task
// for a partition that was added later is new to them, and 0.1.0 kept no note of being idle.
func (t *Task) mayHaveBeenIdle(checkpoint *pb.Checkpoint) bool {
	if len(checkpoint.Inputs) == 0 {
		return t.cfg.Query.Generation > 0
	}
	return checkpoint.WasIdle || t.plan.Version == 1
}
