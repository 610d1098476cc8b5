package executor

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/base/balance"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A query that calls WebAssembly, or whose own records or topics have failed a commit, is isolated: it moves to a group of
// executors that healthy queries do not use. A group has as many as are shared, started as needed.
const (
	// Isolated queries get a group each up to this number, and then share them.
	isolationGroups = 8
	// An isolated transaction is this many times smaller, so that all groups together add little to the memory budget.
	isolationShrink = 4
)

// chooseHome picks a new task's shared executor. It joins the tasks that read the same partition, as long as
// its fragment still spreads over all executors. Otherwise it spreads each fragment first, and then all tasks. The caller holds mu.
func (inc *Incarnation) chooseHome(key taskKey, query *pb.Query) int {
	type load struct{ peers, siblings, tasks int }
	loads, topic := make([]load, len(inc.shared)), plannode.ScannedTopic(query.Plan.Fragments[key.fragment])
	for other, s := range inc.slots {
		loads[s.home].tasks++
		if other.query == key.query && other.fragment == key.fragment {
			loads[s.home].siblings++
		} else if topic != "" && other.partition == key.partition && plannode.ScannedTopic(s.spec.query.Plan.Fragments[other.fragment]) == topic {
			loads[s.home].peers++
		}
	}
	fewest := slices.MinFunc(loads, func(a, b load) int { return cmp.Compare(a.siblings, b.siblings) }).siblings
	for i := range loads {
		if loads[i].siblings > fewest || int(query.Plan.Fragments[key.fragment].Partitions) < len(loads) {
			loads[i].peers = 0
		}
	}
	return slices.Index(loads, slices.MinFunc(loads, func(a, b load) int {
		return cmp.Or(cmp.Compare(b.peers, a.peers), cmp.Compare(a.siblings, b.siblings), cmp.Compare(a.tasks, b.tasks))
	}))
}

// roundsPerWindow is how often the executors' loads are compared within Config.LoadWindow.
const roundsPerWindow = 10

// balanceExecutors evens out the load of the shared executors, until the incarnation ends.
func (inc *Incarnation) balanceExecutors() {
	ticker := time.NewTicker(inc.cfg.LoadWindow / roundsPerWindow)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			inc.startMoves()
		case <-inc.ctx.Done():
			return
		}
	}
}

// startMoves has the tasks that belong on another executor commit and stop. Their slots then start them again.
func (inc *Incarnation) startMoves() {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	var slots []*slot
	var tasks []balance.Task
	for _, s := range inc.slots {
		if _, isolated := inc.isolationGroup[s.key.query]; s.spec.role == roleActive && !isolated {
			load, running := s.status.runningLoad()
			slots, tasks = append(slots, s), append(tasks, balance.Task{Home: s.nextHome, Load: load, Fixed: !running})
		}
	}
	for _, move := range balance.Moves(slices.Repeat([]int{1}, len(inc.shared)), tasks) {
		s := slots[move.Task]
		s.nextHome = move.To
		s.setSpec(roleNone, s.spec.query)
		s.setSpec(roleActive, s.spec.query)
	}
}

// finishMove is called when an executor has given the task back. The task changes its home only if all that it sent is
// known to be committed. Otherwise it must wait for the next producer of the same executor, which fences the failed one.
func (s *slot) finishMove(committed bool) {
	s.inc.mu.Lock()
	defer s.inc.mu.Unlock()
	if committed {
		s.home, s.fetcher = s.nextHome, s.inc.rt.fetchers[s.nextHome]
	}
	s.nextHome = s.home
}

// executorFor returns where a task is to run. That executor goes on while the task is active here.
func (inc *Incarnation) executorFor(s *slot) *executor {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	s.executor = inc.shared[s.home]
	if group, isolated := inc.isolationGroup[s.key.query]; isolated {
		number := (1+group)*len(inc.shared) + s.home
		if inc.isolated[number] == nil {
			inc.isolated[number] = inc.startExecutor(number)
		}
		s.executor = inc.isolated[number]
	}
	return s.executor
}

// isolate keeps a query from failing the commits of healthy ones again.
func (inc *Incarnation) isolate(queryUID string) {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	if _, isolated := inc.isolationGroup[queryUID]; isolated {
		return
	}
	var loads [isolationGroups]int
	for _, group := range inc.isolationGroup {
		loads[group]++
	}
	inc.isolationGroup[queryUID] = slices.Index(loads[:], slices.Min(loads[:]))
}

// removeIfUnused forgets an isolated executor that no task needs, and reports whether it did.
// The executor must then send nothing more, as a new one may take its transactional id.
func (inc *Incarnation) removeIfUnused(e *executor) bool {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	if inc.isolated[e.number] != e {
		return false
	}
	for _, s := range inc.slots {
		if s.writing && s.executor == e {
			return false
		}
	}
	delete(inc.isolated, e.number)
	return true
}
