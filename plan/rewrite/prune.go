package rewrite

import (
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// keepLookups has a replacement go on storing the columns of a table that a shuffled stream has been looking up.
// The stream's rows on their way may have to finish as the replaced plan has them.
func keepLookups(root *logical.Node, options Options) *logical.Node {
	earlier := options.EarlierLookups
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if join, ok := n.Op.(*logical.Join); ok && join.Method == logical.StreamTable && join.General == nil && len(earlier) > 0 {
			join.Kept = slices.DeleteFunc(slices.Clone(join.RightColumns), func(c logical.Column) bool { return !slices.Contains(earlier[0], c.Name) })
			earlier = earlier[1:]
		}
		return n
	})
}

// pruneColumns removes the columns that nothing reads, so they are never decoded, shuffled or stored.
func pruneColumns(root *logical.Node, _ Options) *logical.Node {
	logical.Walk(root, logical.ColumnSet{}.Add(root.Columns()), prune, narrowShuffle)
	return root
}

// prune narrows n to the needed columns, and returns those that it needs of each input.
func prune(n *logical.Node, needed logical.ColumnSet) []logical.ColumnSet {
	n.Op.Prune(needed)
	reads := make([]logical.ColumnSet, len(n.Inputs))
	for i := range reads {
		reads[i] = n.Op.Reads(i, maps.Clone(needed))
	}
	return reads
}

// narrowShuffle keeps out of a shuffle the columns that its input could not drop.
func narrowShuffle(n *logical.Node, needed logical.ColumnSet, _ []struct{}) struct{} {
	if _, ok := n.Op.(*logical.Shuffle); ok {
		columns := n.Input().Columns()
		if sent := n.Op.Reads(0, needed).Among(columns); len(sent) < len(columns) {
			n.Inputs[0] = n.Input().Then(&logical.Project{Outputs: logical.Pass(sent)})
		}
	}
	return struct{}{}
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
			picked := inner.Definitions()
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
