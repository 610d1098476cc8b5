package executor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-sql/sluice/internal/base/balance"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/processinglog"
	"github.com/sluice-sql/sluice/worker/task"
)

// taskStatus is what is reported of a slot. It is safe to share.
type taskStatus struct {
	reports *reportTrigger

	mu         sync.Mutex
	state      pb.TaskState
	generation uint64
	lastError  string
	// failing keeps the state of a failure on show while the task is retried.
	failing                bool
	restoreLag, stateBytes int64
	// committed has the offsets of the last commit, and the latest ends.
	committed             []task.Position
	recordsIn, recordsOut int64
	perSecond             float64
	// problems is as of the last commit, and never changed in place.
	problems             task.Problems
	nodeRows, joinMisses map[uint32]int64
	logLimit             *rate.Limiter
	// latestErrors has one for each reason.
	latestErrors []*pb.RecordError
	// waits is never changed in place.
	waits     []*pb.WindowWait
	awaited   string
	throttled bool
	// atBadRecord goes with lastError.
	atBadRecord bool
	// standing is as of the last commit.
	standing task.Standing
	// flow describes the task as a reader of shuffles, and is never changed in place.
	flow *pb.ShuffleFlow
	load balance.Meter
}

// update makes a change that the next report is to show.
func (s *taskStatus) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, generation, standing := s.state, s.generation, s.standing
	change()
	s.reports.changed.Store(true)
	if state != s.state || generation != s.generation || standing != s.standing {
		s.reports.due.Notify()
	}
}

// enter notes a step of the task's life. A failure stays on show until the task recovers or is told something new.
func (s *taskStatus) enter(state pb.TaskState, query *pb.Query) {
	s.update(func() {
		standby := state == pb.TaskState_TASK_STATE_STANDBY
		s.failing = s.failing && !standby && !query.Paused && query.Generation == s.generation
		if s.perSecond = 0; standby {
			s.committed, s.restoreLag, s.standing, s.load = nil, -1, task.Standing{}, balance.Meter{}
		}
		if !s.failing {
			s.state, s.generation = state, query.Generation
		}
	})
}

// fail reports whether the error is a new one.
func (s *taskStatus) fail(state pb.TaskState, query *pb.Query, err error) (isNew bool) {
	s.update(func() {
		isNew = !s.failing || s.lastError != err.Error()
		s.state, s.generation, s.lastError, s.perSecond, s.restoreLag = state, query.Generation, rowerror.Text(err), 0, -1
		s.failing, s.atBadRecord = state != pb.TaskState_TASK_STATE_RESTORING, task.AtBadRecord(err)
	})
	return isNew
}

// recovered notes that a running task has got past its failure, if it had one.
func (s *taskStatus) recovered() {
	s.update(func() {
		if s.failing {
			s.failing, s.state = false, pb.TaskState_TASK_STATE_RUNNING
		}
	})
}

func (s *taskStatus) restoring(lag, stateBytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lag == 0 && s.restoreLag < 0 {
		// A hand-over may be waiting for this.
		defer s.reports.due.Notify()
	}
	if lag != s.restoreLag || stateBytes != s.stateBytes {
		s.restoreLag, s.stateBytes = lag, stateBytes
		s.reports.changed.Store(true)
	}
}

func (s *taskStatus) commit(positions []task.Position, problems task.Problems, waits []*pb.WindowWait, standing task.Standing) {
	s.update(func() { s.committed, s.problems, s.waits, s.standing = positions, problems, waits, standing })
}

func (s *taskStatus) positions() []task.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.committed)
}

// progress adds what a task has done between two of its Stats, and takes its inputs' ends from positions.
func (s *taskStatus) progress(before, now task.Stats, elapsed time.Duration, positions []task.Position, stateBytes int64) {
	s.update(func() {
		s.recordsIn += now.RecordsIn - before.RecordsIn
		s.recordsOut += now.RecordsOut - before.RecordsOut
		s.perSecond, s.stateBytes = float64(now.RecordsIn-before.RecordsIn)/max(elapsed, tickInterval).Seconds(), stateBytes
		for i := range s.committed {
			s.committed[i].End = positions[i].End
		}
		for i, node := range now.Nodes {
			add(&s.nodeRows, node.Node, node.Rows-before.Nodes[i].Rows)
			add(&s.joinMisses, node.Node, node.JoinMisses-before.Nodes[i].JoinMisses)
		}
	})
}

func (s *taskStatus) holding(waits []*pb.WindowWait) { s.update(func() { s.waits = waits }) }

func (s *taskStatus) awaiting(input string, flow *pb.ShuffleFlow) {
	s.update(func() { s.awaited, s.flow = input, flow })
}

// working notes that the task has kept its executor busy for a part of the time elapsed.
func (s *taskStatus) working(busy, elapsed, window time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, wasKnown := s.load.Load()
	s.load.Add(busy, elapsed, window)
	if now, known := s.load.Load(); now != before || known != wasKnown {
		s.reports.changed.Store(true)
	}
}

// runningLoad returns the task's load, and whether that is known and the task running.
func (s *taskStatus) runningLoad() (balance.Load, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	load, known := s.load.Load()
	return load, known && s.state == pb.TaskState_TASK_STATE_RUNNING
}

func (s *taskStatus) throttling(throttled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.throttled != throttled {
		s.throttled = throttled
		s.reports.changed.Store(true)
	}
}

func add[K comparable](counts *map[K]int64, key K, n int64) {
	if n == 0 {
		return
	}
	if *counts == nil {
		*counts = map[K]int64{}
	}
	(*counts)[key] += n
}

// mayLog reports whether the processing log has room for an entry. It always has for the first of a reason.
func (s *taskStatus) mayLog(reason rowerror.Reason) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logLimit == nil {
		s.logLimit = processinglog.NewLimiter()
	}
	known := slices.ContainsFunc(s.latestErrors, func(e *pb.RecordError) bool { return e.Reason == string(reason) })
	return s.logLimit.Allow() || !known
}

func (s *taskStatus) logged(e *pb.RecordError) {
	s.update(func() { s.latestErrors = pb.KeepLatest(s.latestErrors, e) })
}

// report describes the task as a writer, or else as a standby, whichever step its goroutine has reached.
func (s *taskStatus) report(active bool) *pb.TaskReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &pb.TaskReport{
		State: s.state, Generation: s.generation, LastError: s.lastError, RestoreLag: s.restoreLag, StateBytes: s.stateBytes,
		RecordsIn: s.recordsIn, RecordsOut: s.recordsOut, RecordsPerSecond: s.perSecond,
		Drops: s.problems.Drops, ValueErrors: s.problems.ValueErrors, NodeRows: maps.Clone(s.nodeRows), JoinMisses: maps.Clone(s.joinMisses),
	}
	if !active {
		r.State = pb.TaskState_TASK_STATE_STANDBY
		return r
	}
	if r.State == pb.TaskState_TASK_STATE_UNSPECIFIED || r.State == pb.TaskState_TASK_STATE_STANDBY {
		r.State = pb.TaskState_TASK_STATE_RESTORING
	}
	r.Waits, r.AwaitedInput, r.Throttled = s.waits, s.awaited, s.throttled
	r.LatestErrors = slices.Clone(s.latestErrors)
	r.Mark, r.TookOver, r.Settling = s.standing.Mark, s.standing.TookOver, s.standing.Settling
	r.Flow = &pb.ShuffleFlow{Read: s.flow.GetRead(), AwaitedSender: s.flow.GetAwaitedSender(), Drained: s.flow.GetDrained()}
	if load, known := s.load.Load(); known {
		r.Load, r.LoadError = &load.Mean, load.Error
	}
	r.AtBadRecord, r.FinalTime = s.failing && s.atBadRecord, s.standing.FinalTime
	r.LostInput = s.problems.Lost
	for _, p := range s.committed {
		r.Lag += p.Lag()
		r.Positions = append(r.Positions, &pb.InputPosition{Topic: p.Partition.Topic, Partition: p.Partition.Index, Offset: max(p.Offset, 0), UntouchedFrom: max(p.UntouchedFrom, 0)})
	}
	return r
}
