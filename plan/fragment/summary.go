package fragment

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Summary lays out the last steps of a pull query, which take rows with the given columns. groups and having may be nil.
func Summary(columns []logical.Column, groups *logical.Aggregate, having *pb.Expr, outputs []*pb.Expr, order []*pb.SortKey) *pb.Summary {
	s, in := &pb.Summary{Columns: fields(columns)}, layoutOf(columns)
	if groups != nil {
		s.Aggregate = aggregate(groups, in)
		in = layoutOf(slices.Concat(groups.Keys, groups.Results))
	}
	s.Having, s.Outputs = in.expr(having), in.exprs(outputs)
	for _, key := range order {
		s.Order = append(s.Order, &pb.SortKey{Value: in.expr(key.Value), Descending: key.Descending})
	}
	return s
}
