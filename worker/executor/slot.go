package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// A failed task waits twice as long each time, between these.
const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

type role int

const (
	roleNone role = iota
	roleStandby
	roleActive
)

// spec says what a slot is to do, until its context ends.
type spec struct {
	ctx    context.Context
	cancel context.CancelFunc
	role   role
	query  *pb.Query
	// registry lasts through the spec's retries.
	registry registry.Client
	// stopAfter is task.Config.StopAfter, for one attempt.
	stopAfter int64
}

// slot is one task's place on the worker. Its goroutine owns the task's state, except while an executor runs the task.
type slot struct {
	inc       *Incarnation
	key       taskKey
	changelog record.Partition
	// fetcher is that of its home.
	fetcher *kafka.Fetcher
	state   *state.Task
	status  taskStatus
	unread  unreadBlocks
	// modules keeps those of its query compiled.
	modules []*wasm.Module
	// missedKeys lasts as long as the counts in status do.
	missedKeys operator.MissedKeys

	// The incarnation's lock guards these. writing says that the task may yet commit here.
	spec    spec
	writing bool
	// executor is the one that it last ran on, or waits for.
	executor *executor
	// home is the number of its executor, unless its query is isolated. It becomes nextHome when the task next stops cleanly.
	home, nextHome int
}

func newSlot(inc *Incarnation, key taskKey, home int) *slot {
	return &slot{
		inc: inc, key: key, home: home, nextHome: home, fetcher: inc.rt.fetchers[home],
		changelog: record.Partition{Topic: inc.cfg.Names.Changelog(key.query, key.fragment), Index: key.partition},
		status:    taskStatus{reports: inc.reports, restoreLag: -1}, unread: unreadBlocks{limit: inc.cfg.Budget.Unread},
	}
}

// setSpec replaces the spec if the new one differs. The caller holds the incarnation's lock.
func (s *slot) setSpec(r role, query *pb.Query) {
	if s.spec.ctx != nil {
		if r == s.spec.role && (r != roleActive || runsAlike(query, s.spec.query)) {
			s.spec.query = query
			return
		}
		s.spec.cancel()
	}
	s.spec = spec{role: r, query: query, registry: s.inc.rt.lookups.client(s.inc.cfg.Registry)}
	s.spec.ctx, s.spec.cancel = context.WithCancel(s.inc.ctx)
}

// runsAlike reports whether a task that runs one form of its query need not start again for the other.
func runsAlike(a, b *pb.Query) bool {
	return a.Generation == b.Generation && a.Paused == b.Paused && proto.Equal(a.Chain, b.Chain) &&
		a.Muted == b.Muted && a.Mark.GetId() == b.Mark.GetId()
}

// next returns the spec to execute. With none, and no state open, the slot is given up.
func (s *slot) next() (_ spec, retired bool) {
	s.inc.mu.Lock()
	defer s.inc.mu.Unlock()
	if s.inc.ctx.Err() != nil {
		s.setSpec(roleNone, s.spec.query)
	}
	if writing := s.spec.role == roleActive; writing != s.writing {
		s.writing = writing
		s.inc.reports.now()
	}
	if retired = s.spec.role == roleNone && s.state == nil; retired {
		s.spec.cancel()
		delete(s.inc.slots, s.key)
		if !s.inc.live[s.key.query] {
			s.inc.sweepDue.Notify()
		}
	}
	return s.spec, retired
}

func (s *slot) run() {
	var stopAfter int64
	for backoff := minBackoff; ; {
		sp, retired := s.next()
		if retired {
			return
		}
		began := time.Now()
		sp.stopAfter = stopAfter
		err := s.execute(sp)
		if s.state != nil && s.state.Err() != nil {
			s.closeState(true)
		}
		var retryNow bool
		stopAfter, retryNow = task.NextStopAfter(err, stopAfter)
		if retryNow || err == nil || sp.ctx.Err() != nil {
			continue
		}
		refused, isRefusal := errors.AsType[*kafka.RefusedError](err)
		if isRefusal {
			s.inc.rt.rules.Learn(sp.ctx, refused)
		}
		// The next attempt makes dead letters of refused records, so the task has failed only if that does not help.
		if !isRefusal || backoff == maxBackoff {
			s.noteFailure(sp, err)
		}
		if errors.Is(err, kafka.ErrTruncated) && sp.role == roleActive {
			// A new cursor could not tell, and would skip the records that have taken the lost ones' offsets.
			<-sp.ctx.Done()
		}
		if errors.As(err, new(*rollback)) {
			// The executor sets the pace of its own attempts.
			continue
		}
		if time.Since(began) > 4*maxBackoff {
			backoff = minBackoff
		}
		_ = sleep.For(sp.ctx, backoff)
		backoff = min(2*backoff, maxBackoff)
	}
}

func (s *slot) execute(sp spec) (err error) {
	defer bug.Recover(&err)
	if sp.role != roleNone {
		if err := s.prepareModules(sp); err != nil {
			return err
		}
	}
	switch sp.role {
	case roleActive:
		return s.runActive(sp)
	case roleStandby:
		s.status.enter(pb.TaskState_TASK_STATE_STANDBY, sp.query)
		return s.restore(sp.ctx, record.Unknown)
	default:
		s.closeState(!s.inc.isLive(s.key.query))
		return nil
	}
}

func (s *slot) noteFailure(sp spec, err error) {
	if task.AtSource(err) && (errors.Is(err, kafka.ErrOutOfRange) || errors.Is(err, kafka.ErrRecreated)) {
		err = fmt.Errorf("%w; to keep the query's state and go on without the records that are gone, write RESUME %s SKIP LOST INPUT", err, sp.query.Id)
	}
	state := pb.TaskState_TASK_STATE_FAILED
	var shared *rollback
	switch {
	case errors.As(err, &shared) && !shared.stuck:
		state = pb.TaskState_TASK_STATE_RESTORING
	case errors.Is(err, registry.ErrUnavailable):
		state = pb.TaskState_TASK_STATE_PAUSED
	}
	if isNew := s.status.fail(state, sp.query, err); isNew && shared == nil {
		details := []any{"query", sp.query.Id, "fragment", s.key.fragment, "partition", s.key.partition}
		s.inc.cfg.Logger.Error("a task has stopped and will be retried", append(details, errorAttrs(err)...)...)
	}
}

// runActive runs the task as its one writer until the spec ends or something fails.
func (s *slot) runActive(sp spec) error {
	s.status.enter(pb.TaskState_TASK_STATE_RESTORING, sp.query)
	// Only now is any earlier transaction decided and the spec known to be current, so only now is the changelog's end final.
	loop, err := s.inc.executorFor(s).confirmedLoop(sp.ctx)
	if err != nil {
		return err
	}
	end, err := s.proveEnd(sp.ctx)
	if err != nil {
		return err
	}
	if err := s.restore(sp.ctx, end); err != nil {
		return err
	}
	s.inc.cfg.Tables.Publish(s.key.proto(), sp.query, s.state)
	a := newActiveTask(s, sp)
	// Each attempt writes a proof of the end.
	a.isNew = end == 0
	err = loop.runTask(a)
	s.state.Abort()
	s.finishMove(err == nil)
	return err
}

// closeState saves the state to the disk, or else deletes it, which is no loss: the disk is only a cache.
func (s *slot) closeState(discard bool) {
	s.inc.cfg.Tables.Withdraw(s.key.proto())
	if s.state == nil {
		return
	}
	if discard || s.state.Close() != nil {
		s.checkDisk(s.state.Drop())
	}
	s.state = nil
}

// checkDisk stops the worker if state cannot even be opened or deleted. No retry here could
// succeed, since RocksDB refuses all writes after a failed one, and other workers can take over.
func (s *slot) checkDisk(err error) {
	if err != nil {
		s.inc.end(fmt.Errorf("%w: %w", ErrDisk, err))
	}
}

// report returns nil for a task that is no longer here. The caller holds the incarnation's lock.
func (s *slot) report() *pb.TaskReport {
	active := s.writing || s.spec.role == roleActive
	if !active && s.spec.role == roleNone {
		return nil
	}
	report := s.status.report(active)
	report.Task, report.Executor = s.key.proto(), int32(s.home)
	if active {
		s.unread.describe(report.Flow, s.spec.query, s.inc.cfg.Names)
	}
	return report
}
