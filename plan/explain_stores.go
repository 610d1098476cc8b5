package plan

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// stores says of each of a node's stores what bounds it. It returns "" for a stateless node.
func (d *drawing) stores(node *pb.Node) string {
	if d.temporary && plannode.Of(node).State == plannode.Stateful {
		return temporary
	}
	var texts []string
	for _, store := range plannode.Stores(d.plan, node) {
		texts = append(texts, store.Holds+": "+describeBound(store))
	}
	if len(texts) == 0 {
		return ""
	}
	for _, call := range node.GetAggregate().GetCalls() {
		// When the best value leaves a table, the next one must take its place.
		if d.keepsEveryValue(call) || expr.Extreme(call) != 0 && plannode.Input(d.plan, node, 0).GetTable() {
			texts = append(texts, "values of "+call.GetFunction()+": "+d.boundOfValues(node))
		}
	}
	for _, frame := range node.GetOver().GetFrames() {
		for _, call := range frame.Calls {
			if !node.Table && frame.Start == nil && d.keepsEveryValue(call) {
				texts = append(texts, "values of "+call.GetFunction()+": unbounded")
			}
		}
	}
	return "  {" + strings.Join(texts, "; ") + "}"
}

func describeBound(store plannode.Store) string {
	period := syntax.FormatDuration(store.Amount)
	switch store.Bound {
	case plannode.ByKeys:
		return "bounded only by the number of keys"
	case plannode.ByRows:
		return "bounded to " + plural(int(store.Amount), "row") + " a partition"
	case plannode.ByRetention:
		return "bounded by retention, " + period
	case plannode.ByTTL:
		return "bounded by TTL, " + period
	case plannode.ByWithin:
		return "bounded by WITHIN and grace, " + period
	case plannode.ByHistory:
		return "bounded by HISTORY, " + period
	case plannode.ByFrame:
		return "bounded by the frame, " + period
	default:
		return "unbounded"
	}
}

// keepsEveryValue reports whether a call's state grows with its group.
func (d *drawing) keepsEveryValue(call *pb.AggregateCall) bool {
	accumulator, _ := expr.NewAccumulator(expr.Unfiltered(call), d.plan.GetSettings().GetExpressions())
	collector, ok := accumulator.(function.Collector)
	return ok && collector.Collection().Keeps != function.KeepsOne && collector.Collection().Limit == 0
}

// boundOfValues says what bounds the values that an aggregation keeps for one group.
func (d *drawing) boundOfValues(node *pb.Node) string {
	switch {
	case node.GetAggregate().GetWindow() != nil:
		return "bounded by their window"
	case plannode.Input(d.plan, node, 0).GetTable() && !d.readsWindows(node):
		return "bounded by the table's rows"
	}
	return "unbounded"
}

// readsWindows reports whether a node's rows come from a store that forgets them without taking them back.
func (d *drawing) readsWindows(node *pb.Node) bool {
	for n := plannode.Input(d.plan, node, 0); n != nil; n = plannode.Input(d.plan, n, 0) {
		if stores := plannode.Stores(d.plan, n); len(stores) > 0 {
			return stores[0].Bound == plannode.ByRetention
		}
	}
	return false
}
