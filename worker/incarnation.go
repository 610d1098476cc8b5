package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
)

// On the way out, tasks get this long for their last commit.
const lastCommitTimeout = 5 * time.Second

// taskKey is a TaskId that can be a map's key.
type taskKey struct {
	query     string
	fragment  uint32
	partition int32
}

func (k taskKey) String() string { return local.TaskName(k.query, k.fragment, k.partition) }

func (k taskKey) proto() *pb.TaskId {
	return &pb.TaskId{QueryUid: k.query, Fragment: k.fragment, Partition: k.partition}
}

func parseTaskKey(name string) (key taskKey, ok bool) {
	var numbers string
	key.query, numbers, _ = strings.Cut(name, "/")
	_, err := fmt.Sscanf(numbers, "%d/%d", &key.fragment, &key.partition)
	return key, err == nil && !isPushState(name)
}

// incarnation is the worker from one registration until its revocation.
type incarnation struct {
	*Worker
	name string
	// Nothing is written once ctx has ended.
	ctx context.Context
	end context.CancelCauseFunc
	// occupied counts the slots' goroutines, and running all others.
	occupied, running sync.WaitGroup
	// news asks for a report at once; changed says that the next one must list the tasks.
	news    bell
	changed atomic.Bool
	// litter says that a query may have left state on the disk.
	litter bell
	pacers pacers

	mu sync.Mutex
	// version is that of the newest assignment, and live its queries.
	version uint64
	live    map[string]bool
	leaving bool
	slots   map[taskKey]*slot
	// shared executors run all queries but those that have been set apart.
	shared []*executor
	// apart has the executors of suspects, by number. Each place has as many as are shared, started as needed.
	apart map[int]*executor
	// suspects gives the place of each query that has held others up.
	suspects map[string]int
}

const (
	// Suspect queries get a place each up to this number, and then share them.
	placesApart = 8
	// A transaction apart is this many times smaller, so that all places together add little to the memory budget.
	shrinkApart = 4
)

func newIncarnation(w *Worker) *incarnation {
	inc := &incarnation{
		Worker: w, name: randomID(), news: newBell(), litter: newBell(),
		slots: map[taskKey]*slot{}, apart: map[int]*executor{}, suspects: map[string]int{},
	}
	inc.ctx, inc.end = context.WithCancelCause(context.Background())
	return inc
}

// run returns why the incarnation ended.
func (inc *incarnation) run(ctx context.Context) error {
	inc.running.Go(inc.stayAttached)
	inc.running.Go(inc.keepHouse)
	select {
	case <-ctx.Done():
	case <-inc.ctx.Done():
	}
	inc.mu.Lock()
	inc.leaving = true
	for _, s := range inc.slots {
		s.command(roleNone, s.order.query)
	}
	inc.mu.Unlock()
	impatience := time.AfterFunc(lastCommitTimeout, func() { inc.end(nil) })
	defer impatience.Stop()
	inc.occupied.Wait()
	inc.end(nil)
	inc.running.Wait()
	return context.Cause(inc.ctx)
}

// apply makes the slots follow an assignment, unless a newer one has been seen.
func (inc *incarnation) apply(assignment *pb.Assignment) {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	if inc.leaving || assignment == nil || inc.live != nil && assignment.Version <= inc.version {
		return
	}
	// The coordinators know the incarnation now, so producers can be confirmed. They stay ready for a failover.
	for len(inc.shared) < inc.cfg.Executors {
		inc.shared = append(inc.shared, inc.startExecutor(len(inc.shared)))
	}
	inc.version = assignment.Version
	inc.setLive(assignment.LiveQueryUids)

	queries := map[string]*pb.Query{}
	for _, query := range assignment.Queries {
		queries[query.Uid] = query
	}
	unassigned := maps.Clone(inc.slots)
	assign := func(ids []*pb.TaskId, r role) {
		for _, id := range ids {
			key := taskKey{id.QueryUid, id.Fragment, id.Partition}
			if query := queries[key.query]; query != nil {
				inc.slot(key).command(r, query)
				delete(unassigned, key)
			}
		}
	}
	assign(assignment.Active, roleActive)
	assign(assignment.Standby, roleStandby)
	for _, s := range unassigned {
		s.command(roleNone, s.order.query)
	}
	inc.announce()
	if assignment.Drained {
		inc.end(errDrained)
	}
}

// setLive lets go of all that belongs to other queries. The caller holds mu.
func (inc *incarnation) setLive(uids []string) {
	live := map[string]bool{}
	for _, uid := range uids {
		live[uid] = true
	}
	if inc.live == nil || slices.ContainsFunc(slices.Collect(maps.Keys(inc.live)), func(uid string) bool { return !live[uid] }) {
		inc.litter.ring()
	}
	inc.live = live
	maps.DeleteFunc(inc.suspects, func(uid string, _ int) bool { return !live[uid] })
}

// slot returns the task's, which it starts if it is new. The caller holds mu.
func (inc *incarnation) slot(key taskKey) *slot {
	if s := inc.slots[key]; s != nil {
		return s
	}
	// Spread each fragment over the executors first, and then all tasks.
	type load struct{ siblings, tasks int }
	loads := make([]load, len(inc.shared))
	for other, s := range inc.slots {
		loads[s.home].tasks++
		if other.query == key.query && other.fragment == key.fragment {
			loads[s.home].siblings++
		}
	}
	home := slices.Index(loads, slices.MinFunc(loads, func(a, b load) int {
		return cmp.Or(cmp.Compare(a.siblings, b.siblings), cmp.Compare(a.tasks, b.tasks))
	}))
	s := newSlot(inc, key, home)
	inc.slots[key] = s
	inc.occupied.Go(s.run)
	return s
}

// executorFor returns where a task is to run.
func (inc *incarnation) executorFor(s *slot) *executor {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	place, suspect := inc.suspects[s.key.query]
	if !suspect {
		return inc.shared[s.home]
	}
	number := (1+place)*len(inc.shared) + s.home
	if inc.apart[number] == nil {
		inc.apart[number] = inc.startExecutor(number)
	}
	return inc.apart[number]
}

// setApart keeps a query from holding the others up again.
func (inc *incarnation) setApart(queryUID string) {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	if _, suspect := inc.suspects[queryUID]; suspect {
		return
	}
	var loads [placesApart]int
	for _, place := range inc.suspects {
		loads[place]++
	}
	inc.suspects[queryUID] = slices.Index(loads[:], slices.Min(loads[:]))
}

func (inc *incarnation) isLive(queryUID string) bool {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	return inc.live[queryUID]
}

// announce has the tasks reported at once.
func (inc *incarnation) announce() {
	inc.changed.Store(true)
	inc.news.ring()
}

func (inc *incarnation) report(complete bool) *pb.WorkerReport {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	report := &pb.WorkerReport{
		AssignmentVersion: inc.version, Complete: inc.changed.Swap(false) || complete, Draining: inc.draining.Err() != nil,
	}
	if report.Complete {
		for _, s := range inc.slots {
			if task := s.report(); task != nil {
				report.Tasks = append(report.Tasks, task)
			}
		}
	}
	return report
}
