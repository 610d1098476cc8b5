package rewrite

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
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
		latest := &logical.Latest{Keys: scan.Keys, WindowKeys: bounds, TTL: scan.TTL, WindowRetention: scan.WindowRetention}
		if scan.WindowRetention > 0 {
			latest.Window = keptAfterEnd(scan.Source.Topic.Window, scan.WindowRetention)
		}
		return withEqualKeys(n, scan.Keys).Then(latest)
	})
}

// keptAfterEnd returns a window whose own retention, which counts from its start, lasts at least that long after its end.
func keptAfterEnd(w *pb.Window, retention int64) *pb.Window {
	const longestClockChange = 24 * 60 * 60 * 1000
	kept := proto.CloneOf(w)
	if kept.RetentionMs = max(retention+w.SizeMs, retention); w.TimeZone != "" {
		kept.RetentionMs = max(kept.RetentionMs+longestClockChange, kept.RetentionMs)
	}
	return kept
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
