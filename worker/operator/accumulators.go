package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	growingHeaderBytes = 8
	// A state of up to this size is changed in a buffer that has room, so that it grows without allocating.
	smallStateBytes = 256
	// fullGroupBytes is where a group's growing states stop taking values.
	// It is under maxStoredBytes by enough for the value that crosses it.
	fullGroupBytes = maxStoredBytes / 3 * 2
)

var (
	errGroupFull     = fmt.Errorf("%w: the group already holds %d bytes, which is the limit", function.ErrIgnored, fullGroupBytes)
	errGroupTooLarge = fmt.Errorf("one value took a group past the limit of %d bytes", maxStoredBytes)
)

// accumulators runs a node's aggregate calls on one group at a time. A group's state is
// the states of fixed size one after another, and then for each state that grows
//
//	length (4 bytes), room (4), the state padded to its room
//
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

	// group is the key of the group that add is given, for the calls that keep more than its state.
	group []byte

	// adding is the row of the loaded batch that an error is about, or -1. output is the batch that results fills.
	adding int
	output *vector.Batch

	small, spare []byte
}

type call struct {
	function.Accumulator
	column       int
	offset, size int
	args         []*vector.Vector
}

func newAccumulators(s *nodeScope, spec *pb.Aggregate) (*accumulators, error) {
	a := &accumulators{nodeScope: s, final: spec.Phase == pb.Aggregate_PHASE_FINAL, small: make([]byte, 0, 8*smallStateBytes)}
	var arguments []*pb.Expr
	for i, planned := range spec.Calls {
		accumulator, err := expr.NewAccumulator(planned, s.pipeline.cfg.Settings.GetExpressions())
		if err != nil {
			return nil, err
		}
		if sequenced, ok := accumulator.(function.Sequenced); ok && isSession(spec.Window) {
			accumulator = sequenced.WithSequence(&a.sequence.value)
		}
		if sign := expr.Extreme(planned); sign != 0 && len(s.inputs) > 0 && s.inputs[0].Table {
			accumulator = a.tableExtreme(accumulator, i, sign, types.FromProto(planned.Type))
		}
		c := &call{Accumulator: accumulator, column: i, offset: a.fixedBytes, size: accumulator.Size()}
		if a.calls = append(a.calls, c); c.size == function.VariableSize {
			a.growing = append(a.growing, c)
		} else {
			a.fixed, a.fixedBytes = append(a.fixed, c), a.fixedBytes+c.size
		}
		if !a.final {
			c.args, arguments = make([]*vector.Vector, len(planned.Arguments)), append(arguments, planned.Arguments...)
		}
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
		if _, err := c.take(value[base+c.offset:][:c.size:c.size], row, undo); err != nil {
			a.lost(meta, err)
		}
	}
	if len(a.growing) == 0 {
		return value
	}
	return a.grow(value, base, meta, func(c *call, state []byte) ([]byte, error) { return c.take(state, row, undo) })
}

func (c *call) take(state []byte, row int, undo bool) ([]byte, error) {
	if undo {
		return c.Remove(state, c.args, row)
	}
	return c.Add(state, c.args, row)
}

// merge adds another group's state.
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
	at := a.fixedBytes
	return a.grow(value, base, meta, func(c *call, state []byte) ([]byte, error) {
		var other []byte
		other, at = growingAt(later, at)
		return c.Merge(state, other)
	})
}

// growingAt returns the growing state at an offset, with its room as its capacity, and the offset of the next.
func growingAt(value []byte, at int) (state []byte, next int) {
	start := at + growingHeaderBytes
	next = start + uint32At(value[at+4:])
	return value[start : start+uint32At(value[at:]) : next], next
}

// grow applies change to each growing state, and gives more room to those that need it.
func (a *accumulators) grow(value []byte, base int, meta *vector.Meta, change func(*call, []byte) ([]byte, error)) []byte {
	if len(value) > fullGroupBytes && meta.Flags&vector.Retract == 0 && a.usedBytes(value[base:]) > fullGroupBytes {
		a.lost(meta, errGroupFull)
		return value
	}
	at := base + a.fixedBytes
	for _, c := range a.growing {
		room, next := growingAt(value, at)
		state := room
		if len(state) <= smallStateBytes {
			state = append(a.small, state...)
		}
		state, err := change(c, state)
		if err != nil {
			a.lost(meta, err)
		}
		if extra := len(state) - cap(room); extra > 0 {
			if len(state) > smallStateBytes {
				extra += len(state) / 4
			}
			if len(value)+extra > maxStoredBytes {
				a.pipeline.fail(errGroupTooLarge)
				return value
			}
			value = a.widen(value, next, extra)
			putUint32(value[at+4:], cap(room)+extra)
			room, next = growingAt(value, at)
		}
		if room = room[:len(state)]; len(state) > 0 && &room[0] != &state[0] {
			copy(room, state)
		}
		putUint32(value[at:], len(state))
		at = next
	}
	return value
}

// usedBytes is the size of the growing states without their spare room.
func (a *accumulators) usedBytes(state []byte) (used int) {
	at := a.fixedBytes
	for range a.growing {
		var own []byte
		own, at = growingAt(state, at)
		used += len(own)
	}
	return used
}

// widen inserts zeros at an offset.
func (a *accumulators) widen(value []byte, at, extra int) []byte {
	size := len(value) + extra
	if size > cap(value) {
		a.spare = append(slices.Grow(a.spare[:0], size), value...)
		value = a.spare
	}
	value = value[:size]
	copy(value[at+extra:], value[at:])
	clear(value[at : at+extra])
	return value
}

func (a *accumulators) lost(meta *vector.Meta, err error) {
	var row Row
	if input := a.arguments.batch; input != nil && a.adding >= 0 {
		row = Row{a.operand(), input.Columns, a.adding}
	}
	a.lostIn(row, meta, err)
}

func (a *accumulators) lostIn(row Row, meta *vector.Meta, err error) {
	if errors.Is(err, function.ErrIgnored) {
		a.report(rowerror.Ignored, meta, err)
	} else {
		a.reject(rowerror.Expression, meta, err, row)
	}
}

// results sets one row of columns, which has one for each call.
func (a *accumulators) results(state []byte, columns []*vector.Vector, row int, meta *vector.Meta) {
	at := a.fixedBytes
	for _, c := range a.calls {
		var own []byte
		if c.size == function.VariableSize {
			own, at = growingAt(state, at)
		} else {
			own = state[c.offset:][:c.size]
		}
		if err := c.Result(own, columns[c.column], row); err != nil {
			a.lostIn(Row{a.node.Id, a.output.Columns, row}, meta, err)
		}
	}
}
