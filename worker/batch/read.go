package batch

import (
	"context"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/summary"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// readTopic runs a stateless fragment over all partitions of its topic.
func (r *run) readTopic(fragment uint32, emit emitter) error {
	// A task wants a place for its checkpoint, though this one never commits.
	unused := state.Scratch()
	arrived := wake.NewSignal()
	reader, err := task.New(task.Config{
		Query: r.query, Fragment: fragment, State: unused, Registry: r.cfg.Registry, Deliver: emit, Report: r.cfg.Report,
		Open: func(in task.Input) record.Source { return r.cfg.Open(in, arrived.Notify) },
	})
	if err != nil {
		return err
	}
	defer reader.Close()
	unfinished := func(at task.Position) bool { return at.Offset < r.cfg.Ends[at.Partition] }
	for r.ctx.Err() == nil {
		switch worked, err := reader.Step(); {
		case err != nil:
			return err
		case worked:
			continue
		case !slices.ContainsFunc(reader.Positions(nil), unfinished):
			return nil
		}
		select {
		case <-arrived:
		case <-r.ctx.Done():
		}
	}
	return context.Cause(r.ctx)
}

// readStored finishes the summary that a table's workers have begun.
func (r *run) readStored(request *pb.StoredRequest, emit emitter) error {
	step := r.steps[request.Step]
	if spec := step.GetStored().Plan.Summary; !summary.OnlyProjects(spec) {
		finisher := summary.NewFinisher(spec, limits.PullMemoryBytes)
		defer finisher.Close()
		if err := r.cfg.ReadStored(request, finisher.Add); err != nil {
			return err
		}
		return finisher.Finish(emit)
	}
	out := newRowBuffer(step)
	err := r.cfg.ReadStored(request, func(_, encoded []byte) error {
		if err := out.decode(encoded, out.Columns, out.Append(vector.Meta{})); err != nil || !out.full() {
			return err
		}
		return out.send(emit)
	})
	if err != nil {
		return err
	}
	return out.send(emit)
}

// summarize groups or orders a step's input.
func (r *run) summarize(step *pb.BatchStep, spec *pb.Summary, emit emitter) error {
	finisher := summary.NewFinisher(spec, limits.PullMemoryBytes)
	defer finisher.Close()
	reducer, err := summary.NewReducer(spec, limits.PullMemoryBytes/4, finisher.AddBatch)
	if err != nil {
		return err
	}
	if err := r.rows(step.Inputs[0], reducer.Add); err != nil {
		return err
	}
	if err := reducer.Flush(); err != nil {
		return err
	}
	return finisher.Finish(emit)
}
