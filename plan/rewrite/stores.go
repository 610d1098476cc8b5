package rewrite

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// markBestRows finds the tables that have the first row of each of a stream's partitions, and keep it for ever.
func markBestRows(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if over, ok := n.Op.(*logical.Over); ok && n.Table {
			spec := over.Spec
			firstOnly := spec.ByPosition && spec.LimitBy == pb.Ranking_RANKING_ROW_NUMBER && spec.Limit == 1
			keyedByPartition := slices.EqualFunc(over.Keys, over.Partition, func(a, b logical.Column) bool { return a.ID == b.ID })
			spec.BestRow = firstOnly && keyedByPartition && spec.OfStream && spec.TtlMs == 0
		}
		return n
	})
}

// markFinalInputs tells a top-N when no row of its table is ever replaced or deleted. It then stores only the best rows.
func markFinalInputs(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if over, ok := n.Op.(*logical.Over); ok && over.Spec.Limit > 0 && n.Input().Table {
			over.Spec.FinalInput = origin(&n.Inputs[0], false).Op.Retractions() == logical.NeverReplaces
		}
		return n
	})
}

// forgetClosedWindows has an EMIT FINAL aggregate drop each time window as it closes, if another node has the query's result.
func forgetClosedWindows(root *logical.Node, options Options) *logical.Node {
	if root.Table && !options.Queryable {
		return root // A replacement may make the aggregate's store the one that pull queries read.
	}
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		a, ok := n.Op.(*logical.Aggregate)
		if ok && a.EmitFinal && !n.Queryable && a.Window.GetKind() != pb.WindowKind_WINDOW_KIND_SESSION {
			a.Window = proto.CloneOf(a.Window)
			a.Window.RetentionMs = a.Window.SizeMs + a.Window.GraceMs
		}
		return n
	})
}
