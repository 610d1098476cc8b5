package aggregate

import (
	"math"

	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// variance's state is three doubles: the count, the sum, and the sum of squared distances from the mean.
type variance struct{ root bool }

func newVariance(root bool) func(*fn.Site) (fn.Accumulator, error) {
	return func(site *fn.Site) (fn.Accumulator, error) {
		if site.Exact {
			return newMoments(varianceTerms, func(m *moments) (float64, bool) { return m.variance(root) }), nil
		}
		return variance{root}, nil
	}
}

func (variance) Size() int { return 3 * 8 }

// spread returns what x adds to the squared distances of n values, x among them, that sum to total.
func spread(x, n, total float64) float64 {
	distance := x*n - total
	return distance * distance / (n * (n - 1))
}

func (variance) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if w, x := words(state), args[0].Floats[row]; !args[0].IsNull(row) {
		w.addFloat(0, 1)
		w.addFloat(1, x)
		if w.float(0) > 1 {
			w.addFloat(2, spread(x, w.float(0), w.float(1)))
		}
	}
	return state, nil
}

func (variance) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	switch w, x := words(state), args[0].Floats[row]; {
	case args[0].IsNull(row):
	case w.float(0) <= 1:
		clear(state)
	default:
		w.setFloat(2, max(w.float(2)-spread(x, w.float(0), w.float(1)), 0))
		w.addFloat(0, -1)
		w.addFloat(1, -x)
		if w.float(0) == 1 {
			w.setFloat(2, 0)
		}
	}
	return state, nil
}

func (variance) Merge(state, later []byte) ([]byte, error) {
	a, b := words(state), words(later)
	if n, m := a.float(0), b.float(0); n > 0 && m > 0 {
		distance := a.float(1)/n - b.float(1)/m
		a.addFloat(2, distance*distance*n*m/(n+m))
	}
	return addFloats(state, later), nil
}

func addFloats(state, later words) []byte {
	for i := range len(state) / 8 {
		state.addFloat(i, later.float(i))
	}
	return state
}

func (v variance) Result(state []byte, out *vector.Vector, row int) error {
	if words(state).float(0) == 0 {
		out.Clear(row)
		return nil
	}
	var result float64
	if w := words(state); w.float(0) > 1 {
		result = w.float(2) / (w.float(0) - 1)
	}
	if v.root {
		result = math.Sqrt(result)
	}
	out.SetFloat(row, result)
	return nil
}

// correlation's state is six doubles: the sums of 1, x, y, x², y² and xy.
type correlation struct{}

func newCorrelation(site *fn.Site) (fn.Accumulator, error) {
	if site.Exact {
		return newMoments(correlationTerms, (*moments).correlation), nil
	}
	return correlation{}, nil
}

func (correlation) Size() int { return 6 * 8 }

func (c correlation) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return c.add(state, args, row, 1), nil
}

func (c correlation) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return c.add(state, args, row, -1), nil
}

func (correlation) add(state words, args []*vector.Vector, row int, sign float64) []byte {
	if args[0].IsNull(row) || args[1].IsNull(row) {
		return state
	}
	x, y := args[0].Floats[row], args[1].Floats[row]
	for i, term := range [...]float64{1, x, y, x * x, y * y, x * y} {
		state.addFloat(i, sign*term)
	}
	if state.float(0) == 0 {
		clear(state) // An emptied group keeps no rounding error.
	}
	return state
}

func (correlation) Merge(state, later []byte) ([]byte, error) { return addFloats(state, later), nil }

func (correlation) Result(state []byte, out *vector.Vector, row int) error {
	w := words(state)
	n, x, y := w.float(0), w.float(1), w.float(2)
	spreads := (n*w.float(3) - x*x) * (n*w.float(4) - y*y)
	if n < 2 || spreads <= 0 {
		out.SetFloat(row, math.NaN())
	} else {
		out.SetFloat(row, (n*w.float(5)-x*y)/math.Sqrt(spreads))
	}
	return nil
}
