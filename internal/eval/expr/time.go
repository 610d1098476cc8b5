package expr

import (
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Shift builds x + amount or x - amount for a time and an integer, which counts days for a DATE and otherwise milliseconds.
func Shift(op pb.Expr_Op, x, amount *pb.Expr) *pb.Expr { return build(op, TypeOf(x), x, amount) }

func shiftKernel(op pb.Expr_Op, t *types.Type) function.Kernel {
	outOfRange := fmt.Errorf("the result is out of range for %s", t)
	return function.Try2(func(value, amount int64) (int64, error) {
		if t == types.Time {
			amount %= sqlvalue.DayMillis
		}
		moved, rises := value+amount, amount > 0
		if op == pb.Expr_OP_SUBTRACT {
			moved, rises = value-amount, amount < 0
		}
		switch {
		case t == types.Time:
			_, moved = sqlvalue.SplitDays(moved)
		case moved > value != rises, t == types.Date && moved != int64(int32(moved)):
			return 0, outOfRange
		}
		return moved, nil
	})
}
