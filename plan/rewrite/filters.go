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
		left := slices.DeleteFunc(conditions, func(c *pb.Expr) bool { return movable(c) && p.push(n.Input(), c) })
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
		pb.Expr_OP_AND, pb.Expr_OP_OR, pb.Expr_OP_NOT, pb.Expr_OP_IN, pb.Expr_OP_LIKE, pb.Expr_OP_ILIKE:
	default:
		return false
	}
	return !slices.ContainsFunc(e.Arguments, func(argument *pb.Expr) bool { return !movable(argument) })
}

// pusher moves one condition.
type pusher struct {
	earlier map[string]bool
	// stored is set below an operator that stores the rows.
	stored bool
}

// push applies a condition on n's output below the lowest stateful nodes that let it pass, and reports whether there were any.
func (p pusher) push(n *logical.Node, condition *pb.Expr) (pushed bool) {
	for i, input := range n.Inputs {
		moved, stored := n.Op.PassFilter(i, condition)
		if moved == nil || !logical.ReadsOnly(moved, input.Columns()) {
			continue
		}
		below := pusher{earlier: p.earlier, stored: p.stored || stored}
		if below.push(input, moved) {
			pushed = true
		} else if n.Op.State() != logical.Stateless && below.mayFilter(input, moved) {
			n.Inputs[i], pushed = filtered(input, moved), true
		}
	}
	return pushed
}

// mayFilter keeps a replacement's new condition above the state, since it must also be tried on the rows that were stored before.
func (p pusher) mayFilter(n *logical.Node, condition *pb.Expr) bool {
	if !p.stored || p.earlier == nil {
		return true
	}
	columns := n.Columns()
	return p.earlier[logical.Text(condition, func(id logical.ID) string { return columns[logical.Index(columns, id)].Name })]
}

// filtered returns a node that gives those of n's rows which meet a condition.
func filtered(n *logical.Node, condition *pb.Expr) *logical.Node {
	if filter, ok := n.Op.(*logical.Filter); ok && filter.Condition != nil {
		filter.Condition = logical.And([]*pb.Expr{filter.Condition, condition})
		return n
	}
	return n.Then(&logical.Filter{Condition: condition})
}
