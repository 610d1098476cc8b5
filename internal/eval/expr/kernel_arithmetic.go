package expr

import (
	"math"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func negateKernel(t *types.Type) function.Kernel {
	if t == types.Double {
		return function.Map1(func(x float64) float64 { return -x })
	}
	return function.Rows(func(c *function.Call, row int) error {
		return decimal.At(c.Args[0], row).Neg().Store(c.Out, row, decimal.Exact)
	})
}

func arithmeticKernel(op pb.Expr_Op, left, right, result *types.Type) function.Kernel {
	switch result {
	case types.String:
		return function.Append2(func(dst, a, b []byte) ([]byte, error) { return append(append(dst, a...), b...), nil })
	case types.Date, types.Time, types.Timestamp:
		return shiftKernel(op, result)
	case types.Double:
		return func(c *function.Call) { doubleArithmetic(op, c) }
	}
	// Integers are decimals of scale 0 here, so one loop serves both.
	k := &exactArithmetic{op: op, leftFactor: 1, rightFactor: 1, bound: math.MaxInt64}
	if result == types.Int {
		k.bound = math.MaxInt32
	}
	leftShift, rightShift := result.Scale-left.Scale, result.Scale-right.Scale
	switch op {
	case pb.Expr_OP_MULTIPLY:
		leftShift, rightShift = 0, 0
	case pb.Expr_OP_DIVIDE:
		leftShift, rightShift = leftShift+right.Scale, 0
	}
	if max(leftShift, rightShift) > decimal.SmallDigits || op == pb.Expr_OP_DIVIDE && result.Kind == types.KindDecimal {
		return function.Rows(k.general)
	}
	k.leftFactor, k.rightFactor = decimal.Pow10(leftShift), decimal.Pow10(rightShift)
	return k.run
}

func doubleArithmetic(op pb.Expr_Op, c *function.Call) {
	markValid(c.Out, c.Sel)
	a, b, out := c.Args[0].Floats, c.Args[1].Floats, c.Out.Floats
	switch op {
	case pb.Expr_OP_ADD:
		for _, i := range c.Sel {
			out[i] = a[i] + b[i]
		}
	case pb.Expr_OP_SUBTRACT:
		for _, i := range c.Sel {
			out[i] = a[i] - b[i]
		}
	case pb.Expr_OP_MULTIPLY:
		for _, i := range c.Sel {
			out[i] = a[i] * b[i]
		}
	case pb.Expr_OP_DIVIDE:
		for _, i := range c.Sel {
			out[i] = a[i] / b[i]
		}
	default:
		for _, i := range c.Sel {
			out[i] = math.Mod(a[i], b[i])
		}
	}
}

// exactArithmetic computes on machine integers, and redoes the rows for which that will not do.
// A DECIMAL result needs no check of its digits, as its type has room for any operands.
type exactArithmetic struct {
	op pb.Expr_Op
	// The factors bring the operands to the result's scale.
	leftFactor, rightFactor int64
	bound                   int64
	left, right             []int64
}

func (k *exactArithmetic) run(c *function.Call) {
	markValid(c.Out, c.Sel)
	a, b := rescale(&k.left, c.Args[0].Ints, k.leftFactor, c.Sel), rescale(&k.right, c.Args[1].Ints, k.rightFactor, c.Sel)
	out, bound := c.Out.Ints, k.bound
	switch k.op {
	case pb.Expr_OP_ADD:
		for _, i := range c.Sel {
			n, ok := decimal.AddSmall(a[i], b[i])
			if out[i] = n; !ok || n > bound || n < -bound {
				k.redo(c, i)
			}
		}
	case pb.Expr_OP_SUBTRACT:
		for _, i := range c.Sel {
			n, ok := decimal.AddSmall(a[i], -b[i])
			if out[i] = n; !ok || n > bound || n < -bound {
				k.redo(c, i)
			}
		}
	case pb.Expr_OP_MULTIPLY:
		for _, i := range c.Sel {
			n, ok := decimal.MulSmall(a[i], b[i])
			if out[i] = n; !ok || n > bound || n < -bound {
				k.redo(c, i)
			}
		}
	default:
		for _, i := range c.Sel {
			switch {
			case b[i] == 0 || a[i] < -bound || b[i] == vector.Wide:
				k.redo(c, i)
			case k.op == pb.Expr_OP_DIVIDE:
				out[i] = a[i] / b[i]
			default:
				out[i] = a[i] % b[i]
			}
		}
	}
}

// rescale multiplies the selected values by factor in scratch. One that overflows becomes vector.Wide.
func rescale(scratch *[]int64, values []int64, factor int64, sel []int32) []int64 {
	if factor == 1 {
		return values
	}
	if len(*scratch) < len(values) {
		*scratch = make([]int64, 2*len(values))
	}
	scaled := *scratch
	for _, i := range sel {
		n, ok := decimal.MulSmall(values[i], factor)
		if !ok {
			n = vector.Wide
		}
		scaled[i] = n
	}
	return scaled
}

func (k *exactArithmetic) redo(c *function.Call, row int32) {
	if err := k.general(c, int(row)); err != nil {
		c.Fail(int(row), err)
	}
}

func (k *exactArithmetic) general(c *function.Call, row int) (err error) {
	n, m := decimal.At(c.Args[0], row), decimal.At(c.Args[1], row)
	switch k.op {
	case pb.Expr_OP_ADD:
		n = n.Add(m)
	case pb.Expr_OP_SUBTRACT:
		n = n.Sub(m)
	case pb.Expr_OP_MULTIPLY:
		n = n.Mul(m)
	case pb.Expr_OP_MODULO:
		n, err = n.Mod(m)
	default:
		if c.Out.Type.Kind != types.KindDecimal {
			// Integer division drops the remainder. A zero divisor fails in Div below.
			remainder, _ := n.Mod(m)
			n = n.Sub(remainder)
		}
		n, err = n.Div(m, c.Out.Type.Scale)
	}
	if err != nil {
		return err
	}
	return n.Store(c.Out, row, decimal.Exact)
}
