package bind

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// withOrderItems returns a query's first SELECT with one more item, a hidden one, for each
// key of ORDER BY that may not be in the result. So keys are bound as the items are, groups included.
func withOrderItems(q *syntax.Query) *syntax.Select {
	if len(q.OrderBy) == 0 || len(q.Selects) > 1 {
		return q.Selects[0]
	}
	s := *q.Selects[0]
	s.Items = slices.Clone(s.Items)
	for i, key := range q.OrderBy {
		name := bareName(key.Expr)
		aliased := name != "" && slices.ContainsFunc(s.Items, func(it *syntax.SelectItem) bool { return it.Alias.Value == name })
		if _, position := key.Expr.(*syntax.Literal); !position && !aliased {
			s.Items = append(s.Items, &syntax.SelectItem{Range: key.Range, Expr: key.Expr, Alias: syntax.Name{Value: fmt.Sprint("ORDER BY ", i)}})
		}
	}
	return &s
}

func bareName(e syntax.Expr) string {
	if ref, ok := e.(*syntax.ColumnRef); ok && ref.Source == "" {
		return ref.Name
	}
	return ""
}

// orderBy returns the items without the hidden ones, and the keys of ORDER BY.
func orderBy(written []*syntax.OrderItem, all []item) (items []item, keys []*pb.SortKey, err error) {
	if len(written) > limits.KeyExpressions {
		return nil, nil, syntax.Errorf(written[limits.KeyExpressions], "ORDER BY can have at most %d expressions", limits.KeyExpressions)
	}
	items = slices.DeleteFunc(slices.Clone(all), func(it item) bool {
		return slices.ContainsFunc(written, func(key *syntax.OrderItem) bool { return key.Expr == it.at.Expr })
	})
	for _, key := range written {
		at := slices.IndexFunc(all, func(it item) bool { return it.at.Expr == key.Expr })
		if position, ok := key.Expr.(*syntax.Literal); ok && position.Int >= 1 && position.Int <= int64(len(items)) {
			at = int(position.Int - 1)
		} else if at < 0 {
			at = slices.IndexFunc(items, func(it item) bool { return it.name == bareName(key.Expr) })
		}
		if at < 0 {
			return nil, nil, syntax.Errorf(key, "ORDER BY %s is not a column of the result", syntax.Format(key.Expr)).
				Suggest("write a column's name, or its position from 1 to %d", len(items))
		}
		if t := expr.TypeOf(all[at].expr); t.Kind == types.KindArray || t.Kind == types.KindMap || t.Kind == types.KindStruct {
			return nil, nil, syntax.Errorf(key, "%s is %s, which has no order", syntax.Format(key.Expr), t).Suggest("order by one of its members")
		}
		keys = append(keys, &pb.SortKey{Value: all[at].expr, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return items, keys, nil
}

// summarize cuts a pull query that groups or orders in two. The root then gives the rows to summarize.
func (q *Query) summarize(order []*pb.SortKey, settings *pb.ExprSettings) {
	result := q.Root.Op.(*logical.Project)
	rows := q.Root.Input()
	var having *pb.Expr
	var groups *logical.Aggregate
	if filter, ok := rows.Op.(*logical.Filter); ok && rows.Table {
		having, rows = filter.Condition, rows.Input()
	}
	if rows.Table {
		groups, rows = rows.Op.(*logical.Aggregate), rows.Input()
		if hasNullValues(rows) {
			rows = rows.Then(&logical.Filter{})
		}
	} else {
		read := logical.ColumnSet{}.AddReads(sortValues(order)...).AddReads(result.Expressions()...)
		rows = rows.Then(&logical.Project{Outputs: logical.Pass(read.Among(rows.Columns()))})
	}
	q.Summary = &logical.Summary{
		Columns: rows.Columns(), Groups: groups, Having: having, Outputs: result.Expressions(),
		Order: order, Limit: q.Limit, Offset: q.offset, Expressions: settings,
	}
	q.Root, q.Limit = rows, nil
}

func sortValues(order []*pb.SortKey) (values []*pb.Expr) {
	for _, key := range order {
		values = append(values, key.Value)
	}
	return values
}
