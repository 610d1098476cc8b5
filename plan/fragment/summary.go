package fragment

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Summary lays out the last steps of a pull query.
func Summary(from *logical.Summary) *pb.Summary {
	s, in := &pb.Summary{Columns: fields(from.Columns), Limit: from.Limit, Offset: from.Offset, Expressions: from.Expressions}, layoutOf(from.Columns)
	if groups := from.Groups; groups != nil {
		s.Aggregate = aggregate(groups, in)
		in = layoutOf(slices.Concat(groups.Keys, groups.Results))
	}
	s.Having, s.Outputs = in.expr(from.Having), in.exprs(from.Outputs)
	for _, key := range from.Order {
		s.Order = append(s.Order, &pb.SortKey{Value: in.expr(key.Value), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return s
}
