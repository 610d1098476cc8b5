package check

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	wraps     = "an overflow gives NULL and a logged error, where ksqlDB wraps around"
	nullLocal = "a NULL operand stays local, as in SQL, where in ksqlDB it fails the whole item or condition"
)

// remarks has one line for each kind of difference, with the first place where it shows.
type remarks struct{ reasons, lines []string }

func (r *remarks) add(place func() string, reason string) {
	if reason != "" && !slices.Contains(r.reasons, reason) {
		r.reasons, r.lines = append(r.reasons, reason), append(r.lines, place()+": "+reason)
	}
}

// differences lists where a plan may give other results than ksqlDB.
func differences(fragments ...*pb.Fragment) []string {
	r := &remarks{}
	for _, fragment := range fragments {
		nodes := map[uint32]*pb.Node{}
		for _, n := range fragment.Nodes {
			if nodes[n.Id] = n; len(n.Inputs) == 0 {
				r.scan(n.GetScan())
				continue
			}
			names := lists.Map(nodes[n.Inputs[0].Node].Columns, (*pb.Field).GetName)
			r.join(n)
			if condition := n.GetFilter().GetCondition(); condition != nil {
				r.expression(condition, names, true, false)
			}
			for _, e := range slices.Concat(n.GetProject().GetExpressions(), n.GetExplode().GetArrays()) {
				r.expression(e, names, false, false)
				if n.Table && expr.Volatile(e) {
					r.add(func() string { return expr.String(e, names) }, "the value is stored with the table's row, where ksqlDB computes it again for each pull query and retraction")
				}
			}
			for _, call := range n.GetAggregate().GetCalls() {
				r.add(func() string { return call.Function }, aggregateDifference(call, n.GetAggregate().Window))
			}
			if a := n.GetAggregate(); a.GetEmitFinal() && a.Window.Kind != pb.WindowKind_WINDOW_KIND_SESSION {
				r.add(func() string { return "EMIT FINAL" }, "every closed window is emitted, where ksqlDB loses one that passes its retention first")
			}
			r.time(n)
		}
	}
	return r.lines
}

// time points out the nodes that go by stream time. A plan does not say whether a grace period was written.
func (r *remarks) time(n *pb.Node) {
	const halfDay = 12 * 60 * 60 * 1000
	window, place := n.GetAggregate().GetWindow(), func() string { return "WINDOW" }
	switch final := n.GetAggregate().GetEmitFinal(); {
	case n.GetAggregate().GetPhase() == pb.Aggregate_PHASE_PARTIAL:
		return
	case n.GetStreamStreamJoin() != nil:
		place = func() string { return "WITHIN" }
	case window == nil:
		return
	case final && window.GraceMs > 0 && window.GraceMs == min(window.SizeMs/10, 10_000):
		r.add(place, "the default grace of EMIT FINAL is a tenth of the size or gap, up to 10 seconds, where ksqlDB has none; write GRACE PERIOD 0 SECONDS to keep that")
	case !final && window.SizeMs > halfDay && window.GraceMs == halfDay:
		r.add(place, "the default grace is 12 hours, where ksqlDB has less or none")
	}
	r.add(place, "time does not pass the clock, where in ksqlDB a record from the future makes all others late; give TIME_AHEAD to a source whose times lie ahead")
}

// scan points out a DELIMITED boolean that is read. JSON integers are too common to be worth a remark.
func (r *remarks) scan(scan *pb.Scan) {
	value := scan.GetTopic().GetValue()
	for _, column := range scan.GetColumns() {
		if column.Part != pb.ScanColumn_PART_VALUE || value.GetFormat() != pb.Format_FORMAT_DELIMITED {
			continue
		}
		if field := value.Columns[column.Index]; field.GetType().GetKind() == pb.TypeKind_TYPE_KIND_BOOLEAN {
			r.add(field.GetName, "1, t and yes are true and unknown text makes the record bad, where ksqlDB reads all of them as false")
		}
	}
}

// expression walks e. filters says that NULL and false come to the same there, and seen that something above tells NULL from a failure.
func (r *remarks) expression(e *pb.Expr, names []string, filters, seen bool) {
	place := func() string { return expr.String(e, names) }
	r.add(place, operatorDifference(e))
	switch e.Op {
	case pb.Expr_OP_NEGATE, pb.Expr_OP_ADD, pb.Expr_OP_SUBTRACT, pb.Expr_OP_MULTIPLY, pb.Expr_OP_DIVIDE, pb.Expr_OP_MODULO, pb.Expr_OP_LIKE:
		if seen && expr.TypeOf(e).Kind != types.KindString {
			r.add(place, nullLocal)
		}
	case pb.Expr_OP_AND, pb.Expr_OP_OR, pb.Expr_OP_NOT:
		bare := slices.ContainsFunc(e.Arguments, func(a *pb.Expr) bool { return a.Op == pb.Expr_OP_COLUMN || a.Op == pb.Expr_OP_FIELD })
		if bare && (seen || e.Op == pb.Expr_OP_OR || e.Op == pb.Expr_OP_AND && !filters) {
			r.add(place, nullLocal)
		}
		seen = seen || e.Op != pb.Expr_OP_AND || !filters
	case pb.Expr_OP_CASE, pb.Expr_OP_IS_NULL, pb.Expr_OP_DISTINCT, pb.Expr_OP_LAMBDA:
		seen = true
	case pb.Expr_OP_CALL:
		seen = seen || e.Name == "COALESCE" || e.Name == "IFNULL"
	default:
		seen = seen || !filters && expr.TypeOf(e).Kind == types.KindBoolean
	}
	for _, argument := range e.Arguments {
		r.expression(argument, names, filters, seen)
	}
}

func operatorDifference(e *pb.Expr) string {
	switch t := expr.TypeOf(e); {
	case e.Op == pb.Expr_OP_ADD && t.Kind == types.KindString:
		return "a NULL operand gives NULL, where ksqlDB writes the text null"
	case e.Op == pb.Expr_OP_KEY:
		return "0.0 and -0.0 are one key, where ksqlDB has two"
	case e.Op == pb.Expr_OP_DIVIDE && t.Kind == types.KindDecimal:
		return "a quotient that is not exact is rounded, where ksqlDB gives NULL"
	case t.IsInteger() && (e.Op == pb.Expr_OP_ADD || e.Op == pb.Expr_OP_SUBTRACT || e.Op == pb.Expr_OP_MULTIPLY):
		return wraps
	case e.Op == pb.Expr_OP_CAST && t.Kind == types.KindBoolean && expr.TypeOf(e.Arguments[0]).Kind == types.KindString:
		return "'1' is true and unknown text gives NULL and a logged error, where ksqlDB reads both as false"
	case e.Op == pb.Expr_OP_CALL && e.Name == "CONVERT_TZ":
		return "the result is right near a clock change, where ksqlDB's is an hour off"
	case e.Op == pb.Expr_OP_CALL && slices.Contains([]string{"PARSE_DATE", "PARSE_TIMESTAMP", "STRINGTODATE", "STRINGTOTIMESTAMP"}, e.Name):
		return "a day that does not exist gives NULL and a logged error, and a name such as EST is one offset all year, where ksqlDB moves both"
	case t.IsInteger() && e.Op == pb.Expr_OP_CAST:
		if from := expr.TypeOf(e.Arguments[0]); from.Kind == types.KindDecimal || from.Kind == types.KindBigInt && t.Kind == types.KindInt {
			return wraps
		}
	}
	return ""
}

func aggregateDifference(call *pb.AggregateCall, window *pb.Window) string {
	switch name, t := call.Function, types.FromProto(call.Type); {
	case name == "STDDEV_SAMP":
		return "this is the standard deviation, where ksqlDB gives the variance; write VAR_SAMP to keep that"
	case name == "COUNT_DISTINCT":
		return "the count is exact and keeps every value, where ksqlDB estimates; APPROX_COUNT_DISTINCT is the estimate"
	case name == "SUM" && t.Kind == types.KindDecimal:
		return "the sum has 10 more digits than its argument, where ksqlDB keeps the type and an overflow stops its query"
	case name == "SUM" && expr.TypeOf(call.Arguments[0]) == types.Int:
		return "the sum is a BIGINT, where ksqlDB's is an INT and wraps around"
	case name == "SUM" && t.IsInteger():
		return wraps
	case name == "AVG" && expr.TypeOf(call.Arguments[0]).IsInteger():
		return "the mean of no values is NULL and its sum does not overflow, where ksqlDB gives 0 and wraps around"
	case name == "AVG" || name == "STDDEV_SAMPLE":
		return "the result for no values is NULL, where ksqlDB gives 0"
	case call.Exact && t == types.Double && slices.Contains([]string{"SUM", "SUM_LIST", "CORRELATION"}, name):
		return "a row that leaves the table leaves no rounding error or NaN behind, where in ksqlDB it does"
	case name == "LATEST_BY_OFFSET" && window.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION && len(call.Arguments) > 1 && expr.TypeOf(call.Arguments[1]).IsInteger():
		return "sessions that merge keep their latest values, where ksqlDB keeps the oldest"
	}
	return ""
}

// replacementDifference points out that a replaced table query rewrites rows.
func replacementDifference(query *pb.Query) []string {
	if query.Plan.GetMaterialization().GetFirstResult() == nil {
		return nil
	}
	return []string{"CREATE OR REPLACE: the rows that appear, change or go are written to the table's topic, where ksqlDB leaves the old ones"}
}
