package expr

import (
	"math"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// view shows chosen rows of another vector. It borrows the elements of arrays and maps,
// so a row costs the same however large its value is.
type view struct {
	out   *vector.Vector
	zeros []int32
}

func newView(t *types.Type) *view { return &view{out: vector.New(t)} }

// pick gives a row for each of rows, and NULL for a negative one.
func (v *view) pick(src *vector.Vector, rows []int32) *vector.Vector {
	v.out.Borrow(src, rows)
	return v.out
}

// repeat gives n times the first row of src.
func (v *view) repeat(src *vector.Vector, n int) *vector.Vector {
	if n > len(v.zeros) {
		v.zeros = make([]int32, n)
	}
	return v.pick(src, v.zeros[:n])
}

// hasNulls reports whether any of the first n rows is NULL.
func hasNulls(v *vector.Vector, n int) bool {
	var bits uint64
	for _, word := range v.Nulls[:n>>6] {
		bits |= word
	}
	if n&63 != 0 {
		bits |= v.Nulls[n>>6] << (64 - n&63)
	}
	return bits != 0
}

// withoutNulls writes the rows of sel at which v is not NULL into the memory of dst, which may be sel's.
func withoutNulls(dst, sel []int32, v *vector.Vector) []int32 {
	dst = dst[:0]
	for _, row := range sel {
		if !v.IsNull(int(row)) {
			dst = append(dst, row)
		}
	}
	return dst
}

// markValid marks the selected rows as not NULL, so that a kernel's loop need not.
func markValid(v *vector.Vector, sel []int32) {
	n := v.Len()
	if len(sel) < n {
		for _, row := range sel {
			v.SetValid(int(row))
		}
		return
	}
	clear(v.Nulls)
	if n&63 != 0 {
		v.Nulls[n>>6] = math.MaxUint64 << (n & 63)
	}
}
