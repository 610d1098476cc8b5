package fragment

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// lower adds a node and all below it to the plan, the node itself to b.
func (c *cutter) lower(n *logical.Node, b *builder) *pb.Port {
	node := &pb.Node{Columns: fields(n.Columns()), Table: n.Table}
	switch op := n.Op.(type) {
	case *logical.Scan:
		b.Partitions = max(b.Partitions, op.Source.Topic.Partitions)
		node.Operator = &pb.Node_Scan{Scan: scan(op, layoutOf(n.Columns()))}
		return c.add(b, node)
	case *logical.Shuffle:
		return c.lowerShuffle(n, op, b)
	case *logical.Join:
		return c.lowerJoin(n, op, node, b)
	case *logical.Union:
		node.Operator = &pb.Node_Union{Union: &pb.Union{}}
		return c.add(b, node, lists.Map(n.Inputs, func(input *logical.Node) *pb.Port { return c.lower(input, b) })...)
	}

	input, in := c.lower(n.Input(), b), layoutOf(n.Input().Columns())
	switch op := n.Op.(type) {
	case *logical.Filter:
		node.Operator = &pb.Node_Filter{Filter: &pb.Filter{Condition: in.expr(op.Condition), ByKey: op.ByKey}}
	case *logical.Project:
		node.Operator = &pb.Node_Project{Project: project(op, in)}
	case *logical.Explode:
		node.Operator = &pb.Node_Explode{Explode: &pb.Explode{Arrays: in.exprs(op.Arrays)}}
	case *logical.Changes:
		previous := lists.Map(op.Previous, func(o logical.Output) int32 { return in.expr(o.Expr).Index })
		node.Operator = &pb.Node_Changes{Changes: &pb.Changes{Current: in.positions(op.Current), Previous: previous}}
	case *logical.Sink:
		node.Operator = &pb.Node_Sink{Sink: op.To}
	case *logical.Deliver:
		node.Operator = &pb.Node_Deliver{Deliver: &pb.Deliver{Limit: op.Limit}}
	case *logical.Latest:
		node.Operator = &pb.Node_Latest{Latest: &pb.Latest{Keys: in.positions(op.Keys), TtlMs: op.TTL, WindowRetentionMs: op.WindowRetention}}
	case *logical.Materialize:
		node.Operator = &pb.Node_Materialize{Materialize: &pb.Materialize{
			Keys: in.positions(op.Keys), ColumnIds: storedIDs(n.Input()), TtlMs: op.TTL, Window: op.Window, Origin: in.positions(op.Origin),
		}}
	case *logical.Over:
		node.Operator = &pb.Node_Over{Over: over(op, in)}
	case *logical.Aggregate:
		node.Operator = &pb.Node_Aggregate{Aggregate: aggregate(op, in)}
	default:
		panic(fmt.Sprintf("fragment: no layout for %T", op))
	}
	if n.Op.State() != logical.Stateless {
		return c.addStateful(b, n, node, input)
	}
	return c.add(b, node, input)
}

func scan(op *logical.Scan, out layout) *pb.Scan {
	s := &pb.Scan{Source: op.Source.Name, Topic: op.Source.Topic, FromLatest: op.FromLatest, TimeAheadMs: op.Source.TimeAheadMs}
	if writtenByQuery := op.Source.QueryId != "" && !op.Source.ReadOnly; writtenByQuery {
		s.Topic = proto.CloneOf(s.Topic)
		s.Topic.Key, s.Topic.Value = format.OwnRecords(s.Topic.Key), format.OwnRecords(s.Topic.Value)
	}
	for _, column := range op.Fields {
		s.Columns = append(s.Columns, column.From)
	}
	if op.Time != nil {
		s.Timestamp = &pb.TimestampColumn{Column: out.position(op.Time.ID), Pattern: op.Source.TimestampPattern, Members: op.Source.TimestampMembers}
	}
	return s
}

func project(op *logical.Project, in layout) *pb.Project {
	p := &pb.Project{Rekeys: op.Rekeys}
	for i, output := range op.Outputs {
		p.Expressions = append(p.Expressions, in.expr(output.Expr))
		if output.OnDelete {
			p.Keys = append(p.Keys, int32(i))
		}
	}
	return p
}

func aggregate(op *logical.Aggregate, in layout) *pb.Aggregate {
	a := &pb.Aggregate{Keys: in.positions(op.Keys), Window: op.Window, EmitFinal: op.EmitFinal, Phase: op.Phase, TtlMs: op.TTL, NullKeys: op.NullKeys}
	a.Distinct = op.Distinct
	for _, call := range op.Calls {
		if op.Phase == pb.Aggregate_PHASE_FINAL {
			// The arguments stayed on the other side of the shuffle, and only their types count here.
			for _, argument := range call.Arguments {
				if id, ok := logical.ColumnOf(argument); ok {
					in[id] = in.position(logical.Accumulators.ID)
				}
			}
		}
		laidOut := message.ShallowCopy(call)
		laidOut.Arguments = in.exprs(call.Arguments)
		a.Calls = append(a.Calls, laidOut)
	}
	return a
}

// storedIDs names the columns of stored rows. A source's columns can only be appended to,
// so their places in its records stay the same however often the query is replaced.
func storedIDs(input *logical.Node) []uint32 {
	const (
		parts    = 16      // room for every pb.ScanColumn_Part
		computed = 1 << 24 // past the ids of any source's columns
	)
	scan := scanBelow(input.SkipRowWise())
	ids := make([]uint32, len(input.Columns()))
	for i, column := range input.Columns() {
		if scan == nil {
			ids[i] = uint32(i + 1)
		} else if at := logical.Index(scan.Columns(nil), column.ID); at < 0 {
			ids[i] = computed + uint32(i)
		} else {
			from := scan.Fields[at].From
			ids[i] = uint32(from.Index)*parts + uint32(from.Part)
		}
	}
	return ids
}

// scanBelow returns the Scan that feeds a Latest, or in version 1 is the node itself. It is nil for any other node.
func scanBelow(n *logical.Node) *logical.Scan {
	if _, ok := n.Op.(*logical.Latest); !ok && len(n.Inputs) > 0 {
		return nil
	}
	for len(n.Inputs) > 0 {
		n = n.Input()
	}
	scan, _ := n.Op.(*logical.Scan)
	return scan
}

// layout gives the position of each column in a node's output.
type layout map[logical.ID]int32

func layoutOf(columns []logical.Column) layout {
	l := make(layout, len(columns))
	for i, column := range columns {
		l[column.ID] = int32(i)
	}
	return l
}

func (l layout) position(id logical.ID) int32 {
	position, ok := l[id]
	if !ok {
		panic(fmt.Sprintf("fragment: column %d is not in the node's input", id))
	}
	return position
}

func (l layout) expr(e *pb.Expr) *pb.Expr {
	if e == nil {
		return nil
	}
	return expr.Rewrite(e, func(e *pb.Expr) *pb.Expr {
		if id, ok := logical.ColumnOf(e); ok {
			return &pb.Expr{Op: e.Op, Type: e.Type, Index: l.position(id)}
		}
		return e
	})
}

func (l layout) positions(columns []logical.Column) []int32 {
	return lists.Map(columns, func(c logical.Column) int32 { return l.position(c.ID) })
}

func (l layout) exprs(exprs []*pb.Expr) []*pb.Expr { return lists.Map(exprs, l.expr) }

func fields(columns []logical.Column) []*pb.Field {
	return lists.Map(columns, func(c logical.Column) *pb.Field { return &pb.Field{Name: c.Name, Type: c.Type.Proto()} })
}
