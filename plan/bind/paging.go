package bind

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// bindPaging checks a query's OFFSET, and fills in the counts of it and of LIMIT where they are parameters.
func (b *binder) bindPaging(query *syntax.Query) error {
	if query.Offset != nil && b.options.Kind != Pull {
		return syntax.Errorf(query.Offset, "a query that never ends cannot have OFFSET").
			Suggest("put it on a pull query, one without EMIT; to start later in a topic, set 'auto.offset.reset' to a time")
	}
	for _, clause := range []*syntax.Limit{query.Limit, query.Offset} {
		if clause == nil || clause.Parameter == nil {
			continue
		}
		if b.options.ParameterTypes != nil {
			b.options.Expect(clause.Parameter, types.BigInt)
			continue
		}
		value, err := b.in(&scope{}, "LIMIT").bind(clause.Parameter)
		if err != nil {
			return err
		}
		count, ok := value.GetLiteral().GetKind().(*pb.Value_Integer)
		if !ok || count.Integer < 0 {
			return syntax.Errorf(clause, "parameter %d counts rows, so it must be a whole number that is not negative", clause.Parameter.Index+1)
		}
		clause.Count = count.Integer
	}
	return nil
}

// offsetOf returns the number of rows that a query skips.
func offsetOf(query *syntax.Query) int64 {
	if query.Offset == nil {
		return 0
	}
	return query.Offset.Count
}
