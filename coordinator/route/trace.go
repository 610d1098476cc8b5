package route

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// origin says what decides the partition of a table's row. The zero value says that this is not known.
type origin struct {
	// keys lists the table's key columns in the order in which they are hashed, and fields has their types.
	keys   []int
	fields []*pb.Field
	// serde is the key of the source topic, or nil behind a shuffle.
	serde *pb.Serde
	// kafkaHash is that of the shuffle.
	kafkaHash bool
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
	// at has the column of n that holds each key column, or plannode.Unknown.
	n, at := table, slices.Clone(keys)
	for ; len(n.Inputs) > 0; n = find(n.Inputs[0].Node) {
		for i, column := range at {
			at[i] = plannode.InputColumn(n, column)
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
		write := shuffleWrite(plan, n.GetShuffleRead().GetShuffle())
		hashed, o.kafkaHash = write.GetKeys(), write.GetKafkaHash()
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

func shuffleWrite(plan *pb.Plan, shuffle uint32) *pb.ShuffleWrite {
	for _, n := range plan.Fragments[plan.Shuffles[shuffle].FromFragment].Nodes {
		if write := n.GetShuffleWrite(); write != nil && write.Shuffle == shuffle {
			return write
		}
	}
	return nil
}
