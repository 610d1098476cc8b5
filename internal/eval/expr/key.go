package expr

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Key returns x in the form in which rows are grouped, joined and stored by it. Keys are compared
// as bytes, and -0.0 is the one value whose bytes differ from those of an equal one.
func Key(x *pb.Expr) *pb.Expr {
	if t := TypeOf(x); t.Contains(types.KindDouble) {
		return build(pb.Expr_OP_KEY, t, x)
	}
	return x
}

func keyKernel(c *function.Call) {
	for _, i := range c.Sel {
		c.Out.Set(int(i), c.Args[0], int(i))
	}
	unsignZeros(c.Out)
}

func unsignZeros(v *vector.Vector) {
	for i, f := range v.Floats {
		if f == 0 {
			v.Floats[i] = 0
		}
	}
	for _, child := range v.Children {
		unsignZeros(child)
	}
}
