package batch

import (
	"github.com/sluice-sql/sluice/internal/data/vector"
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
