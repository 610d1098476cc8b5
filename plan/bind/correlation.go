package bind

import (
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// correlation takes out of a subquery's WHERE the conditions that read the query around it. They become those of
// the join between the two, and the subquery selects the columns of its own that they read.
type correlation struct {
	subquery *syntax.Select
	outer    *scope
	// conditions are those taken out. The subquery's last items are for reads, in order.
	conditions []syntax.Expr
	reads      []*syntax.ColumnRef
}

// testedRows is the subquery of an IN or an EXISTS.
type testedRows struct {
	relation
	// value is what IN selects.
	value *pb.Expr
	// conditions relate its rows to those of the query around it.
	conditions []*pb.Expr
}

func (b *binder) testedRows(sc *scope, test *syntax.SubqueryTest) (testedRows, error) {
	defer func(around *correlation) { b.correlation = around }(b.correlation)
	q, c := test.Query, &correlation{outer: sc}
	if test.X == nil && q.Offset == nil && (q.Limit == nil || q.Limit.Parameter == nil && q.Limit.Count > 0) {
		// Neither changes whether there is a row.
		q = new(*q)
		q.OrderBy, q.Limit = nil, nil
	}
	if b.correlation = c; len(q.Selects) == 1 && q.Limit == nil && q.Offset == nil {
		c.subquery = q.Selects[0]
	}
	in, rows, err := b.subquery(&syntax.Relation{Range: q.Range, Subquery: q}, q, b.with, false)
	if err != nil {
		return testedRows{}, err
	}
	selected := len(in.listed) - len(c.reads)
	if test.X != nil && selected != 1 {
		return testedRows{}, syntax.Errorf(q, "the subquery of IN must select one column, but this one selects %d", selected).
			Suggest("to compare several, write EXISTS with an equality for each in its WHERE")
	}
	for i, ref := range c.reads {
		b.bound[ref] = in.listed[selected+i].column.Ref()
	}
	tested := testedRows{relation: rows, value: in.listed[0].column.Ref()}
	for _, written := range c.conditions {
		condition, err := b.in(sc, "WHERE").condition(written)
		if err != nil {
			return testedRows{}, err
		}
		tested.conditions = append(tested.conditions, logical.Conjuncts(condition)...)
	}
	return tested, nil
}

// without returns a SELECT whose sources are in sc, without its correlated conditions. c may be nil.
func (c *correlation) without(b *binder, sc *scope, s *syntax.Select) (*syntax.Select, error) {
	if c == nil || c.subquery != s || s.Where == nil {
		return s, nil
	}
	own := *s
	own.Where, own.Items = nil, slices.Clone(s.Items)
	for _, condition := range conjuncts(s.Where) {
		inner, correlated := c.columnsOf(sc, condition)
		if correlated {
			c.conditions, c.reads = append(c.conditions, condition), append(c.reads, inner...)
		} else {
			own.Where = andAlso(own.Where, condition)
		}
	}
	if len(c.conditions) == 0 {
		return s, nil
	}
	if err := c.check(b, s); err != nil {
		return nil, err
	}
	for i, ref := range c.reads {
		own.Items = append(own.Items, &syntax.SelectItem{
			Range: ref.Range, Expr: new(*ref), Alias: syntax.Name{Range: ref.Range, Value: "CORRELATED " + strconv.Itoa(i+1)},
		})
	}
	return &own, nil
}

// columnsOf returns the subquery's own columns in a condition, and whether it also reads the query around it.
func (c *correlation) columnsOf(sc *scope, condition syntax.Expr) (inner []*syntax.ColumnRef, correlated bool) {
	var parameters []string
	syntax.Walk(condition, func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.Lambda:
			for _, name := range e.Params {
				parameters = append(parameters, name.Value)
			}
		case *syntax.ColumnRef:
			switch {
			case e.Source == "" && slices.Contains(parameters, e.Name):
			case sc.knows(e) || !c.outer.knows(e):
				inner = append(inner, e)
			default:
				correlated = true
			}
		}
		return true
	})
	return inner, correlated
}

// knows reports whether a reference is meant for one of the scope's sources.
func (s *scope) knows(ref *syntax.ColumnRef) bool {
	if ref.Source == "" {
		return len(s.named(ref.Name)) > 0
	}
	return slices.ContainsFunc(s.inputs, func(in *input) bool { return in.alias == ref.Source })
}

// check refuses a subquery whose rows would be others if the correlated conditions came after the rest of it.
func (c *correlation) check(b *binder, s *syntax.Select) error {
	exprs := append(itemExprs(s), s.Having, s.Qualify)
	if hasOver(exprs) {
		return syntax.Errorf(c.conditions[0], "a subquery with OVER cannot read the query around it").Suggest("move OVER to a subquery in its FROM")
	}
	ungrouped := slices.ContainsFunc(c.reads, func(ref *syntax.ColumnRef) bool {
		return !slices.ContainsFunc(s.GroupBy, func(e syntax.Expr) bool {
			key, plain := e.(*syntax.ColumnRef)
			return plain && key.Name == ref.Name
		})
	})
	if aggregates := len(s.GroupBy) > 0 || b.firstCall(exprs, function.KindAggregate) != nil; aggregates && (ungrouped || len(s.GroupBy) == 0) {
		return syntax.Errorf(c.conditions[0], "a subquery that aggregates can be correlated only by the columns of its GROUP BY").
			Suggest("add the columns that this condition reads to GROUP BY")
	}
	return nil
}
