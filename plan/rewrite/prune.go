package rewrite

import (
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// pruneColumns removes the columns that nothing reads, so they are never decoded, shuffled or stored.
func pruneColumns(root *logical.Node, _ Options) *logical.Node {
	prune(root, columnSet{}.with(root.Columns()))
	return root
}

type columnSet map[logical.ID]bool

func (s columnSet) with(columns []logical.Column) columnSet {
	for _, c := range columns {
		s[c.ID] = true
	}
	return s
}

func (s columnSet) reading(exprs ...*pb.Expr) columnSet {
	for _, e := range exprs {
		for _, id := range logical.Reads(e) {
			s[id] = true
		}
	}
	return s
}

// among returns the columns that are in the set.
func (s columnSet) among(columns []logical.Column) []logical.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c logical.Column) bool { return !s[c.ID] })
}

// prune narrows n to the needed columns, as far as its operator can. It owns needed.
func prune(n *logical.Node, needed columnSet) {
	switch op := n.Op.(type) {
	case *logical.Scan:
		op.Columns = slices.DeleteFunc(op.Columns, func(c logical.ScanColumn) bool {
			return !needed[c.ID] && (op.Time == nil || op.Time.ID != c.ID)
		})
	case *logical.Filter:
		prune(n.Input(), needed.reading(op.Condition))
	case *logical.Project:
		op.Outputs = slices.DeleteFunc(op.Outputs, func(o logical.Output) bool { return !needed[o.ID] })
		below := columnSet{}
		for _, output := range op.Outputs {
			below.reading(output.Expr)
		}
		prune(n.Input(), below)
	case *logical.Explode:
		prune(n.Input(), needed.reading(op.Arrays...))
	case *logical.Union:
		for _, input := range n.Inputs {
			prune(input, maps.Clone(needed))
		}
	case *logical.Materialize:
		prune(n.Input(), needed.with(op.Keys))
	case *logical.Aggregate:
		below := columnSet{logical.Accumulators.ID: true}.with(op.Keys)
		for _, call := range op.Calls {
			below.reading(call.Arguments...)
		}
		prune(n.Input(), below)
	case *logical.Join:
		needed.reading(op.Condition)
		op.LeftColumns, op.RightColumns = needed.among(op.LeftColumns), needed.among(op.RightColumns)
		prune(n.Inputs[0], columnSet{}.with(op.LeftColumns).with(op.LeftKeys).with(op.Keys))
		prune(n.Inputs[1], columnSet{}.with(op.RightColumns).with(op.RightKeys))
	case *logical.Shuffle:
		sent := needed.with(op.Keys).among(n.Input().Columns())
		prune(n.Input(), needed)
		if len(n.Input().Columns()) > len(sent) {
			n.Inputs[0] = n.Input().Then(&logical.Project{Outputs: logical.Pass(sent)})
		}
	default:
		prune(n.Input(), needed)
	}
}

// mergeProjections removes the projections that only pick columns, where they
// change nothing or where the projection above them can pick for itself.
func mergeProjections(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		outer, ok := n.Op.(*logical.Project)
		if !ok {
			return n
		}
		if inner, ok := n.Input().Op.(*logical.Project); ok && !slices.ContainsFunc(inner.Outputs, computes) {
			picked := definitions(inner)
			for i, output := range outer.Outputs {
				outer.Outputs[i].Expr = logical.Substitute(output.Expr, picked)
			}
			outer.Rekeys = outer.Rekeys || inner.Rekeys
			n.Inputs[0] = n.Input().Input()
		}
		if !outer.Rekeys && slices.EqualFunc(outer.Outputs, n.Input().Columns(), passesOn) {
			return n.Input()
		}
		return n
	})
}

func computes(output logical.Output) bool { return output.Expr.Op != pb.Expr_OP_COLUMN }

func passesOn(output logical.Output, column logical.Column) bool {
	id, ok := logical.ColumnOf(output.Expr)
	return ok && id == column.ID && output.ID == column.ID
}
