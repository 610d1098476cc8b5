package aggregate

import (
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// The tags of a fixed cell.
const (
	cellEmpty = iota
	cellValue
	cellNull
)

// cell is a state that holds at most one value. If the type fits 8 bytes, the state
// is those and then a tag. Otherwise it is the encoded value, or empty.
type cell struct {
	noUndo
	fixed   bool
	encoded []byte
}

func cellOf(t *types.Type) cell {
	return cell{fixed: vector.LayoutOf(t) <= vector.LayoutFloats && t.Precision <= decimal.SmallDigits}
}

func (c *cell) Size() int {
	if c.fixed {
		return 9
	}
	return fn.VariableSize
}

func (c *cell) isEmpty(state []byte) bool { return len(state) == 0 || c.fixed && state[8] == cellEmpty }

func (c *cell) store(state []byte, v *vector.Vector, row int) ([]byte, error) {
	switch {
	case !c.fixed:
		if c.encoded = rowcodec.AppendValue(c.encoded[:0], v, row); len(c.encoded) > maxStateBytes {
			return state, errStateFull
		}
		return append(state[:0], c.encoded...), nil
	case v.IsNull(row):
		state[8] = cellNull
		return state, nil
	case v.Layout() == vector.LayoutFloats:
		words(state).setFloat(0, v.Floats[row])
	default:
		words(state).setInt(0, v.Ints[row])
	}
	state[8] = cellValue
	return state, nil
}

// load sets a row to a view of the state's value.
func (c *cell) load(state []byte, out *vector.Vector, row int) error {
	switch {
	case c.isEmpty(state) || c.fixed && state[8] == cellNull:
		out.Clear(row)
	case !c.fixed:
		_, err := rowcodec.DecodeValue(state, out, row)
		return nullIf(err, out, row)
	case out.Layout() == vector.LayoutFloats:
		out.SetFloat(row, words(state).float(0))
	default:
		out.SetInt(row, words(state).int(0))
	}
	return nil
}

func (c *cell) Result(state []byte, out *vector.Vector, row int) error {
	if !c.fixed {
		state = out.Arena.Copy(state)
	}
	return c.load(state, out, row)
}

// extreme is MIN or MAX.
type extreme struct {
	cell
	sign    int // 1 for MAX, -1 for MIN
	current *vector.Vector
	other   [1]*vector.Vector
}

func newExtreme(sign int) func(*fn.Site) (fn.Accumulator, error) {
	return func(site *fn.Site) (fn.Accumulator, error) {
		e := &extreme{cell: cellOf(site.Result), sign: sign, current: vector.New(site.Result)}
		e.other[0] = vector.New(site.Result)
		e.current.Grow(1)
		e.other[0].Grow(1)
		return e, nil
	}
}

func (e *extreme) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	v := args[0]
	switch {
	case v.IsNull(row):
		return state, nil
	case e.isEmpty(state):
	case e.fixed && v.Layout() == vector.LayoutInts:
		if e.sign > 0 {
			words(state).setInt(0, max(words(state).int(0), v.Ints[row]))
		} else {
			words(state).setInt(0, min(words(state).int(0), v.Ints[row]))
		}
		return state, nil
	default:
		if err := e.load(state, e.current, 0); err != nil || e.sign*sqlvalue.Compare(v, row, e.current, 0) <= 0 {
			return state, err
		}
	}
	return e.store(state, v, row)
}

func (e *extreme) Merge(state, later []byte) ([]byte, error) {
	if err := e.load(later, e.other[0], 0); err != nil {
		return state, err
	}
	return e.Add(state, e.other[:], 0)
}
