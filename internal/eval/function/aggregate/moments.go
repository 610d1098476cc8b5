package aggregate

import (
	"encoding/binary"
	"math"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

// The sums that moments may keep. Each statistic needs the first few.
const (
	sumX = iota
	sumXX
	sumY
	sumYY
	sumXY

	sumTerms         = sumX + 1
	varianceTerms    = sumXX + 1
	correlationTerms = sumXY + 1
)

// The rows that moments counts. Those with a value that is not finite stay out of the sums.
const (
	allRows = iota
	nanRows
	positiveInfiniteRows
	negativeInfiniteRows
	rowKinds
)

// moments is SUM, AVG, variance, deviation or correlation of DOUBLEs that may be taken back. Nothing is rounded
// until the result, so a row that has gone leaves no trace. The state is each count as a varint, then each sum.
type moments struct {
	growing
	// result returns false for NULL.
	result func(*moments) (float64, bool)

	rows                      [rowKinds]int64
	sums                      []exact
	x, y, product, difference exact
}

func newMoments(terms int, result func(*moments) (float64, bool)) *moments {
	return &moments{result: result, sums: make([]exact, terms)}
}

func (m *moments) load(state []byte) {
	for i := range m.rows {
		count, width := binary.Varint(state)
		m.rows[i], state = count, state[width:]
	}
	for i := range m.sums {
		state = m.sums[i].read(state)
	}
}

func (m *moments) store(state []byte) []byte {
	state = state[:0]
	for _, count := range m.rows {
		state = binary.AppendVarint(state, count)
	}
	for i := range m.sums {
		state = m.sums[i].appendTo(state)
	}
	return state
}

func (m *moments) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return m.change(state, args, row, 1), nil
}

func (m *moments) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return m.change(state, args, row, -1), nil
}

func (m *moments) change(state []byte, args []*vector.Vector, row int, sign int64) []byte {
	x, y := args[0], args[len(args)-1]
	if x.IsNull(row) || y.IsNull(row) {
		return state
	}
	if m.load(state); !x.Type.IsNested() {
		m.take(x.Floats[row], y.Floats[row], sign)
		return m.store(state)
	}
	for i, elements := x.Spans[row].Start, x.Children[0]; i < x.Spans[row].End; i++ {
		if !elements.IsNull(int(i)) {
			m.take(elements.Floats[i], 0, sign)
		}
	}
	return m.store(state)
}

func (m *moments) take(x, y float64, sign int64) {
	switch m.rows[allRows] += sign; {
	case math.IsInf(x, 1):
		m.rows[positiveInfiniteRows] += sign
	case math.IsInf(x, -1):
		m.rows[negativeInfiniteRows] += sign
	case math.IsNaN(x) || math.IsNaN(y) || math.IsInf(y, 0):
		m.rows[nanRows] += sign
	default:
		m.x.setFloat(x)
		m.sums[sumX].add(&m.x, sign)
		if len(m.sums) >= varianceTerms {
			m.addProduct(sumXX, &m.x, &m.x, sign)
		}
		if len(m.sums) == correlationTerms {
			m.y.setFloat(y)
			m.sums[sumY].add(&m.y, sign)
			m.addProduct(sumYY, &m.y, &m.y, sign)
			m.addProduct(sumXY, &m.x, &m.y, sign)
		}
	}
}

func (m *moments) addProduct(sum int, a, b *exact, sign int64) {
	m.product.setProduct(a, b)
	m.sums[sum].add(&m.product, sign)
}

func (m *moments) Merge(state, later []byte) ([]byte, error) {
	other := newMoments(len(m.sums), nil)
	other.load(later)
	m.load(state)
	for i, count := range other.rows {
		m.rows[i] += count
	}
	for i := range m.sums {
		m.sums[i].add(&other.sums[i], 1)
	}
	return m.store(state), nil
}

func (m *moments) Result(state []byte, out *vector.Vector, row int) error {
	m.load(state)
	if result, ok := m.result(m); ok {
		out.SetFloat(row, result)
	} else {
		out.Clear(row)
	}
	return nil
}

// notFinite returns the sum of the values that are not finite, which is 0 if there are none.
func (m *moments) notFinite() (sum float64) {
	for kind, value := range [rowKinds]float64{nanRows: math.NaN(), positiveInfiniteRows: math.Inf(1), negativeInfiniteRows: math.Inf(-1)} {
		if m.rows[kind] > 0 {
			sum += value
		}
	}
	return sum
}

// sumOver returns the sum divided by n.
func (m *moments) sumOver(n int64) float64 {
	if sum := m.notFinite(); sum != 0 {
		return sum
	}
	f, exponent := m.sums[sumX].round()
	return math.Ldexp(f/float64(n), exponent)
}

func (m *moments) sum() (float64, bool)  { return m.sumOver(1), true }
func (m *moments) mean() (float64, bool) { return m.sumOver(m.rows[allRows]), m.rows[allRows] > 0 }

// spread returns n·Σab − Σa·Σb, as exact.round does.
func (m *moments) spread(ab, a, b int) (float64, int) {
	m.x.setFloat(float64(m.rows[allRows]))
	m.difference.setProduct(&m.x, &m.sums[ab])
	m.product.setProduct(&m.sums[a], &m.sums[b])
	m.difference.add(&m.product, -1)
	return m.difference.round()
}

func (m *moments) variance(root bool) (float64, bool) {
	n := float64(m.rows[allRows])
	switch {
	case n < 2:
		return 0, n > 0
	case m.notFinite() != 0:
		return math.NaN(), true
	}
	f, exponent := m.spread(sumXX, sumX, sumX)
	if f /= n * (n - 1); root {
		f, exponent = squareRoot(f, exponent)
	}
	return math.Ldexp(f, exponent), true
}

func (m *moments) correlation() (float64, bool) {
	xx, xxExponent := m.spread(sumXX, sumX, sumX)
	yy, yyExponent := m.spread(sumYY, sumY, sumY)
	if m.notFinite() != 0 || xx*yy <= 0 {
		return math.NaN(), true
	}
	xy, xyExponent := m.spread(sumXY, sumX, sumY)
	root, rootExponent := squareRoot(xx*yy, xxExponent+yyExponent)
	return math.Ldexp(xy/root, xyExponent-rootExponent), true
}
