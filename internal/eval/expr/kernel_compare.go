package expr

import (
	"bytes"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// outcomes gives a comparison's result when its left side is less, equal and greater.
var outcomes = map[pb.Expr_Op][3]int64{
	pb.Expr_OP_EQUAL: {0, 1, 0}, pb.Expr_OP_NOT_EQUAL: {1, 0, 1},
	pb.Expr_OP_LESS: {1, 0, 0}, pb.Expr_OP_LESS_EQUAL: {1, 1, 0},
	pb.Expr_OP_GREATER: {0, 0, 1}, pb.Expr_OP_GREATER_EQUAL: {0, 1, 1},
}

func compareKernel(op pb.Expr_Op, left, right *types.Type) function.Kernel {
	outcome := outcomes[op]
	var compare func(a, b *vector.Vector, out []int64, sel []int32)
	switch equality := outcome[0] == outcome[2]; {
	case left.Kind == types.KindDecimal || right.Kind == types.KindDecimal:
		compare = decimalComparison(op, left.Scale, right.Scale)
	case left == types.Double:
		compare = func(a, b *vector.Vector, out []int64, sel []int32) { compareNumbers(op, a.Floats, b.Floats, out, sel) }
	case vector.LayoutOf(left) == vector.LayoutInts:
		compare = func(a, b *vector.Vector, out []int64, sel []int32) { compareNumbers(op, a.Ints, b.Ints, out, sel) }
	case left.IsNested():
		compare = func(a, b *vector.Vector, out []int64, sel []int32) {
			for _, i := range sel {
				out[i] = outcome[bit(sqlvalue.Equal(a, int(i), b, int(i)))]
			}
		}
	case equality:
		compare = func(a, b *vector.Vector, out []int64, sel []int32) {
			for _, i := range sel {
				out[i] = outcome[bit(bytes.Equal(a.Texts[i], b.Texts[i]))]
			}
		}
	default:
		compare = func(a, b *vector.Vector, out []int64, sel []int32) {
			for _, i := range sel {
				out[i] = outcome[1+sqlvalue.Compare(a, int(i), b, int(i))]
			}
		}
	}
	return func(c *function.Call) {
		markValid(c.Out, c.Sel)
		compare(c.Args[0], c.Args[1], c.Out.Ints, c.Sel)
	}
}

func compareNumbers[T int64 | float64](op pb.Expr_Op, a, b []T, out []int64, sel []int32) {
	if op == pb.Expr_OP_GREATER || op == pb.Expr_OP_GREATER_EQUAL {
		a, b = b, a
	}
	switch op {
	case pb.Expr_OP_EQUAL, pb.Expr_OP_NOT_EQUAL:
		flip := bit(op == pb.Expr_OP_NOT_EQUAL)
		for _, i := range sel {
			out[i] = bit(a[i] == b[i]) ^ flip
		}
	case pb.Expr_OP_LESS, pb.Expr_OP_GREATER:
		for _, i := range sel {
			out[i] = bit(a[i] < b[i])
		}
	default:
		for _, i := range sel {
			out[i] = bit(a[i] <= b[i])
		}
	}
}

// decimalComparison compares machine integers at one scale, and redoes the rows that need math/big.
func decimalComparison(op pb.Expr_Op, leftScale, rightScale int) func(a, b *vector.Vector, out []int64, sel []int32) {
	outcome, shift := outcomes[op], rightScale-leftScale
	small := max(shift, -shift) <= decimal.SmallDigits
	var scratch []int64
	return func(a, b *vector.Vector, out []int64, sel []int32) {
		x, y := a.Ints, b.Ints
		if small {
			x = rescale(&scratch, x, decimal.Pow10(max(shift, 0)), sel)
			y = rescale(&scratch, y, decimal.Pow10(max(-shift, 0)), sel)
			compareNumbers(op, x, y, out, sel)
		}
		for _, i := range sel {
			if !small || min(x[i], y[i]) == vector.Wide {
				out[i] = outcome[1+decimal.At(a, int(i)).Cmp(decimal.At(b, int(i)))]
			}
		}
	}
}

func distinctKernel(left, right *types.Type) function.Kernel {
	differs := compareKernel(pb.Expr_OP_NOT_EQUAL, left, right)
	var present []int32
	return func(c *function.Call) {
		a, b := c.Args[0], c.Args[1]
		present = present[:0]
		for _, row := range c.Sel {
			if i := int(row); a.IsNull(i) || b.IsNull(i) {
				c.Out.SetBool(i, a.IsNull(i) != b.IsNull(i))
			} else {
				present = append(present, row)
			}
		}
		c.Sel = present
		differs(c)
	}
}

func isNullKernel(c *function.Call) {
	markValid(c.Out, c.Sel)
	for _, i := range c.Sel {
		c.Out.Ints[i] = bit(c.Args[0].IsNull(int(i)))
	}
}

func notKernel(c *function.Call) {
	markValid(c.Out, c.Sel)
	for _, i := range c.Sel {
		c.Out.Ints[i] = c.Args[0].Ints[i] ^ 1
	}
}

// inList is IN. Its constant items are indexed once, and the others are arguments after the value.
type inList struct {
	ints []int64             // sorted
	keys map[string]struct{} // the other types
	key  []byte
}

func (c *compiler) newIn(args []node) node {
	in := &inList{keys: map[string]struct{}{}}
	computed := args[:1:1]
	for _, arg := range args[1:] {
		switch item, ok := arg.(*constant); {
		case !ok:
			computed = append(computed, arg)
		case item.value.IsNull(0):
		case isSmallInt(item.value, 0):
			in.ints = append(in.ints, item.value.Ints[0])
		default:
			in.keys[string(in.keyOf(item.value, 0))] = struct{}{}
		}
	}
	slices.Sort(in.ints)
	return c.newApply(types.Boolean, computed, in.run, nullIsSeen)
}

func isSmallInt(v *vector.Vector, row int) bool {
	return v.Layout() == vector.LayoutInts && !v.IsWide(row)
}

func (in *inList) keyOf(v *vector.Vector, row int) []byte {
	switch {
	case v.Layout() == vector.LayoutTexts:
		return v.Texts[row]
	case v.Layout() == vector.LayoutFloats && v.Floats[row] == 0:
		return nil // -0 and 0 are equal
	}
	in.key = sqlvalue.AppendKey(in.key[:0], v, row)
	return in.key
}

func (in *inList) run(c *function.Call) {
	markValid(c.Out, c.Sel)
	x := c.Args[0]
	for _, row := range c.Sel {
		i, found := int(row), false
		if !x.IsNull(i) {
			if isSmallInt(x, i) {
				_, found = slices.BinarySearch(in.ints, x.Ints[i])
			} else {
				_, found = in.keys[string(in.keyOf(x, i))]
			}
			for _, item := range c.Args[1:] {
				found = found || sqlvalue.Equal(x, i, item, i)
			}
		}
		c.Out.Ints[i] = bit(found)
	}
}
