package reconcile

import (
	"math"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A task stops while too much of what it has sent through shuffles is unread. Its readers may be on any worker,
// so the leader passes their offsets on from their reports. It also breaks the deadlocks that the stopping could cause.

// readerOffsets answers the tasks of a worker that have asked how far their readers have got.
func (l *Leader) readerOffsets(state *metastore.State, s *session) *pb.ReaderOffsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer, queries := &pb.ReaderOffsets{}, map[string]*flows{}
	for key, report := range s.tasks {
		if !report.GetFlow().GetWantsOffsets() {
			continue
		}
		if queries[key.query] == nil {
			queries[key.query] = l.flows(state, key.query)
		}
		f := queries[key.query]
		answer.Senders = append(answer.Senders, &pb.ReaderOffsets_Sender{Task: report.Task, Read: f.readOffsets(key), MustRun: f.mustRun(key)})
	}
	return answer
}

// flows has the reports of one query's active tasks.
type flows struct {
	plan    *pb.Plan
	reports map[taskKey]*pb.TaskReport
}

// flows leaves out the tasks that no worker in touch runs. The caller holds mu.
func (l *Leader) flows(state *metastore.State, uid string) *flows {
	f := &flows{plan: state.Query(uid).GetPlan(), reports: map[taskKey]*pb.TaskReport{}}
	for _, p := range state.Runs[uid].GetTasks() {
		if s, key := l.sessions[p.Holder], keyOf(p.Task); s.present() && active(s.tasks[key]) {
			f.reports[key] = s.tasks[key]
		}
	}
	return f
}

// readOffsets returns how far each reader has got in the blocks of a sender.
func (f *flows) readOffsets(sender taskKey) (all []*pb.ShuffleOffsets) {
	for _, shuffle := range f.plan.GetShuffles() {
		if shuffle.FromFragment != sender.fragment {
			continue
		}
		read := &pb.ShuffleOffsets{Shuffle: shuffle.Id}
		for partition := range f.plan.Fragments[shuffle.ToFragment].Partitions {
			reader := f.reports[taskKey{sender.query, shuffle.ToFragment, partition}]
			read.Offsets = append(read.Offsets, offsetOf(reader, shuffle.Id, sender.partition))
		}
		all = append(all, read)
	}
	return all
}

func offsetOf(reader *pb.TaskReport, shuffle uint32, sender int32) int64 {
	if reader != nil && reader.Flow == nil {
		// A worker of version 1 would never say that it has read on, so it is not waited for.
		return math.MaxInt64
	}
	for _, read := range reader.GetFlow().GetRead() {
		if read.Shuffle == shuffle && int(sender) < len(read.Offsets) {
			return read.Offsets[sender]
		}
	}
	return 0
}

// mustRun reports whether a task that has stopped for its slowest reader is one that this reader waits for, through other
// tasks. Of several stopped tasks in such a cycle the first in the plan goes on, which is enough to break it. In a foreign-key
// join that is the left half, which takes the responses before it makes any more requests.
func (f *flows) mustRun(sender taskKey) bool {
	reader := f.reports[sender].GetFlow().GetSlowestReader()
	if reader == nil {
		return false
	}
	seen, searched := map[taskKey]bool{}, map[uint32]bool{}
	for next := []taskKey{keyOf(reader)}; len(next) > 0; {
		task := next[0]
		if next = next[1:]; task == sender {
			return true
		}
		// One that fails or restores holds its senders up until it recovers, and waits for none.
		if seen[task] || f.reports[task].GetState() != pb.TaskState_TASK_STATE_RUNNING {
			continue
		}
		seen[task] = true
		if slowest := f.reports[task].Flow.GetSlowestReader(); slowest != nil && sender.before(task) {
			next = append(next, keyOf(slowest))
		}
		next = append(next, f.awaitedSenders(task, searched)...)
	}
	return false
}

// awaitedSenders lists the senders that a task may need more from. It leaves out a sender that has stopped for this very task:
// then the task has blocks of it to read, which it had not yet seen when it reported. searched keeps the search linear in tasks.
func (f *flows) awaitedSenders(task taskKey, searched map[uint32]bool) (senders []taskKey) {
	add := func(sender taskKey) (added bool) {
		if added = keyOf(f.reports[sender].GetFlow().GetSlowestReader()) != task; added {
			senders = append(senders, sender)
		}
		return added
	}
	flow := f.reports[task].Flow
	if flow.GetAwaitedSender() != nil {
		add(keyOf(flow.AwaitedSender))
	}
	if !flow.GetDrained() || searched[task.fragment] {
		return senders
	}
	all := true
	for _, shuffle := range f.plan.GetShuffles() {
		if shuffle.ToFragment == task.fragment {
			for partition := range f.plan.Fragments[shuffle.FromFragment].Partitions {
				all = add(taskKey{task.query, shuffle.FromFragment, partition}) && all
			}
		}
	}
	searched[task.fragment] = all
	return senders
}

func (k taskKey) before(other taskKey) bool {
	return k.fragment < other.fragment || k.fragment == other.fragment && k.partition < other.partition
}
