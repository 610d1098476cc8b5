package batch

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// transform passes a step's input through stateless operators.
func (r *run) transform(step *pb.BatchStep, fragment *pb.Fragment, emit emitter) error {
	pipeline, err := operator.New(fragment, operator.Config{
		Settings: r.query.Plan.Settings,
		Emit:     func(_ *pb.Node, b *vector.Batch) error { return emit(b) },
		Reject:   func(f operator.Failure) { r.cfg.Report(f.Reason, f.Meta, f.Err) },
	})
	if err != nil {
		return err
	}
	inputs := make([]*vector.Batch, 1)
	return r.rows(step.Inputs[0], func(b *vector.Batch) error {
		inputs[0] = b
		return pipeline.Step(inputs)
	})
}

// table is a step whose operators keep a table up to date, as they would for a persistent query.
type table struct {
	*store
	pipeline *operator.Pipeline
	// lost is the first value or row that the operators could not keep, which would make the answer wrong.
	lost error
}

// computeTable gives a table's operators all of their inputs, and then emits the rows that they have stored.
func (r *run) computeTable(index uint32, spec *pb.BatchPipeline, emit emitter) (err error) {
	t := &table{}
	if t.store, err = r.openStore(index); err != nil {
		return err
	}
	settings := &pb.QuerySettings{MergeUpdates: true, Expressions: r.query.Plan.Settings.GetExpressions()}
	cfg := operator.Config{Settings: settings, State: t.Task, Reject: t.reject}
	if t.pipeline, err = operator.New(spec.Fragment, cfg); err != nil {
		return err
	}
	inputs := make([]*vector.Batch, len(r.steps[index].Inputs))
	for i, input := range r.steps[index].Inputs {
		clear(inputs)
		err := r.rows(input, func(b *vector.Batch) error {
			inputs[i] = b
			return t.step(inputs)
		})
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(t.pipeline.Flush(), t.finish(), t.lost); err != nil {
		return err
	}
	cfg.Emit = func(_ *pb.Node, b *vector.Batch) error {
		clear(b.Meta)
		if t.lost != nil {
			return t.lost
		}
		return emit(b)
	}
	return cmp.Or(operator.EmitStored(t.pipeline.Node(spec.StoredNode), cfg), t.drop())
}

func (t *table) step(inputs []*vector.Batch) error {
	for err := t.pipeline.Step(inputs); ; err = t.pipeline.Resume() {
		if err == nil && t.needsCommit() {
			err = cmp.Or(t.pipeline.Flush(), t.commit())
		}
		if err = cmp.Or(err, t.lost, t.run.trim(), context.Cause(t.run.ctx)); err != nil || !t.pipeline.Pending() {
			return err
		}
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
