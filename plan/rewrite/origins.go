package rewrite

import "github.com/sluice-sql/sluice/plan/logical"

// skipOrigins spares an aggregation of a general join the shuffle and the store that put each result's changes in order.
// It adds and takes back rows whatever their keys, and each retraction follows its own row from the same task.
func skipOrigins(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if _, ok := n.Op.(*logical.Aggregate); !ok {
			return n
		}
		at := &n.Inputs[0]
		for (*at).Op.RowWise() && (*at).Op.Retractions() == logical.PassesRetractions {
			at = &(*at).Inputs[0]
		}
		if table, ok := (*at).Op.(*logical.Materialize); ok && table.Origin != nil && table.Window == nil {
			if _, ok := (*at).Input().Op.(*logical.Join); ok {
				*at = (*at).Input()
			}
		}
		return n
	})
}
