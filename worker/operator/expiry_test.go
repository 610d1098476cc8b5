package operator

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func expiringAggregatePlan(cs calls, ttl int64) *graph {
	g := &graph{}
	f := g.fragment()
	return g.sink(f, g.aggregate(f, g.scan(f, false), cs, &pb.Aggregate{TtlMs: ttl}), 1)
}

func expiringTablePlan(ttl int64) *graph {
	g := &graph{}
	f := g.fragment()
	stored := g.materialize(f, g.scan(f, true), false)
	stored.GetMaterialize().TtlMs = ttl
	return g.sink(f, stored, 1)
}

// expireModel removes the keys whose time is up, and returns their tombstones in order.
func expireModel(times map[int64]int64, now, ttl int64) (tombstones []result) {
	for _, key := range slices.SortedFunc(maps.Keys(times), func(a, b int64) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) }) {
		if deadline := times[key] + ttl; deadline <= now {
			tombstones = append(tombstones, result{text(key), tombstone, deadline})
			delete(times, key)
		}
	}
	return tombstones
}

func TestGroupsExpire(t *testing.T) {
	const ttl = 70
	w := workload{count: 600, keys: 30, values: 200, sources: []uint32{1}, pace: 4, disorder: 60, nullKeys: true}
	agree(t, expiringAggregatePlan(ordered, ttl), true, w, func(events []event) (results []result) {
		values, times, now := map[int64][]int64{}, map[int64]int64{}, int64(0)
		for _, e := range grouped(events) {
			now = max(now, e.time)
			results = append(results, expireModel(times, now, ttl)...)
			if _, alive := times[e.key]; !alive {
				values[e.key] = nil
			}
			values[e.key], times[e.key] = append(values[e.key], e.value), max(times[e.key], e.time)
			results = append(results, result{text(e.key), ordered.of(values[e.key]), times[e.key]})
		}
		return results
	})
}

func TestTableRowsExpire(t *testing.T) {
	const ttl = 70
	w := workload{count: 600, keys: 30, values: 200, sources: []uint32{1}, pace: 4}
	agree(t, expiringTablePlan(ttl), true, w, func(events []event) (results []result) {
		times := map[int64]int64{}
		for _, e := range events {
			results = append(results, expireModel(times, e.time, ttl)...)
			row := result{text(e.key), text(e.value), e.time}
			if times[e.key] = e.time; e.deleted {
				row.values = tombstone
				delete(times, e.key)
			}
			results = append(results, row)
		}
		return results
	})
}

func TestExpiryEmptiesTheChangelog(t *testing.T) {
	w := workload{count: 5000, keys: 1 << 30, values: 200, sources: []uint32{1}, pace: 4, disorder: 500}
	for _, g := range []*graph{expiringTablePlan(100), expiringAggregatePlan(orderFree, 100)} {
		r, random := newRig(t, g, modes[2]), rand.New(rand.NewPCG(1, 0))
		table := finalTable(r.run(random, append(w.events(random), event{source: 1, time: 1 << 40})))
		if len(table) != 1 || r.storedBytes() > 300 {
			t.Errorf("%d rows are left, in %d bytes", len(table), r.storedBytes())
		}
	}
}
