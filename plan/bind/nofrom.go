package bind

import (
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// withoutFrom names the place of such a query's items in errors.
const withoutFrom = "a SELECT without FROM"

// Row is a bound SELECT without FROM, which gives one row or none.
type Row struct {
	Columns []*pb.Column
	Values  []*pb.Expr
	// Condition says whether there is a row.
	Condition *pb.Expr
}

// HasNoSource reports whether a query is one SELECT without FROM, for SelectRow.
func HasNoSource(query *syntax.Query) bool {
	return len(query.Selects) == 1 && query.Selects[0].From == nil && query.Emit == nil
}

// noSource stands in for the FROM of a SELECT that has none, and is part of a larger query.
func (b *binder) noSource(s *syntax.Select) (*scope, relation, error) {
	if b.options.Kind != Pull {
		return nil, relation{}, syntax.Errorf(s, "this SELECT needs a FROM").Suggest("only a pull query can do without, as in SELECT NOW()")
	}
	in := &input{at: s, source: &pb.Source{Name: withoutFrom}, derived: true}
	return &scope{inputs: []*input{in}}, relation{node: &logical.Node{Op: &logical.OneRow{}}}, checkNoStar(s)
}

func checkNoStar(s *syntax.Select) error {
	for _, it := range s.Items {
		if it.Expr == nil || it.Header != nil {
			return syntax.Errorf(it, "%s needs a FROM", syntax.Format(it))
		}
	}
	return nil
}

// SelectRow binds a pull query that reads nothing.
func SelectRow(query *syntax.Query, catalog *pb.Catalog, options Options) (*Row, error) {
	b, s := newBinder(catalog, options), query.Selects[0]
	if err := b.bindPaging(query); err != nil {
		return nil, err
	}
	if len(query.OrderBy) > 0 || s.Window != nil || len(s.GroupBy) > 0 || len(s.PartitionBy) > 0 || s.Having != nil {
		return nil, syntax.Errorf(s, "a SELECT without FROM can have only WHERE, LIMIT and OFFSET")
	}
	if err := checkNoStar(s); err != nil {
		return nil, err
	}
	items, err := b.in(&scope{}, withoutFrom).items(s.Items, nil)
	if err != nil {
		return nil, err
	}
	row := &Row{Condition: booleanLiteral(true)}
	for _, it := range items {
		row.Columns, row.Values = append(row.Columns, &pb.Column{Name: it.name, Type: it.expr.Type}), append(row.Values, expr.Fold(it.expr))
	}
	if s.Where != nil {
		if row.Condition, err = b.in(&scope{}, "WHERE").condition(s.Where); err != nil {
			return nil, err
		}
	}
	if offsetOf(query) > 0 || query.Limit != nil && query.Limit.Count == 0 {
		row.Condition = booleanLiteral(false)
	}
	return row, checkDistinct(items)
}
