package plan_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/bind"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func joined[T any](items []T, text func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = text(item)
	}
	return strings.Join(words, ", ")
}

func when(set bool, text string) string {
	if set {
		return " " + text
	}
	return ""
}

func describeResult(q *bind.Query) string {
	kind := "stream"
	if q.Table {
		kind = "table"
	}
	return kind + when(q.Window != nil, "windowed") + when(q.Rekeyed, "rekeyed") + ": " + joined(q.Columns, func(c *pb.Column) string {
		return c.Name + " " + types.FromProto(c.Type).String() + when(c.Role == pb.Column_ROLE_KEY, "KEY")
	})
}

func describePull(p *pb.PullPlan) string {
	text := "scan"
	if !p.Scan {
		text = "look up [" + joined(p.Keys, func(key *pb.ValueList) string {
			return "(" + joined(key.Values, func(v *pb.Value) string { return fmt.Sprint(v.Kind) }) + ")"
		}) + "]"
		text = strings.NewReplacer("&{", "", "}", "").Replace(text)
	}
	text += when(p.MinWindowStart != nil, fmt.Sprint("from ", p.GetMinWindowStart())) + when(p.MaxWindowStart != nil, fmt.Sprint("to ", p.GetMaxWindowStart()))
	return text + describeNodes(p.Fragment, nil)
}

// describePlan prints all that workers go by, with columns by name so that a wrong position shows.
func describePlan(p *pb.Plan) string {
	var lines []string
	for _, f := range p.Fragments {
		lines = append(lines, fmt.Sprintf("fragment %d x%d%s", f.Id, f.Partitions, describeNodes(f, p)))
	}
	return strings.Join(lines, "\n")
}

func describeNodes(f *pb.Fragment, p *pb.Plan) string {
	var out strings.Builder
	columns := map[uint32][]string{}
	for _, n := range f.Nodes {
		for _, c := range n.Columns {
			columns[n.Id] = append(columns[n.Id], c.Name)
		}
		in := make([][]string, 2)
		for i, port := range n.Inputs {
			if in[i] = columns[port.Node]; port.Output > 0 {
				in[i] = columns[n.Id]
			}
		}
		from := joined(n.Inputs, func(port *pb.Port) string { return fmt.Sprint(port.Node) + when(port.Output > 0, "requests") })
		m := p.GetMaterialization()
		fmt.Fprintf(&out, "\n  %d%s %s%s%s%s", n.Id, when(from != "", "<- "+from), describeNode(n, p, in[0], in[1]),
			when(n.FirstStore > 0, fmt.Sprint("store=", n.FirstStore)), when(n.WithOldRows, "old-rows"),
			when(m.GetNode() == n.Id && m.GetFragment() == f.Id, "queryable"))
	}
	return out.String()
}

func pick(names []string, positions []int32) string {
	return "(" + joined(positions, func(i int32) string { return names[i] }) + ")"
}

func describeNode(n *pb.Node, p *pb.Plan, in, right []string) string {
	exprs := func(es ...*pb.Expr) string { return joined(es, func(e *pb.Expr) string { return expr.String(e, in) }) }
	switch op := n.Operator.(type) {
	case *pb.Node_Scan:
		return describeScan(n, op.Scan)
	case *pb.Node_ShuffleRead:
		s := p.Shuffles[op.ShuffleRead.Shuffle]
		return fmt.Sprintf("read shuffle %d from fragment %d%s", s.Id, s.FromFragment, when(s.Feedback, "feedback"))
	case *pb.Node_ShuffleWrite:
		s := p.Shuffles[op.ShuffleWrite.Shuffle]
		return fmt.Sprintf("write shuffle %d to fragment %d by %s: %s", s.Id, s.ToFragment, pick(in, op.ShuffleWrite.Keys), joined(s.Columns, (*pb.Field).GetName))
	case *pb.Node_Filter:
		if op.Filter.Condition == nil {
			return "drop null values"
		}
		return "filter " + exprs(op.Filter.Condition)
	case *pb.Node_Project:
		var outputs []string
		for i, e := range op.Project.Expressions {
			outputs = append(outputs, exprs(e)+when(slices.Contains(op.Project.Keys, int32(i)), "[key]"))
		}
		return "project " + strings.Join(outputs, ", ") + when(op.Project.Rekeys, "rekeys")
	case *pb.Node_Union:
		return "union"
	case *pb.Node_Explode:
		return "explode " + exprs(op.Explode.Arrays...)
	case *pb.Node_Latest:
		return "latest by " + pick(in, op.Latest.Keys)
	case *pb.Node_Materialize:
		return fmt.Sprintf("materialize by %s ids=%v", pick(in, op.Materialize.Keys), op.Materialize.ColumnIds) +
			when(len(op.Materialize.Origin) > 0, "origin "+pick(in, op.Materialize.Origin))
	case *pb.Node_Aggregate:
		return describeAggregate(op.Aggregate, in, exprs)
	case *pb.Node_Deliver:
		return "deliver" + when(op.Deliver.Limit != nil, fmt.Sprint("limit ", op.Deliver.GetLimit()))
	case *pb.Node_Sink:
		return "sink"
	default:
		return describeJoin(n, in, right)
	}
}

func describeScan(n *pb.Node, s *pb.Scan) string {
	var columns []string
	for i, c := range s.Columns {
		part := strings.ToLower(strings.TrimPrefix(c.Part.String(), "PART_"))
		columns = append(columns, fmt.Sprintf("%s=%s%d", n.Columns[i].Name, part, c.Index)+when(s.Timestamp != nil && s.Timestamp.Column == int32(i), "[time]"))
	}
	return "scan " + s.Source + when(n.Table, "table") + when(s.FromLatest, "latest") + ":" + when(len(columns) > 0, strings.Join(columns, ", "))
}

func describeAggregate(a *pb.Aggregate, in []string, exprs func(...*pb.Expr) string) string {
	w := a.Window
	return "aggregate" + when(a.Phase != 0, a.Phase.String()) + " by " + pick(in, a.Keys) + " " +
		joined(a.Calls, func(c *pb.AggregateCall) string { return c.Function + "(" + exprs(c.Arguments...) + ")" }) +
		when(w != nil, fmt.Sprintf("%s size=%d advance=%d grace=%d retention=%d", w.GetKind(), w.GetSizeMs(), w.GetAdvanceMs(), w.GetGraceMs(), w.GetRetentionMs())) +
		when(a.EmitFinal, "final")
}

func describeJoin(n *pb.Node, left, right []string) string {
	keyed := func(j *pb.Join) string {
		return fmt.Sprintf("%s %s = %s keeps %s %s", j.Kind, pick(left, j.LeftKeys), pick(right, j.RightKeys), pick(left, j.LeftColumns), pick(right, j.RightColumns))
	}
	switch op := n.Operator.(type) {
	case *pb.Node_StreamTableJoin:
		return "stream-table " + keyed(op.StreamTableJoin.Join)
	case *pb.Node_TableTableJoin:
		return "table-table " + keyed(op.TableTableJoin.Join)
	case *pb.Node_GeneralJoin:
		j := op.GeneralJoin
		return "general " + keyed(j.Join) + when(j.Mark, "mark") + when(j.Left.Moves, "left-moves") + when(j.Right.Moves, "right-moves") +
			when(j.RetentionMs > 0, fmt.Sprint("retention=", j.RetentionMs))
	case *pb.Node_StreamStreamJoin:
		j := op.StreamStreamJoin
		return fmt.Sprintf("stream-stream %s before=%d after=%d", keyed(j.Join), j.BeforeMs, j.AfterMs) + when(j.GraceMs != nil, fmt.Sprint("grace=", j.GetGraceMs()))
	case *pb.Node_ForeignKeySubscribe:
		j := op.ForeignKeySubscribe
		return fmt.Sprintf("foreign-key subscribe by %s asks %s sends %s", pick(left, j.LeftKeys), pick(left, j.ForeignKeys), pick(left, j.LeftColumns))
	case *pb.Node_ForeignKeyResolve:
		return fmt.Sprintf("foreign-key resolve %s", op.ForeignKeyResolve.Kind)
	case *pb.Node_ForeignKeyLeft:
		j := op.ForeignKeyLeft
		return fmt.Sprintf("foreign-key left %s by %s asks %s keeps %s", j.Kind, pick(left, j.LeftKeys), pick(left, j.ForeignKeys), pick(left, j.LeftColumns))
	default:
		j := n.GetForeignKeyRight()
		return fmt.Sprintf("foreign-key right by %s keeps %s", pick(right, j.RightKeys), pick(right, j.RightColumns))
	}
}
