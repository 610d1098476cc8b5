package operator

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// BenchmarkOperators gives the cost of one input row, with a commit every 64 batches.
func BenchmarkOperators(b *testing.B) {
	cs := calls{"COUNT", "SUM"}
	streamTable := &pb.Node{Operator: &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: joinOn(inner, false)}}}
	conditional := &pb.Node{Operator: &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: joinOn(pb.JoinKind_JOIN_KIND_LEFT, true)}}}
	tableTable := &pb.Node{Operator: &pb.Node_TableTableJoin{TableTableJoin: &pb.TableTableJoin{Join: joinOn(inner, false)}}}
	for _, c := range []struct {
		name          string
		plan          *graph
		keys, sources int
	}{
		{"group-by/hot", aggregatePlan(cs, nil, false, false), 1000, 1},
		{"group-by/wide", aggregatePlan(cs, nil, false, false), 1 << 20, 1},
		{"group-by/ttl", expiringAggregatePlan(cs, 2000), 10_000, 1},
		{"table/ttl", expiringTablePlan(2000), 10_000, 1},
		{"table/extremes", extremesPlan(), 100_000, 1},
		{"union", unionPlan(), 1000, 2},
		{"stream-table/condition", joinPlan(conditional, false, true), 10_000, 2},
		{"partial", aggregatePlan(cs, nil, false, true), 1000, 1},
		{"tumbling", aggregatePlan(cs, timeWindow(10_000, 10_000, 1000, 0), false, false), 1000, 1},
		{"hopping", aggregatePlan(cs, timeWindow(10_000, 2000, 1000, 0), false, false), 100, 1},
		{"local-days", aggregatePlan(cs, localDays(1, 1, 1000), false, false), 1000, 1},
		{"final", aggregatePlan(cs, timeWindow(10_000, 10_000, 1000, 0), true, false), 1000, 1},
		{"sessions", aggregatePlan(cs, sessionWindow(1000, 1000, 60_000), false, false), 1000, 1},
		{"stream-table", joinPlan(streamTable, false, true), 10_000, 2},
		{"stream-table/history", historyPlan(60_000), 10_000, 2},
		{"table-table", joinPlan(tableTable, true, true), 10_000, 2},
		{"stream-stream", streamJoinPlan(inner, &pb.StreamStreamJoin{BeforeMs: 5000, AfterMs: 5000, GraceMs: new(int64(1000))}, false), 10_000, 2},
	} {
		b.Run(c.name, func(b *testing.B) {
			task := newRig(b, c.plan, mode{merges: true}).tasks[0]
			task.cfg.Emit = func(*pb.Node, *vector.Batch) error { return nil }
			w := workload{count: 256 * vector.BatchRows, keys: c.keys, values: 100, sources: []uint32{1, 2}[:c.sources], pace: 1, disorder: 100}
			events := grouped(w.events(rand.New(rand.NewPCG(1, 0))))
			var steps [][]*vector.Batch
			for chunk := range slices.Chunk(events, vector.BatchRows) {
				steps = append(steps, batchesOf(task.Leaves(), chunk, 0))
			}
			b.ReportAllocs()
			b.ResetTimer()
			for i := range b.N/vector.BatchRows + 1 {
				inputs := steps[i%len(steps)]
				err := task.Step(inputs)
				if i%64 == 63 && err == nil {
					err = task.Flush()
					task.state.Freeze(func(_, _ []byte) {})
					task.state.Commit(1, time.Time{})
					task.state.Trim()
				}
				if err != nil {
					b.Fatal(err)
				}
				for _, input := range inputs {
					for row := range input.Meta {
						input.Meta[row].Time += events[len(events)-1].time
					}
				}
			}
		})
	}
}

func BenchmarkLookup(b *testing.B) {
	r := newRig(b, aggregatePlan(calls{"SUM"}, nil, false, false), mode{})
	r.step(event{source: 1, key: 1})
	r.commit()
	pull := pullPlan(false, 1, 1)
	reader := must(NewTableReader(&r.graph.plan, pull))
	b.ReportAllocs()
	for b.Loop() {
		if err := reader.Read(r.tasks[0].state, &pb.PartitionRead{Keys: pull.Keys}, receiver{rows: func(*vector.Batch) {}}); err != nil {
			b.Fatal(err)
		}
	}
}

func unionPlan() *graph {
	g := &graph{}
	f := g.fragment()
	return g.sink(f, g.add(f, &pb.Node{Operator: &pb.Node_Union{Union: &pb.Union{}}}, g.scan(f, false), g.scan(f, false)), 1)
}
