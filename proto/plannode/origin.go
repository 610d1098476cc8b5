package plannode

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Origin says what decides the task of a table's row. The zero value says that this is not known.
type Origin struct {
	// Keys lists the table's key columns in the order in which they are hashed, and Fields has their types.
	Keys   []int
	Fields []*pb.Field
	// Serde is the key of the source topic, or nil behind a shuffle.
	Serde *pb.Serde
	// KafkaHash is that of the shuffle.
	KafkaHash bool
}

// TableOrigin returns the Origin of the rows that a plan stores for pull queries.
func TableOrigin(plan *pb.Plan) Origin {
	fragment := plan.Fragments[plan.GetMaterialization().GetFragment()]
	table := nodeIn(fragment, plan.GetMaterialization().GetNode())
	keys := StoredRows(table).GetKeys()
	for i := range table.GetAggregate().GetKeys() {
		keys = append(keys, int32(i))
	}
	o := trace(plan, fragment, table, keys)
	if table.GetMaterialize().GetWindow() != nil && slices.ContainsFunc(o.Keys, func(key int) bool { return key >= len(keys)-2 }) {
		return Origin{} // A key's windows are in several tasks.
	}
	return o
}

// SinkOrigin returns the Origin of the rows that a fragment writes to a table's topic. Its Keys are columns of the Sink's input.
func SinkOrigin(plan *pb.Plan, fragment *pb.Fragment) Origin {
	sink := Sink(fragment)
	keys := make([]int32, KeyColumns(sink.GetSink().GetTopic()))
	for i := range keys {
		keys[i] = int32(i)
	}
	return trace(plan, fragment, nodeIn(fragment, sink.Inputs[0].Node), keys)
}

// KeyColumns returns how many of a Sink's columns make up its records' keys, window bounds included.
func KeyColumns(topic *pb.Topic) int {
	if topic.GetWindow() != nil {
		return len(topic.GetKey().GetColumns()) + 2
	}
	return len(topic.GetKey().GetColumns())
}

func nodeIn(fragment *pb.Fragment, id uint32) *pb.Node {
	return fragment.Nodes[slices.IndexFunc(fragment.Nodes, func(n *pb.Node) bool { return n.Id == id })]
}

// trace follows a table's key columns back through their fragment, to where its rows come in.
func trace(plan *pb.Plan, fragment *pb.Fragment, table *pb.Node, keys []int32) Origin {
	// at has the column of n that holds each key column, or Unknown.
	n, at := table, slices.Clone(keys)
	for ; len(n.Inputs) > 0; n = nodeIn(fragment, n.Inputs[0].Node) {
		for i, column := range at {
			at[i] = InputColumn(n, column)
		}
	}
	var o Origin
	var hashed []int32
	if scan := n.GetScan(); scan != nil {
		o.Serde = scan.Topic.Key
		for i := range o.Serde.GetColumns() {
			hashed = append(hashed, int32(slices.IndexFunc(scan.Columns, func(c *pb.ScanColumn) bool {
				return c.Part == pb.ScanColumn_PART_KEY && int(c.Index) == i
			})))
		}
	} else {
		write := shuffleWrite(plan, n.GetShuffleRead().GetShuffle())
		hashed, o.KafkaHash = write.GetShuffleWrite().GetKeys(), write.GetShuffleWrite().GetKafkaHash()
	}
	for _, column := range hashed {
		key := slices.Index(at, column)
		if column < 0 || key < 0 || !proto.Equal(n.Columns[column].Type, table.Columns[keys[key]].Type) {
			return Origin{}
		}
		o.Keys, o.Fields = append(o.Keys, key), append(o.Fields, n.Columns[column])
	}
	if len(o.Keys) == 0 {
		return Origin{}
	}
	return o
}

// shuffleWrite returns the node that writes a shuffle.
func shuffleWrite(plan *pb.Plan, shuffle uint32) *pb.Node {
	for _, n := range plan.Fragments[plan.Shuffles[shuffle].FromFragment].Nodes {
		if write := n.GetShuffleWrite(); write != nil && write.Shuffle == shuffle {
			return n
		}
	}
	return nil
}

// SourcesOf returns the streams and tables whose rows reach one input of a node, in order of their names.
func SourcesOf(plan *pb.Plan, node uint32, input int32) (sources []string) {
	nodes := map[uint32]*pb.Node{}
	for _, fragment := range plan.GetFragments() {
		for _, n := range fragment.Nodes {
			nodes[n.Id] = n
		}
	}
	var visit func(id uint32)
	visit = func(id uint32) {
		n := nodes[id]
		delete(nodes, id) // A foreign-key join has a cycle.
		if scan := n.GetScan(); scan != nil {
			sources = append(sources, scan.Source)
		} else if read := n.GetShuffleRead(); read != nil {
			visit(shuffleWrite(plan, read.Shuffle).GetId())
		}
		for _, port := range n.GetInputs() {
			visit(port.Node)
		}
	}
	if inputs := nodes[node].GetInputs(); int(input) < len(inputs) {
		visit(inputs[input].Node)
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}
