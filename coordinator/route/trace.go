package route

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// origin says what decides the partition of a table's row. The zero value says that this is not known.
type origin struct {
	// keys lists the table's key columns in the order in which they are hashed, and fields has their types.
	keys   []int
	fields []*pb.Field
	// serde is the key of the source topic, or nil behind a shuffle.
	serde *pb.Serde
}

// trace follows a table's key columns back through their fragment, to where its rows come in.
func trace(plan *pb.Plan) origin {
	nodes := plan.Fragments[plan.GetMaterialization().GetFragment()].Nodes
	find := func(id uint32) *pb.Node {
		return nodes[slices.IndexFunc(nodes, func(n *pb.Node) bool { return n.Id == id })]
	}
	table := find(plan.GetMaterialization().GetNode())
	keys := table.GetMaterialize().GetKeys()
	for i := range table.GetAggregate().GetKeys() {
		keys = append(keys, int32(i))
	}
	// at has the column of n that holds each key column, or -1.
	n, at := table, slices.Clone(keys)
	for ; len(n.Inputs) > 0; n = find(n.Inputs[0].Node) {
		for i, column := range at {
			at[i] = inputColumn(n, column)
		}
	}
	var o origin
	var hashed []int32
	if scan := n.GetScan(); scan != nil {
		o.serde = scan.Topic.Key
		for i := range o.serde.GetColumns() {
			hashed = append(hashed, int32(slices.IndexFunc(scan.Columns, func(c *pb.ScanColumn) bool {
				return c.Part == pb.ScanColumn_PART_KEY && int(c.Index) == i
			})))
		}
	} else {
		hashed = shuffleKeys(plan, n.GetShuffleRead().GetShuffle())
	}
	for _, column := range hashed {
		key := slices.Index(at, column)
		if column < 0 || key < 0 || !proto.Equal(n.Columns[column].Type, table.Columns[keys[key]].Type) {
			return origin{}
		}
		o.keys, o.fields = append(o.keys, key), append(o.fields, n.Columns[column])
	}
	if len(o.keys) == 0 {
		return origin{}
	}
	return o
}

// inputColumn returns the column of a node's first input that an output column equals, or -1.
// The other side of a join is partitioned like the first.
func inputColumn(n *pb.Node, column int32) int32 {
	var keys []int32
	switch op := n.Operator.(type) {
	case *pb.Node_Filter, *pb.Node_Materialize:
		return column
	case *pb.Node_Project:
		if column >= 0 && op.Project.Expressions[column].Op == pb.Expr_OP_COLUMN {
			return op.Project.Expressions[column].Index
		}
	case *pb.Node_Aggregate:
		keys = op.Aggregate.Keys
	case *pb.Node_StreamTableJoin:
		// With a broadcast table, any of the stream's columns may be what placed the row.
		keys = slices.Concat(op.StreamTableJoin.Join.GetLeftKeys(), op.StreamTableJoin.Join.GetLeftColumns())
	case *pb.Node_StreamStreamJoin:
		keys = op.StreamStreamJoin.Join.GetLeftKeys()
	case *pb.Node_TableTableJoin:
		keys = op.TableTableJoin.Join.GetLeftKeys()
	case *pb.Node_ForeignKeyLeft:
		keys = op.ForeignKeyLeft.LeftKeys
	}
	if column >= 0 && int(column) < len(keys) {
		return keys[column]
	}
	return -1
}

func shuffleKeys(plan *pb.Plan, shuffle uint32) []int32 {
	for _, n := range plan.Fragments[plan.Shuffles[shuffle].FromFragment].Nodes {
		if write := n.GetShuffleWrite(); write != nil && write.Shuffle == shuffle {
			return write.Keys
		}
	}
	return nil
}
