package task

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// nodeColumn is one column of a node's output.
type nodeColumn struct {
	node   uint32
	column int32
}

// keyColumns has the columns from which a plan computes the key of a group, a join or a sink.
type keyColumns struct {
	plan   *pb.Plan
	marked map[nodeColumn]bool
	// writers has the ShuffleWrite of each shuffle.
	writers map[uint32]*pb.Node
}

func findKeyColumns(plan *pb.Plan) map[nodeColumn]bool {
	k := keyColumns{plan, map[nodeColumn]bool{}, map[uint32]*pb.Node{}}
	// Upstream nodes come first, so a shuffle's writer is known before a key leads to it.
	for _, fragment := range plan.Fragments {
		for _, n := range fragment.Nodes {
			if write := n.GetShuffleWrite(); write != nil {
				k.writers[write.Shuffle] = n
			}
			k.markInput(n, 0, slices.Concat(n.GetAggregate().GetKeys(), n.GetOver().GetPartition(), plannode.Join(n).GetLeftKeys(),
				n.GetForeignKeyLeft().GetForeignKeys(), n.GetForeignKeySubscribe().GetForeignKeys())...)
			k.markInput(n, 1, plannode.Join(n).GetRightKeys()...)
			for column := range n.GetSink().GetTopic().GetKey().GetColumns() {
				k.markInput(n, 0, int32(column))
			}
		}
	}
	return k.marked
}

// markInput marks columns of a node's input, and those that they come from.
func (k keyColumns) markInput(n *pb.Node, input int, columns ...int32) {
	for _, column := range columns {
		port := n.Inputs[input]
		if at := (nodeColumn{port.Node, column}); port.Output == 0 && !k.marked[at] {
			k.marked[at] = true
			k.markOrigins(findNode(k.plan, port.Node), column)
		}
	}
}

func (k keyColumns) markOrigins(n *pb.Node, column int32) {
	switch op := n.GetOperator().(type) {
	case *pb.Node_Project:
		k.markOperands(n, op.Project.Expressions[column])
	case *pb.Node_Explode:
		if array := int(column) - (len(n.Columns) - len(op.Explode.Arrays)); array >= 0 {
			k.markOperands(n, op.Explode.Arrays[array])
		} else {
			k.markInput(n, 0, column)
		}
	case *pb.Node_Over:
		if int(column) < len(op.Over.Columns) {
			k.markInput(n, 0, op.Over.Columns[column])
		}
	case *pb.Node_ShuffleRead:
		if writer := k.writers[op.ShuffleRead.Shuffle]; writer != nil {
			k.markInput(writer, 0, column)
		}
	case *pb.Node_Filter, *pb.Node_Latest, *pb.Node_Materialize, *pb.Node_Union:
		for input := range n.Inputs {
			k.markInput(n, input, column)
		}
	case *pb.Node_StreamTableJoin, *pb.Node_StreamStreamJoin, *pb.Node_TableTableJoin, *pb.Node_GeneralJoin:
		join := plannode.Join(n)
		left := int(column) - len(join.LeftKeys)
		if right := left - len(join.LeftColumns); right >= 0 && right < len(join.RightColumns) {
			k.markInput(n, 1, join.RightColumns[right])
		} else if left >= 0 && right < 0 {
			k.markInput(n, 0, join.LeftColumns[left])
		}
	}
}

func (k keyColumns) markOperands(n *pb.Node, e *pb.Expr) {
	expr.Walk(e, func(e *pb.Expr) bool {
		if e.Op == pb.Expr_OP_COLUMN {
			k.markInput(n, 0, e.Index)
		}
		return true
	})
}
