package rewrite

import "github.com/sluice-sql/sluice/plan/logical"

// placeLatest settles which version of a table's row counts, before any other operator sees it.
// The versions of one row may be in any partitions of the topic.
func placeLatest(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		scan, ok := n.Op.(*logical.Scan)
		if !ok || !n.Table {
			return n
		}
		bounds := len(scan.Keys) - len(scan.Source.Topic.GetKey().GetColumns())
		return n.Then(&logical.Latest{Keys: scan.Keys, WindowKeys: bounds, TTL: scan.TTL})
	})
}
