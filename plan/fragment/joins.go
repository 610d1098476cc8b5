package fragment

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *cutter) lowerJoin(n *logical.Node, op *logical.Join, node *pb.Node, d *draft) *pb.Port {
	left, right := layoutOf(n.Inputs[0].Columns()), layoutOf(n.Inputs[1].Columns())
	join := &pb.Join{
		Kind:     op.Kind,
		LeftKeys: left.positions(op.LeftKeys), LeftColumns: left.positions(op.LeftColumns),
		RightKeys: right.positions(op.RightKeys), RightColumns: right.positions(op.RightColumns),
		Condition: layoutOf(n.Columns()).expr(op.Condition),
	}
	switch op.Method {
	case logical.StreamStream:
		node.Operator = &pb.Node_StreamStreamJoin{StreamStreamJoin: &pb.StreamStreamJoin{
			Join: join, BeforeMs: op.Before, AfterMs: op.After, GraceMs: op.Grace,
		}}
	case logical.StreamTable:
		node.Operator = &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: join, TtlMs: op.TTL, BroadcastTable: op.Broadcast}}
	case logical.TableTable:
		node.Operator = &pb.Node_TableTableJoin{TableTableJoin: &pb.TableTableJoin{Join: join}}
	case logical.ForeignKey:
		node.Operator = &pb.Node_ForeignKeyLeft{ForeignKeyLeft: &pb.ForeignKeyLeft{
			Kind: op.Kind, LeftKeys: left.positions(op.Keys), ForeignKeys: join.LeftKeys, LeftColumns: join.LeftColumns,
		}}
		responder := &pb.ForeignKeyRight{Kind: op.Kind, RightKeys: join.RightKeys, RightColumns: join.RightColumns}
		return c.lowerForeignKey(n, op, node, responder, d)
	}
	if op.Method == logical.StreamTable && readsStream(n.Inputs[1]) {
		// Of streams with equal times the earlier leaf goes first, and tables must win ties.
		table := c.lower(n.Inputs[1], d)
		return c.addStateful(d, n, node, c.lower(n.Inputs[0], d), table)
	}
	leftRows := c.lower(n.Inputs[0], d)
	firstOfRight := len(d.Nodes)
	rightRows := c.lower(n.Inputs[1], d)
	if op.Preload {
		c.preload(d.Nodes[firstOfRight:])
	}
	return c.addStateful(d, n, node, leftRows, rightRows)
}

// preload marks the leaves among some nodes.
func (c *cutter) preload(nodes []*pb.Node) {
	for _, node := range nodes {
		if scan := node.GetScan(); scan != nil {
			scan.Preload = true
		} else if read := node.GetShuffleRead(); read != nil {
			c.plan.Shuffles[read.Shuffle].Preload = true
		}
	}
}

func readsStream(n *logical.Node) bool {
	return !n.Table || slices.ContainsFunc(n.Inputs, readsStream)
}

// lowerForeignKey puts the left half of the join in d and the right half in a
// fragment of its own, with one shuffle for the requests and one for the responses.
func (c *cutter) lowerForeignKey(n *logical.Node, op *logical.Join, node *pb.Node, responder *pb.ForeignKeyRight, d *draft) *pb.Port {
	far := newDraft()
	d.responders = append(d.responders, far)
	leftRows, rightRows := c.lower(n.Inputs[0], d), c.lower(n.Inputs[1], far)

	asked := slices.Concat(op.LeftKeys, []logical.Column{{Name: "REQUEST", Type: types.Bytes}})
	answered := slices.Concat([]logical.Column{{Name: "PARTITION", Type: types.Int}, {Name: "RESPONSE", Type: types.Bytes}}, op.RightColumns)
	requests, responses := c.connect(d, far, fields(asked), false), c.connect(far, d, fields(answered), false)
	responses.Feedback = true

	joined := c.addStateful(d, n, node, leftRows, c.read(d, responses))
	c.write(d, requests, &pb.ShuffleWrite{Keys: vector.Sequence(nil, len(op.LeftKeys))}, &pb.Port{Node: joined.Node, Output: 1})

	right := &pb.Node{Columns: responses.Columns, Operator: &pb.Node_ForeignKeyRight{ForeignKeyRight: responder}}
	answers := c.addStateful(far, &logical.Node{}, right, c.read(far, requests), rightRows)
	c.write(far, responses, &pb.ShuffleWrite{PartitionColumn: new(int32)}, answers)
	return joined
}
