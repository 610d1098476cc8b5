package upgrade

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// mayLack reports whether the rows that are already in a shuffle can do without the values that the new plan adds to it.
//
// A table's rows are no worse off than those in the stores after the shuffle, which have their own checks.
// A stream's must come out as the old plan would have written them: NULL in the new columns, and otherwise the same.
func (u *upgrade) mayLack(write *pb.Node, added []value) bool {
	if write.Table {
		return true
	}
	l := u.next
	lacks := func(v value) bool {
		sources := map[int]bool{}
		l.reach(sources, v)
		return slices.ContainsFunc(added, func(a value) bool { return sources[a.id] })
	}
	for _, fragment := range l.plan.Fragments[l.plan.Shuffles[write.GetShuffleWrite().Shuffle].ToFragment:] {
		if slices.ContainsFunc(fragment.Nodes, func(n *pb.Node) bool { return u.isMisled(n, lacks) }) {
			return false
		}
	}
	return true
}

// isMisled reports whether a node would make anything but a new column's NULL of a value that a row lacks.
func (u *upgrade) isMisled(n *pb.Node, lacks func(value) bool) bool {
	l := u.next
	reads := func(in []value, exprs ...*pb.Expr) bool {
		return slices.ContainsFunc(exprs, func(e *pb.Expr) bool {
			return e != nil && slices.ContainsFunc(logical.Reads(e), func(id logical.ID) bool { return lacks(in[id]) })
		})
	}
	switch op := n.Operator.(type) {
	case *pb.Node_Filter:
		return reads(l.input(n, 0), op.Filter.Condition)
	case *pb.Node_Explode:
		return reads(l.input(n, 0), op.Explode.Arrays...)
	case *pb.Node_Project:
		in := l.input(n, 0)
		return slices.ContainsFunc(op.Project.Expressions, func(e *pb.Expr) bool {
			return reads(in, e) && !isNullWith(e, func(column int32) bool { return lacks(in[column]) })
		})
	case *pb.Node_Sink:
		earlier := len(u.old.input(u.old.fixed[slices.Index(l.fixed, n)], 0))
		in := l.input(n, 0)
		return slices.ContainsFunc(in[:min(earlier, len(in))], lacks)
	}
	return reads(l.output(n), plannode.Join(n).GetCondition())
}

// isNullWith reports whether an expression is sure to be NULL when some columns are.
func isNullWith(e *pb.Expr, null func(column int32) bool) bool {
	if e.Op == pb.Expr_OP_COLUMN {
		return null(e.Index)
	}
	return expr.PassesNull(e) && slices.ContainsFunc(e.Arguments, func(argument *pb.Expr) bool { return isNullWith(argument, null) })
}
