package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// mostConditions is how many ANDed conditions are worth placing one by one.
const mostConditions = 100

// pushFilters moves conditions on a stream below its joins, so that fewer rows are shuffled,
// stored and looked up. A table's filters stay: where they run decides which tombstones appear.
func pushFilters(root *logical.Node, options Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		filter, ok := n.Op.(*logical.Filter)
		if !ok || n.Table || filter.Condition == nil {
			return n
		}
		conditions := logical.Conjuncts(filter.Condition)
		count := len(conditions)
		if count > mostConditions {
			return n
		}
		p := pusher{earlier: options.EarlierFilters}
		left := slices.DeleteFunc(conditions, func(c *pb.Expr) bool { return movable(c) && p.belowJoin(n.Input(), c) })
		if len(left) == 0 {
			return n.Input()
		}
		if len(left) < count {
			filter.Condition = logical.And(left)
		}
		return n
	})
}

// movable reports whether e never fails and gives the same value each time. Only then
// is it unnoticeable that it runs on rows which the join would have dropped or repeated.
func movable(e *pb.Expr) bool {
	switch e.Op {
	case pb.Expr_OP_COERCE:
		if !types.FromProto(e.Arguments[0].Type).IsNumber() {
			return false
		}
	case pb.Expr_OP_MODULO:
		if e.Arguments[1].GetLiteral().GetInteger() <= 0 {
			return false
		}
	case pb.Expr_OP_COLUMN, pb.Expr_OP_LITERAL, pb.Expr_OP_FIELD, pb.Expr_OP_SUBSCRIPT,
		pb.Expr_OP_EQUAL, pb.Expr_OP_NOT_EQUAL, pb.Expr_OP_LESS, pb.Expr_OP_LESS_EQUAL,
		pb.Expr_OP_GREATER, pb.Expr_OP_GREATER_EQUAL, pb.Expr_OP_DISTINCT, pb.Expr_OP_IS_NULL,
		pb.Expr_OP_AND, pb.Expr_OP_OR, pb.Expr_OP_NOT, pb.Expr_OP_IN, pb.Expr_OP_LIKE:
	default:
		return false
	}
	return !slices.ContainsFunc(e.Arguments, func(argument *pb.Expr) bool { return !movable(argument) })
}

// pusher moves one condition.
type pusher struct {
	earlier map[string]bool
	// stored is set below a join that stores the rows.
	stored bool
}

// belowJoin applies a condition on n's output below a join under n, and reports whether it could.
func (p pusher) belowJoin(n *logical.Node, condition *pb.Expr) bool {
	switch op := n.Op.(type) {
	case *logical.Project:
		// Only bare columns are followed, or nested subqueries could double the condition at each level.
		exprs := definitions(op)
		computed := slices.ContainsFunc(logical.Reads(condition), func(id logical.ID) bool { return exprs[id].Op != pb.Expr_OP_COLUMN })
		return !computed && p.belowJoin(n.Input(), logical.Substitute(condition, exprs))
	case *logical.Filter:
		return p.belowJoin(n.Input(), condition)
	case *logical.Join:
		// Every row moves the clock by which a stream-stream join forgets rows and emits
		// padded ones. Only an inner join with the default day of grace does not depend on it.
		both := op.Method == logical.StreamStream && op.Kind == pb.JoinKind_JOIN_KIND_INNER && op.Grace == nil
		p.stored = p.stored || both
		left := (both || op.Method == logical.StreamTable) && p.toSide(n, 0, op.Keys, op.LeftKeys, condition)
		right := both && p.toSide(n, 1, op.Keys, op.RightKeys, condition)
		return left || right
	default:
		return false
	}
}

// toSide filters one input of a join, if that input has all that the condition reads.
func (p pusher) toSide(join *logical.Node, side int, keys, sideKeys []logical.Column, condition *pb.Expr) bool {
	own := map[logical.ID]*pb.Expr{}
	for i, key := range keys {
		own[key.ID] = sideKeys[i].Ref()
	}
	condition = logical.Substitute(condition, own)
	input := join.Inputs[side]
	columns := input.Columns()
	if slices.ContainsFunc(logical.Reads(condition), func(id logical.ID) bool { return logical.Index(columns, id) < 0 }) {
		return false
	}
	if p.belowJoin(input, condition) {
		return true
	}
	if p.stored && p.earlier != nil && !p.earlier[logical.Text(condition, func(id logical.ID) string { return columns[logical.Index(columns, id)].Name })] {
		return false // it must also be tried on the rows that were stored before
	}
	if filter, ok := input.Op.(*logical.Filter); ok && filter.Condition != nil {
		filter.Condition = logical.And([]*pb.Expr{filter.Condition, condition})
	} else {
		join.Inputs[side] = input.Then(&logical.Filter{Condition: condition})
	}
	return true
}

// definitions maps a projection's columns to their expressions.
func definitions(project *logical.Project) map[logical.ID]*pb.Expr {
	exprs := make(map[logical.ID]*pb.Expr, len(project.Outputs))
	for _, output := range project.Outputs {
		exprs[output.ID] = output.Expr
	}
	return exprs
}
