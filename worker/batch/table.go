package batch

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// table runs operators that keep a table up to date, as they would for a persistent query.
type table struct {
	*store
	spec     *pb.BatchPipeline
	pipeline *operator.Pipeline
	inputs   [1]*vector.Batch
	// lost is the first value or row that the operators could not keep, which would make the answer wrong.
	lost error

	// admitted has the hashes of the keys that came while the store had room.
	admitted map[uint64]struct{}
	key      []byte
	taken    vector.Batch
}

// computeTable gives a table's operators all of their input, and then emits the rows that they have stored.
func (r *run) computeTable(index uint32, emit emitter) error {
	input := r.steps[index].Inputs[0]
	later := r.newSpill(input)
	defer later.close()
	err := r.tableRound(index, emit, func(t *table) error {
		return r.rows(input, func(b *vector.Batch) error { return t.admit(b, later) })
	})
	for bucket := 0; bucket < buckets && err == nil; bucket++ {
		if later.has(bucket) {
			err = r.tableRound(index, emit, func(t *table) error { return later.read(bucket, t.step) })
		}
	}
	return err
}

// tableRound computes the rows of some keys, with a store of their own.
func (r *run) tableRound(index uint32, emit emitter, fill func(*table) error) (err error) {
	t := &table{spec: r.steps[index].GetPipeline(), admitted: map[uint64]struct{}{}}
	if t.store, err = r.openStore(index); err != nil {
		return err
	}
	settings := &pb.QuerySettings{MergeUpdates: true, Expressions: r.query.Plan.Settings.GetExpressions()}
	cfg := operator.Config{Settings: settings, State: t.Task, Reject: t.reject}
	cfg.Emit = func(_ *pb.Node, b *vector.Batch) error {
		if t.lost != nil {
			return t.lost
		}
		return emit(b)
	}
	if t.pipeline, err = operator.New(t.spec.Fragment, cfg); err != nil {
		return err
	}
	if err := fill(t); err != nil {
		return err
	}
	result := t.pipeline.Node(t.spec.StoredNode)
	if !result.Table {
		t.pipeline.EndInput()
		return cmp.Or(t.step(nil), t.drop())
	}
	if err := cmp.Or(t.pipeline.Flush(), t.finish(), t.lost); err != nil {
		return err
	}
	timed := cfg.Emit
	cfg.Emit = func(end *pb.Node, b *vector.Batch) error {
		clear(b.Meta)
		return timed(end, b)
	}
	return cmp.Or(operator.EmitStored(result, cfg), t.drop())
}

// admit is step for the rows whose keys the store has room for. It puts the others off.
func (t *table) admit(b *vector.Batch, later *spill) error {
	if len(t.spec.Partition) == 0 {
		return t.step(b)
	}
	keys, full := vector.Pick(b.Columns, t.spec.Partition), t.full()
	t.taken = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: t.taken.Sel[:0]}
	for _, row := range b.Sel {
		t.key = rowcodec.Append(t.key[:0], keys, int(row))
		hash := hashOf(t.key)
		if !full {
			t.admitted[hash] = struct{}{}
		} else if _, admitted := t.admitted[hash]; !admitted {
			if err := later.add(hash, b, row); err != nil {
				return err
			}
			continue
		}
		t.taken.Sel = append(t.taken.Sel, row)
	}
	return t.step(&t.taken)
}

// step processes a batch, which may be nil, and all that is then pending.
func (t *table) step(b *vector.Batch) error {
	t.inputs[0], t.busy = b, true
	for err := t.pipeline.Step(t.inputs[:]); ; err = t.pipeline.Resume() {
		t.busy = false
		if err == nil && t.needsCommit() {
			err = cmp.Or(t.pipeline.Flush(), t.commit())
		}
		if err = cmp.Or(err, t.lost, t.run.trim(), context.Cause(t.run.ctx)); err != nil || !t.pipeline.Pending() {
			return err
		}
		t.busy = true
	}
}

func (t *table) reject(f operator.Failure) {
	settings := t.run.query.Plan.Settings.GetExpressions()
	capped := settings.GetCollectListLimit() > 0 || settings.GetCollectSetLimit() > 0
	if capped && errors.Is(f.Err, function.ErrIgnored) {
		t.run.cfg.Report(f.Reason, f.Meta, f.Err)
	} else if t.lost == nil {
		t.lost = f.Err
	}
}
