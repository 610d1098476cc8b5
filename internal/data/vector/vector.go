// Package vector holds rows as typed columns, so that operators run plain loops
// and allocate nothing per row.
//
// A Vector or Batch belongs to whoever filled it and is reused for the next batch:
// a reader may not change it, and copies what it wants to keep. Text values are
// views into a Kafka record, a state store or a vector's arena, and last only
// until that owner's next batch. Nothing here is safe for concurrent use.
package vector

import (
	"math"
	"math/big"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
)

// Wide in Ints marks a DECIMAL whose unscaled value is not a machine integer; see Vector.Big.
const Wide = math.MinInt64

// Span is the range of child rows that holds one ARRAY or MAP value.
type Span struct{ Start, End int32 }

// Len returns the number of elements.
func (s Span) Len() int { return int(s.End - s.Start) }

// Vector is one column. Only the slice for its type is in use, and has Len elements.
// What it holds at a NULL row is undefined.
type Vector struct {
	Type *types.Type
	// Ints holds BOOLEAN (0 or 1), INT, BIGINT, DATE (days), TIME and TIMESTAMP (ms),
	// and DECIMAL, unscaled at the type's scale. A decimal of any precision takes
	// this path as long as its value fits.
	Ints []int64
	// Floats holds DOUBLE.
	Floats []float64
	// Texts holds STRING (UTF-8) and BYTES.
	Texts [][]byte
	// Spans holds ARRAY and MAP. Spans may overlap and come in any order.
	Spans []Span
	// Children holds an ARRAY's elements, a MAP's keys and values, or a STRUCT's
	// members, which have the same rows as the struct.
	Children []*Vector
	// Nulls has bit i set if row i is NULL. Bits past Len are set.
	Nulls []uint64
	// Arena holds text that was built for this vector, until Reset.
	Arena Arena

	layout Layout
	length int
	wide   []*big.Int // by row; as long as the last wide row needs
}

// Layout says which of a Vector's slices a type uses.
type Layout uint8

// The layouts. A bare NULL is laid out as Ints.
const (
	LayoutInts Layout = iota
	LayoutFloats
	LayoutTexts
	LayoutSpans
	LayoutStruct
)

// LayoutOf returns the layout of t.
func LayoutOf(t *types.Type) Layout {
	switch t.Kind {
	case types.KindDouble:
		return LayoutFloats
	case types.KindString, types.KindBytes:
		return LayoutTexts
	case types.KindArray, types.KindMap:
		return LayoutSpans
	case types.KindStruct:
		return LayoutStruct
	default:
		return LayoutInts
	}
}

// New returns an empty vector.
func New(t *types.Type) *Vector {
	return &Vector{Type: t, layout: LayoutOf(t), Children: NewColumns(t.Children())}
}

// NewColumns returns an empty vector for each type.
func NewColumns(ts []*types.Type) []*Vector {
	columns := make([]*Vector, len(ts))
	for i, t := range ts {
		columns[i] = New(t)
	}
	return columns
}

// Layout returns which slice holds the values.
func (v *Vector) Layout() Layout { return v.layout }

// Len returns the number of rows.
func (v *Vector) Len() int { return v.length }

// Reset forgets all values and leaves n NULL rows.
func (v *Vector) Reset(n int) {
	v.Arena.Reset()
	clear(v.wide)
	// Stale views would keep the buffers of earlier batches alive.
	clear(v.Texts)
	v.length, v.Nulls, v.wide = 0, v.Nulls[:0], v.wide[:0]
	for _, child := range v.Children {
		child.Reset(0)
	}
	v.Grow(n)
}

// Grow adds n NULL rows and returns the first one's index. The value slices may move.
func (v *Vector) Grow(n int) int {
	first := v.length
	v.length += n
	for len(v.Nulls)<<6 < v.length {
		v.Nulls = append(v.Nulls, math.MaxUint64)
	}
	switch v.layout {
	case LayoutInts:
		v.Ints = resize(v.Ints, v.length)
	case LayoutFloats:
		v.Floats = resize(v.Floats, v.length)
	case LayoutTexts:
		v.Texts = resize(v.Texts, v.length)
	case LayoutSpans:
		v.Spans = resize(v.Spans, v.length)
	case LayoutStruct:
		for _, child := range v.Children {
			child.Grow(n)
		}
	}
	return first
}

func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s, n-len(s))
	}
	return s[:n]
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls[i>>6]&(1<<(uint(i)&63)) != 0 }

// SetNull makes row i NULL. It leaves a struct's members alone; see Clear.
func (v *Vector) SetNull(i int) { v.Nulls[i>>6] |= 1 << (uint(i) & 63) }

// SetValid marks row i as not NULL, as a struct needs once its members are set.
func (v *Vector) SetValid(i int) { v.Nulls[i>>6] &^= 1 << (uint(i) & 63) }

// Clear makes row i NULL, a struct's members included, so that it can be filled afresh.
func (v *Vector) Clear(i int) {
	v.SetNull(i)
	if v.layout == LayoutStruct {
		for _, child := range v.Children {
			child.Clear(i)
		}
	}
}

// SetInt sets a row of any type that is laid out as Ints.
func (v *Vector) SetInt(i int, x int64) { v.Ints[i] = x; v.SetValid(i) }

// SetBool sets a BOOLEAN row.
func (v *Vector) SetBool(i int, x bool) {
	var bit int64
	if x {
		bit = 1
	}
	v.SetInt(i, bit)
}

// IsTrue reports whether a BOOLEAN row is neither false nor NULL.
func (v *Vector) IsTrue(i int) bool { return v.Ints[i] != 0 && !v.IsNull(i) }

// SetFloat sets a DOUBLE row.
func (v *Vector) SetFloat(i int, x float64) { v.Floats[i] = x; v.SetValid(i) }

// SetText sets a row to a view of x, which must last as long as the batch.
func (v *Vector) SetText(i int, x []byte) { v.Texts[i] = x; v.SetValid(i) }

// CopyText sets a row to a copy of x.
func (v *Vector) CopyText(i int, x []byte) { v.SetText(i, v.Arena.Copy(x)) }

// SetString sets a row to a copy of x.
func (v *Vector) SetString(i int, x string) {
	v.SetText(i, v.Arena.Keep(append(v.Arena.Tail(len(x)), x...)))
}

// SetSpan sets an ARRAY or MAP row to the child rows from start up to end.
func (v *Vector) SetSpan(i, start, end int) {
	v.Spans[i] = Span{int32(start), int32(end)}
	v.SetValid(i)
}

// SetElements makes an ARRAY or MAP row hold n new NULL elements and returns the first one's index.
func (v *Vector) SetElements(i, n int) int {
	var first int
	for _, child := range v.Children {
		first = child.Grow(n)
	}
	v.SetSpan(i, first, first+n)
	return first
}

// SetBig sets a DECIMAL row to an unscaled value, which must not change afterwards.
func (v *Vector) SetBig(i int, unscaled *big.Int) {
	if unscaled.IsInt64() && unscaled.Int64() != Wide {
		v.SetInt(i, unscaled.Int64())
		return
	}
	if i >= len(v.wide) {
		v.wide = resize(v.wide, i+1)
	}
	v.wide[i] = unscaled
	v.SetInt(i, Wide)
}

// Big returns a DECIMAL row's unscaled value, which the caller must not change.
// It is the slow path, for when Ints holds Wide or machine arithmetic overflows.
func (v *Vector) Big(i int) *big.Int {
	if v.Ints[i] == Wide && i < len(v.wide) && v.wide[i] != nil {
		return v.wide[i]
	}
	return big.NewInt(v.Ints[i])
}

// IsWide reports whether a row that is laid out as Ints needs Big.
func (v *Vector) IsWide(i int) bool { return v.Ints[i] == Wide && v.Type.Kind == types.KindDecimal }
