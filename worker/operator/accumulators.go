package operator

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// accumulators runs a node's aggregate calls on one group at a time. A group's state is
// the states of fixed size one after another, and then those that grow: see growing.go.
// All zeros is the initial state. The methods that change a state take a value that ends
// with it, from offset base on, and return that value, which may have moved.
type accumulators struct {
	*nodeScope
	calls, fixed, growing []*call
	fixedBytes            int
	arguments             *evaluator
	// partials is the input column of states to merge, in the final phase.
	final    bool
	partials *vector.Vector

	// sequence numbers the rows for sessions, which merge in order of time and not of arrival.
	sequence register

	// group is the key of the group that add or merge is given, for errors and for the calls that keep more than its state.
	group      []byte
	keyColumns []*vector.Vector
	// groupNumber, unless 0, stands for the state that add is given, and never for another.
	groupNumber uint64

	collections collections
	// collects is set if any call may use them.
	collects bool

	// adding is the row of the loaded batch that an error is about, or -1. output is the batch that results fills.
	adding int
	output *vector.Batch

	small, spare, contained []byte
}

type call struct {
	function.Accumulator
	name string
	// collector is the Accumulator, if that may move its state to a collection.
	collector    *collector
	column       int
	offset, size int
	args         []*vector.Vector
	// With FILTER, condition says which rows of the loaded batch count.
	filtered  bool
	condition *vector.Vector
	// recent is nil unless repeated values change nothing. passes says that the row being added changes nothing.
	recent *recentValues
	passes bool
}

func newAccumulators(s *nodeScope, spec *pb.Aggregate) (*accumulators, error) {
	a := &accumulators{nodeScope: s, final: spec.Phase == pb.Aggregate_PHASE_FINAL, small: make([]byte, 0, 8*smallStateBytes)}
	a.keyColumns = vector.NewColumns(s.columns[:len(spec.Keys)])
	overTable := len(s.inputs) > 0 && s.inputs[0].Table
	var arguments []*pb.Expr
	for i, planned := range spec.Calls {
		accumulator, err := expr.NewAccumulator(expr.Unfiltered(planned), s.pipeline.cfg.Settings.GetExpressions())
		if err != nil {
			return nil, err
		}
		if sequenced, ok := accumulator.(function.Sequenced); ok && isSession(spec.Window) {
			accumulator = sequenced.WithSequence(&a.sequence.value)
		}
		if sign := expr.Extreme(planned); sign != 0 && overTable {
			accumulator = a.tableExtreme(accumulator, i, sign, types.FromProto(planned.Type))
		}
		c := &call{Accumulator: accumulator, name: planned.Function, column: i, offset: a.fixedBytes, size: accumulator.Size()}
		// A partial state crosses a shuffle, so it must hold its own entries.
		if collector := newCollector(accumulator, &a.collections, overTable); collector != nil && spec.Phase != pb.Aggregate_PHASE_PARTIAL {
			c.Accumulator, c.collector, a.collects = collector, collector, true
		}
		if a.calls = append(a.calls, c); c.size == function.VariableSize {
			a.growing = append(a.growing, c)
		} else {
			a.fixed, a.fixedBytes = append(a.fixed, c), a.fixedBytes+c.size
		}
		if !a.final {
			c.args, c.filtered = make([]*vector.Vector, len(expr.Unfiltered(planned).Arguments)), planned.Filtered
			arguments = append(arguments, planned.Arguments...)
			if len(c.args) == 1 && ignoresRepeats(accumulator) {
				c.recent = new(recentValues)
			}
		}
	}
	if a.collects && s.pipeline.cfg.State != nil {
		a.collections.open(s)
	}
	var err error
	a.arguments, err = s.evaluator(arguments...)
	return a, err
}

func (a *accumulators) initialBytes() int { return a.fixedBytes + len(a.growing)*growingHeaderBytes }

// load prepares the rows of a batch for add.
func (a *accumulators) load(b *vector.Batch) {
	if a.final {
		a.partials = b.Columns[len(b.Columns)-1]
		return
	}
	next := 0
	for _, c := range a.calls {
		for i := range c.args {
			c.args[i] = a.arguments.eval(next, b)
			next++
		}
		if c.filtered {
			c.condition = a.arguments.eval(next, b)
			next++
		}
	}
}

// add takes one row of the loaded batch, or undoes it if it is a retraction.
func (a *accumulators) add(value []byte, base, row int, meta *vector.Meta) []byte {
	if a.final {
		return a.merge(value, base, a.partials.Texts[row], meta)
	}
	a.adding = row
	undo := meta.Flags&vector.Retract != 0
	for _, c := range a.fixed {
		if c.skips(row) {
			continue
		}
		if _, err := c.take(value[base+c.offset:][:c.size:c.size], row, undo); err != nil {
			a.lost(meta, err)
		}
	}
	grows := false
	for _, c := range a.growing {
		c.passes = c.skips(row) || a.groupNumber != 0 && c.recent != nil && c.recent.repeats(a.groupNumber, c.args[0], row)
		grows = grows || !c.passes
	}
	if !grows {
		return value
	}
	return a.grow(value, base, nil, meta)
}

// skips reports whether FILTER leaves out a row of the loaded batch.
func (c *call) skips(row int) bool { return c.filtered && !c.condition.IsTrue(row) }

func (c *call) take(state []byte, row int, undo bool) ([]byte, error) {
	if undo {
		return c.Remove(state, c.args, row)
	}
	return c.Add(state, c.args, row)
}

// merge adds another group's state, and takes over its collections.
func (a *accumulators) merge(value []byte, base int, later []byte, meta *vector.Meta) []byte {
	a.adding = -1
	for _, c := range a.fixed {
		if _, err := c.Merge(value[base+c.offset:][:c.size:c.size], later[c.offset:][:c.size]); err != nil {
			a.lost(meta, err)
		}
	}
	if len(a.growing) == 0 {
		return value
	}
	return a.grow(value, base, later, meta)
}

func (a *accumulators) lost(meta *vector.Meta, err error) {
	var row Row
	if input := a.arguments.batch; input != nil && a.adding >= 0 {
		row = Row{a.operand(), input.Columns, a.adding}
	}
	for _, column := range a.keyColumns {
		column.Reset(1)
	}
	if _, failed := rowcodec.Decode(a.group, a.keyColumns, 0); failed != nil {
		a.pipeline.fail(failed)
	}
	a.lostIn(row, meta, rowerror.OfKey(a.keyColumns, 0, err))
}

func (a *accumulators) lostIn(row Row, meta *vector.Meta, err error) {
	if !errors.Is(err, function.ErrIgnored) {
		a.reject(rowerror.Expression, meta, err, row)
		return
	}
	values := int64(1)
	if merged, ok := errors.AsType[*function.IgnoredError](err); ok {
		values = merged.Values
	}
	for range values {
		a.report(rowerror.Ignored, meta, err)
	}
}

// results sets one row of columns, which has one for each call. It returns about how many bytes that took.
func (a *accumulators) results(group []byte, columns []*vector.Vector, row int, meta *vector.Meta) int {
	at, size, allLost := a.fixedBytes, len(group), a.filledByVersion1(group)
	for _, c := range a.calls {
		var own []byte
		lost := false
		if c.size == function.VariableSize {
			lost = allLost || isLost(group, at)
			own, at = growingAt(group, at)
		} else {
			own = group[c.offset:][:c.size]
		}
		if c.collector.readsCollection(own) {
			own = c.collector.pack(own)
			size += len(own)
		}
		err := errLost
		if lost {
			columns[c.column].Clear(row)
		} else if err = c.Result(own, columns[c.column], row); err == nil {
			continue
		}
		err = rowerror.OfKey(a.output.Columns[:len(a.keyColumns)], row, fmt.Errorf("%s: %w", c.name, err))
		a.lostIn(Row{a.node.Id, a.output.Columns, row}, meta, err)
	}
	return size
}
