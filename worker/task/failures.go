package task

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// errorPolicy is what a query does about errors, if it does not just report them.
type errorPolicy interface {
	reject(operator.Failure)
	// step runs one of the task's steps, and deals with what that rejects.
	step() (bool, error)
	// flushed does the same after the pipeline's Flush.
	flushed() error
}

func newErrorPolicy(t *Task) errorPolicy {
	switch settings := t.plan.GetSettings(); {
	case settings.GetDeadLetters() != nil:
		return newDeadLetters(t)
	case settings.GetFailOnError():
		return &failOnError{task: t}
	}
	return nil
}

// reject hands an error to the policy, or reports it.
func (t *Task) reject(reason rowerror.Reason, meta vector.Meta, err error, row operator.Row) {
	if t.policy == nil {
		t.cfg.Report(reason, meta, err)
	} else if meta.Flags&vector.Retract == 0 {
		t.policy.reject(operator.Failure{Reason: reason, Meta: meta, Err: err, Row: row})
	}
}

// ScannedTopic returns the topic of the Scan that a row's Meta names.
func ScannedTopic(plan *pb.Plan, scan uint16) string {
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			if node.Id == uint32(scan) {
				return node.GetScan().GetTopic().GetName()
			}
		}
	}
	return ""
}

// stoppedAt is the error of a task that may not skip a record.
func (t *Task) stoppedAt(meta vector.Meta, err error) error {
	advice := ""
	if t.plan.Settings.GetFailOnError() {
		advice = "; ON_ERROR is 'fail', so the query waits at this record: correct the query, or give it ON_ERROR = 'skip' or a DEAD_LETTER_TOPIC"
	}
	if meta.Offset == operator.NoRecord {
		return fmt.Errorf("a result that the passing of time released: %w%s", err, advice)
	}
	return fmt.Errorf("%s partition %d offset %d: %w%s", ScannedTopic(t.plan, meta.Scan), meta.Partition, meta.Offset, err, advice)
}

// failOnError fails a task at its first error. Operators work on whole batches and cannot take one
// back, so all since the last commit is lost. The error therefore says how many rows came before
// it, and the task that is built next takes only those and commits them: see NextStopAfter.
type failOnError struct {
	task  *Task
	first *operator.Failure
	// prepared is the number of rows that the task had taken at its last Prepare.
	prepared int64
}

type rowError struct {
	error
	// goodRows is a guess at the rows since the last commit that cause no error.
	goodRows int64
}

func (e *rowError) Unwrap() error { return e.error }

var errStoppedBefore = errors.New("the task has taken the rows before one that failed")

// NextStopAfter takes the error that ended a task and its Config.StopAfter, and returns that of the next.
// With retryNow, build the next at once: there are rows left to commit before the one that fails.
func NextStopAfter(err error, stopAfter int64) (next int64, retryNow bool) {
	failed, ok := errors.AsType[*rowError](err)
	switch {
	case !ok:
		return 0, errors.Is(err, errStoppedBefore)
	case stopAfter > 0:
		// The guess was wrong, so search by halves.
		next = min(failed.goodRows, stopAfter/2)
	default:
		next = failed.goodRows
	}
	return next, next > 0
}

func (s *failOnError) reject(f operator.Failure) {
	if s.first == nil || f.Meta.Seq < s.first.Meta.Seq {
		s.first = &f
	}
}

func (s *failOnError) step() (bool, error) {
	t := s.task
	before := t.taken
	if t.cfg.StopAfter > 0 {
		if before >= t.cfg.StopAfter {
			return false, &InputError{errStoppedBefore}
		}
		t.merger.batchRows = int(min(int64(t.cfg.BatchRows), t.cfg.StopAfter-before))
	}
	worked, err := t.step()
	if s.first != nil {
		return worked, s.failure(min(before+int64(s.first.Meta.Seq), t.taken-1) - s.prepared)
	}
	return worked, err
}

// flushed cannot tell which row made a merged update fail.
func (s *failOnError) flushed() error {
	if s.first != nil {
		return s.failure((s.task.taken - s.prepared) / 2)
	}
	s.prepared = s.task.taken
	return nil
}

func (s *failOnError) failure(goodRows int64) error {
	return &rowError{s.task.stoppedAt(s.first.Meta, s.first.Err), max(goodRows, 0)}
}
