package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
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

// order is what a slot is to do, until its context ends.
type order struct {
	ctx    context.Context
	cancel context.CancelFunc
	role   role
	query  *pb.Query
	// registry lasts through the order's retries.
	registry registry.Client
	// stopAfter is task.Config.StopAfter, for one attempt.
	stopAfter int64
}

// slot is one task's place on the worker. Its goroutine owns the task's state, except while an executor runs the task.
type slot struct {
	inc *incarnation
	key taskKey
	// home is the number of its fetcher, and of its executor unless it is set apart.
	home    int
	fetcher *kafka.Fetcher
	state   *state.Task
	status  taskStatus

	// The incarnation's lock guards these. writing says that the task may yet commit here.
	order   order
	writing bool
}

func newSlot(inc *incarnation, key taskKey, home int) *slot {
	return &slot{inc: inc, key: key, home: home, fetcher: inc.fetchers[home], status: taskStatus{inc: inc, restoreLag: -1}}
}

// command replaces the order if it is news. The caller holds the incarnation's lock.
func (s *slot) command(r role, query *pb.Query) {
	if s.order.ctx != nil {
		same := r != roleActive || query.Generation == s.order.query.Generation && query.Paused == s.order.query.Paused
		if r == s.order.role && same {
			return
		}
		s.order.cancel()
	}
	s.order = order{role: r, query: query, registry: s.inc.lookups.client(s.inc.cfg.Registry)}
	s.order.ctx, s.order.cancel = context.WithCancel(s.inc.ctx)
}

// next returns the order to carry out. With none, and no state open, the slot is given up.
func (s *slot) next() (_ order, retired bool) {
	s.inc.mu.Lock()
	defer s.inc.mu.Unlock()
	if s.inc.ctx.Err() != nil {
		s.command(roleNone, s.order.query)
	}
	if writing := s.order.role == roleActive; writing != s.writing {
		s.writing = writing
		s.inc.announce()
	}
	if retired = s.order.role == roleNone && s.state == nil; retired {
		s.order.cancel()
		delete(s.inc.slots, s.key)
		if !s.inc.live[s.key.query] {
			s.inc.litter.ring()
		}
	}
	return s.order, retired
}

func (s *slot) run() {
	var stopAfter int64
	for backoff := minBackoff; ; {
		o, retired := s.next()
		if retired {
			return
		}
		began := time.Now()
		o.stopAfter = stopAfter
		err := s.carryOut(o)
		if s.state != nil && s.state.Err() != nil {
			s.closeState(true)
		}
		var closer bool
		if stopAfter, closer = task.NextStopAfter(err, stopAfter); closer || err == nil || o.ctx.Err() != nil {
			continue
		}
		s.noteFailure(o, err)
		if errors.As(err, new(*rollback)) {
			// The executor sets the pace of its own attempts.
			continue
		}
		if time.Since(began) > 4*maxBackoff {
			backoff = minBackoff
		}
		sleep(o.ctx, backoff)
		backoff = min(2*backoff, maxBackoff)
	}
}

func (s *slot) carryOut(o order) (err error) {
	defer bug.Recover(&err)
	switch o.role {
	case roleActive:
		return s.lead(o)
	case roleStandby:
		s.status.enter(pb.TaskState_TASK_STATE_STANDBY, o.query)
		return s.restore(o.ctx, record.Unknown)
	default:
		s.closeState(!s.inc.isLive(s.key.query))
		return nil
	}
}

func (s *slot) noteFailure(o order, err error) {
	state := pb.TaskState_TASK_STATE_FAILED
	var shared *rollback
	switch {
	case errors.As(err, &shared) && !shared.stuck:
		state = pb.TaskState_TASK_STATE_RESTORING
	case errors.Is(err, registry.ErrUnavailable):
		state = pb.TaskState_TASK_STATE_PAUSED
	}
	if news := s.status.fail(state, o.query, err); news && shared == nil {
		details := []any{"query", o.query.Id, "fragment", s.key.fragment, "partition", s.key.partition, "error", err}
		if p, ok := errors.AsType[*bug.Panic](err); ok {
			details = append(details, "stack", string(p.Stack))
		}
		s.inc.cfg.Logger.Error("a task has stopped and will be retried", details...)
	}
}

// lead runs the task as its one writer until the order ends or something fails.
func (s *slot) lead(o order) error {
	s.status.enter(pb.TaskState_TASK_STATE_RESTORING, o.query)
	// Only now is any earlier transaction decided and the order known to be current, so only now is the changelog's end final.
	t, err := s.inc.executorFor(s).confirmedTerm(o.ctx)
	if err != nil {
		return err
	}
	ends, err := s.fetcher.Ends(o.ctx, []record.Partition{s.changelog()}, false)
	if err != nil {
		return err
	}
	if err := s.restore(o.ctx, ends[s.changelog()]); err != nil {
		return err
	}
	s.inc.tables.publish(s.key, o.query, s.state)
	err = t.host(newJob(s, o))
	s.state.Abort()
	return err
}

func (s *slot) changelog() record.Partition {
	return record.Partition{Topic: s.inc.names.Changelog(s.key.query, s.key.fragment), Index: s.key.partition}
}

// closeState saves the state to the disk, or else deletes it, which is no loss: the disk is only a cache.
func (s *slot) closeState(discard bool) {
	s.inc.tables.withdraw(s.key)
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
		s.inc.end(fmt.Errorf("%w: %w", errDisk, err))
	}
}

// report returns nil for a task that has been let go. The caller holds the incarnation's lock.
func (s *slot) report() *pb.TaskReport {
	active := s.writing || s.order.role == roleActive
	if !active && s.order.role == roleNone {
		return nil
	}
	report := s.status.report(active)
	report.Task = s.key.proto()
	return report
}
