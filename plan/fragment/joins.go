package fragment

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *cutter) lowerJoin(n *logical.Node, op *logical.Join, node *pb.Node, b *builder) *pb.Port {
	left, right := layoutOf(n.Inputs[0].Columns()), layoutOf(n.Inputs[1].Columns())
	join := &pb.Join{
		Kind:     op.Kind,
		LeftKeys: left.positions(op.LeftKeys), LeftColumns: left.positions(op.LeftColumns),
		RightKeys: right.positions(op.RightKeys), RightColumns: right.positions(op.RightColumns),
		Condition: layoutOf(n.Columns()).expr(op.Condition),
	}
	switch {
	case op.General != nil:
		node.Operator = &pb.Node_GeneralJoin{GeneralJoin: &pb.GeneralJoin{
			Join: join, Left: joinSide(op.General.Sides[0], left), Right: joinSide(op.General.Sides[1], right),
			Mark: op.General.Mark != nil, RetentionMs: max(op.General.Retention, op.History), TtlMs: op.TTL,
		}}
	case op.Method == logical.StreamStream:
		node.Operator = &pb.Node_StreamStreamJoin{StreamStreamJoin: &pb.StreamStreamJoin{
			Join: join, BeforeMs: op.Before, AfterMs: op.After, GraceMs: op.Grace, RightWindowStart: right.optional(op.RightWindowStart),
		}}
	case op.Method == logical.StreamTable:
		node.Operator = &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{
			Join: join, TtlMs: op.TTL, BroadcastTable: op.Broadcast, HistoryMs: op.History,
		}}
	case op.Method == logical.TableTable:
		node.Operator = &pb.Node_TableTableJoin{TableTableJoin: &pb.TableTableJoin{Join: join, NullKeysInput: op.NullKeysInput}}
	case op.Method == logical.ForeignKey:
		node.Operator = &pb.Node_ForeignKeyLeft{ForeignKeyLeft: &pb.ForeignKeyLeft{
			Kind: op.Kind, LeftKeys: left.positions(op.Keys), ForeignKeys: join.LeftKeys, LeftColumns: join.LeftColumns,
		}}
		responder := &pb.ForeignKeyRight{Kind: op.Kind, RightKeys: join.RightKeys, RightColumns: join.RightColumns}
		if n.EveryUpdate && c.plan.Version > 1 {
			return c.lowerOrderedForeignKey(n, op, node, responder, b)
		}
		return c.lowerForeignKey(n, op, node, responder, b)
	default:
		panic(fmt.Sprintf("fragment: no layout for join method %d", op.Method))
	}
	if op.Method == logical.StreamTable && readsStream(n.Inputs[1]) {
		// Of streams with equal times the earlier leaf goes first, and tables must win ties.
		table := c.lower(n.Inputs[1], b)
		return c.addStateful(b, n, node, c.lower(n.Inputs[0], b), table)
	}
	leftRows := c.lower(n.Inputs[0], b)
	firstShuffle, firstNode := len(c.plan.Shuffles), len(b.Nodes)
	rightRows := c.lower(n.Inputs[1], b)
	if op.Preload {
		// Each step of the table's way is marked, so that none is held back for the stream that waits for it.
		for _, shuffle := range c.plan.Shuffles[firstShuffle:] {
			shuffle.Preload = true
		}
		// Only in version 1 can a table be read where it is joined.
		for _, node := range b.Nodes[firstNode:] {
			if scan := node.GetScan(); scan != nil {
				scan.Preload = true
			}
		}
	}
	return c.addStateful(b, n, node, leftRows, rightRows)
}

func joinSide(side logical.JoinSide, in layout) *pb.JoinSide {
	return &pb.JoinSide{KeyColumns: int32(len(side.Key)), Moves: side.Moves, WindowEnd: in.optional(side.WindowEnd), OutlivesWindows: side.OutlivesWindows}
}

// optional returns the position of a column that may be nil.
func (l layout) optional(column *logical.Column) *int32 {
	if column == nil {
		return nil
	}
	return new(l.position(column.ID))
}

func readsStream(n *logical.Node) bool {
	return !n.Table || slices.ContainsFunc(n.Inputs, readsStream)
}

// lowerForeignKey puts the left half of the join in b and the right half in a
// fragment of its own, with one shuffle for the requests and one for the responses.
func (c *cutter) lowerForeignKey(n *logical.Node, op *logical.Join, node *pb.Node, responder *pb.ForeignKeyRight, b *builder) *pb.Port {
	rightHalf := newBuilder()
	b.responders = append(b.responders, rightHalf)
	leftRows, rightRows := c.lower(n.Inputs[0], b), c.lower(n.Inputs[1], rightHalf)

	requests, responses := c.connect(b, rightHalf, requestFields(op), false), c.connect(rightHalf, b, responseFields(op), false)
	responses.Feedback = true

	joined := c.addStateful(b, n, node, leftRows, c.read(b, responses))
	c.write(b, requests, &pb.ShuffleWrite{Keys: vector.Sequence(nil, len(op.LeftKeys))}, &pb.Port{Node: joined.Node, Output: 1})

	c.respond(rightHalf, responder, requests, rightRows, responses)
	return joined
}

// lowerOrderedForeignKey lays out a join whose result a stream looks up. The stream must wait for the responses
// up to its time, which a cycle does not allow. So the left rows go through the right half, and on to b.
func (c *cutter) lowerOrderedForeignKey(n *logical.Node, op *logical.Join, node *pb.Node, responder *pb.ForeignKeyRight, b *builder) *pb.Port {
	spec := node.GetForeignKeyLeft()
	leftHalf, rightHalf := newBuilder(), newBuilder()
	leftRows, rightRows := c.lower(n.Inputs[0], leftHalf), c.lower(n.Inputs[1], rightHalf)
	requests, responses := c.connect(leftHalf, rightHalf, requestFields(op), false), c.connect(rightHalf, b, responseFields(op), true)

	subscribe := &pb.ForeignKeySubscribe{LeftKeys: spec.LeftKeys, ForeignKeys: spec.ForeignKeys, LeftColumns: spec.LeftColumns}
	asker := &pb.Node{Columns: requests.Columns, Operator: &pb.Node_ForeignKeySubscribe{ForeignKeySubscribe: subscribe}}
	c.write(leftHalf, requests, &pb.ShuffleWrite{Keys: vector.Sequence(nil, len(op.LeftKeys))}, c.addStateful(leftHalf, &logical.Node{}, asker, leftRows))
	c.respond(rightHalf, responder, requests, rightRows, responses)
	c.finish(leftHalf)
	c.finish(rightHalf)

	b.Partitions, b.subscribers = max(b.Partitions, leftHalf.Partitions), append(b.subscribers, leftHalf)
	node.Operator = &pb.Node_ForeignKeyResolve{ForeignKeyResolve: &pb.ForeignKeyResolve{Kind: spec.Kind, Keys: int32(len(spec.LeftKeys))}}
	return c.addStateful(b, n, node, c.read(b, responses))
}

func requestFields(op *logical.Join) []*pb.Field {
	return fields(slices.Concat(op.LeftKeys, []logical.Column{{Name: "REQUEST", Type: types.Bytes}}))
}

func responseFields(op *logical.Join) []*pb.Field {
	return fields(slices.Concat([]logical.Column{{Name: "PARTITION", Type: types.Int}, {Name: "RESPONSE", Type: types.Bytes}}, op.RightColumns))
}

// respond adds the right half of a foreign-key join to b.
func (c *cutter) respond(b *builder, responder *pb.ForeignKeyRight, requests link, rightRows *pb.Port, responses link) {
	right := &pb.Node{Columns: responses.Columns, Operator: &pb.Node_ForeignKeyRight{ForeignKeyRight: responder}}
	answers := c.addStateful(b, &logical.Node{}, right, c.read(b, requests), rightRows)
	c.write(b, responses, &pb.ShuffleWrite{PartitionColumn: new(int32)}, answers)
}
