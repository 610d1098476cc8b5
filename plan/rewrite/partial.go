package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// aggregatePartials aggregates a stream on both sides of its shuffle, so that one row crosses
// for each key, window and commit. That skips updates, so the query must allow merging them.
// Sessions are left whole: which one a row belongs to depends on the rows of other tasks.
// So does whether a group with a TTL had expired before a row came.
func aggregatePartials(root *logical.Node, options Options) *logical.Node {
	if !options.MergeUpdates || options.WholeAggregates {
		return root
	}
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		final, ok := n.Op.(*logical.Aggregate)
		if !ok || n.EveryUpdate || final.TTL > 0 || final.Window.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
			return n
		}
		shuffle := n.Input()
		if _, ok := shuffle.Op.(*logical.Shuffle); !ok || shuffle.Table || slices.ContainsFunc(final.Calls, dependsOnOrder) {
			return n
		}
		partial := *final
		partial.Phase, final.Phase = pb.Aggregate_PHASE_PARTIAL, pb.Aggregate_PHASE_FINAL
		partial.EmitFinal = false
		shuffle.Inputs[0] = shuffle.Input().Then(&partial)
		return n
	})
}

func dependsOnOrder(call *pb.AggregateCall) bool { return !expr.OrderFree(call) }
