package expr

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/window"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// WindowEnd builds the end of the tumbling or hopping window that has a start.
func WindowEnd(start *pb.Expr, w *pb.Window) *pb.Expr {
	if w.TimeZone == "" {
		return build(pb.Expr_OP_ADD, types.BigInt, start, Literal(&pb.Value{Kind: &pb.Value_Integer{Integer: w.SizeMs}}, types.BigInt))
	}
	e := build(pb.Expr_OP_WINDOW_END, types.BigInt, start)
	e.Window = w
	return e
}

func (c *compiler) windowEnd(w *pb.Window, args []node) (node, error) {
	if err := window.Check(w); err != nil {
		return nil, err
	}
	windows := window.New(w)
	return c.newApply(types.BigInt, args, function.Map1(windows.End), nullGivesNull), nil
}
