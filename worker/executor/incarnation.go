package executor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/base/wake"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// StopTimeout is how long tasks get for their last commit when the worker stops.
const StopTimeout = 5 * time.Second

// The ways in which an incarnation ends itself.
var (
	ErrDisk    = errors.New("the worker's disk has failed: make room on it or empty the data directory, and start again")
	ErrDrained = errors.New("the worker has been drained")
)

// Confirm has the coordinators record a transactional id, and returns the assignment as of that record.
type Confirm func(ctx context.Context, transactionalID string) (*pb.Assignment, error)

// Incarnation is a worker's tasks and executors, from one registration until its revocation.
type Incarnation struct {
	rt      *Runtime
	cfg     *Config
	name    string
	confirm Confirm
	// Nothing is written once ctx has ended.
	ctx context.Context
	end context.CancelCauseFunc
	// slotsRunning counts the slots' goroutines, and running all others.
	slotsRunning, running sync.WaitGroup
	reports               *reportTrigger
	// sweepDue says that a query may have left state on the disk.
	sweepDue  wake.Signal
	throttles throttles

	mu sync.Mutex
	// version is that of the newest assignment, and live its queries.
	version uint64
	live    map[string]bool
	leaving bool
	slots   map[taskKey]*slot
	// readersHeard is when a leader last sent the offsets of readers.
	readersHeard time.Time
	// shared executors run all queries but the isolated ones.
	shared []*executor
	// isolated has the other executors by number, and isolationGroup the group of each isolated query.
	isolated       map[int]*executor
	isolationGroup map[string]int
}

// NewIncarnation returns one with no tasks. It writes nothing once ctx has ended, and ends ctx itself by calling end.
func (rt *Runtime) NewIncarnation(ctx context.Context, end context.CancelCauseFunc, name string, confirm Confirm) *Incarnation {
	return &Incarnation{
		rt: rt, cfg: &rt.cfg, name: name, confirm: confirm, ctx: ctx, end: end,
		reports: &reportTrigger{due: wake.NewSignal()}, sweepDue: wake.NewSignal(),
		slots: map[taskKey]*slot{}, isolated: map[int]*executor{}, isolationGroup: map[string]int{},
	}
}

// Run returns when the incarnation has ended and all its goroutines have too. Closing stop ends
// it in good order: tasks first commit what they have done.
func (inc *Incarnation) Run(stop <-chan struct{}) {
	inc.running.Go(inc.maintain)
	inc.running.Go(inc.balanceExecutors)
	select {
	case <-stop:
	case <-inc.ctx.Done():
	}
	inc.mu.Lock()
	inc.leaving = true
	for _, s := range inc.slots {
		s.setSpec(roleNone, s.spec.query)
	}
	inc.mu.Unlock()
	deadline := time.AfterFunc(StopTimeout, func() { inc.end(nil) })
	defer deadline.Stop()
	inc.slotsRunning.Wait()
	inc.end(nil)
	inc.running.Wait()
}

// Apply makes the slots follow an assignment, unless a newer one has been seen.
func (inc *Incarnation) Apply(assignment *pb.Assignment) {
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
				inc.slot(key, query).setSpec(r, query)
				delete(unassigned, key)
			}
		}
	}
	assign(assignment.Active, roleActive)
	assign(assignment.Standby, roleStandby)
	for _, s := range unassigned {
		s.setSpec(roleNone, s.spec.query)
	}
	inc.reports.now()
	if assignment.Drained {
		inc.end(ErrDrained)
	}
}

// setLive records which queries exist, and forgets the others. The caller holds mu.
func (inc *Incarnation) setLive(uids []string) {
	live := map[string]bool{}
	for _, uid := range uids {
		live[uid] = true
	}
	if inc.live == nil || slices.ContainsFunc(slices.Collect(maps.Keys(inc.live)), func(uid string) bool { return !live[uid] }) {
		inc.sweepDue.Notify()
	}
	inc.live = live
	maps.DeleteFunc(inc.isolationGroup, func(uid string, _ int) bool { return !live[uid] })
}

// slot returns a task's slot, which it starts if it is new. The caller holds mu.
func (inc *Incarnation) slot(key taskKey, query *pb.Query) *slot {
	if s := inc.slots[key]; s != nil {
		return s
	}
	s := newSlot(inc, key, inc.chooseHome(key, query))
	inc.slots[key] = s
	inc.slotsRunning.Go(s.run)
	return s
}

func (inc *Incarnation) isLive(queryUID string) bool {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	return inc.live[queryUID]
}

// MissedKeys returns the keys that the joins of a query's active tasks have lately not found.
func (inc *Incarnation) MissedKeys(queryUID string) (keys []*pb.MissedKey, err error) {
	inc.mu.Lock()
	slots := slices.DeleteFunc(slices.Collect(maps.Values(inc.slots)), func(s *slot) bool {
		return s.key.query != queryUID || s.spec.role != roleActive
	})
	inc.mu.Unlock()
	for _, s := range slots {
		if keys, err = s.missedKeys.Append(keys); err != nil {
			return nil, err
		}
	}
	return keys, nil
}
