package fragment

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// CutBatch returns the steps of a tree to which rewrite.Batch has been applied, and the plan with the fragments that read its topics.
func CutBatch(root *logical.Node, settings *pb.QuerySettings) (*pb.BatchPlan, *pb.Plan) {
	c := batchCutter{cutter: cutter{plan: &pb.Plan{Version: Version, Settings: settings}, nextStore: 1}}
	c.step(root)
	c.plan.Materialization = nil
	return &pb.BatchPlan{Steps: c.steps}, c.plan
}

type batchCutter struct {
	cutter
	steps []*pb.BatchStep
}

// step adds the steps that give n's rows, and returns the index of the last.
func (c *batchCutter) step(n *logical.Node) uint32 {
	step := &pb.BatchStep{Columns: fields(n.Columns())}
	if scan := scanUnder(n); scan != nil && scan.Stored != nil {
		step.Kind = c.storedRead(n, scan, logical.Summary{Outputs: lists.Map(n.Columns(), logical.Column.Ref)})
	} else if scan != nil || mergesStreams(n) {
		step.Kind = c.topicRead(n)
	} else {
		c.compute(n, step)
	}
	c.steps = append(c.steps, step)
	return uint32(len(c.steps) - 1)
}

// isStreamed reports whether an operator passes rows on as they come from its one input.
func isStreamed(n *logical.Node) bool {
	return len(n.Inputs) == 1 && n.Op.State() == logical.Stateless && !n.Queryable
}

// scanUnder returns the Scan whose rows n gives after stateless steps, or nil.
func scanUnder(n *logical.Node) *logical.Scan {
	for isStreamed(n) {
		n = n.Input()
	}
	scan, _ := n.Op.(*logical.Scan)
	return scan
}

// mergesStreams reports whether n only filters, projects and unites streams, which one task can then read in order of time.
func mergesStreams(n *logical.Node) bool {
	if scan, ok := n.Op.(*logical.Scan); ok {
		return !scan.Source.Table
	}
	return len(n.Inputs) > 0 && n.Op.State() == logical.Stateless && !slices.ContainsFunc(n.Inputs, func(input *logical.Node) bool { return !mergesStreams(input) })
}

func (c *batchCutter) compute(n *logical.Node, step *pb.BatchStep) {
	switch op := n.Op.(type) {
	case *logical.Summarize:
		if scan := scanUnder(n.Input()); scan != nil && scan.Stored != nil {
			step.Kind = c.storedRead(n.Input(), scan, op.Summary)
			return
		}
		step.Inputs, step.Kind = lists.Map(n.Inputs, c.step), &pb.BatchStep_Summary{Summary: c.summary(n.Input(), op.Summary)}
	case *logical.OneRow:
		step.Kind = &pb.BatchStep_OneRow{OneRow: &pb.OneRow{}}
	case *logical.Union:
		step.Inputs, step.Kind = lists.Map(n.Inputs, c.step), &pb.BatchStep_Union{Union: &pb.Union{}}
	case *logical.HashJoin:
		step.Inputs, step.Kind = lists.Map(n.Inputs, c.step), hashJoin(n, op)
		if op.Lookup != nil {
			read, keys := c.steps[step.Inputs[1-op.Build]].GetStored(), scanUnder(n.Inputs[1-op.Build]).Keys[:len(op.Lookup)]
			read.KeyTypes = lists.Map(keys, func(key logical.Column) *pb.Type { return key.Type.Proto() })
		}
	default:
		step.Kind = c.pipeline(n, step)
	}
}

func (c *batchCutter) summary(input *logical.Node, summary logical.Summary) *pb.Summary {
	summary.Columns, summary.Expressions = input.Columns(), c.plan.Settings.GetExpressions()
	return Summary(&summary)
}

func (c *batchCutter) delivered(n *logical.Node) *builder {
	b := newBuilder()
	c.lower(n.Then(&logical.Deliver{}), b)
	return b
}

func (c *batchCutter) storedRead(n *logical.Node, scan *logical.Scan, summary logical.Summary) *pb.BatchStep_Stored {
	plan := proto.CloneOf(scan.Stored)
	plan.Fragment, plan.Summary = c.delivered(n).Fragment, c.summary(n, summary)
	return &pb.BatchStep_Stored{Stored: &pb.StoredRead{Source: scan.Source.Name, Plan: plan}}
}

// topicRead gives all partitions to one task, which merges them by time.
func (c *batchCutter) topicRead(n *logical.Node) *pb.BatchStep_TopicFragment {
	b := c.delivered(n)
	b.Partitions = 1
	c.finish(b)
	return &pb.BatchStep_TopicFragment{TopicFragment: b.Id}
}

func hashJoin(n *logical.Node, op *logical.HashJoin) *pb.BatchStep_Join {
	left, right := layoutOf(n.Inputs[0].Columns()), layoutOf(n.Inputs[1].Columns())
	join := &pb.Join{
		Kind:     op.Kind,
		LeftKeys: left.positions(op.Keys[0]), LeftColumns: left.positions(op.Kept[0]),
		RightKeys: right.positions(op.Keys[1]), RightColumns: right.positions(op.Kept[1]),
		Condition: layoutOf(n.Columns()).expr(op.Condition),
	}
	return &pb.BatchStep_Join{Join: &pb.HashJoin{Join: join, Build: int32(op.Build), Lookup: op.Lookup, Within: op.Within, KeepsOrder: op.KeepsOrder, FirstMatch: op.FirstMatch}}
}

// pipeline takes n and the operators below it that work the same way: stateless ones, or those that lead to the table that n stores.
func (c *batchCutter) pipeline(n *logical.Node, step *pb.BatchStep) *pb.BatchStep_Pipeline {
	inside := isStreamed
	if n.Queryable {
		inside = func(below *logical.Node) bool { return below.Table && !below.Queryable && scanUnder(below) == nil }
	}
	lowest := n
	for inside(lowest.Input()) {
		lowest = lowest.Input()
	}
	input := lowest.Input()
	leaf := &logical.Scan{}
	for at, column := range input.Columns() {
		leaf.Fields = append(leaf.Fields, logical.ScanColumn{Column: column, From: &pb.ScanColumn{Part: pb.ScanColumn_PART_VALUE, Index: int32(at)}})
	}
	step.Inputs = []uint32{c.step(input)}
	leaf.Source = &pb.Source{Name: fmt.Sprint("step ", step.Inputs[0]), Topic: &pb.Topic{}}
	lowest.Inputs[0] = &logical.Node{Op: leaf, Table: input.Table && !input.Queryable}
	if !n.Queryable {
		return &pb.BatchStep_Pipeline{Pipeline: &pb.BatchPipeline{Fragment: c.delivered(n).Fragment}}
	}
	b := newBuilder()
	spec := &pb.BatchPipeline{Fragment: b.Fragment, StoredNode: c.lower(n, b).Node}
	if !n.Table {
		c.add(b, &pb.Node{Columns: step.Columns, Operator: &pb.Node_Deliver{Deliver: &pb.Deliver{}}}, &pb.Port{Node: spec.StoredNode})
	}
	// No key can be put off if rows expire, by a time that all keys move, or if changes must keep their order.
	_, changes := n.Op.(*logical.Changes)
	if table, ok := n.Op.(*logical.Materialize); !changes && (!ok || table.TTL == 0) {
		_, keys := lowest.Op.Requires(0)
		spec.Partition = layoutOf(leaf.Columns(nil)).positions(keys)
	}
	return &pb.BatchStep_Pipeline{Pipeline: spec}
}
