package serve

import (
	"context"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/summary"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// reducerBytes is small enough that what a reducer emits at once seldom overshoots.
const reducerBytes = overshootBytes / 2

// reduction passes on the partial rows of a summary in place of a partition's rows.
type reduction struct {
	call    *pullCall
	reducer *summary.Reducer
	// emitted says that partial rows have gone out since the last mark.
	emitted bool
}

// read reads one partition.
func (p *pullCall) read(pull *compiledPull, task *state.Task, read *pb.PartitionRead) (err error) {
	if pull.plan.Summary == nil {
		return pull.read(task, read, p.schemas, p)
	}
	r := &reduction{call: p}
	r.reducer, err = summary.NewReducer(pull.plan.Summary, reducerBytes, func(b *vector.Batch) error {
		r.emitted = true
		return p.Rows(b)
	})
	if err == nil {
		err = pull.read(task, read, p.schemas, r)
	}
	if err != nil {
		return err
	}
	return r.reducer.Flush()
}

func (r *reduction) Rows(b *vector.Batch) error { return r.reducer.Add(b) }

func (r *reduction) Absent(key *pb.ValueList) { r.call.Absent(key) }

// Mark flushes the reducer and passes the position on: a read that resumed there would miss any rows
// still in the reducer. If nothing has been emitted since the last mark, it does neither, since
// a read can still resume from that one, and the reducer goes on combining rows.
func (r *reduction) Mark(next *pb.ReadPosition) error {
	if !r.emitted {
		return context.Cause(r.call.ctx)
	}
	if err := r.reducer.Flush(); err != nil {
		return err
	}
	r.emitted = false
	return r.call.Mark(next)
}
