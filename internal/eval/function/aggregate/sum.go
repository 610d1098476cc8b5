package aggregate

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// count's state is one 8-byte integer.
type count struct{}

func (count) Size() int { return 8 }

func (count) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if len(args) == 0 || !args[0].IsNull(row) {
		words(state).addInt(0, 1)
	}
	return state, nil
}

func (count) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if len(args) == 0 || !args[0].IsNull(row) {
		words(state).addInt(0, -1)
	}
	return state, nil
}

func (count) Merge(state, later []byte) ([]byte, error) {
	words(state).addInt(0, words(later).int(0))
	return state, nil
}

func (count) Result(state []byte, out *vector.Vector, row int) error {
	out.SetInt(row, words(state).int(0))
	return nil
}

// sum's state is a DOUBLE, or else a two's complement integer that has room for 2^63 of the largest
// values. So it never overflows, and a sum that leaves its type's range is right when it returns.
type sum struct {
	size   int
	double bool
}

func sumOf(t *types.Type) sum {
	if t == types.Double {
		return sum{size: 8, double: true}
	}
	// A word holds 18 digits with bits to spare, and one more word takes the carries.
	return sum{size: 8 * (max(t.Precision-1, 0)/decimal.SmallDigits + 2)}
}

func newSum(site *fn.Site) (fn.Accumulator, error) {
	if site.Exact && site.Result == types.Double {
		return newMoments(sumTerms, (*moments).sum), nil
	}
	return sumOf(site.Args[0].Type), nil
}

// sumDigits gives a DECIMAL sum room for ten billion of the largest values.
const sumDigits = 10

func decimalSumType(site *fn.Site) (*types.Type, error) {
	t := site.Args[0].Type
	return types.Decimal(min(t.Precision+sumDigits, limits.DecimalDigits), t.Scale), nil
}

func (s sum) Size() int { return s.size }

func (s sum) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	s.add(state, args[0], row, 1)
	return state, nil
}

func (s sum) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	s.add(state, args[0], row, -1)
	return state, nil
}

func (s sum) add(state words, v *vector.Vector, row int, sign int64) {
	switch {
	case v.IsNull(row):
	case s.double:
		state.addFloat(0, float64(sign)*v.Floats[row])
	case v.Ints[row] != vector.Wide:
		n := sign * v.Ints[row]
		var carry uint64
		for i := 0; 8*i < s.size; i, n = i+1, n>>63 {
			carry = addWord(state, i, n, carry)
		}
	default:
		digits := decimal.At(v, row).Mul(decimal.New(sign, 0)).AppendBytes(nil)
		extension := byte(int8(digits[0]) >> 7)
		slices.Reverse(digits)
		s.addWords(state, append(digits, slices.Repeat([]byte{extension}, s.size)...))
	}
}

func addWord(state words, i int, n int64, carry uint64) uint64 {
	total, carry := bits.Add64(uint64(state.int(i)), uint64(n), carry)
	state.setInt(i, int64(total))
	return carry
}

func (s sum) addWords(state, other words) {
	var carry uint64
	for i := range s.size / 8 {
		carry = addWord(state, i, other.int(i), carry)
	}
}

func (s sum) Merge(state, later []byte) ([]byte, error) {
	if s.double {
		words(state).addFloat(0, words(later).float(0))
	} else {
		s.addWords(state, later)
	}
	return state, nil
}

// total reads a sum that is not a DOUBLE.
func (s sum) total(state words, scale int) decimal.Number {
	low := state.int(0)
	for i := 1; i < s.size/8; i++ {
		if state.int(i) != low>>63 {
			digits := slices.Clone(state[:s.size])
			slices.Reverse(digits)
			return decimal.FromBytes(digits, scale)
		}
	}
	return decimal.New(low, scale)
}

func (s sum) Result(state []byte, out *vector.Vector, row int) error {
	if s.double {
		out.SetFloat(row, words(state).float(0))
		return nil
	}
	if err := s.total(state, out.Type.Scale).Store(out, row, decimal.Exact); err != nil {
		return nullIf(fmt.Errorf("the sum overflows: %w", err), out, row)
	}
	return nil
}

// sumList has the state of a sum.
type sumList struct{ sum }

func newSumList(site *fn.Site) (fn.Accumulator, error) {
	if site.Exact && site.Result == types.Double {
		return newMoments(sumTerms, (*moments).sum), nil
	}
	return sumList{sumOf(site.Result)}, nil
}

func (s sumList) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return s.addAll(state, args[0], row, 1), nil
}

func (s sumList) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	return s.addAll(state, args[0], row, -1), nil
}

func (s sumList) addAll(state []byte, array *vector.Vector, row int, sign int64) []byte {
	if !array.IsNull(row) {
		for i := array.Spans[row].Start; i < array.Spans[row].End; i++ {
			s.add(state, array.Children[0], int(i), sign)
		}
	}
	return state
}

// average's state is a count and then a sum.
type average struct{ sum sum }

func newAverage(site *fn.Site) (fn.Accumulator, error) {
	if site.Exact && site.Args[0].Type == types.Double {
		return newMoments(sumTerms, (*moments).mean), nil
	}
	return average{sumOf(site.Args[0].Type)}, nil
}

func (a average) Size() int { return 8 + a.sum.size }

func (a average) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	a.sum.add(state[8:], args[0], row, 1)
	return count{}.Add(state, args, row)
}

func (a average) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	a.sum.add(state[8:], args[0], row, -1)
	if words(state).int(0) == 1 && !args[0].IsNull(row) {
		clear(state[8:]) // An emptied group keeps no rounding error.
	}
	return count{}.Remove(state, args, row)
}

func (a average) Merge(state, later []byte) ([]byte, error) {
	words(state).addInt(0, words(later).int(0))
	_, err := a.sum.Merge(state[8:], later[8:])
	return state, err
}

func (a average) Result(state []byte, out *vector.Vector, row int) error {
	switch n := float64(words(state).int(0)); {
	case n == 0:
		out.Clear(row)
	case a.sum.double:
		out.SetFloat(row, words(state).float(1)/n)
	default:
		out.SetFloat(row, a.sum.total(state[8:], 0).Float64()/n)
	}
	return nil
}
