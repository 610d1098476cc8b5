package rewrite

import (
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var batchPasses = []pass{
	foldConstants,
	takeFinalRows,
	sinkFilters,
	planJoins, // after sinkFilters, which finds the reads that are lookups
	keepOrder,
	pruneColumns,
	mergeProjections,
}

// Batch is Apply for a pull query that one worker computes. Its tree gets no shuffles, and no
// changes leave a node: one that is Queryable gives the rows that it stores after its last input.
func Batch(root *logical.Node) *logical.Node {
	for _, run := range batchPasses {
		root = run(root, Options{})
	}
	return root
}

// takeFinalRows has each operator that computes a table give only its final rows.
func takeFinalRows(root *logical.Node, options Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		switch op := n.Op.(type) {
		case *logical.Scan:
			if !n.Table {
				return n
			}
			n = placeLatest(n, options).Then(&logical.Materialize{Keys: op.Keys, TTL: op.TTL})
		case *logical.Changes:
			// It takes each change to the store below it, in place of the final rows.
			n.Input().Queryable = false
			provideUpdates(&n.Inputs[0], op.Updates(0))
		case *logical.Over:
			op.Spec.AtEnd, op.RowID, op.Keys, n.Table = true, nil, nil, false
		case *logical.Aggregate:
			if op.NullKeys = true; op.Window == nil {
				return summarized(n, op)
			}
			// No record is late and no window expires.
			op.Window, op.EmitFinal = proto.CloneOf(op.Window), false
			op.Window.GraceMs, op.Window.RetentionMs = plannode.Forever, 0
		default:
			n.Table = false
			return n
		}
		n.Queryable = true
		return n
	})
}

// summarized computes groups by sorting, which is quicker than a store once they outgrow memory.
func summarized(n *logical.Node, groups *logical.Aggregate) *logical.Node {
	summary := logical.Summary{Groups: groups, Outputs: lists.Map(n.Columns(), func(c logical.Column) *pb.Expr { return c.Ref() })}
	return &logical.Node{Op: &logical.Summarize{Summary: summary, Results: n.Columns()}, Inputs: n.Inputs}
}
