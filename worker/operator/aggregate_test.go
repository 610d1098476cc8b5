package operator

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// calls names aggregate functions of column 1, as callOf reads them.
type calls []string

var (
	orderFree = calls{"COUNT", "SUM", "COUNT_DISTINCT"}
	ordered   = calls{"COLLECT_LIST", "SUM", "COUNT_DISTINCT"}
)

// of is the model of the calls.
func (cs calls) of(values []int64) string {
	var words []string
	for _, name := range cs {
		switch name {
		case "COUNT":
			words = append(words, fmt.Sprint(len(values)))
		case "SUM":
			var sum int64
			for _, v := range values {
				sum += v
			}
			words = append(words, fmt.Sprint(sum))
		case "COUNT_DISTINCT":
			words = append(words, fmt.Sprint(len(slices.Compact(slices.Sorted(slices.Values(values))))))
		case "MIN", "MAX":
			extreme := []int64{null}
			if len(values) > 0 {
				extreme[0] = map[string]int64{"MIN": slices.Min(values), "MAX": slices.Max(values)}[name]
			}
			words = append(words, text(extreme...))
		case "COLLECT_LIST":
			words = append(words, "["+strings.ReplaceAll(text(values...), " ", ", ")+"]")
		default:
			words = append(words, plainResult(name, values))
		}
	}
	return strings.Join(words, " ")
}

func (g *graph) aggregate(f *pb.Fragment, input *pb.Node, cs calls, spec *pb.Aggregate) *pb.Node {
	n := &pb.Node{Table: true, Columns: fields(types.BigInt), Operator: &pb.Node_Aggregate{Aggregate: spec}}
	if spec.Keys = []int32{0}; spec.Window != nil {
		n.Columns = fields(bigints(3)...)
	}
	for _, name := range cs {
		call := callOf(name)
		spec.Calls, n.Columns = append(spec.Calls, call), append(n.Columns, &pb.Field{Type: call.Type})
	}
	if spec.Phase == pb.Aggregate_PHASE_PARTIAL {
		n.Columns, n.Table = fields(types.BigInt, types.Bytes), false
	}
	g.add(f, n, input)
	g.plan.Materialization = &pb.Materialization{Fragment: f.Id, Node: n.Id}
	return n
}

func aggregatePlan(cs calls, window *pb.Window, emitFinal, twoPhases bool) *graph {
	g := &graph{}
	f := g.fragment()
	input, spec := g.scan(f, false), &pb.Aggregate{Window: window, EmitFinal: emitFinal}
	if twoPhases {
		g.write(f, g.aggregate(f, input, cs, &pb.Aggregate{Window: window, Phase: pb.Aggregate_PHASE_PARTIAL}), 0)
		f, spec.Phase = g.fragment(), pb.Aggregate_PHASE_FINAL
		input = g.read(f, 0, types.BigInt, types.Bytes)
	}
	n := g.aggregate(f, input, cs, spec)
	return g.sink(f, n, len(n.Columns)-len(cs))
}

func timeWindow(size, advance, grace, retention int64) *pb.Window {
	kind := pb.WindowKind_WINDOW_KIND_HOPPING
	if size == advance {
		kind = pb.WindowKind_WINDOW_KIND_TUMBLING
	}
	return &pb.Window{Kind: kind, SizeMs: size, AdvanceMs: advance, GraceMs: grace, RetentionMs: retention}
}

func sessionWindow(gap, grace, retention int64) *pb.Window {
	return &pb.Window{Kind: pb.WindowKind_WINDOW_KIND_SESSION, SizeMs: gap, GraceMs: grace, RetentionMs: retention}
}

type modelGroup struct {
	key, start, end, time int64
	values                []int64
}

func (g *modelGroup) result(cs calls) result {
	return result{text(g.key, g.start, g.end), cs.of(g.values), g.time}
}

func grouped(events []event) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.deleted || e.key == null })
}

func unwindowedModel(cs calls) func([]event) []result {
	return func(events []event) (results []result) {
		values, times := map[int64][]int64{}, map[int64]int64{}
		for _, e := range grouped(events) {
			values[e.key], times[e.key] = append(values[e.key], e.value), max(times[e.key], e.time)
			results = append(results, result{text(e.key), cs.of(values[e.key]), times[e.key]})
		}
		return results
	}
}

// takeClosed removes the groups that closed, and returns their results in order of end and key.
func takeClosed(open *[]*modelGroup, cs calls, closed func(*modelGroup) bool) (results []result) {
	slices.SortFunc(*open, func(a, b *modelGroup) int { return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.key, b.key)) })
	for len(*open) > 0 && closed((*open)[0]) {
		results, *open = append(results, (*open)[0].result(cs)), (*open)[1:]
	}
	return results
}

func timeWindowModel(cs calls, w *pb.Window, emitFinal bool) func([]event) []result {
	return func(events []event) []result {
		var open []*modelGroup
		var updates, finals []result
		var now int64
		for _, e := range grouped(events) {
			now = max(now, e.time)
			for start, end := range windowsUpTo(w, e.time) {
				if e.time < end && now < end+w.GraceMs {
					at := slices.IndexFunc(open, func(g *modelGroup) bool { return g.key == e.key && g.start == start })
					if at < 0 {
						at, open = len(open), append(open, &modelGroup{key: e.key, start: start, end: end})
					}
					g := open[at]
					g.values, g.time = append(g.values, e.value), max(g.time, e.time)
					updates = append(updates, g.result(cs))
				}
			}
			finals = append(finals, takeClosed(&open, cs, func(g *modelGroup) bool { return now >= g.end+w.GraceMs })...)
		}
		if emitFinal {
			return finals
		}
		return updates
	}
}

func sessionModel(cs calls, w *pb.Window, emitFinal bool) func([]event) []result {
	return func(events []event) []result {
		var open []*modelGroup
		var updates, finals []result
		var now int64
		closed := func(g *modelGroup) bool { return g.end < now-w.SizeMs-w.GraceMs }
		for _, e := range grouped(events) {
			now = max(now, e.time)
			finals = append(finals, takeClosed(&open, cs, closed)...)
			merged := &modelGroup{key: e.key, start: e.time, end: e.time}
			open = slices.DeleteFunc(open, func(g *modelGroup) bool {
				if g.key != e.key || g.end < e.time-w.SizeMs || g.start > e.time+w.SizeMs {
					return false
				}
				if g.start != e.time || g.end != e.time {
					updates = append(updates, result{g.result(cs).key, tombstone, g.end})
				}
				merged.start, merged.end, merged.values = min(merged.start, g.start), max(merged.end, g.end), append(merged.values, g.values...)
				return true
			})
			if !closed(merged) {
				merged.values, merged.time = append(merged.values, e.value), merged.end
				open, updates = append(open, merged), append(updates, merged.result(cs))
			}
		}
		if emitFinal {
			return finals
		}
		return updates
	}
}

var oneStream = workload{count: 400, keys: 4, values: 200, sources: []uint32{1}, pace: 4, disorder: 60, nullKeys: true}

func TestAggregateOfStream(t *testing.T) {
	for _, cs := range []calls{orderFree, ordered} {
		agree(t, aggregatePlan(cs, nil, false, false), true, oneStream, unwindowedModel(cs))
	}
}

func TestWindows(t *testing.T) {
	for _, w := range []*pb.Window{
		timeWindow(10, 10, 0, 0), timeWindow(7, 7, 900, 0), timeWindow(20, 5, 15, 200), timeWindow(15, 6, 4, 0),
		sessionWindow(8, 0, 0), sessionWindow(6, 30, 100), sessionWindow(1, 500, 0),
	} {
		model := timeWindowModel
		if w.Kind == pb.WindowKind_WINDOW_KIND_SESSION {
			model = sessionModel
		}
		events := oneStream
		if w.GraceMs >= 500 {
			events.count, events.keys, events.disorder = 800, 2, 700
		}
		for _, final := range []bool{false, true} {
			for _, cs := range []calls{orderFree, ordered} {
				t.Run(fmt.Sprint(w, final, cs), func(t *testing.T) {
					agree(t, aggregatePlan(cs, w, final, false), !final, events, model(cs, w, final))
				})
			}
		}
	}
}

func TestTwoPhasesAgreeWithOne(t *testing.T) {
	for _, w := range []*pb.Window{nil, timeWindow(10, 10, 5, 0), timeWindow(15, 6, 4, 0)} {
		model := unwindowedModel(orderFree)
		if w != nil {
			model = timeWindowModel(orderFree, w, false)
		}
		random := rand.New(rand.NewPCG(1, 0))
		events := oneStream.events(random)
		for _, m := range modes {
			m.merges = true
			got := newRig(t, aggregatePlan(orderFree, w, false, true), m).run(random, events)
			sameTable(t, fmt.Sprint(w, m), finalTable(got), finalTable(model(events)))
		}
	}
}

func TestPartialTableGivesUpWhenKeysDoNotRepeat(t *testing.T) {
	for keys, wantHeld := range map[int]bool{10: true, 1 << 30: false} {
		r := newRig(t, aggregatePlan(calls{"COUNT"}, nil, false, true), mode{batchRows: vector.BatchRows, merges: true})
		events := workload{count: 2 * judgedRows, keys: keys, values: 1, sources: []uint32{1}}.events(rand.New(rand.NewPCG(1, 0)))
		for chunk := range slices.Chunk(events, vector.BatchRows) {
			r.step(chunk...)
		}
		r.commit()
		last := event{source: 1, key: 3}
		r.step(last)
		if held := len(r.shuffles[0]) == 0; held != wantHeld {
			t.Errorf("with %d keys, a row was held back: %v", keys, held)
		}
		r.commit()
		sameTable(t, fmt.Sprint(keys, " keys"), finalTable(r.results), finalTable(unwindowedModel(calls{"COUNT"})(append(events, last))))
	}
}

// The table's rows are grouped by V / 10, and HAVING keeps the groups of two or more.
func TestAggregateOfTable(t *testing.T) {
	cs := calls{"COUNT", "SUM"}
	g := &graph{}
	f := g.fragment()
	rows := g.project(f, g.materialize(f, g.scan(f, true), true), binaryOp(pb.Expr_OP_DIVIDE, column(1), number(10)), column(1))
	groups := g.aggregate(f, rows, cs, &pb.Aggregate{})
	groups.WithOldRows = true
	g.sink(f, g.filter(f, groups, binaryOp(pb.Expr_OP_GREATER, column(1), number(1))), 1)

	agree(t, g, true, workload{count: 500, keys: 9, values: 40, sources: []uint32{1}, pace: 3, disorder: 9}, func(events []event) (results []result) {
		table, times, shown := map[int64]int64{}, map[int64]int64{}, map[int64]bool{}
		for _, e := range events {
			var changed []int64
			if old, ok := table[e.key]; ok {
				changed = append(changed, old/10)
			}
			if delete(table, e.key); !e.deleted {
				table[e.key], changed = e.value, append(changed, e.value/10)
			}
			for _, group := range slices.Compact(changed) {
				values := slices.DeleteFunc(slices.Collect(maps.Values(table)), func(v int64) bool { return v/10 != group })
				times[group] = max(times[group], e.time)
				if len(values) > 1 {
					results = append(results, result{text(group), cs.of(values), times[group]})
				} else if shown[group] {
					results = append(results, result{text(group), tombstone, times[group]})
				}
				shown[group] = len(values) > 1
			}
		}
		return results
	})
}

func TestMergedUpdatesAreOnePerKeyAndCommit(t *testing.T) {
	for _, everyUpdate := range []bool{false, true} {
		g := aggregatePlan(calls{"COUNT"}, nil, false, false)
		g.plan.Fragments[0].Nodes[1].EveryUpdate = everyUpdate
		r := newRig(t, g, mode{merges: true})
		r.step(event{source: 1, key: 1, time: 5}, event{source: 1, key: 2, time: 6}, event{source: 1, key: 1, time: 4})
		r.commit()
		want := []result{{"1", "2", 5}, {"2", "1", 6}}
		if everyUpdate {
			want = []result{{"1", "1", 5}, {"2", "1", 6}, {"1", "2", 5}}
		}
		sameRows(t, fmt.Sprint("every update: ", everyUpdate), r.results, want)
	}
}

func TestDroppedRowsAreReportedOnce(t *testing.T) {
	for name, g := range map[string]*graph{
		"tumbling":   aggregatePlan(orderFree, timeWindow(10, 10, 0, 0), false, false),
		"panes":      aggregatePlan(orderFree, timeWindow(10, 5, 0, 0), false, false),
		"two phases": aggregatePlan(orderFree, timeWindow(10, 5, 0, 0), false, true),
		"sessions":   aggregatePlan(orderFree, sessionWindow(10, 0, 0), false, false),
	} {
		r := newRig(t, g, mode{merges: true})
		r.step(
			event{source: 1, time: 100}, event{source: 1, time: 1}, event{source: 1, time: 1},
			event{source: 1, key: null, time: 100}, event{source: 1, time: 100, deleted: true},
		)
		r.commit()
		if want := (map[rowerror.Reason]int{rowerror.Late: 2, rowerror.NullKey: 1, rowerror.NullValue: 1}); !maps.Equal(r.reports, want) {
			t.Errorf("%s: reported %v, want %v", name, r.reports, want)
		}
	}
}

func TestStateExpires(t *testing.T) {
	for name, g := range map[string]*graph{
		"hopping":        aggregatePlan(orderFree, timeWindow(10, 5, 10, 50), false, false),
		"final":          aggregatePlan(orderFree, timeWindow(10, 10, 0, 0), true, false),
		"retained final": aggregatePlan(orderFree, timeWindow(10, 10, 0, 50), true, false),
		"sessions":       aggregatePlan(orderFree, sessionWindow(3, 20, 50), true, false),
		"stream join":    streamJoinPlan(pb.JoinKind_JOIN_KIND_FULL, &pb.StreamStreamJoin{BeforeMs: 10, AfterMs: 10, GraceMs: new(int64(30))}, false),
	} {
		for _, keys := range []int{2, 1 << 20} {
			random := rand.New(rand.NewPCG(1, 0))
			events := workload{count: 20_000, keys: keys, values: 9, sources: []uint32{1, 2}, pace: 2, disorder: 9}.events(random)
			r := newRig(t, g, mode{batchRows: 100, commits: 0.5, restores: 0.1})
			r.run(random, events[:1000])
			early := r.storedBytes()
			if r.run(random, events[1000:]); r.storedBytes() > 2*early {
				t.Errorf("%s, %d keys: state grew from %d to %d bytes", name, keys, early, r.storedBytes())
			}
		}
	}
}

func TestPanesKeepANullGroup(t *testing.T) {
	g := aggregatePlan(calls{"COUNT"}, timeWindow(10, 5, 0, 0), false, false)
	g.plan.Fragments[0].Nodes[1].GetAggregate().NullKeys = true
	r := newRig(t, g, mode{merges: true})
	r.step(event{source: 1, key: null, time: 7})
	r.commit()
	sameTable(t, "panes", finalTable(r.results), map[string]string{text(null, 0, 10): "1", text(null, 5, 15): "1"})
}
