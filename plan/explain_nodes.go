package plan

import (
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// label says in one line what a node does.
func (d *drawing) label(node *pb.Node) string {
	in := d.inputNames(node, 0)
	switch op := node.GetOperator().(type) {
	case *pb.Node_Scan:
		from := " from " + describeTopic(op.Scan.GetTopic())
		if d.plan == nil { // a pull query reads stored rows
			from = ""
		}
		return "Scan " + op.Scan.GetSource() + from + preloaded(op.Scan.GetPreload()) + clause(": ", commas(fieldNames(node.GetColumns())))
	case *pb.Node_Sink:
		return "Write " + describeTopic(op.Sink.GetTopic())
	case *pb.Node_Deliver:
		if op.Deliver.Limit != nil {
			return "Send to the client, up to " + plural(int(op.Deliver.GetLimit()), "row")
		}
		return "Send to the client"
	case *pb.Node_ShuffleRead:
		shuffle := d.plan.GetShuffles()[op.ShuffleRead.GetShuffle()]
		return fmt.Sprintf("Receive from fragment %d%s", shuffle.GetFromFragment(), preloaded(shuffle.GetPreload()))
	case *pb.Node_ShuffleWrite:
		shuffle := d.plan.GetShuffles()[op.ShuffleWrite.GetShuffle()]
		if shuffle.GetBroadcast() {
			return fmt.Sprintf("Broadcast to fragment %d", shuffle.GetToFragment())
		}
		return fmt.Sprintf("Shuffle to fragment %d%s", shuffle.GetToFragment(), clause(" by ", pick(in, op.ShuffleWrite.GetKeys())))
	case *pb.Node_Filter:
		if op.Filter.GetCondition() == nil {
			return "Drop null values"
		}
		return "Filter " + expr.String(op.Filter.GetCondition(), in)
	case *pb.Node_Project:
		return "Project " + projection(op.Project.GetExpressions(), in, fieldNames(node.GetColumns()))
	case *pb.Node_Explode:
		return "Explode " + commas(spell(op.Explode.GetArrays(), in))
	case *pb.Node_Union:
		return "Union"
	case *pb.Node_Changes:
		return "Changes"
	case *pb.Node_Latest:
		return "Latest version by " + pick(in, op.Latest.GetKeys())
	case *pb.Node_Materialize:
		return "Materialize by " + pick(in, op.Materialize.GetKeys()) + clause(", TTL ", describeTTL(op.Materialize.GetTtlMs()))
	case *pb.Node_Over:
		return overLabel(node, in)
	case *pb.Node_Aggregate:
		return aggregation(op.Aggregate, in) + clause(", TTL ", describeTTL(op.Aggregate.GetTtlMs()))
	}
	return d.joinLabel(node)
}

func preloaded(preload bool) string {
	if preload {
		return ", preloaded"
	}
	return ""
}

func (d *drawing) joinLabel(node *pb.Node) string {
	switch op := node.GetOperator().(type) {
	case *pb.Node_StreamTableJoin:
		return "Stream-table " + d.join(node, op.StreamTableJoin.GetJoin()) + clause(", history ", describeTTL(op.StreamTableJoin.GetHistoryMs()))
	case *pb.Node_TableTableJoin:
		return "Table-table " + d.join(node, op.TableTableJoin.GetJoin())
	case *pb.Node_GeneralJoin:
		return "General " + d.join(node, op.GeneralJoin.GetJoin())
	case *pb.Node_StreamStreamJoin:
		j := op.StreamStreamJoin
		text := fmt.Sprintf("Stream-stream %s, within (%s, %s)", d.join(node, j.GetJoin()), syntax.FormatDuration(j.GetBeforeMs()), syntax.FormatDuration(j.GetAfterMs()))
		if j.GraceMs != nil {
			text += ", grace " + syntax.FormatDuration(j.GetGraceMs())
		}
		return text
	case *pb.Node_ForeignKeyLeft:
		kind := enumName(op.ForeignKeyLeft.GetKind(), "JOIN_KIND_")
		return fmt.Sprintf("Foreign-key %s join: ask for %s", kind, pick(d.inputNames(node, 0), op.ForeignKeyLeft.GetForeignKeys()))
	case *pb.Node_ForeignKeySubscribe:
		return "Foreign-key join: ask for " + pick(d.inputNames(node, 0), op.ForeignKeySubscribe.GetForeignKeys())
	case *pb.Node_ForeignKeyResolve:
		return fmt.Sprintf("Foreign-key %s join: take the answers in order of time", enumName(op.ForeignKeyResolve.GetKind(), "JOIN_KIND_"))
	case *pb.Node_ForeignKeyRight:
		return "Foreign-key join: answer by " + pick(d.inputNames(node, 1), op.ForeignKeyRight.GetRightKeys())
	}
	return "Unknown operator"
}

func (d *drawing) join(node *pb.Node, join *pb.Join) string {
	kind := enumName(join.GetKind(), "JOIN_KIND_")
	if node.GetGeneralJoin().GetMark() {
		kind = "mark"
	}
	text := fmt.Sprintf("%s join on %s = %s", kind,
		pick(d.inputNames(node, 0), join.GetLeftKeys()), pick(d.inputNames(node, 1), join.GetRightKeys()))
	if join.GetCondition() != nil {
		text += " and " + expr.String(join.GetCondition(), fieldNames(node.GetColumns()))
	}
	return text
}

func spellCalls(a *pb.Aggregate, in []string) (calls []string) {
	for _, call := range a.GetCalls() {
		text := call.GetFunction()
		if a.GetPhase() != pb.Aggregate_PHASE_FINAL { // after the shuffle, arguments are no columns of the input
			text = expr.AggregateString(call, spell(call.GetArguments(), in))
		}
		calls = append(calls, text)
	}
	return calls
}

func aggregation(a *pb.Aggregate, in []string) string {
	text := "Aggregate"
	if a.GetDistinct() {
		text = "Distinct"
	}
	if a.GetPhase() != pb.Aggregate_PHASE_UNSPECIFIED {
		text += " (" + enumName(a.GetPhase(), "PHASE_") + ")"
	}
	text += clause(" ", commas(spellCalls(a, in))) + clause(" by ", pick(in, a.GetKeys()))
	if w := a.GetWindow(); w != nil {
		text += fmt.Sprintf(", %s window of %s", enumName(w.GetKind(), "WINDOW_KIND_"), bind.WindowLength(w))
		if w.GetKind() == pb.WindowKind_WINDOW_KIND_HOPPING {
			text += " every " + syntax.FormatWindowLength(w.GetAdvanceMonths(), w.GetAdvanceMs())
		}
		if w.GetGraceMs() != plannode.Forever {
			text += ", grace " + syntax.FormatDuration(w.GetGraceMs())
		}
	}
	if a.GetEmitFinal() {
		text += ", final results only"
	}
	return text
}

// describeTTL returns "" if there is none.
func describeTTL(millis int64) string {
	if millis == 0 {
		return ""
	}
	return syntax.FormatDuration(millis)
}

func projection(expressions []*pb.Expr, in, out []string) string {
	items := spell(expressions, in)
	for i, e := range expressions {
		if e.GetOp() == pb.Expr_OP_COLUMN && in[e.GetIndex()] == out[i] || items[i] == out[i] {
			continue
		}
		items[i] += clause(" AS ", out[i])
	}
	return commas(items)
}

func describeTopic(topic *pb.Topic) string {
	return fmt.Sprintf("topic %s (%s key, %s value)", topic.GetName(), format.Name(topic.GetKey().GetFormat()), format.Name(topic.GetValue().GetFormat()))
}

// inputNames returns the names of the columns that reach a node through one of its inputs.
func (d *drawing) inputNames(node *pb.Node, input int) []string {
	if input >= len(node.GetInputs()) {
		return nil
	}
	port := node.GetInputs()[input]
	from := d.nodes[port.GetNode()]
	if port.GetOutput() == 0 {
		return fieldNames(from.GetColumns())
	}
	var names []string // a foreign-key join's requests start with the foreign key
	for _, key := range from.GetForeignKeyLeft().GetForeignKeys() {
		names = append(names, d.inputNames(from, 0)[key])
	}
	return names
}

func fieldNames(fields []*pb.Field) []string { return lists.Map(fields, (*pb.Field).GetName) }

func spell(expressions []*pb.Expr, names []string) []string {
	return lists.Map(expressions, func(e *pb.Expr) string { return expr.String(e, names) })
}

func pick(names []string, positions []int32) string {
	return commas(lists.Map(positions, func(i int32) string { return names[i] }))
}

func commas(items []string) string { return strings.Join(items, ", ") }

// clause puts a word before text, unless there is none.
func clause(word, text string) string {
	if text == "" {
		return ""
	}
	return word + text
}

// enumName spells a Protobuf enum's value as a plain word.
func enumName(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}
