package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// hoistVolatile turns the volatile parts of a table's filters and projections, such as UUID(), into columns.
// A table's rows pass through those nodes again when they are retracted or pulled, and must come out the same.
//
// The columns are computed before the filters, so that one store serves them all, and a replaced WHERE finds every row in it.
func hoistVolatile(root *logical.Node, _ Options) *logical.Node {
	var h hoister
	logical.Transform(root, func(n *logical.Node) *logical.Node {
		for _, column := range n.Columns() {
			h.lastID = max(h.lastID, column.ID)
		}
		return n
	})
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if n.Table && n.Op.RowWise() {
			n.Op.RewriteExpressions(func(e *pb.Expr) *pb.Expr { return h.replace(n, e) })
		}
		return n
	})
}

type hoister struct{ lastID logical.ID }

// replace returns one of n's expressions with columns for its volatile parts.
// A lambda draws a value for each element, so the whole call that takes it is one part.
func (h *hoister) replace(n *logical.Node, e *pb.Expr) *pb.Expr {
	isVolatileLambda := func(e *pb.Expr) bool { return e.Op == pb.Expr_OP_LAMBDA && expr.Volatile(e) }
	switch {
	case !expr.Volatile(e):
		return e
	case len(e.Arguments) == 0 || slices.ContainsFunc(e.Arguments, isVolatileLambda):
		return h.compute(&n.Inputs[0], e).Ref()
	}
	arguments := lists.Map(e.Arguments, func(argument *pb.Expr) *pb.Expr { return h.replace(n, argument) })
	return expr.WithArguments(e, arguments)
}

// compute gives a node's output a column for e, which is computed as early as its operands allow.
func (h *hoister) compute(at **logical.Node, e *pb.Expr) logical.Column {
	h.lastID++
	column := logical.Column{ID: h.lastID, Name: e.Name + "()", Type: expr.TypeOf(e)}
	computed := logical.Output{Column: column, Expr: e}
	for ; (*at).Op.RowWise() && hasColumns((*at).Input(), logical.Reads(e)); at = &(*at).Inputs[0] {
		project, ok := (*at).Op.(*logical.Project)
		if ok && project.StoreBy != nil {
			project.Outputs = append(project.Outputs, computed)
			return column
		}
		if ok {
			project.Outputs = append(project.Outputs, logical.Output{Column: column, Expr: column.Ref()})
		}
	}
	key := passKey(*at)
	*at = (*at).Then(&logical.Project{Outputs: append(logical.Pass((*at).Columns()), computed), StoreBy: key})
	return column
}

// passKey returns the columns that hold a table's key, in its deletes too. It has the projections that end in n pass on any that they lack.
func passKey(n *logical.Node) []logical.Column {
	if !n.Op.RowWise() {
		return n.Key()
	}
	key := passKey(n.Input())
	project, ok := n.Op.(*logical.Project)
	if !ok {
		return key
	}
	return lists.Map(key, func(part logical.Column) logical.Column {
		for _, output := range project.Outputs {
			if id, bare := logical.ColumnOf(output.Expr); bare && id == part.ID && output.OnDelete {
				return output.Column
			}
		}
		project.Outputs = append(project.Outputs, logical.Pass([]logical.Column{part})...)
		return part
	})
}
