package plannode

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Unknown stands for a column that cannot be followed through a node.
const Unknown int32 = -1

// InputColumn returns the column of a node's first input that an output column equals, or Unknown.
// It serves to find what placed a row in its task. The other side of a join is partitioned like the first.
func InputColumn(n *pb.Node, column int32) int32 {
	follow := Of(n).inputColumn
	if follow == nil || column == Unknown {
		return Unknown
	}
	return follow(n, column)
}

// Join returns what the joins on equal keys share, or nil for any other node.
func Join(n *pb.Node) *pb.Join {
	switch op := n.GetOperator().(type) {
	case *pb.Node_StreamTableJoin:
		return op.StreamTableJoin.GetJoin()
	case *pb.Node_StreamStreamJoin:
		return op.StreamStreamJoin.GetJoin()
	case *pb.Node_TableTableJoin:
		return op.TableTableJoin.GetJoin()
	case *pb.Node_GeneralJoin:
		return op.GeneralJoin.GetJoin()
	}
	return nil
}

// LooksUp reports whether a node joins a stream with a table.
func LooksUp(n *pb.Node) bool {
	return n.GetStreamTableJoin() != nil || n.GetGeneralJoin() != nil && !n.Table
}

func noColumn(*pb.Node, int32) int32 { return Unknown }

func sameColumn(_ *pb.Node, column int32) int32 { return column }

// unionColumn follows tables. They are stored in the union's own fragment only if the same columns have placed them all.
func unionColumn(n *pb.Node, column int32) int32 {
	if n.Table {
		return column
	}
	return Unknown
}

func projectedColumn(n *pb.Node, column int32) int32 {
	if e := n.GetProject().Expressions[column]; e.Op == pb.Expr_OP_COLUMN {
		return e.Index
	}
	return Unknown
}

func groupKeyColumn(n *pb.Node, column int32) int32 { return at(n.GetAggregate().GetKeys(), column) }

func changedColumn(n *pb.Node, column int32) int32 { return at(n.GetChanges().GetCurrent(), column) }

func joinKeyColumn(n *pb.Node, column int32) int32 { return at(Join(n).GetLeftKeys(), column) }

func leftKeyColumn(n *pb.Node, column int32) int32 {
	return at(n.GetForeignKeyLeft().GetLeftKeys(), column)
}

// streamColumn follows more than the key: with a broadcast table, any of the stream's columns may have placed the row.
func streamColumn(n *pb.Node, column int32) int32 {
	if keys := int32(len(Join(n).GetLeftKeys())); column >= keys {
		return at(Join(n).GetLeftColumns(), column-keys)
	}
	return joinKeyColumn(n, column)
}

// generalColumn follows a side's columns only if the side is never padded. Of the right side's, the join key equals the left's.
func generalColumn(n *pb.Node, column int32) int32 {
	join := Join(n)
	keys, kind := int32(len(join.GetLeftKeys())), join.GetKind()
	right := column - keys - int32(len(join.GetLeftColumns()))
	switch inner := kind == pb.JoinKind_JOIN_KIND_INNER; {
	case column < keys, right < 0 && (inner || kind == pb.JoinKind_JOIN_KIND_LEFT):
		return streamColumn(n, column)
	case right >= 0 && (inner || kind == pb.JoinKind_JOIN_KIND_RIGHT):
		if part := slices.Index(join.RightKeys, at(join.RightColumns, right)); part >= 0 {
			return join.LeftKeys[part]
		}
	}
	return Unknown
}

func at(columns []int32, i int32) int32 {
	if int(i) < len(columns) {
		return columns[i]
	}
	return Unknown
}
