package operator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// pullPlan selects the key, the window's bounds if there is one, some values and ROWTIME. With no keys it scans.
func pullPlan(windowed bool, values int, keys ...int64) *pb.PullPlan {
	scan := &pb.Scan{Columns: []*pb.ScanColumn{{Part: pb.ScanColumn_PART_KEY}}}
	if windowed {
		scan.Columns = append(scan.Columns, &pb.ScanColumn{Part: pb.ScanColumn_PART_WINDOWSTART}, &pb.ScanColumn{Part: pb.ScanColumn_PART_WINDOWEND})
	}
	for i := range values {
		scan.Columns = append(scan.Columns, &pb.ScanColumn{Part: pb.ScanColumn_PART_VALUE, Index: int32(i)})
	}
	scan.Columns = append(scan.Columns, &pb.ScanColumn{Part: pb.ScanColumn_PART_ROWTIME})
	g := &graph{}
	pull := &pb.PullPlan{Fragment: g.fragment(), Scan: len(keys) == 0}
	leaf := g.add(pull.Fragment, &pb.Node{Columns: fields(bigints(len(scan.Columns))...), Operator: &pb.Node_Scan{Scan: scan}})
	g.add(pull.Fragment, &pb.Node{Operator: &pb.Node_Deliver{Deliver: &pb.Deliver{}}}, leaf)
	for _, key := range keys {
		pull.Keys = append(pull.Keys, &pb.ValueList{Values: []*pb.Value{number(key).Literal}})
	}
	return pull
}

// receiver passes rows on, and marks if it has a place for them.
type receiver struct {
	rows func(*vector.Batch)
	mark func(*pb.ReadPosition) error
}

func (r receiver) Rows(b *vector.Batch) error { r.rows(b); return nil }

func (receiver) Absent(*pb.ValueList) {}

func (r receiver) Mark(next *pb.ReadPosition) error {
	if r.mark == nil {
		return nil
	}
	return r.mark(next)
}

// pull returns the answer's rows, sorted. It reads twice, since readers are reused.
func (r *rig) pull(pull *pb.PullPlan) []string { return r.pullFrom(&r.graph.plan, pull) }

func (r *rig) pullFrom(plan *pb.Plan, pull *pb.PullPlan) (rows []string) {
	reader := must(NewTableReader(plan, pull))
	for range 2 {
		rows = nil
		r.check(reader.Read(r.tasks[0].state, &pb.PartitionRead{Keys: pull.Keys}, receiver{rows: func(b *vector.Batch) {
			for _, row := range b.Sel {
				rows = append(rows, rowText(b.Columns, int(row)))
			}
		}}))
	}
	slices.Sort(rows)
	return rows
}

func wantRows(t *testing.T, name string, got []string, want ...string) {
	t.Helper()
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestPullSeesCommittedRowsThroughTheQuerysTail(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	groups := g.aggregate(f, g.scan(f, false), calls{"SUM"}, &pb.Aggregate{})
	having := g.filter(f, groups, binaryOp(pb.Expr_OP_GREATER, column(1), number(2)))
	r := newRig(t, g.sink(f, g.project(f, having, column(0), binaryOp(pb.Expr_OP_MULTIPLY, column(1), number(10))), 1), mode{})
	r.step(event{1, 1, 3, 100, false}, event{1, 2, 1, 101, false}, event{1, 3, 4, 102, false})
	r.commit()
	r.step(event{1, 1, 5, 103, false}, event{1, 4, 5, 104, false})

	wantRows(t, "lookup", r.pull(pullPlan(false, 1, 1, 2, 4, 9)), "1 30 100")
	scan := pullPlan(false, 1)
	wantRows(t, "scan", r.pull(scan), "1 30 100", "3 40 102")
	scan.Fragment.Nodes[1].GetDeliver().Limit = new(int64(1))
	if rows := r.pull(scan); len(rows) != 1 {
		t.Errorf("LIMIT 1 gave %q", rows)
	}
}

func TestPullOfWindowsAgreesWithTheChangelog(t *testing.T) {
	for _, w := range []*pb.Window{timeWindow(20, 5, 10, 300), sessionWindow(1, 10, 1500)} {
		random := rand.New(rand.NewPCG(1, 0))
		r := newRig(t, aggregatePlan(calls{"SUM"}, w, false, false), mode{batchRows: 50, commits: 0.5, evicts: true})
		events := grouped(workload{count: 1500, keys: 3, values: 9, sources: []uint32{1}, pace: 4, disorder: 9}.events(random))
		results, now := r.run(random, events), int64(0)
		times := map[string]int64{}
		for _, row := range results {
			times[row.key], now = row.time, max(now, row.time)
		}
		hint := (now - 100) / 5 * 5
		for _, starts := range [][2]int64{{0, now}, {hint, hint + 40}, {hint, hint}} {
			var all, one []string
			for key, values := range finalTable(results) {
				var k, start, end int64
				must(fmt.Sscan(key, &k, &start, &end))
				retained := start > now-w.RetentionMs || w.AdvanceMs == 0 && end >= now-w.RetentionMs
				if retained && start >= starts[0] && start <= starts[1] {
					all = append(all, key+" "+values+" "+text(times[key]))
				}
			}
			one = slices.DeleteFunc(slices.Clone(all), func(row string) bool { return !strings.HasPrefix(row, "1 ") })
			for pull, want := range map[*pb.PullPlan][]string{pullPlan(true, 1): all, pullPlan(true, 1, 1): one} {
				pull.MinWindowStart, pull.MaxWindowStart = &starts[0], &starts[1]
				wantRows(t, fmt.Sprint(w, starts, pull.Scan), r.pull(pull), want...)
			}
		}
	}
}

func TestPullOfWindowedSourceTable(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	scan := g.scan(f, true)
	scan.GetScan().Topic = &pb.Topic{Window: timeWindow(10, 10, 0, 0)}
	stored := g.materialize(f, g.project(f, scan, column(0), column(1), binaryOp(pb.Expr_OP_ADD, column(1), number(10)), number(7)), false)
	stored.GetMaterialize().Keys, g.plan.Materialization = []int32{0, 1, 2}, &pb.Materialization{Node: stored.Id}
	r := newRig(t, g, mode{})
	r.step(event{1, 1, 0, 3, false}, event{1, 1, 10, 14, false}, event{1, 2, 10, 15, false})
	r.commit()
	wantRows(t, "lookup", r.pull(pullPlan(true, 1, 1)), "1 0 10 7 3", "1 10 20 7 14")
}

func TestStoredRowsAreReadByColumnID(t *testing.T) {
	version := func(ids []uint32, expressions ...*pb.Expr) *graph {
		g := &graph{}
		f := g.fragment()
		stored := g.materialize(f, g.project(f, g.scan(f, true), expressions...), true)
		stored.GetMaterialize().ColumnIds, g.plan.Materialization = ids, &pb.Materialization{Node: stored.Id}
		return g.sink(f, stored, 1)
	}
	r := newRig(t, version([]uint32{1, 2, 3}, column(0), number(7), column(1)), mode{})
	r.step(event{1, 1, 10, 100, false})
	r.commit()

	r.graph = version([]uint32{1, 3, 4}, column(0), column(1), number(8))
	r.tasks[0].fragment = r.graph.plan.Fragments[0]
	r.restore()
	r.step(event{1, 2, 20, 101, false})
	r.commit()
	wantRows(t, "scan", r.pull(pullPlan(false, 2)), "1 10 null 100", "2 20 8 101")
}

func TestPlanWithoutItsStoresIsRefused(t *testing.T) {
	g := aggregatePlan(calls{"COUNT"}, nil, false, false)
	if _, err := New(g.plan.Fragments[0], Config{}); err == nil {
		t.Error("an aggregation was built without state")
	}
	f := g.fragment()
	g.add(f, &pb.Node{Columns: fields(types.BigInt)}, g.scan(f, false))
	if _, err := New(f, Config{}); err == nil {
		t.Error("an unknown operator was built")
	}
}

func TestAReadResumesAtEachMark(t *testing.T) {
	for _, w := range []*pb.Window{nil, timeWindow(20, 5, 10, 1e6), sessionWindow(1, 10, 1e6)} {
		random := rand.New(rand.NewPCG(2, 0))
		keys := []int64{2, 0, 1, 3, 4, 5, 6, 7}
		load := workload{count: 5000, keys: len(keys), values: 9, sources: []uint32{1}, pace: 4}
		if w == nil {
			load.keys, keys = 3000, nil
			for key := range int64(3000) {
				keys = append(keys, key)
			}
		}
		r := newRig(t, aggregatePlan(calls{"SUM"}, w, false, false), mode{batchRows: 1000})
		r.run(random, grouped(load.events(random)))
		for _, pull := range []*pb.PullPlan{pullPlan(w != nil, 1), pullPlan(w != nil, 1, keys...)} {
			reader := must(NewTableReader(&r.graph.plan, pull))
			read := func(from *pb.ReadPosition) (rows []string, marks map[*pb.ReadPosition]int) {
				marks = map[*pb.ReadPosition]int{}
				r.check(reader.Read(r.tasks[0].state, &pb.PartitionRead{Keys: pull.Keys, From: from}, receiver{
					rows: func(b *vector.Batch) {
						for _, row := range b.Sel {
							rows = append(rows, rowText(b.Columns, int(row)))
						}
					},
					mark: func(next *pb.ReadPosition) error { marks[next] = len(rows); return nil },
				}))
				return rows, marks
			}
			all, marks := read(nil)
			if len(marks) == 0 {
				t.Errorf("window %v, scan %t: %d rows have no mark", w, pull.Scan, len(all))
			}
			for from, before := range marks {
				if rest, _ := read(from); !slices.Equal(rest, all[before:]) {
					t.Errorf("window %v, scan %t: from %v came %d rows, not %d", w, pull.Scan, from, len(rest), len(all)-before)
				}
			}
		}
	}
}
