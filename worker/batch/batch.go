// Package batch computes a pull query that joins, nests, has windows, or reads a table that no query stores.
//
// It runs a pb.BatchPlan on the caller's goroutine. A step runs its inputs one after another and passes
// its rows on as soon as they are final, so only the steps that must see all of an input keep anything.
// They keep it in package summary's sorter, or in temporary stores that share the worker's memory budget and disk.
// The keys for which a store has no room are put off: see spill.go.
//
// A row's Meta.Time is that of its event. It is zero for a table's row.
package batch

import (
	"context"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// Config says where a query's rows come from and go to.
type Config struct {
	// State has the temporary stores, under names that start with the query's uid. StateBytes bounds what is written to them.
	State      *state.DB
	StateBytes int64
	Registry   registry.Client
	// Open starts to read a partition up to its place in Ends, and calls notify when it has more.
	Open func(in task.Input, notify func()) record.Source
	Ends record.Ends
	// ReadStored gives take each partial row of a pb.StoredRead.
	ReadStored func(request *pb.StoredRequest, take func(key, payload []byte) error) error
	// Deliver takes the answer. Its error ends the query.
	Deliver func(*vector.Batch) error
	// Report is told of each record that is left out, and each expression that fails.
	Report rowerror.Reporter
}

// Run computes a query, and deletes its stores however that ends.
func Run(ctx context.Context, query *pb.Query, plan *pb.BatchPlan, cfg Config) (err error) {
	r := &run{ctx: ctx, cfg: cfg, query: query, steps: plan.Steps}
	defer func() { err = errors.Join(err, r.dropStores()) }()
	return r.rows(uint32(len(plan.Steps)-1), cfg.Deliver)
}

// emitter takes a step's rows. A batch lasts only for the call.
type emitter = func(*vector.Batch) error

// run is one query.
type run struct {
	ctx   context.Context
	cfg   Config
	query *pb.Query
	steps []*pb.BatchStep
	// stores are those that have not been deleted. written is the bytes committed to any, or spilled.
	stores  []*store
	written int64
}

// rows runs a step.
func (r *run) rows(index uint32, emit emitter) error {
	step, emit := r.steps[index], r.untilCancelled(emit)
	switch kind := step.Kind.(type) {
	case *pb.BatchStep_TopicFragment:
		return r.readTopic(kind.TopicFragment, emit)
	case *pb.BatchStep_Stored:
		return r.readStored(&pb.StoredRequest{Step: index}, emit)
	case *pb.BatchStep_Pipeline:
		if kind.Pipeline.StoredNode != 0 {
			return r.computeTable(index, emit)
		}
		return r.transform(step, kind.Pipeline.Fragment, emit)
	case *pb.BatchStep_Summary:
		return r.summarize(step, kind.Summary, emit)
	case *pb.BatchStep_Join:
		return r.join(index, kind.Join, emit)
	case *pb.BatchStep_OneRow:
		row := vector.NewBatch(nil)
		row.Append(vector.Meta{})
		return emit(row)
	case *pb.BatchStep_Union:
		for _, input := range step.Inputs {
			if err := r.rows(input, emit); err != nil {
				return err
			}
		}
		return nil
	}
	return plannode.ErrUnknownOperator
}

func (r *run) untilCancelled(emit emitter) emitter {
	return func(b *vector.Batch) error {
		if err := context.Cause(r.ctx); err != nil || len(b.Sel) == 0 {
			return err
		}
		return emit(b)
	}
}

func columnTypes(step *pb.BatchStep) []*types.Type {
	return types.Of(types.FieldsFromProto(step.Columns))
}

// maxBatchBytes ends a batch of large rows before it has vector.BatchRows of them.
const maxBatchBytes = 1 << 20

// rowBuffer is a batch that is filled from encoded rows.
type rowBuffer struct {
	*vector.Batch
	arena vector.Arena
	bytes int
}

func newRowBuffer(step *pb.BatchStep) *rowBuffer {
	return &rowBuffer{Batch: vector.NewBatch(columnTypes(step))}
}

// decode fills some of a row's columns from a copy of encoded.
func (b *rowBuffer) decode(encoded []byte, columns []*vector.Vector, row int) error {
	b.bytes += len(encoded)
	_, err := rowcodec.Decode(b.arena.Copy(encoded), columns, row)
	return err
}

func (b *rowBuffer) full() bool { return b.Len() >= vector.BatchRows || b.bytes >= maxBatchBytes }

// send empties the buffer.
func (b *rowBuffer) send(emit emitter) error {
	err := emit(b.Batch)
	b.Reset(0)
	b.arena.Reset()
	b.bytes = 0
	return err
}
