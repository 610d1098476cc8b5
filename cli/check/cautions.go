package check

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// cautions lists where a plan follows ksqlDB, and so may surprise those who know standard SQL.
func cautions(fragments ...*pb.Fragment) []string {
	r := &remarks{}
	for _, fragment := range fragments {
		nodes := map[uint32]*pb.Node{}
		for _, n := range fragment.Nodes {
			if nodes[n.Id] = n; len(n.Inputs) == 0 {
				continue
			}
			input := nodes[n.Inputs[0].Node]
			for _, e := range slices.Concat(n.GetProject().GetExpressions(), n.GetExplode().GetArrays(), []*pb.Expr{n.GetFilter().GetCondition()}) {
				r.negations(e, input.Columns)
			}
			r.negations(plannode.Join(n).GetCondition(), n.Columns)
			if a := n.GetAggregate(); a != nil {
				r.groups(a, input.Table && !dropsEmptyGroups(fragment, n))
			}
			if j := n.GetStreamStreamJoin(); j != nil && j.GraceMs == nil && j.Join.Kind != pb.JoinKind_JOIN_KIND_INNER {
				r.add(at("WITHIN"), "an outer join pads a row at once, and gives it again if a match comes later; add GRACE PERIOD to wait for one")
			}
		}
	}
	return r.lines
}

func (r *remarks) negations(e *pb.Expr, columns []*pb.Field) {
	if e.GetOp() == pb.Expr_OP_NOT && compares(e.Arguments[0]) {
		place := func() string { return expr.String(e, lists.Map(columns, (*pb.Field).GetName)) }
		r.add(place, "a comparison with NULL is false, so its NOT is true; add IS NOT NULL to leave such rows out")
	}
	for _, argument := range e.GetArguments() {
		r.negations(argument, columns)
	}
}

// compares reports whether a condition has a part that is false for NULL, where standard SQL has it unknown.
func compares(e *pb.Expr) bool {
	switch e.Op {
	case pb.Expr_OP_EQUAL, pb.Expr_OP_NOT_EQUAL, pb.Expr_OP_LESS, pb.Expr_OP_LESS_EQUAL, pb.Expr_OP_GREATER, pb.Expr_OP_GREATER_EQUAL, pb.Expr_OP_IN:
		return true
	case pb.Expr_OP_AND, pb.Expr_OP_OR:
		return slices.ContainsFunc(e.Arguments, compares)
	default:
		return false
	}
}

func (r *remarks) groups(a *pb.Aggregate, keepsEmpty bool) {
	if !a.NullKeys {
		r.add(at("GROUP BY"), "a result table has no NULL key, so such rows are left out; group by COALESCE to keep them")
	}
	if keepsEmpty {
		r.add(at("GROUP BY"), "a group that loses its last row stays, with a count of 0; add HAVING COUNT(*) > 0 to delete it")
	}
	if slices.ContainsFunc(a.Calls, func(call *pb.AggregateCall) bool { return call.Function == "SUM" }) {
		r.add(at("SUM"), "the sum of no values, or of NULLs alone, is 0")
	}
}

// dropsEmptyGroups reports whether an aggregation is followed by COUNT(*) > 0, as it is in a subquery.
func dropsEmptyGroups(fragment *pb.Fragment, aggregate *pb.Node) bool {
	calls := aggregate.GetAggregate().Calls
	return slices.ContainsFunc(fragment.Nodes, func(n *pb.Node) bool {
		condition := n.GetFilter().GetCondition()
		if condition.GetOp() != pb.Expr_OP_GREATER || n.Inputs[0].Node != aggregate.Id || condition.Arguments[0].Op != pb.Expr_OP_COLUMN {
			return false
		}
		call := int(condition.Arguments[0].Index) - (len(aggregate.Columns) - len(calls))
		return call >= 0 && calls[call].Function == "COUNT"
	})
}
