// Package summary runs the GROUP BY and ORDER BY of a pull query, in bounded memory.
//
// A Reducer runs where the rows are. It turns them into partial rows: the states of groups, or
// the rows that may be among the first. One Finisher takes the partial rows of all Reducers and
// gives the answer; what does not fit its memory it sorts in a temporary file.
//
// A partial row is two BYTES columns. For a group they hold its key (see package rowcodec) and
// its accumulators, each after its length as a uvarint; otherwise a sort key and the result's columns.
// Nothing here is safe to share, and a batch lasts only for the call that passes it on.
package summary

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// batchBytes ends a batch of large rows early.
const batchBytes = 256 << 10

// PartialTypes returns the types of a partial row.
func PartialTypes() []*types.Type { return []*types.Type{types.Bytes, types.Bytes} }

// Emit takes a batch of rows.
type Emit func(*vector.Batch) error

// programs evaluates expressions. As in any pull query, one that fails gives NULL, unless that is fatal.
type programs struct {
	fatal    error
	compiled []*expr.Program
	values   []*vector.Vector
}

func compile(spec *pb.Summary, exprs ...*pb.Expr) (*programs, error) {
	p := &programs{values: make([]*vector.Vector, len(exprs))}
	for _, e := range exprs {
		program, err := expr.Compile(e, spec.Expressions)
		if err != nil {
			return nil, err
		}
		p.compiled = append(p.compiled, program)
	}
	return p, nil
}

func (p *programs) eval(b *vector.Batch) []*vector.Vector {
	for i, program := range p.compiled {
		p.values[i] = program.Eval(b.Columns, b.Len(), b.Sel, func(_ int, err error) {
			if errors.Is(err, function.ErrFatal) {
				p.fatal = err
			}
		})
	}
	return p.values
}

// ranker turns rows into sort keys and encoded results.
type ranker struct {
	order         []*pb.SortKey
	keys, outputs *programs
	key, encoded  []byte
}

func newRanker(spec *pb.Summary) (r *ranker, err error) {
	r = &ranker{order: spec.Order}
	var keys []*pb.Expr
	for _, key := range spec.Order {
		keys = append(keys, key.Value)
	}
	if r.keys, err = compile(spec, keys...); err == nil {
		r.outputs, err = compile(spec, spec.Outputs...)
	}
	return r, err
}

// rank visits the rows of b that a buffer has a use for.
func (r *ranker) rank(b *vector.Batch, into *buffer, visit visitor) error {
	keys, outputs := r.keys.eval(b), r.outputs.eval(b)
	if err := cmp.Or(r.keys.fatal, r.outputs.fatal); err != nil {
		return err
	}
	for _, row := range b.Sel {
		r.key = append(r.key[:0], 0) // never empty
		for i, v := range keys {
			r.key = sqlvalue.AppendInOrder(r.key, v, int(row), r.order[i])
		}
		if !into.wants(r.key) {
			continue
		}
		r.encoded = rowcodec.Append(r.encoded[:0], outputs, int(row))
		if err := visit(r.key, r.encoded); err != nil {
			return err
		}
	}
	return nil
}

// limitOf returns how many of the first rows the answer needs, those that it skips included, or -1 for all.
func limitOf(spec *pb.Summary) int64 {
	if spec.Limit == nil || *spec.Limit > math.MaxInt32-spec.Offset {
		return -1
	}
	return *spec.Limit + spec.Offset
}

// call is one aggregate function.
type call struct {
	function.Accumulator
	name string
	// capped is set if the call ignores only the values past a number that the user has set.
	capped bool
	// distinct is set if the result is the number of different entries.
	distinct function.Collector
}

func newCalls(spec *pb.Summary) (calls []call, err error) {
	for _, planned := range spec.Aggregate.GetCalls() {
		accumulator, err := expr.NewAccumulator(planned, spec.Expressions)
		if err != nil {
			return nil, err
		}
		c := call{Accumulator: accumulator, name: planned.Function, capped: strings.HasPrefix(planned.Function, "COLLECT_")}
		// The error would be the one above.
		unfiltered, _ := expr.NewAccumulator(expr.Unfiltered(planned), spec.Expressions)
		if collector, ok := unfiltered.(function.Collector); ok && collector.Collection().Shown == 0 {
			c.distinct = collector
		}
		calls = append(calls, c)
	}
	return calls, nil
}

// initial returns the state of no rows, in the memory of an old one.
func (c call) initial(state []byte) []byte {
	return append(state[:0], make([]byte, max(c.Size(), 0))...)
}

// failure fails the query: a pull query has no processing log in which to own up to a lost value.
func (c call) failure(err error) error {
	if err == nil || c.capped && errors.Is(err, function.ErrIgnored) {
		return nil
	}
	return fmt.Errorf("%s: %w", c.name, err)
}

// rows builds batches, and sends each as it fills.
type rows struct {
	batch *vector.Batch
	arena vector.Arena
	bytes int
	emit  Emit
}

func newRows(ts []*types.Type, emit Emit) *rows { return &rows{batch: vector.NewBatch(ts), emit: emit} }

// keep returns a copy that lasts until the batch is sent.
func (r *rows) keep(b []byte) []byte {
	r.bytes += len(b)
	return r.arena.Copy(b)
}

func (r *rows) sendIfFull() error {
	if r.batch.Len() < vector.BatchRows && r.bytes < batchBytes {
		return nil
	}
	return r.send()
}

func (r *rows) send() (err error) {
	if r.batch.Len() > 0 {
		err = r.emit(r.batch)
	}
	r.batch.Reset(0)
	r.arena.Reset()
	r.bytes = 0
	return err
}

// OnlyProjects reports whether a summary's partial rows already hold its answer, so that it needs no Finisher.
func OnlyProjects(spec *pb.Summary) bool {
	return spec.Aggregate == nil && len(spec.Order) == 0 && spec.Limit == nil && spec.Offset == 0
}
