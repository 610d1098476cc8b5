package bind

import (
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// grouping collects an aggregation while SELECT and HAVING are bound.
type grouping struct {
	op *logical.Aggregate
	// exprs are those of GROUP BY. They and the calls' arguments are the columns of input.
	exprs []*pb.Expr
	// folded are the same as they look inside a call, which folds its arguments.
	folded []*pb.Expr
	input  *logical.Project
	// inputs and results hold, by fingerprint, the columns made so far for expressions and for calls.
	inputs, results map[string]logical.Column
	// firstID parts the aggregation's own columns from those of the rows before it.
	firstID logical.ID
	// takesBack is set if the input is a table whose changes the query follows.
	takesBack bool
	// unordered is set if the input's rows have no order of arrival.
	unordered bool
}

// aggregate binds a SELECT that groups its rows.
func (b *binder) aggregate(sc *scope, r relation, s *syntax.Select, final bool) (relation, []item, error) {
	if err := refuseKafkaValues(sc.inputs, "GROUP BY"); err != nil && b.options.Kind != Pull {
		return r, nil, err
	}
	if r.node.Table && s.Window != nil {
		return r, nil, windowOverTable(s.Window)
	}
	g, result, items, err := b.groupedItems(sc, r, s, sc.withAliases(s), final)
	// In ksqlDB a number is a constant, so it is a position only where that reading fails.
	if keys := b.withPositions(sc.withAliases(s), s.Items); err != nil && keys != nil {
		if b.overs != nil {
			b.overs.orderings = nil // They read the groups of the first reading.
		}
		g, result, items, err = b.groupedItems(sc, r, s, keys, final)
	}
	if err != nil {
		return r, nil, err
	}
	if s.Having != nil {
		condition, err := b.having(sc, g, s, items)
		if err != nil {
			return r, nil, err
		}
		result = result.then(&logical.Filter{Condition: condition})
	}
	if b.keepsVersion1() {
		return result, items, nil
	}
	if keepNullGroups(r.node); b.subqueries > 0 && r.node.Table && len(s.GroupBy) > 0 {
		result = b.withoutEmptyGroups(g, result)
	}
	return result, items, nil
}

// groupedItems binds the select list over the groups of some keys.
func (b *binder) groupedItems(sc *scope, r relation, s *syntax.Select, keys []syntax.Expr, final bool) (*grouping, relation, []item, error) {
	g, result, err := b.groupBy(sc, r, s, keys, final)
	if err != nil {
		return nil, r, nil, err
	}
	c := b.in(sc, "SELECT")
	c.grouping, c.windowed, c.bounds = g, s.Window != nil, g.op.Bounds
	items, err := c.items(s.Items, nil)
	for i := 0; err == nil && i < len(items); i++ {
		items[i].expr, err = c.overGroups(items[i].expr, items[i].at, true)
	}
	return g, result, items, err
}

// having binds HAVING. Its names are those of the input if that works, as in ksqlDB, and else those of the result too.
func (b *binder) having(sc *scope, g *grouping, s *syntax.Select, items []item) (*pb.Expr, error) {
	c := b.in(sc, "HAVING")
	c.grouping, c.windowed = g, s.Window != nil
	overGroups := func() (*pb.Expr, error) {
		condition, err := c.condition(s.Having)
		if err != nil {
			return nil, err
		}
		return c.overGroups(condition, s.Having, false)
	}
	if condition, err := overGroups(); err == nil {
		return condition, nil
	}
	c.aliases = g.aliases(sc, items)
	return overGroups()
}

// groupBy starts an aggregation, which has no calls yet, and returns its result.
func (b *binder) groupBy(sc *scope, r relation, s *syntax.Select, keys []syntax.Expr, final bool) (*grouping, relation, error) {
	c := b.in(sc, "GROUP BY")
	c.windowed = s.Window != nil
	exprs, err := c.keyExprs(keys)
	if err != nil {
		return nil, r, err
	}
	g, result := b.newGrouping(r, exprs, lists.Map(keys, func(e syntax.Expr) string { return syntax.Format(e) }))
	g.op.EmitFinal = final
	if s.Window != nil {
		if g.op.Window, err = b.window(s.Window, final); err != nil {
			return nil, r, err
		}
		g.op.Bounds = b.newBounds()
		result.window, result.bounds = g.op.Window, g.op.Bounds
	}
	return g, result, nil
}

// newGrouping groups rows by expressions, which messages spell as texts.
func (b *binder) newGrouping(r relation, exprs []*pb.Expr, texts []string) (*grouping, relation) {
	g := &grouping{
		op: &logical.Aggregate{}, exprs: exprs, folded: lists.Map(exprs, expr.Fold), input: &logical.Project{Rekeys: !r.node.Table},
		inputs: map[string]logical.Column{}, results: map[string]logical.Column{}, firstID: logical.ID(len(b.columns)),
		takesBack: r.node.Table && b.options.Kind != Pull,
	}
	g.unordered = g.takesBack || b.options.Kind == Pull && !logical.HasEventTime(r.node)
	result := relation{node: r.node.Then(g.input).Then(g.op), keyRole: "GROUP BY expression", rekeyed: r.rekeyed || !r.keyedBy(exprs...)}
	result.node.Table = true
	for i, e := range exprs {
		column := b.inputColumn(g, b.equalBytes(e))
		g.op.Keys = append(g.op.Keys, column)
		result.keys = append(result.keys, keyOf(column.Ref(), texts[i]))
	}
	if len(exprs) == 0 {
		// All rows form one group. A pull query gives it even if there are none, so there it has no key.
		if constant := b.inputColumn(g, bigintLiteral(0)); b.options.Kind != Pull {
			only := keyOf(constant.Ref(), implicitKey)
			only.implicit = true
			g.op.Keys, result.keys, result.rekeyed = []logical.Column{constant}, []key{only}, true
		}
	}
	return g, result
}

// inputColumn returns the column in which the aggregate receives e.
func (b *binder) inputColumn(g *grouping, e *pb.Expr) logical.Column {
	id := fingerprint(e)
	column, ok := g.inputs[id]
	if !ok {
		column = b.newColumn(b.label(e), expr.TypeOf(e))
		g.input.Outputs, g.inputs[id] = append(g.input.Outputs, logical.Output{Column: column, Expr: e}), column
	}
	return column
}

// label names a computed column for EXPLAIN.
func (b *binder) label(e *pb.Expr) string {
	return logical.Text(e, func(id logical.ID) string { return b.columns[id].Name })
}

// aggregateCall adds a call to the aggregation, once, and returns the column of its result.
func (c *context) aggregateCall(call *syntax.Call) (*pb.Expr, error) {
	name, g := call.Name.Value, c.grouping
	if g == nil {
		if c.inside != nil {
			return nil, syntax.Errorf(call, "the aggregate function %s cannot be inside %s: aggregates do not nest", name, c.inside.Name.Value).
				Suggest("put the inner one in a subquery, and aggregate that")
		}
		return nil, syntax.Errorf(call, "the aggregate function %s cannot be in %s", name, c.clause).Suggest("aggregates go in SELECT and HAVING")
	}
	bound, err := c.boundAggregate(call, g.takesBack)
	if err != nil {
		return nil, err
	}
	// A pull query takes no row back, so there a user's aggregate needs no step for that.
	if (g.takesBack || g.unordered && bound.Definition == nil) && !expr.Undoable(bound) && expr.Extreme(bound) == 0 {
		return nil, needsArrivals(call, bound)
	}
	for i, argument := range bound.Arguments {
		if bound.Arguments[i] = expr.Fold(argument); bound.Arguments[i].Op != pb.Expr_OP_LITERAL {
			bound.Arguments[i] = c.inputColumn(g, argument).Ref()
		}
	}
	return c.resultColumn(g, bound, syntax.Format(call)).Ref(), nil
}

// resultColumn returns the column in which the aggregate gives a call's result.
func (b *binder) resultColumn(g *grouping, call *pb.AggregateCall, name string) logical.Column {
	id := fingerprint(call)
	result, ok := g.results[id]
	if !ok {
		result = b.newColumn(name, types.FromProto(call.Type))
		g.op.Calls, g.op.Results, g.results[id] = append(g.op.Calls, call), append(g.op.Results, result), result
	}
	return result
}

// overGroups makes an expression read the aggregate's output, by putting its keys in place of
// the expressions of GROUP BY. A literal stands for a key only as a whole item.
func (c *context) overGroups(e *pb.Expr, at syntax.Node, whole bool) (*pb.Expr, error) {
	g := c.grouping
	i := indexOf(g.exprs, e)
	if i < 0 {
		i = indexOf(g.folded, e)
	}
	if i >= 0 && (whole || e.Op != pb.Expr_OP_LITERAL) {
		return g.op.Keys[i].Ref(), nil
	}
	if id, ok := logical.ColumnOf(e); ok && id < g.firstID {
		name := c.columns[id].Name
		if ref := c.written[e]; ref != nil {
			at, name = ref, syntax.Format(ref)
		}
		example := "LATEST_BY_OFFSET"
		if g.unordered {
			example = "MAX"
		}
		return nil, syntax.Errorf(at, "%s uses the column %s, which is neither in GROUP BY nor inside an aggregate function", c.clause, name).
			Suggest("add it to GROUP BY, or aggregate it, as in %s(%s)", example, name)
	}
	if len(e.Arguments) == 0 {
		return e, nil
	}
	out := expr.WithArguments(e, make([]*pb.Expr, len(e.Arguments)))
	for i, argument := range e.Arguments {
		var err error
		if out.Arguments[i], err = c.overGroups(argument, at, false); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func windowWithoutGroups(w *syntax.Window) error {
	return syntax.Errorf(w, "WINDOW needs an aggregate function").Suggest("add one such as COUNT(*), or remove WINDOW")
}

func windowOverTable(w *syntax.Window) error {
	return syntax.Errorf(w, "a table cannot be aggregated in windows").
		Suggest("to group its rows by time, GROUP BY an expression of their time; to count its changes in windows, read CHANGES(table)")
}
