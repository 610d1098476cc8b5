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
	logical.Each(root, func(n *logical.Node) {
		for _, column := range n.Columns() {
			h.lastID = max(h.lastID, column.ID)
		}
	})
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if n.Table && n.Op.RowWise() {
			n.Op.RewriteExpressions(func(e *pb.Expr) *pb.Expr { return h.replace(n, e) })
		}
		for i, input := range n.Inputs {
			if input.Table && !n.Op.RowWise() && n.Op.Updates(i)&logical.OldRows != 0 {
				h.storeModuleCalls(&n.Inputs[i])
			}
		}
		return n
	})
}

type hoister struct{ lastID logical.ID }

// storeModuleCalls does the same for WebAssembly in the nodes that lead to a table whose old rows an
// operator such as an aggregate takes back. A second call may read another time, or pass a limit that the first did not.
//
// Each whole expression is computed where it stands, so a function sees no row that a WHERE or a CASE keeps from it.
func (h *hoister) storeModuleCalls(at **logical.Node) {
	for ; (*at).Op.RowWise(); at = &(*at).Inputs[0] {
		n := *at
		if n.Op.Retractions() != logical.PassesRetractions {
			continue
		}
		n.Op.RewriteExpressions(func(e *pb.Expr) *pb.Expr {
			if name := moduleCall(e); name != "" {
				return store(&n.Inputs[0], h.output(name, e)).Ref()
			}
			return e
		})
	}
	// An aggregate would compute a group's old result again, from its old state.
	if op, ok := (*at).Op.(*logical.Aggregate); ok && op.Retractions() == logical.Retracts &&
		slices.ContainsFunc(op.Calls, func(call *pb.AggregateCall) bool { return call.Definition != nil }) {
		startStore(at)
	}
}

// moduleCall returns the name of a WebAssembly function that e calls, if there is one.
func moduleCall(e *pb.Expr) (name string) {
	expr.Walk(e, func(e *pb.Expr) bool {
		if name == "" {
			name = e.GetDefinition().GetName()
		}
		return name == ""
	})
	return name
}

func (h *hoister) output(function string, e *pb.Expr) logical.Output {
	h.lastID++
	return logical.Output{Column: logical.Column{ID: h.lastID, Name: function + "()", Type: expr.TypeOf(e)}, Expr: e}
}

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
	computed := h.output(e.Name, e)
	for ; (*at).Op.RowWise() && logical.ReadsOnly(e, (*at).Input().Columns()); at = &(*at).Inputs[0] {
		if project, ok := (*at).Op.(*logical.Project); ok && project.StoreBy != nil {
			break
		} else if ok {
			project.Outputs = append(project.Outputs, logical.Output{Column: computed.Column, Expr: computed.Ref()})
		}
	}
	return store(at, computed)
}

// store adds a column to a table, in a projection whose rows are stored.
func store(at **logical.Node, computed logical.Output) logical.Column {
	project, ok := (*at).Op.(*logical.Project)
	if !ok || project.StoreBy == nil || !logical.ReadsOnly(computed.Expr, (*at).Input().Columns()) {
		project = startStore(at)
	}
	project.Outputs = append(project.Outputs, computed)
	return computed.Column
}

// startStore has a table's rows stored from here on, with whatever is added to the projection that it returns.
func startStore(at **logical.Node) *logical.Project {
	key := passKey(*at)
	project := &logical.Project{Outputs: logical.Pass((*at).Columns()), StoreBy: key}
	*at = (*at).Then(project)
	return project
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
