package wasm

import (
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

// A group's state is empty until its first row. Then it is a tag, and either the column of one value that the
// module last returned, which Sluice does not look into, or the text of the error that made the result unknown.
const (
	valueTag = iota
	unknownTag
)

var errLargeState = overrun(fmt.Sprintf("the aggregate's state is larger than the limit of %d bytes", limits.FunctionStateBytes))

// accumulator runs an aggregate. The module keeps nothing between calls.
type accumulator struct {
	caller
	start, add, remove, merge, result int
	// exact is set if rows may be removed again.
	exact bool
	// initial is the column that start gives, and next the one that the last step gave.
	initial, next []byte
	row           [1]int32
}

// NewAccumulator prepares a call of an aggregate function.
func NewAccumulator(site *function.Site) (function.Accumulator, error) {
	definition := site.Function.Definition
	module, err := Load(definition.Module)
	if err != nil {
		return nil, err
	}
	find := func(step string) int { return module.find(definition.Symbol + step) }
	a := &accumulator{
		caller: caller{module: module}, exact: site.Exact,
		start: find(startStep), add: find(addStep), remove: find(removeStep), merge: find(mergeStep), result: find(resultStep),
	}
	switch changed, err := a.step(a.start); {
	case err != nil:
		return nil, fmt.Errorf("%s%s: %w", definition.Symbol, startStep, err)
	case !changed:
		return nil, fmt.Errorf("%s%s gives NULL, which a state cannot be", definition.Symbol, startStep)
	}
	a.initial, a.next = a.next, nil
	return a, nil
}

func (*accumulator) Size() int { return function.VariableSize }

func isUnknown(state []byte) bool { return len(state) > 0 && state[0] == unknownTag }

// value returns the column that a known state holds.
func (a *accumulator) value(state []byte) []byte {
	if len(state) == 0 {
		return a.initial
	}
	return state[1:]
}

// step calls a function that gives a state. NULL means no change.
func (a *accumulator) step(index int) (changed bool, err error) {
	err = a.callOne(index, func(r *reader) error {
		switch {
		case len(r.rest) == 0:
			return errMalformedResult
		case len(r.rest) > limits.FunctionStateBytes:
			return errLargeState
		}
		a.next, r.rest = append(a.next[:0], r.rest...), nil
		return nil
	})
	return err == nil && a.next[0] == 0, err
}

func (a *accumulator) callOne(index int, read func(*reader) error) error {
	err := a.call(index, 1, read)
	if err == nil && len(a.failures) > 0 {
		return a.failures[0].err
	}
	return err
}

func (a *accumulator) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return a.take(a.add, state, args, row)
}

func (a *accumulator) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return a.take(a.remove, state, args, row)
}

func (a *accumulator) take(index int, state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if isUnknown(state) {
		return state, nil
	}
	a.request, a.row[0] = append(a.request[:0], a.value(state)...), int32(row)
	for _, arg := range args {
		a.request = appendColumn(a.request, arg, a.row[:])
	}
	changed, err := a.step(index)
	if err == nil {
		return a.updated(state, changed), nil
	}
	// A row that is at fault is left out, as one whose argument fails is. That would give a plausible
	// wrong result after a limit, and where the row is later removed by a call that may not fail alike.
	if isOverrun(err) || a.exact {
		state = unknown(state, err)
	}
	return state, err
}

func (a *accumulator) updated(state []byte, changed bool) []byte {
	if !changed {
		return state
	}
	return append(append(state[:0], valueTag), a.next...)
}

func unknown(state []byte, cause error) []byte {
	return append(append(state[:0], unknownTag), cause.Error()...)
}

func (a *accumulator) Merge(state, later []byte) ([]byte, error) {
	switch {
	case len(later) == 0 || isUnknown(state):
		return state, nil
	case len(state) == 0 || isUnknown(later):
		return append(state[:0], later...), nil
	}
	a.request = append(append(a.request[:0], a.value(state)...), a.value(later)...)
	changed, err := a.step(a.merge)
	if err != nil {
		return unknown(state, err), err
	}
	return a.updated(state, changed), nil
}

func (a *accumulator) Result(state []byte, out *vector.Vector, row int) (err error) {
	if isUnknown(state) {
		err = fmt.Errorf("the group's result is unknown since an earlier error: %s", state[1:])
	} else {
		a.request, a.row[0] = append(a.request[:0], a.value(state)...), int32(row)
		err = a.callOne(a.result, func(r *reader) error { return r.column(out, a.row[:]) })
	}
	if err != nil {
		out.Clear(row)
	}
	return err
}
