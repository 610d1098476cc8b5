// Package task runs one fragment of a plan on one partition: it merges its inputs by
// time, decodes them, steps the operators, encodes their output and keeps its checkpoint.
// It knows no Kafka client and starts no goroutine; a Task belongs to one at a time.
//
// Call Step until it has nothing to do, and again when a source has more. To commit, call
// Prepare, make all that the task has written durable in one transaction, and then commit
// its state. Steps may go on meanwhile. After a failed commit, or an error that is not an
// InputError, close the task, abort its state and build another.
package task

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
)

// PlanVersion is the newest Plan.version that tasks run.
const PlanVersion = 2

const defaultShuffleBytes = 8 << 20

// slowBatchRows bounds a step whose rows may each take limits.ExpressionRegexTime, so that it
// ends well within a transaction's timeout.
const slowBatchRows = 8

// Config is all that a task needs.
type Config struct {
	Query     *pb.Query
	Fragment  uint32
	Partition int32
	// State holds all that has been committed, and nothing else.
	State    *state.Task
	Registry registry.Client
	// ShuffleTopic names a shuffle's topic.
	ShuffleTopic func(shuffle uint32) string
	// Open starts to read an input. The task closes the source.
	Open func(Input) record.Source
	// Output takes the records of sinks and shuffles.
	Output record.Writer
	// Deliver takes the rows of a transient query, and is done with them when it returns.
	Deliver func(*vector.Batch) error
	// DeadLetterTopic is the cluster's, and Changelog the task's. A transient query has neither.
	DeadLetterTopic, Changelog string
	// Rules says which records a topic takes, and may wait for Kafka. Without it sinks have Kafka's defaults.
	Rules func(topic string) record.Rules
	// Report is told of each record that is left out and each value that is lost, before that is committed. It may be nil.
	Report rowerror.Reporter
	// MissedKeys is that of operator.Config.
	MissedKeys *operator.MissedKeys
	// BatchRows bounds the rows of a step, and ShuffleBytes the blocks that wait in each shuffle. Zero is the default.
	BatchRows, ShuffleBytes int
	// StopAfter, unless zero, ends the task with an InputError once it has taken so many rows. NextStopAfter gives it.
	StopAfter int64
	// Clock tells the records that lie ahead of it. Nil is the machine's.
	Clock func() time.Time
	// Now is the clock for QuerySettings.max_idle_ms and Plan.idle_timeout_ms. Without it neither has an effect.
	Now func() time.Time
	// ListEnds, which the latter and Query.chain need, starts to find where partitions end, open transactions included.
	// The channel is buffered, and gets nil after a failure. Step the task once it has its answer.
	ListEnds func([]record.Partition) <-chan record.Ends
}

// Input describes a partition that a task reads.
type Input struct {
	Partition record.Partition
	// Offset is the first to read, or record.Earliest.
	Offset  int64
	Shuffle bool
	// Chained says that other queries write it.
	Chained bool
	// TopicID, if set, is the id that the topic must still have.
	TopicID []byte
	// Watch lists the partitions whose ends the task wants with each batch.
	Watch []record.Partition
	// Extra says that the source has no place among the task's Positions. It may be opened during a step.
	Extra bool
	// SkipRemoved says that records which have expired are no loss.
	SkipRemoved bool
}

// InputError says that a task cannot get past a point in its input. All before that point may be committed.
type InputError struct{ Err error }

func (e *InputError) Error() string { return e.Err.Error() }
func (e *InputError) Unwrap() error { return e.Err }

// Task is one fragment on one partition.
type Task struct {
	cfg      Config
	plan     *pb.Plan
	fragment *pb.Fragment
	pipeline *operator.Pipeline
	inputs   []input
	// batches parallels the pipeline's leaves.
	batches []*vector.Batch
	merger  merger
	// stepRows bounds the next step. If paced is set, it follows the speed of the last.
	stepRows int
	paced    bool
	timeouts *timeouts // nil if nothing here can time out
	sinks    map[uint32]*sink
	writers  []*shuffleOutput
	entries  *entryWriter // nil unless the task writes a sink that has a progress topic
	// differences is nil unless a replaced table's topic has yet to be brought up to date.
	differences *operator.Differences
	marker      marker
	takeover    takeover
	// tookOver is Checkpoint.took_over.
	tookOver bool
	// skippedAt is Checkpoint.skipped_at.
	skippedAt int64

	// dirty says that there is something to commit; sentIdle, that the last commit said that the task was idle.
	dirty, sentIdle       bool
	recordsIn, recordsOut int64
	// warned says that the readers of the task's shuffles know that it can hold rows back.
	warned bool
	// taken counts the rows that have gone into the pipeline, and prepared those as of the last Prepare.
	taken, prepared int64

	letters  *deadLetters
	problems Problems
	// fatal is what the task must stop at.
	fatal *operator.Failure
	// wasIdle and sentTime are what the readers of the task's shuffles have been told.
	wasIdle  bool
	sentTime int64
}

// input is a leaf of the fragment.
type input interface {
	// begin starts a step, and reports whether the position moved.
	begin() (bool, error)
	// appendQueues adds the input's queues of rows.
	appendQueues(queues []rankedQueue) []rankedQueue
	// finish returns the rows that were taken in this step, or nil.
	finish() (*vector.Batch, error)
	// held returns the earliest time of a row that the input's writers may be holding back, if they can hold any.
	held() (time int64, canHold bool)
	// seen returns the watched ends as of the last progress that the input has had from other tasks, or nil.
	seen() record.Ends
	// atMark reports whether the input has passed its query's mark, and whether a limit has stopped it there.
	atMark() (passed, atLimit bool)
	position() Position
	checkpoint() *pb.InputCheckpoint
	leaf() *leaf
}

// leaf is what the kinds of input share.
type leaf struct {
	node *pb.Node
	// index is the node's place among the pipeline's leaves.
	index     int
	partition record.Partition
	source    record.Source
	// trails says that it is a table which is read only as far as the task's events need: see mark.go.
	trails bool
	// interleaved holds its rows together with those of the node's earlier inputs, if there are any.
	interleaved *vector.Batch
}

// Position is how far a task has got in one input.
type Position struct {
	Partition record.Partition
	Shuffle   bool
	// Offset is the next to process, or record.Earliest. End is the partition's, or record.Unknown.
	Offset, End int64
	// UntouchedFrom is that of pb.InputPosition, in a source.
	UntouchedFrom int64
}

// Lag returns the offsets that are known to be left.
func (p Position) Lag() int64 {
	if p.End == record.Unknown || p.Offset < 0 {
		return 0
	}
	return max(p.End-p.Offset, 0)
}

// New builds a task that carries on from the checkpoint in its state, or else from the query's start.
func New(cfg Config) (_ *Task, err error) {
	cfg.BatchRows, cfg.ShuffleBytes = cmp.Or(cfg.BatchRows, vector.BatchRows), cmp.Or(cfg.ShuffleBytes, defaultShuffleBytes)
	if cfg.Report == nil {
		cfg.Report = func(rowerror.Reason, vector.Meta, error) {}
	}
	if cfg.Clock == nil {
		cfg.Clock = time.Now
	}
	t := &Task{cfg: cfg, plan: cfg.Query.GetPlan(), sinks: map[uint32]*sink{}}
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	defer bug.Recover(&err)
	if t.plan.GetVersion() > PlanVersion {
		return nil, fmt.Errorf("the plan has version %d and this Sluice runs version %d: upgrade this worker", t.plan.GetVersion(), PlanVersion)
	}
	t.fragment = t.plan.Fragments[cfg.Fragment]
	checkpoint, err := t.loadCheckpoint()
	if err != nil {
		return nil, err
	}
	operators := operator.Config{Plan: t.plan, Settings: t.plan.Settings, Partition: cfg.Partition, State: cfg.State, Emit: t.emit, MissedKeys: cfg.MissedKeys}
	operators.Reject, operators.Withhold, operators.ReadersTime = t.reject, t.strict(), t.readersTime
	operators.HoldsReaders = cfg.Query.Chain.GetHoldsReaders()
	operators.StoredRowBytes = func() int { return t.rowLimit(cfg.Changelog, 1) }
	t.letters, t.problems = newDeadLetters(t), Problems{Drops: checkpoint.Drops, ValueErrors: checkpoint.ValueErrors}
	t.wasIdle, t.sentTime = t.mayHaveBeenIdle(checkpoint), checkpoint.Time
	t.marker, t.tookOver = newMarker(cfg.Query.Mark, checkpoint), checkpoint.TookOver || cfg.Query.Takeover != nil && !t.muted()
	if t.pipeline, err = operator.New(t.fragment, operators); err != nil {
		return nil, err
	}
	if t.differences, err = operator.NewDifferences(t.plan, t.fragment, operators); err != nil {
		return nil, err
	}
	if t.pipeline.MayBeSlow() {
		t.cfg.BatchRows = min(t.cfg.BatchRows, slowBatchRows)
	}
	if t.stepRows, t.paced = t.cfg.BatchRows, len(wasm.Used(t.fragment)) > 0; t.paced {
		t.stepRows = min(t.stepRows, slowBatchRows)
	}
	if err := t.openOutputs(); err != nil {
		return nil, err
	}
	if err := t.openInputs(checkpoint); err != nil {
		return nil, err
	}
	if err := t.openTakeover(); err != nil {
		return nil, err
	}
	t.merger = newMerger(t, checkpoint.GetTime())
	t.timeouts, t.entries = newTimeouts(t), newEntryWriter(t)
	t.dirty = t.tookOver != checkpoint.TookOver || t.skipIsNew(checkpoint)
	return t, cfg.State.Err()
}

// Close stops reading. The state stays open.
func (t *Task) Close() {
	for _, in := range t.inputs {
		in.leaf().source.Close()
	}
	t.inputs = nil
	t.takeover.close()
}

// Step processes one batch of input, and reports whether it got anywhere.
func (t *Task) Step() (worked bool, err error) {
	defer bug.Recover(&err)
	if t.standsStill() {
		return false, nil
	}
	if worked, err = t.checkedStep(); err != nil {
		return worked, err
	}
	more, err := t.takeover.step()
	more = err == nil && t.passMark() || more
	t.dirty = t.dirty || more
	return worked || more, cmp.Or(err, t.cfg.State.Err())
}

func (t *Task) step() (worked bool, err error) {
	if t.differences != nil {
		done, err := t.differences.Resume()
		if t.dirty = true; done {
			t.differences = nil
		}
		return true, cmp.Or(err, t.cfg.State.Err())
	}
	if t.pipeline.Pending() {
		t.dirty = true
		return true, cmp.Or(t.pipeline.Resume(), t.cfg.State.Err())
	}
	for _, in := range t.inputs {
		moved, err := in.begin()
		t.dirty, worked = t.dirty || moved, worked || moved
		if err != nil {
			return worked, &InputError{err}
		}
	}
	rows, moved, err := t.merger.merge(t.inputs)
	if err != nil {
		return true, err
	}
	timesMoved, err := t.passTimes()
	if err != nil {
		return true, err
	}
	if t.taken += int64(rows); rows > 0 || timesMoved {
		if err := t.process(); err != nil {
			return true, err
		}
	}
	t.recordsIn += int64(rows)
	if t.timeouts != nil {
		released, err := t.timeOut()
		if worked = worked || released; err != nil {
			return true, err
		}
	}
	worked = worked || moved || rows > 0 || timesMoved
	t.dirty = t.dirty || worked || t.sendsProgress() && !t.sentIdle && t.idle()
	return worked, t.cfg.State.Err()
}

func (t *Task) process() error {
	clear(t.batches)
	for _, in := range t.inputs {
		batch, err := in.finish()
		switch index := in.leaf().index; {
		case err != nil:
			return err
		case batch == nil:
		case t.batches[index] == nil:
			t.batches[index] = batch
		default:
			t.batches[index] = in.leaf().interleave(t.batches[index], batch)
		}
	}
	if len(t.fragment.Earlier) > 0 {
		if err := t.takeForm(); err != nil {
			return err
		}
	}
	return t.pipeline.Step(t.batches)
}

// Pending reports whether a large fan-out is unfinished.
func (t *Task) Pending() bool { return t.pipeline.Pending() }

// Slow reports whether its rows may take so long that its steps have only a few.
func (t *Task) Slow() bool { return t.pipeline.MayBeSlow() || t.paced && t.stepRows < t.cfg.BatchRows }

// Dirty reports whether there is anything to commit.
func (t *Task) Dirty() bool { return t.dirty }

// WaitsUntil returns when the task will have something to do without more input, or zero. A Prepare may change that at the next Step.
func (t *Task) WaitsUntil() time.Time {
	until := t.merger.waitsUntil
	if o := t.timeouts; o != nil && o.wakeAt != operator.Never && (until.IsZero() || o.wakeAt < until.UnixMilli()) {
		return time.UnixMilli(o.wakeAt)
	}
	return until
}

// Prepare writes out all that the task holds back, and freezes its state with its checkpoint.
// The key and value that changelog is given last only for the call.
func (t *Task) Prepare(changelog func(key, value []byte)) (err error) {
	defer bug.Recover(&err)
	if err := t.pipeline.Flush(); err != nil {
		return err
	}
	if err := t.deleteRefused(); err != nil {
		return err
	}
	if err := t.flushed(); err != nil {
		return err
	}
	progress := t.progress()
	t.wasIdle, t.sentTime = t.wasIdle || progress.GetIdle(), t.merger.time
	answered := t.withResponses(progress)
	for _, w := range t.writers {
		told, requests := answered, w.node.Inputs[0].Output != 0
		if requests {
			// These are a foreign-key join's requests, whose readers must not wait for their own responses.
			told = progress
		}
		if err := w.Flush(t.marker.added(w.wanted(told), requests)); err != nil {
			return err
		}
	}
	if t.entries != nil {
		t.entries.prepare(answered)
	}
	if err := cmp.Or(t.saveCheckpoint(), t.cfg.State.Err()); err != nil {
		return err
	}
	t.cfg.State.Freeze(changelog)
	t.dirty, t.sentIdle = false, progress.GetIdle()
	return nil
}

// Positions appends how far each input has been processed, in the order in which they were opened.
func (t *Task) Positions(positions []Position) []Position {
	for _, in := range t.inputs {
		positions = append(positions, in.position())
	}
	return positions
}

// Time returns the record time that the task has reached.
func (t *Task) Time() int64 { return t.merger.time }

// Stats counts what a task has done since it was built.
type Stats struct {
	RecordsIn, RecordsOut int64
	// Nodes changes with the next step.
	Nodes []operator.NodeStats
}

// Stats returns the task's counts.
func (t *Task) Stats() Stats { return Stats{t.recordsIn, t.recordsOut, t.pipeline.Stats()} }
