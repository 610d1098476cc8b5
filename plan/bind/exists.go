package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// IN (subquery) and EXISTS are joins that mark each row with whether it has a match. The expression reads the mark.

// subqueryTests gives the rows of a SELECT a column for each such test in its WHERE and its items.
func (b *binder) subqueryTests(sc *scope, r relation, s *syntax.Select) (_ relation, err error) {
	// decides is set where the row is dropped alike for FALSE and for NULL.
	var visit func(e syntax.Expr, decides bool)
	visit = func(e syntax.Expr, decides bool) {
		binary, _ := e.(*syntax.Binary)
		for _, child := range syntax.Children(e) {
			visit(child, decides && binary != nil && (binary.Op == syntax.And || binary.Op == syntax.Or))
		}
		if test, ok := e.(*syntax.SubqueryTest); ok && err == nil {
			r, b.bound[e], err = b.subqueryTest(sc, r, test, decides && !test.Not)
		}
	}
	visit(s.Where, true)
	for _, it := range s.Items {
		visit(it.Expr, false)
	}
	return r, err
}

func (b *binder) subqueryTest(sc *scope, r relation, test *syntax.SubqueryTest, ignoresNull bool) (relation, *pb.Expr, error) {
	tested, err := b.testedRows(sc, test)
	if err != nil {
		return r, nil, err
	}
	if test.X == nil {
		return b.markJoin(test, r, tested.relation, tested.conditions)
	}
	x, err := b.in(sc, "IN").bind(test.X)
	if err != nil {
		return r, nil, err
	}
	equal, err := expr.Binary(pb.Expr_OP_EQUAL, x, tested.value)
	if err != nil {
		return r, nil, mistake(test, err)
	}
	r, found, err := b.markJoin(test, r, tested.relation, append(tested.conditions, equal))
	if err != nil || ignoresNull {
		return r, found, err
	}
	// Without a match, IN is NULL if either side has a NULL that might have been one. The subquery is read again to learn that.
	if tested, err = b.testedRows(sc, test); err != nil {
		return r, nil, err
	}
	r, unknown, err := b.meetsNull(test, r, x, tested)
	if err != nil {
		return r, nil, err
	}
	null := expr.Literal(&pb.Value{Kind: &pb.Value_Null{}}, types.Boolean)
	in, err := expr.Case([]*pb.Expr{found, unknown}, []*pb.Expr{found, null}, found)
	in, err = negated(test.Not)(in, err)
	return r, in, err
}

// mustBinary, isNull and isNotNull build expressions whose types are known to fit.
func mustBinary(op pb.Expr_Op, x, y *pb.Expr) *pb.Expr {
	e, _ := expr.Binary(op, x, y)
	return e
}

func isNull(x *pb.Expr) *pb.Expr {
	e, _ := expr.Unary(pb.Expr_OP_IS_NULL, x)
	return e
}

func isNotNull(x *pb.Expr) *pb.Expr {
	e, _ := expr.Unary(pb.Expr_OP_NOT, isNull(x))
	return e
}

// meetsNull returns a condition that holds where the subquery has a NULL for a row, or has any value and x is NULL.
func (b *binder) meetsNull(test *syntax.SubqueryTest, r relation, x *pb.Expr, tested testedRows) (relation, *pb.Expr, error) {
	hasNull := isNull(tested.value)
	if left, right, further := matching(r, tested.relation, tested.conditions); further == nil {
		// One row for each join key stands for all, and it seldom changes. So a change to the subquery costs no pass over the other side.
		groups, nulls, err := b.summarized(right, tested.value)
		if err != nil {
			return r, nil, err
		}
		tested.relation, tested.conditions, hasNull = groups.relation, nil, nulls
		for i, t := range left.operands {
			tested.conditions = append(tested.conditions, mustBinary(pb.Expr_OP_EQUAL, t.expr, groups.operands[i].expr))
		}
	}
	return b.markJoin(test, r, tested.relation, append(tested.conditions, mustBinary(pb.Expr_OP_OR, isNull(x), hasNull)))
}

// summarized returns a table with one row for each join key of a side. If value is not nil, it has a column that says whether that is NULL in any row.
func (b *binder) summarized(s side, value *pb.Expr) (_ side, hasNull *pb.Expr, err error) {
	var exprs []*pb.Expr
	for _, t := range s.operands {
		if indexOf(exprs, t.expr) < 0 {
			exprs = append(exprs, t.expr)
		}
	}
	keepNullGroups(s.node)
	g, groups := b.newGrouping(s.relation, exprs, lists.Map(exprs, b.label))
	g.op.NullKeys = true
	outputs := logical.Pass(g.op.Keys)
	count := b.rowCount(g)
	if value != nil {
		values, err := expr.AggregateCall("COUNT", []*pb.Expr{b.inputColumn(g, value).Ref()})
		if err != nil {
			return s, nil, err
		}
		column := b.newColumn("HAS_NULL", types.Boolean)
		fewer := mustBinary(pb.Expr_OP_LESS, b.resultColumn(g, values, "COUNT("+b.label(value)+")").Ref(), count)
		outputs, hasNull = append(outputs, logical.Output{Column: column, Expr: fewer}), column.Ref()
	}
	if s.node.Table || b.options.Kind == Pull { // There a total has a row even for no input.
		groups = b.withoutEmptyGroups(g, groups)
	}
	s.relation = groups.then(&logical.Project{Outputs: outputs})
	s.operands = lists.Map(s.operands, func(t operand) operand { return operand{expr: g.op.Keys[indexOf(exprs, t.expr)].Ref()} })
	return s, hasNull, nil
}

// matching splits conditions into the join key of two sides and a further condition, which may be nil.
func matching(leftRows, rightRows relation, conditions []*pb.Expr) (left, right side, further *pb.Expr) {
	left, right = side{relation: leftRows, general: true}, side{relation: rightRows, general: true}
	var rest []*pb.Expr
	for _, condition := range conditions {
		if halves, ok := joinedBy(condition, [2][]logical.Column{leftRows.node.Columns(), rightRows.node.Columns()}); ok {
			left.operands, right.operands = append(left.operands, operand{expr: halves[0]}), append(right.operands, operand{expr: halves[1]})
		} else {
			rest = append(rest, condition)
		}
	}
	return left, right, logical.And(rest)
}

// markJoin gives the left rows a column that says whether any right row meets all the conditions with them.
func (b *binder) markJoin(test *syntax.SubqueryTest, leftRows, rightRows relation, conditions []*pb.Expr) (relation, *pb.Expr, error) {
	if b.options.Kind == Pull {
		rows, matched := b.pullMark(leftRows, rightRows, conditions)
		return rows, matched, nil
	}
	left, right, further := matching(leftRows, rightRows, slices.Clone(conditions))
	switch {
	case !left.node.Table && !right.node.Table:
		return leftRows, nil, syntax.Errorf(test, "a stream cannot be tested against another stream, whose match might come at any later time").
			Suggest("join them with WITHIN; to test against the records so far, make the subquery a table with SELECT DISTINCT")
	case !left.node.Table && right.window != nil:
		return leftRows, nil, syntax.Errorf(test, "a stream cannot be tested against windows").Suggest("join it with their results under EMIT FINAL")
	case !right.node.Table && further != nil:
		return leftRows, nil, syntax.Errorf(test, "a subquery that gives a stream can be correlated only by equalities").
			Suggest("make it a table, with GROUP BY or DISTINCT in a subquery of its FROM")
	case !right.node.Table, len(right.operands) == 0 && further == nil:
		var err error
		if right, _, err = b.summarized(right, nil); err != nil {
			return leftRows, nil, err
		}
	}
	mark := b.newColumn("MATCHED", types.Boolean)
	op := &logical.Join{Kind: pb.JoinKind_JOIN_KIND_LEFT, Condition: further, General: &logical.GeneralJoin{Mark: &mark}}
	r, err := b.joinMany(test, op, left, right)
	return r, mark.Ref(), err
}
