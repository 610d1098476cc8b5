package operator

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// wideBytes makes a handful of values too many for a group's own state.
const wideBytes = 700

// callOf reads "NAME arg ...", where v is column 1, w is that as a wide STRING, h is
// w of a tenth of it, and a number is a setting. NAME alone takes v.
func callOf(text string) *pb.AggregateCall {
	wide := func(e *pb.Expr) *pb.Expr {
		padding := expr.Literal(&pb.Value{Kind: &pb.Value_String_{String_: "_"}}, types.String)
		return must(expr.Call("RPAD", []*pb.Expr{must(expr.Cast(e, types.String)), setting(wideBytes), padding}))
	}
	words := strings.Fields(text)
	if len(words) == 1 {
		words = append(words, "v")
	}
	var args []*pb.Expr
	for _, word := range words[1:] {
		switch word {
		case "v":
			args = append(args, column(1))
		case "w":
			args = append(args, wide(column(1)))
		case "h":
			args = append(args, wide(binaryOp(pb.Expr_OP_DIVIDE, column(1), number(10))))
		default:
			args = append(args, setting(must(strconv.ParseInt(word, 10, 32))))
		}
	}
	return must(expr.AggregateCall(words[0], args))
}

func setting(n int64) *pb.Expr {
	return expr.Literal(&pb.Value{Kind: &pb.Value_Integer{Integer: n}}, types.Int)
}

// plainResult runs a call's own accumulator, which never uses a collection. A value of -2 - n takes n back.
func plainResult(name string, values []int64) string {
	call := callOf(name)
	accumulator := must(expr.NewAccumulator(call, nil))
	b := vector.NewBatch(bigints(2))
	for _, v := range values {
		b.Columns[1].SetInt(b.Append(vector.Meta{}), max(v, -2-v))
	}
	var args []*vector.Vector
	for _, argument := range call.Arguments {
		args = append(args, must(expr.Compile(argument, nil)).Eval(b.Columns, b.Len(), b.Sel, nil))
	}
	var state []byte
	for row, v := range values {
		if v < 0 {
			state = must(accumulator.Remove(state, args, row))
		} else {
			state = must(accumulator.Add(state, args, row))
		}
	}
	out := vector.New(types.FromProto(call.Type))
	if err := accumulator.Result(state, out, out.Grow(1)); err != nil {
		panic(err)
	}
	return rowText([]*vector.Vector{out}, 0)
}

var (
	largeOrderFree = calls{"COUNT_DISTINCT w", "ATTR h", "TOPK w 9", "TOPKDISTINCT w 9"}
	largeOrdered   = calls{"COLLECT_LIST w", "COUNT_DISTINCT w", "COLLECT_SET w", "HISTOGRAM h", "TOPK h v 9", "SUM"}
	largeByOffset  = calls{"EARLIEST_BY_OFFSET w 9", "LATEST_BY_OFFSET w 9"}
)

func TestLargeGroupsGiveWhatSmallOnesWould(t *testing.T) {
	events := workload{count: 40, keys: 1, values: 40, sources: []uint32{1}, pace: 4, disorder: 60}
	hopping, sessions := timeWindow(50, 25, 30, 0), sessionWindow(4, 70, 0)
	for _, cs := range []calls{largeOrderFree, largeOrdered, largeByOffset} {
		t.Run(fmt.Sprint(cs), func(t *testing.T) {
			agree(t, aggregatePlan(cs, nil, false, false), true, events, unwindowedModel(cs))
			agree(t, aggregatePlan(cs, hopping, false, false), true, events, timeWindowModel(cs, hopping, false))
			short := timeWindow(40, 40, 5, 0)
			agree(t, aggregatePlan(cs, short, true, false), false, events, timeWindowModel(cs, short, true))
			if !slices.Equal(cs, largeByOffset) {
				agree(t, aggregatePlan(cs, sessions, false, false), true, events, sessionModel(cs, sessions, false))
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 0))
	input := events.events(random)
	for _, m := range modes {
		m.merges = true
		got := newRig(t, aggregatePlan(largeOrderFree, hopping, false, true), m).run(random, input)
		sameTable(t, fmt.Sprint("two phases ", m), finalTable(got), finalTable(timeWindowModel(largeOrderFree, hopping, false)(input)))
	}
}

// Two sessions take values by turns, and a last row joins them. Either may be small or large.
func TestLargeSessionsMerge(t *testing.T) {
	cs, window := slices.Concat(largeOrdered, largeOrderFree, largeByOffset), sessionWindow(10, 100, 0)
	for _, sizes := range [][2]int{{2, 40}, {40, 2}, {15, 40}, {40, 15}, {5, 5}} {
		random := rand.New(rand.NewPCG(1, 0))
		var events []event
		for session, size := range sizes {
			for range size {
				events = append(events, event{source: 1, value: random.Int64N(60), time: int64(20 * session)})
			}
		}
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		events = append(events, event{source: 1, value: 7, time: 10})
		var byArrival []int64
		for _, e := range events {
			byArrival = append(byArrival, e.value)
		}
		bySession := slices.Concat(largeOrdered, largeOrderFree)
		want := finalTable(sessionModel(bySession, window, false)(events))[text(0, 0, 20)] + " " + largeByOffset.of(byArrival)
		r := newRig(t, aggregatePlan(cs, window, false, false), modes[2])
		sameTable(t, fmt.Sprint(sizes), finalTable(r.run(random, events)), map[string]string{text(0, 0, 20): want})
		wantRows(t, fmt.Sprint(sizes), r.pull(pullPlan(true, len(cs))), text(0, 0, 20)+" "+want+" 20")
	}
}

// The groups of a table are grouped again by their results, which only works if each old result is retracted as it was.
func TestLargeGroupsOfTable(t *testing.T) {
	cs := calls{"COLLECT_LIST w", "HISTOGRAM h", "ATTR h"}
	events := workload{count: 150, keys: 25, values: 120, sources: []uint32{1}}.events(rand.New(rand.NewPCG(1, 0)))
	for key := range int64(24) {
		events = append(events, event{source: 1, key: key, deleted: true})
	}
	events = append(events, event{source: 1, key: 24, value: 5})
	for _, m := range modes {
		for _, m.merges = range []bool{false, true} {
			g := &graph{}
			f := g.fragment()
			rows := g.materialize(f, g.scan(f, true), true)
			rows.EveryUpdate = true // Merged updates would arrive in another order.
			groups := g.aggregate(f, g.project(f, rows, number(0), column(1)), cs, &pb.Aggregate{})
			groups.WithOldRows = true
			length := must(expr.Call("ARRAY_LENGTH", []*pb.Expr{expr.Column(1, types.Array(types.String))}))
			lengths := g.project(f, groups, column(0), must(expr.Cast(length, types.BigInt)))
			g.sink(f, g.aggregate(f, lengths, calls{"SUM"}, &pb.Aggregate{}), 1)
			g.plan.Materialization.Node = groups.Id

			r, random := newRig(t, g, m), rand.New(rand.NewPCG(1, 0))
			table := map[int64]int64{}
			var changes []int64
			for part := range slices.Chunk(events, 25) {
				for _, e := range part {
					if old, ok := table[e.key]; ok {
						changes = append(changes, -2-old)
					}
					if delete(table, e.key); !e.deleted {
						table[e.key], changes = e.value, append(changes, e.value)
					}
				}
				require.Equal(t, fmt.Sprint(len(table)), finalTable(r.run(random, part))["0"], "%+v", m)
				plan := &pb.Plan{Fragments: []*pb.Fragment{{Nodes: f.Nodes[:4]}}, Materialization: g.plan.Materialization}
				wantRows(t, fmt.Sprint(m), r.pullFrom(plan, pullPlan(false, len(cs), 0)), "0 "+cs.of(changes)+" 0")
			}
		}
	}
}

func TestCollectionsGoWithTheirGroups(t *testing.T) {
	cs := slices.Concat(largeOrdered, largeByOffset)
	for name, g := range map[string]*graph{
		"hopping":  aggregatePlan(cs, timeWindow(40, 20, 10, 0), false, false),
		"final":    aggregatePlan(cs, timeWindow(40, 40, 10, 0), true, false),
		"sessions": aggregatePlan(cs, sessionWindow(2, 40, 0), true, false),
		"TTL":      expiringAggregatePlan(cs, 100),
	} {
		r, random := newRig(t, g, mode{batchRows: 50, commits: 0.5, restores: 0.3, merges: true}), rand.New(rand.NewPCG(1, 0))
		r.run(random, workload{count: 400, keys: 2, values: 200, sources: []uint32{1}, pace: 1, disorder: 30}.events(random))
		require.Greater(t, r.storedBytes(), 10*inlineBytes, name)
		r.run(random, []event{{source: 1, time: 1 << 30}})
		require.Less(t, r.storedBytes(), 4*inlineBytes, name)
	}
}

// textPlan groups a STRING column by a BIGINT.
func textPlan(names ...string) *graph {
	g := aggregatePlan(slices.Repeat(calls{"COUNT"}, len(names)), nil, false, false)
	nodes := g.plan.Fragments[0].Nodes
	nodes[0].Columns = fields(types.BigInt, types.String)
	for i, name := range names {
		call := must(expr.AggregateCall(name, []*pb.Expr{expr.Column(1, types.String)}))
		nodes[1].GetAggregate().Calls[i], nodes[1].Columns[1+i].Type = call, call.Type
	}
	return g
}

func uuid(i int) []byte {
	return fmt.Appendf(nil, "%08x-0000-4000-8000-%012x", uint32(i*2654435761), i)
}

// addUUIDs gives group 1 the UUIDs from first up to end, and commits.
func (r *rig) addUUIDs(first, end int) {
	for ; first < end; first += vector.BatchRows {
		var values [][]byte
		for i := first; i < min(first+vector.BatchRows, end); i++ {
			values = append(values, uuid(i))
		}
		r.check(r.tasks[0].Step(textBatch(values...)))
	}
	r.commit()
}

func (r *rig) last() string { return r.results[len(r.results)-1].values }

func TestCountDistinctIsExactAndLogsOnlyWhatIsNew(t *testing.T) {
	r := newRig(t, textPlan("COUNT_DISTINCT"), mode{merges: true})
	r.addUUIDs(0, 300_000)
	require.Equal(t, "300000", r.last())
	r.restore()
	r.logged = 0
	r.addUUIDs(299_000, 300_050)
	require.Equal(t, "300050", r.last())
	require.Less(t, r.logged, 8<<10)
	wantRows(t, "lookup", r.pull(pullPlan(false, 1, 1)), "1 300050 0")
	require.Empty(t, r.reports)
}

func TestAResultPastItsLimitIsNull(t *testing.T) {
	for _, c := range []struct {
		name             string
		valueBytes, rows int
	}{{"COLLECT_LIST", limits.CollectedBytes / 20, 22}, {"COLLECT_SET", limits.CollectedBytes / 20, 20}, {"MAX", maxStoredBytes, 2}} {
		r := newRig(t, textPlan(c.name, "COUNT"), mode{merges: true})
		for i := range c.rows {
			r.check(r.tasks[0].Step(textBatch(append(bytes.Repeat([]byte("x"), c.valueBytes), uuid(i)...))))
		}
		r.commit()
		require.Equal(t, fmt.Sprint("null ", c.rows), r.last())
		require.Equal(t, map[rowerror.Reason]int{rowerror.Expression: 1}, r.reports)
		require.ErrorContains(t, r.lastReport, `key "1": `+c.name)
		wantRows(t, c.name, r.pull(pullPlan(false, 2, 1)), fmt.Sprint("1 null ", c.rows, " 0"))
	}
}

func TestEachIgnoredValueIsCounted(t *testing.T) {
	r := newRig(t, aggregatePlan(calls{"HISTOGRAM w"}, sessionWindow(10, 100, 0), false, false), mode{merges: true})
	for value := range int64(1100) {
		r.step(event{source: 1, value: value}, event{source: 1, value: 5000 + value%30, time: 20})
	}
	require.Equal(t, 100, r.reports[rowerror.Ignored])
	r.step(event{source: 1, time: 10})
	require.Equal(t, 100+1100, r.reports[rowerror.Ignored])
	require.ErrorContains(t, r.lastReport, `key "0"`)
}

// Version 1 kept all of a group in one value, and stopped at 92,459 UUIDs.
func TestLargeGroupsOfVersion1(t *testing.T) {
	for uuids, want := range map[int][2]string{50_000: {"50000", "50010"}, 92_459: {"null", "null"}} {
		g := textPlan("COUNT_DISTINCT")
		node := g.plan.Fragments[0].Nodes[1]
		accumulator := must(expr.NewAccumulator(node.GetAggregate().Calls[0], nil))
		var bag []byte
		for i := range uuids {
			bag = must(accumulator.Add(bag, textBatch(uuid(i))[0].Columns[1:], 0))
		}
		key := rowcodec.Append([]byte{byte(node.FirstStore)}, textBatch(nil)[0].Columns[:1], 0)
		r := newRig(t, g, mode{merges: true})
		r.tasks[0].changelog[string(key)] = append(appendUint32(appendUint32(appendInt64(nil, 0), len(bag)), len(bag)), bag...)
		r.restore()
		wantRows(t, "before a change", r.pull(pullPlan(false, 1, 1)), "1 "+want[0]+" 0")
		r.addUUIDs(uuids-10, uuids+10)
		require.Equal(t, want[1], r.last())
		require.Equal(t, want[1] == "null", r.reports[rowerror.Expression] > 0)
		require.Less(t, len(r.tasks[0].changelog[string(key)]), 100)
	}
}
