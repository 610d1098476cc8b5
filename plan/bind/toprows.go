package bind

import (
	"math"
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/plan/syntax"
)

// asTopN rewrites "ORDER BY ... LIMIT n OFFSET m" in a query that never ends as a QUALIFY on ROW_NUMBER,
// which keeps those rows up to date. It returns any other query as it is.
func asTopN(q *syntax.Query, options Options, outermost bool) *syntax.Query {
	s := *q.Selects[0]
	switch {
	case options.Kind == Pull || len(q.OrderBy) == 0 || q.Limit == nil || q.Limit.Count == 0:
		return q
	case q.Limit.Parameter != nil || q.Offset != nil && q.Offset.Parameter != nil:
		return q
	case options.Kind == Push && outermost: // There LIMIT ends the query.
		return q
	case len(q.Selects) > 1 || s.Distinct || s.Qualify != nil || offsetOf(q) > math.MaxInt64-q.Limit.Count:
		return q
	}
	at := q.OrderBy[0].Range
	over := &syntax.Over{Range: at}
	for _, written := range q.OrderBy {
		key := *written
		if key.Expr = orderedItem(s.Items, key.Expr); key.Expr == nil {
			return q
		}
		over.OrderBy = append(over.OrderBy, &key)
	}
	number := func(n int64) syntax.Expr {
		return &syntax.Literal{Range: q.Limit.Range, Kind: syntax.IntegerLiteral, Int: n, Text: strconv.FormatInt(n, 10)}
	}
	place := &syntax.Call{Range: at, Name: syntax.Name{Range: at, Value: "ROW_NUMBER"}, Over: over}
	s.Qualify = &syntax.Between{Range: at, X: place, Low: number(offsetOf(q) + 1), High: number(offsetOf(q) + q.Limit.Count)}
	ranked := *q
	ranked.Selects, ranked.OrderBy, ranked.Limit, ranked.Offset = []*syntax.Select{&s}, nil, nil, nil
	return &ranked
}

// orderedItem returns the item that a key of ORDER BY names by its alias or position, or else the key. It is nil for a position that is not certain.
func orderedItem(items []*syntax.SelectItem, key syntax.Expr) syntax.Expr {
	if position, ok := key.(*syntax.Literal); ok {
		if position.Int < 1 || position.Int > int64(len(items)) || slices.ContainsFunc(items[:position.Int], func(it *syntax.SelectItem) bool { return it.Star }) {
			return nil
		}
		return items[position.Int-1].Expr
	}
	name := bareName(key)
	if at := slices.IndexFunc(items, func(it *syntax.SelectItem) bool { return it.Alias.Value == name }); name != "" && at >= 0 {
		return items[at].Expr
	}
	return key
}
