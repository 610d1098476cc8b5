package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
)

// placeLatest settles which version of a table's row counts, before any other operator sees it.
// The versions of one row may be in any partitions of the topic.
func placeLatest(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		scan, ok := n.Op.(*logical.Scan)
		if !ok || !n.Table {
			return n
		}
		bounds := len(scan.Keys) - len(scan.Source.Topic.GetKey().GetColumns())
		return withEqualKeys(n, scan.Keys).Then(&logical.Latest{Keys: scan.Keys, WindowKeys: bounds, TTL: scan.TTL})
	})
}

// withEqualKeys gives a table's equal keys equal bytes. Most types have them already, and get no step.
func withEqualKeys(table *logical.Node, keys []logical.Column) *logical.Node {
	outputs := logical.Pass(table.Columns())
	for i, output := range outputs {
		if logical.Index(keys, output.ID) >= 0 {
			outputs[i].Expr = expr.Key(output.Expr)
		}
	}
	if !slices.ContainsFunc(outputs, computes) {
		return table
	}
	return table.Then(&logical.Project{Outputs: outputs})
}
