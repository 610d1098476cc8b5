package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Summary is the GROUP BY and ORDER BY of a pull query, and all that follows them. It takes the rows of a tree.
type Summary struct {
	// Columns are those of the rows that it takes.
	Columns []Column
	// Groups and Having may be nil.
	Groups      *Aggregate
	Having      *pb.Expr
	Outputs     []*pb.Expr
	Order       []*pb.SortKey
	Limit       *int64
	Offset      int64
	Expressions *pb.ExprSettings
}

// FollowsArrival reports whether an aggregate's result depends on the order of its rows. s may be nil.
func (s *Summary) FollowsArrival() bool {
	return s != nil && s.Groups != nil && slices.ContainsFunc(s.Groups.Calls, func(call *pb.AggregateCall) bool { return !expr.OrderFree(call) })
}
