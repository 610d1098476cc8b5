// Package fragment lays a rewritten query out as the protobuf plan that workers
// run. It cuts the tree at its shuffles, turns column ids into positions, and
// numbers nodes and stores. Equal trees give equal plans. It keeps no state.
package fragment

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Version is the version of new plans, and of the stores and shuffles that they name.
const Version = 2

// storesPerNode is how many store numbers a stateful node owns.
const storesPerNode = 8

// Cut returns the plan of a tree to which package rewrite has been applied.
// Its version is Version, or that of the plan which it replaces.
func Cut(root *logical.Node, version uint32, settings *pb.QuerySettings) *pb.Plan {
	c := cutter{plan: &pb.Plan{Version: version, Settings: settings}, nextStore: 1}
	last := newBuilder()
	c.lower(root, last)
	c.finish(last)
	for _, e := range c.edges {
		e.shuffle.FromFragment, e.shuffle.ToFragment = e.from.Id, e.to.Id
	}
	for _, fragment := range c.plan.Fragments {
		if plannode.SetByParallelism(c.plan, fragment) {
			fragment.Partitions = settings.Parallelism
		}
	}
	if c.queryable != nil {
		c.plan.Materialization.Fragment = c.queryable.Id
	}
	return c.plan
}

type cutter struct {
	plan      *pb.Plan
	edges     []edge
	queryable *builder
	lastNode  uint32
	nextStore uint32
}

// builder collects the nodes of a fragment, which gets its id when it is finished.
type builder struct {
	*pb.Fragment
	// responders answer the requests of this fragment's foreign-key joins, so they come after it.
	responders []*builder
	// subscribers get the responses to their requests sent here, by partition, so they have as many tasks.
	subscribers []*builder
}

func (b *builder) setPartitions(partitions int32) {
	b.Partitions = partitions
	for _, subscriber := range b.subscribers {
		subscriber.setPartitions(partitions)
	}
}

func newBuilder() *builder { return &builder{Fragment: &pb.Fragment{}} }

type edge struct {
	shuffle  *pb.Shuffle
	from, to *builder
}

func (c *cutter) finish(b *builder) {
	b.Id = uint32(len(c.plan.Fragments))
	b.setPartitions(b.Partitions)
	c.plan.Fragments = append(c.plan.Fragments, b.Fragment)
	for _, responder := range b.responders {
		c.finish(responder)
	}
}

// add appends a node to a fragment and returns its first output.
func (c *cutter) add(b *builder, node *pb.Node, inputs ...*pb.Port) *pb.Port {
	c.lastNode++
	node.Id, node.Inputs = c.lastNode, inputs
	b.Nodes = append(b.Nodes, node)
	return &pb.Port{Node: node.Id}
}

// addStateful is add for a node that keeps state by key.
func (c *cutter) addStateful(b *builder, n *logical.Node, node *pb.Node, inputs ...*pb.Port) *pb.Port {
	node.FirstStore, node.WithOldRows, node.EveryUpdate = c.nextStore, n.OldRows, n.EveryUpdate
	c.nextStore += storesPerNode
	port := c.add(b, node, inputs...)
	if n.Queryable {
		c.plan.Materialization, c.queryable = &pb.Materialization{Node: port.Node}, b
	}
	return port
}

// link is a shuffle whose two ends are added separately.
type link struct {
	*pb.Shuffle
	table bool
}

func (c *cutter) connect(from, to *builder, columns []*pb.Field, table bool) link {
	shuffle := &pb.Shuffle{Id: uint32(len(c.plan.Shuffles)), Columns: columns}
	c.plan.Shuffles = append(c.plan.Shuffles, shuffle)
	c.edges = append(c.edges, edge{shuffle, from, to})
	return link{shuffle, table}
}

func (c *cutter) write(b *builder, l link, write *pb.ShuffleWrite, input *pb.Port) {
	write.Shuffle = l.Id
	write.KafkaHash = len(write.Keys) == 1 && format.HasKafkaPartition(types.FromProto(l.Columns[write.Keys[0]].Type))
	c.add(b, &pb.Node{Columns: l.Columns, Table: l.table, Operator: &pb.Node_ShuffleWrite{ShuffleWrite: write}}, input)
}

func (c *cutter) read(b *builder, l link) *pb.Port {
	read := &pb.ShuffleRead{Shuffle: l.Id}
	return c.add(b, &pb.Node{Columns: l.Columns, Table: l.table, Operator: &pb.Node_ShuffleRead{ShuffleRead: read}})
}

func (c *cutter) lowerShuffle(n *logical.Node, op *logical.Shuffle, b *builder) *pb.Port {
	upstream := newBuilder()
	input := c.lower(n.Input(), upstream)
	columns := n.Columns()
	l := c.connect(upstream, b, fields(columns), n.Table)
	l.Broadcast = op.Broadcast
	c.write(upstream, l, &pb.ShuffleWrite{Keys: layoutOf(columns).positions(op.Keys)}, input)
	c.finish(upstream)
	b.Partitions = max(b.Partitions, op.Partitions)
	return c.read(b, l)
}
