package task

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// requiredConditions returns conditions on a scan's columns, each of which a row must meet to have any effect.
// It follows the rows for as long as they take one way, on which the absence of one changes no other.
func requiredConditions(plan *pb.Plan, scan *pb.Node) (conditions []*pb.Expr) {
	// scanned has, for each column of the current node that is one of the scan's, its index there.
	scanned := map[int32]int32{}
	for i := range int32(len(scan.Columns)) {
		scanned[i] = i
	}
	for from, node := scan, onlyReader(plan, scan); node != nil; from, node = node, onlyReader(plan, node) {
		switch op := node.Operator.(type) {
		case *pb.Node_Filter:
			conditions = appendConditions(conditions, op.Filter.Condition, scanned)
		case *pb.Node_Project:
			scanned = renumbered(scanned, len(node.Columns), func(i int32) int32 { return plannode.InputColumn(node, i) })
		case *pb.Node_StreamTableJoin, *pb.Node_StreamStreamJoin:
			join, left := plannode.Join(node), node.Inputs[0].Node == from.Id
			own, end := join.RightColumns, len(node.Columns)
			if left {
				own, end = join.LeftColumns, end-len(join.RightColumns)
			}
			// Without one of its rows, the other side of an outer join would be padded.
			if join.Kind != pb.JoinKind_JOIN_KIND_INNER && (join.Kind != pb.JoinKind_JOIN_KIND_LEFT || !left) {
				return conditions
			}
			scanned = renumbered(scanned, end, func(i int32) int32 {
				if at := int(i) - (end - len(own)); at >= 0 {
					return own[at]
				}
				return -1
			})
		case *pb.Node_ShuffleWrite, *pb.Node_ShuffleRead, *pb.Node_Latest, *pb.Node_Materialize, *pb.Node_Union, *pb.Node_Explode:
		default:
			return conditions
		}
	}
	return conditions
}

// renumbered follows columns through a node, whose first count columns come from those that input returns.
func renumbered(scanned map[int32]int32, count int, input func(int32) int32) map[int32]int32 {
	next := map[int32]int32{}
	for i := range int32(count) {
		if column, ok := scanned[input(i)]; ok {
			next[i] = column
		}
	}
	return next
}

// appendConditions adds each ANDed part of e that reads only the scan's columns, and whose answer for a row never changes.
func appendConditions(conditions []*pb.Expr, e *pb.Expr, scanned map[int32]int32) []*pb.Expr {
	if e.GetOp() == pb.Expr_OP_AND {
		for _, part := range e.Arguments {
			conditions = appendConditions(conditions, part, scanned)
		}
		return conditions
	}
	usable := e != nil && !expr.Volatile(e)
	e = expr.Rewrite(e, func(e *pb.Expr) *pb.Expr {
		if e.Op != pb.Expr_OP_COLUMN {
			return e
		}
		column, ok := scanned[e.Index]
		usable = usable && ok
		return &pb.Expr{Op: e.Op, Type: e.Type, Index: column}
	})
	if !usable {
		return conditions
	}
	return append(conditions, e)
}

// onlyReader returns the node that takes a node's rows, or nil if there are several.
func onlyReader(plan *pb.Plan, of *pb.Node) (reader *pb.Node) {
	write := of.GetShuffleWrite()
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			reads := slices.DeleteFunc(slices.Clone(node.Inputs), func(input *pb.Port) bool { return input.Node != of.Id })
			readsShuffle := write != nil && node.GetShuffleRead() != nil && node.GetShuffleRead().Shuffle == write.Shuffle
			if len(reads) == 0 && !readsShuffle {
				continue
			}
			if reader != nil || len(reads) > 1 {
				return nil
			}
			reader = node
		}
	}
	return reader
}
