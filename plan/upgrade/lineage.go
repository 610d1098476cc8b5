package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// longestText bounds how a message spells a value. Nested subqueries could otherwise double it at each level.
const longestText = 200

// value is what a column holds. Values of two plans have one id if they are computed alike from the sources.
type value struct {
	id    int
	text  string
	field *pb.Field
	// table says that it is a column of a table's rows.
	table bool
}

func (v value) is(other value) bool { return v.id == other.id }

func position(values []value, v value) int { return slices.IndexFunc(values, v.is) }

func pick(values []value, positions []int32) []value {
	return lists.Map(positions, func(i int32) value { return values[i] })
}

// dictionary numbers the values of the plans that are being compared.
type dictionary struct {
	ids map[string]int
	// operands has, by id, the values that a value is computed from.
	operands [][]value
}

func (d *dictionary) value(definition, text string, operands ...value) value {
	definition = fmt.Sprint(lists.Map(operands, func(v value) int { return v.id }), definition)
	id, ok := d.ids[definition]
	if !ok {
		id, d.operands = len(d.operands), append(d.operands, operands)
		d.ids[definition] = id
	}
	if len(text) > longestText {
		text = strings.ToValidUTF8(text[:longestText], "") + "..."
	}
	return value{id: id, text: text}
}

func (d *dictionary) compute(e *pb.Expr, in []value) value {
	if e = expr.Rewrite(e, withoutWidening); e.Op == pb.Expr_OP_COLUMN {
		return in[e.Index]
	}
	var operands []value
	shape := expr.Rewrite(e, func(e *pb.Expr) *pb.Expr {
		if e.Op != pb.Expr_OP_COLUMN {
			return e
		}
		operands = append(operands, in[e.Index])
		return &pb.Expr{Op: e.Op, Type: e.Type, Index: int32(len(operands) - 1)}
	})
	table := slices.ContainsFunc(operands, func(v value) bool { return v.table })
	widthless := expr.Rewrite(shape, func(e *pb.Expr) *pb.Expr { return anyWidth(e, table) })
	definition, _ := proto.MarshalOptions{Deterministic: true}.Marshal(widthless) // A plan's text is UTF-8, so this cannot fail.
	return d.value(string(definition), expr.String(shape, texts(operands)), operands...)
}

// reach adds a value to a set of ids, with all that it is computed from.
func (d *dictionary) reach(set map[int]bool, v value) {
	if !set[v.id] {
		set[v.id] = true
		for _, operand := range d.operands[v.id] {
			d.reach(set, operand)
		}
	}
}

func texts(values []value) []string { return lists.Map(values, func(v value) string { return v.text }) }

// lineage says what each column of a plan holds.
type lineage struct {
	*dictionary
	plan *pb.Plan
	// fixed lists the nodes that state and positions refer to.
	fixed   []*pb.Node
	nodes   map[uint32]*pb.Node
	writers map[uint32]*pb.Node // by shuffle
	// ordinal tells the Scans apart, and the aggregations.
	ordinal map[uint32]int
	outputs map[uint32][]value
	sources []string
	// conditions are those of all its filters.
	conditions []condition
	sinkKeys   []value
	// incomplete is set if the plan has an operator whose columns derive cannot follow.
	incomplete bool
}

// condition is one of the ANDed parts of a filter.
type condition struct {
	value
	expr  *pb.Expr
	in    []value
	table bool
}

func trace(plan *pb.Plan, d *dictionary) *lineage {
	l := &lineage{
		dictionary: d, plan: plan,
		nodes: map[uint32]*pb.Node{}, writers: map[uint32]*pb.Node{}, ordinal: map[uint32]int{}, outputs: map[uint32][]value{},
	}
	all := slices.Collect(plannode.All(plan))
	aggregations := 0
	for _, n := range all {
		if l.nodes[n.Id] = n; plannode.Of(n).Replacement != plannode.KeepNothing {
			l.fixed = append(l.fixed, n)
		}
		switch op := n.Operator.(type) {
		case *pb.Node_Scan:
			l.ordinal[n.Id], l.sources = len(l.sources), append(l.sources, op.Scan.Source)
		case *pb.Node_ShuffleWrite:
			l.writers[op.ShuffleWrite.Shuffle] = n
		case *pb.Node_Aggregate:
			if l.ordinal[n.Id] = aggregations; op.Aggregate.Phase != pb.Aggregate_PHASE_PARTIAL {
				aggregations++
			}
		}
	}
	for _, n := range all {
		l.output(n)
		l.conditions = append(l.conditions, l.conditionsOf(n)...)
		if sink := n.GetSink(); sink != nil {
			l.sinkKeys = l.input(n, 0)[:len(sink.Topic.GetKey().GetColumns())]
		}
	}
	return l
}

func (l *lineage) above(n *pb.Node, input int) *pb.Node {
	if read := n.GetShuffleRead(); read != nil {
		return l.writers[read.Shuffle]
	}
	return l.nodes[n.Inputs[input].Node]
}

// input returns nothing for a foreign-key join's requests, which hold no more than its key.
func (l *lineage) input(n *pb.Node, input int) []value {
	if len(n.Inputs) > 0 && n.Inputs[input].Output > 0 {
		return nil
	}
	return l.output(l.above(n, input))
}

func (l *lineage) output(n *pb.Node) []value {
	out, ok := l.outputs[n.Id]
	if !ok {
		out = slices.Clone(l.derive(n))
		for i := range out {
			out[i].field, out[i].table = n.Columns[i], n.Table
		}
		l.outputs[n.Id] = out
	}
	return out
}

func (l *lineage) derive(n *pb.Node) (out []value) {
	if join := plannode.Join(n); join != nil {
		left, right := l.input(n, 0), l.input(n, 1)
		for i, key := range pick(left, join.LeftKeys) {
			if join.Kind == pb.JoinKind_JOIN_KIND_RIGHT || join.Kind == pb.JoinKind_JOIN_KIND_FULL {
				key = l.value("join key", key.text, key, right[join.RightKeys[i]])
			}
			out = append(out, key)
		}
		out = slices.Concat(out, pick(left, join.LeftColumns), pick(right, join.RightColumns))
		if n.GetGeneralJoin().GetMark() {
			out = append(out, l.value("mark", n.Columns[len(out)].Name, pick(right, join.RightKeys)...))
		}
		return out
	}
	switch op := n.Operator.(type) {
	case *pb.Node_Scan:
		for i, from := range op.Scan.Columns {
			out = append(out, l.value(fmt.Sprint(l.ordinal[n.Id], from.Part, from.Index, from.Header, types.FromProto(n.Columns[i].Type).Stored()), n.Columns[i].Name))
		}
	case *pb.Node_Project:
		// Two calls of UUID() in a table's row are stored as two values.
		calls := map[int]int{}
		for _, e := range op.Project.Expressions {
			v := l.compute(e, l.input(n, 0))
			if n.Table && expr.Volatile(e) {
				calls[v.id]++
				v = l.value(fmt.Sprint("call", calls[v.id]), v.text, v)
			}
			out = append(out, v)
		}
	case *pb.Node_Explode:
		return slices.Concat(l.input(n, 0), lists.Map(op.Explode.Arrays, func(e *pb.Expr) value {
			array := l.compute(e, l.input(n, 0))
			return l.value("element", array.text, array)
		}))
	case *pb.Node_Union:
		for i, column := range n.Columns {
			out = append(out, l.value("union", column.Name, lists.Map(n.Inputs, func(p *pb.Port) value { return l.output(l.nodes[p.Node])[i] })...))
		}
	case *pb.Node_Aggregate:
		out = pick(l.input(n, 0), op.Aggregate.Keys)
		for i, column := range n.Columns[len(out):] {
			out = append(out, l.value(fmt.Sprint("aggregate", l.ordinal[n.Id], op.Aggregate.Phase == pb.Aggregate_PHASE_PARTIAL, i), column.Name))
		}
	case *pb.Node_Over:
		return l.overOutput(n)
	case *pb.Node_ForeignKeyLeft:
		left, spec := l.input(n, 0), op.ForeignKeyLeft
		return slices.Concat(pick(left, spec.LeftKeys), pick(left, spec.LeftColumns), l.input(n, 1)[responseHeader:])
	case *pb.Node_ForeignKeySubscribe:
		return append(pick(l.input(n, 0), op.ForeignKeySubscribe.ForeignKeys), l.value("request", "", l.subscribed(n)...))
	case *pb.Node_ForeignKeyResolve:
		subscriber := n
		for subscriber.GetForeignKeySubscribe() == nil {
			subscriber = l.above(subscriber, 0)
		}
		return slices.Concat(l.subscribed(subscriber), l.input(n, 0)[responseHeader:])
	case *pb.Node_ForeignKeyRight:
		return slices.Concat([]value{l.value("partition", ""), l.value("response", "")}, pick(l.input(n, 1), op.ForeignKeyRight.RightColumns))
	case *pb.Node_Filter, *pb.Node_Latest, *pb.Node_Materialize, *pb.Node_ShuffleRead, *pb.Node_ShuffleWrite, *pb.Node_Sink, *pb.Node_Deliver:
		return l.input(n, 0)
	default:
		l.incomplete = true
		return lists.Map(n.Columns, func(column *pb.Field) value { return l.value("unknown", column.Name) })
	}
	return out
}

// subscribed returns the left row that a ForeignKeySubscribe puts in its requests.
func (l *lineage) subscribed(n *pb.Node) []value {
	spec := n.GetForeignKeySubscribe()
	return pick(l.input(n, 0), slices.Concat(spec.LeftKeys, spec.LeftColumns))
}

// responseHeader is how many columns of a foreign-key join's response come before the right table's.
const responseHeader = 2

func (l *lineage) conditionsOf(n *pb.Node) []condition {
	e := n.GetFilter().GetCondition()
	if e == nil {
		return nil
	}
	in := l.input(n, 0)
	return lists.Map(logical.Conjuncts(e), func(e *pb.Expr) condition { return condition{l.compute(e, in), e, in, n.Table} })
}

// onCondition returns what a join asks beside equal keys, if anything.
func (l *lineage) onCondition(n *pb.Node) []value {
	if e := plannode.Join(n).GetCondition(); e != nil {
		return []value{l.compute(e, l.output(n))}
	}
	return nil
}

// passed returns the conditions that the rows out of n have met, since the last aggregation or join of tables.
func (l *lineage) passed(n *pb.Node) []condition {
	conditions := l.conditionsOf(n)
	switch {
	case n.GetScan() != nil, n.GetAggregate() != nil, n.GetOver() != nil, n.GetForeignKeyResolve() != nil, n.Table && len(n.Inputs) > 1:
		return nil
	case !plannode.LooksUp(n): // A table that is looked up gives no rows of its own.
		for i := 1; i < len(n.Inputs); i++ {
			conditions = append(conditions, l.passed(l.above(n, i))...)
		}
	}
	return append(conditions, l.passed(l.above(n, 0))...)
}

// calls returns what an aggregation computes. A final phase has no arguments of its own.
func (l *lineage) calls(n *pb.Node) []value {
	if n.GetAggregate().Phase == pb.Aggregate_PHASE_FINAL {
		return nil
	}
	return lists.Map(n.GetAggregate().Calls, func(call *pb.AggregateCall) value {
		arguments := lists.Map(call.Arguments, func(e *pb.Expr) value { return l.argument(e, l.input(n, 0)) })
		shape := expr.AggregateString(call, make([]string, len(arguments)))
		shape += call.Definition.GetModule() + call.Definition.GetSymbol() // Only the code that wrote a state can read it.
		return l.value(shape, expr.AggregateString(call, texts(arguments)), arguments...)
	})
}
