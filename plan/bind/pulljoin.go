package bind

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// pullJoin binds a join of a pull query, which takes any two inputs and any condition.
func (b *binder) pullJoin(sc *scope, join *syntax.Join, left, right relation) (relation, error) {
	if err := sc.checkQualifiers(join.On); err != nil {
		return left, err
	}
	on, err := b.in(sc, "ON").condition(join.On)
	if err != nil {
		return left, err
	}
	op := &logical.HashJoin{Kind: joinKinds[join.Kind]}
	if within := join.Within; within != nil {
		if !logical.HasEventTime(left.node) || !logical.HasEventTime(right.node) {
			return left, syntax.Errorf(within, "WITHIN is only for a join of two streams").Suggest("remove it, or compare time columns in ON")
		}
		op.Within = &pb.HashJoin_Within{BeforeMs: within.Before.Millis, AfterMs: within.After.Millis}
	}
	conditions := logical.Conjuncts(on)
	if left.window == nil || right.window == nil || relatesWindows(on, left, right) {
		return relation{node: b.hashJoin(op, left.node, right.node, conditions)}, nil
	}
	// As in any join, the window is part of a windowed source's key.
	r, project := relation{window: left.window, bounds: b.newBounds()}, &logical.Project{}
	for i, bound := range r.bounds {
		both := []*pb.Expr{left.bounds[i].Ref(), right.bounds[i].Ref()}
		either, _ := expr.Call("COALESCE", both) // It cannot fail on two BIGINTs.
		// Windows of different lengths may share their start.
		if i < windowKeys(left.window) || !alike(left.window, right.window) {
			conditions = append(conditions, mustBinary(pb.Expr_OP_EQUAL, both[0], both[1]))
		}
		project.Outputs = append(project.Outputs, logical.Output{Column: bound, Expr: either})
	}
	joined := b.hashJoin(op, left.node, right.node, conditions)
	project.Outputs = append(project.Outputs, logical.Pass(joined.Columns())...)
	r.node = joined.Then(project)
	return r, nil
}

// hashJoin joins rows where all conditions hold. Equalities between the sides become the key.
func (b *binder) hashJoin(op *logical.HashJoin, left, right *logical.Node, conditions []*pb.Expr) *logical.Node {
	op.Kept = [2][]logical.Column{left.Columns(), right.Columns()}
	keyed := [2]*logical.Project{{Outputs: logical.Pass(op.Kept[0])}, {Outputs: logical.Pass(op.Kept[1])}}
	var further []*pb.Expr
	for _, condition := range conditions {
		halves, ok := joinedBy(condition, op.Kept)
		if !ok {
			further = append(further, condition)
			continue
		}
		for side, half := range halves {
			column := b.newColumn(b.label(half), expr.TypeOf(half))
			op.Keys[side] = append(op.Keys[side], column)
			keyed[side].Outputs = append(keyed[side].Outputs, logical.Output{Column: column, Expr: expr.Key(half)})
		}
	}
	op.Condition = logical.And(further)
	return &logical.Node{Op: op, Inputs: []*logical.Node{left.Then(keyed[0]), right.Then(keyed[1])}}
}

// joinedBy returns the left and the right half of an equality between the sides, in a type whose equal values have equal bytes.
func joinedBy(condition *pb.Expr, sides [2][]logical.Column) (halves [2]*pb.Expr, ok bool) {
	if condition.Op != pb.Expr_OP_EQUAL {
		return halves, false
	}
	for _, half := range condition.Arguments {
		for side, columns := range sides {
			if len(logical.Reads(half)) > 0 && logical.ReadsOnly(half, columns) {
				halves[side] = half
			}
		}
	}
	if halves[0] == nil || halves[1] == nil {
		return halves, false
	}
	t, other := expr.TypeOf(halves[0]), expr.TypeOf(halves[1])
	if t.IsNumber() && other.IsNumber() && !t.Equal(other) {
		t = function.WiderNumber(t, other)
	} else if !t.Equal(other) || t.Contains(types.KindMap) {
		return halves, false
	}
	for side, half := range halves {
		var err error
		if halves[side], err = expr.Coerce(half, t); err != nil {
			return halves, false
		}
	}
	return halves, true
}

// pullMark is markJoin for a pull query.
func (b *binder) pullMark(left, right relation, conditions []*pb.Expr) (relation, *pb.Expr) {
	mark := logical.Output{Column: b.newColumn("MATCHED", types.Boolean), Expr: booleanLiteral(true)}
	right = finalRows(right)
	right = right.then(&logical.Project{Outputs: append(logical.Pass(right.node.Columns()), mark)})
	left.node = b.hashJoin(&logical.HashJoin{Kind: pb.JoinKind_JOIN_KIND_LEFT, FirstMatch: true}, left.node, right.node, conditions)
	return left, isNotNull(mark.Ref())
}
