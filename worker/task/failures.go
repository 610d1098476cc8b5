package task

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// Problems counts by reason what has gone wrong in a task since its query began.
type Problems struct {
	// Drops counts the records that were left out, and ValueErrors the errors after which a record went on.
	Drops, ValueErrors map[string]int64
	// Lost is Checkpoint.lost_input, which changes only while the task is built.
	Lost []*pb.LostInput
}

// Problems returns a copy of the counts. They are in the checkpoint, so directly after New or Prepare they are exact.
func (t *Task) Problems() Problems {
	return Problems{maps.Clone(t.problems.Drops), maps.Clone(t.problems.ValueErrors), t.problems.Lost}
}

func (t *Task) count(counts *map[string]int64, reason rowerror.Reason, meta vector.Meta, err error) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	if (*counts)[string(reason)]++; !t.muted() {
		t.cfg.Report(reason, meta, err)
	}
}

// strict reports whether the query says that an expression which fails is more than a NULL.
func (t *Task) strict() bool {
	return t.plan.Settings.GetFailOnError() || t.plan.Settings.GetDeadLetters() != nil
}

// discards reports whether the query keeps no dead letters. Version 1 had that only in the statement.
func discards(query *pb.Query) bool {
	return query.Plan.Settings.GetDiscard() || query.Plan.Version == 1 && strings.Contains(strings.ToUpper(query.Statement), "ON_ERROR = 'SKIP'")
}

// reject takes every problem that a row meets. That of a retraction was taken when its row was new.
func (t *Task) reject(f operator.Failure) {
	switch {
	case f.Meta.Flags&vector.Retract != 0:
	case f.Reason.IsError() && t.plan.Settings.GetFailOnError():
		t.stopAt(f)
	case f.Reason.LeavesOut() || f.Reason.IsError() && t.strict():
		t.letters.add(f)
	default:
		t.count(&t.problems.ValueErrors, f.Reason, f.Meta, f.Err)
	}
}

// ScannedTopic returns the topic of the Scan that a row's Meta names.
func ScannedTopic(plan *pb.Plan, scan uint16) string {
	return findNode(plan, uint32(scan)).GetScan().GetTopic().GetName()
}

func findNode(plan *pb.Plan, id uint32) *pb.Node {
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			if node.Id == id {
				return node
			}
		}
	}
	return nil
}

// stoppedAt is the error of a task that may not skip a record.
func (t *Task) stoppedAt(meta vector.Meta, err error) error {
	advice := ""
	if t.plan.Settings.GetFailOnError() {
		advice = "; ON_ERROR is 'fail', so the query waits at this record: correct the query, or give it ON_ERROR = 'dead_letter' or 'skip'"
	}
	if meta.Offset == operator.NoRecord {
		return fmt.Errorf("a result that the passing of time or a replacement brought out: %w%s", err, advice)
	}
	err = fmt.Errorf("%s partition %d offset %d: %w%s", ScannedTopic(t.plan, meta.Scan), meta.Partition, meta.Offset, err, advice)
	if isSchemaTrouble(err) {
		return err
	}
	return badRecord{err}
}

type badRecord struct{ error }

func (e badRecord) Unwrap() error { return e.error }

// AtBadRecord reports whether a task's error is that of a record which it may not skip.
func AtBadRecord(err error) bool { return errors.As(err, new(badRecord)) }

// rowError ends a task at a row. Operators work on whole batches and cannot take one
// back, so all since the last commit is lost. The error therefore says how many rows came before
// it, and the task that is built next takes only those and commits them: see NextStopAfter.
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

// stopAt ends the task after this step, at the earliest row that it is given.
func (t *Task) stopAt(f operator.Failure) {
	if t.fatal == nil || f.Meta.Seq < t.fatal.Meta.Seq {
		t.fatal = &f
	}
}

// checkedStep runs one step, and deals with what that rejects.
func (t *Task) checkedStep() (bool, error) {
	before, step := t.taken, t.step
	if t.paced {
		t.merger.batchRows, step = min(t.stepRows, t.cfg.BatchRows), t.pacedStep
	}
	if t.cfg.StopAfter > 0 {
		if before >= t.cfg.StopAfter {
			return false, &InputError{errStoppedBefore}
		}
		t.merger.batchRows = int(min(int64(t.stepRows), int64(t.cfg.BatchRows), t.cfg.StopAfter-before))
	}
	worked, err := step()
	// Also after an InputError, since the position that has been reached is then committed.
	for _, in := range t.inputs {
		if scan, ok := in.(*scanInput); ok {
			scan.releaseUndecoded()
		}
	}
	if t.letters.send(); t.fatal != nil {
		return worked, t.failure(min(before+int64(t.fatal.Meta.Seq), t.taken-1) - t.prepared)
	}
	return worked, err
}

// flushed deals with what the pipeline's Flush has rejected. It cannot tell which row made a merged update fail.
func (t *Task) flushed() error {
	if t.letters.send(); t.fatal != nil {
		return t.failure((t.taken - t.prepared) / 2)
	}
	t.prepared = t.taken
	return nil
}

func (t *Task) failure(goodRows int64) error {
	return &rowError{t.stoppedAt(t.fatal.Meta, t.fatal.Err), max(goodRows, 0)}
}
