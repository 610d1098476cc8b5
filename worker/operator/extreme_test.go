package operator

import (
	"math/rand/v2"
	"testing"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var extremes = calls{"MIN", "COUNT", "MAX"}

// extremesPlan groups a table's values by whether their key is odd.
func extremesPlan() *graph {
	g := &graph{}
	f := g.fragment()
	rows := g.project(f, g.materialize(f, g.scan(f, true), true), binaryOp(pb.Expr_OP_MODULO, column(0), number(2)), column(1))
	return g.sink(f, g.aggregate(f, rows, extremes, &pb.Aggregate{}), 1)
}

func TestExtremesOfTable(t *testing.T) {
	for _, w := range []workload{{count: 300, keys: 6, values: 4}, {count: 1200, keys: 300, values: 500}} {
		w.sources, w.pace = []uint32{1}, 2
		agree(t, extremesPlan(), true, w, func(events []event) (results []result) {
			table := map[int64]int64{}
			for _, e := range events {
				if _, exists := table[e.key]; e.deleted && !exists {
					continue
				}
				if table[e.key] = e.value; e.deleted {
					delete(table, e.key)
				}
				var values []int64
				for key, value := range table {
					if key%2 == e.key%2 {
						values = append(values, value)
					}
				}
				results = append(results, result{text(e.key % 2), extremes.of(values), e.time})
			}
			return results
		})
	}
}

// TestExtremesOfLargeGroup always deletes the least value, from a map several levels deep.
func TestExtremesOfLargeGroup(t *testing.T) {
	const rows = 5000
	var events []event
	for i := range int64(2 * rows) {
		events = append(events, event{source: 1, key: i % rows * 2, value: i % rows, deleted: i >= rows})
	}
	r := newRig(t, extremesPlan(), mode{batchRows: 500, commits: 0.5, restores: 0.3, evicts: true})
	results := r.run(rand.New(rand.NewPCG(1, 0)), events)
	for left := int64(1); left < rows; left++ {
		if got, want := results[2*rows-1-left].values, text(rows-left, left, rows-1); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	if r.storedBytes() > 200 {
		t.Errorf("the emptied group keeps %d bytes", r.storedBytes())
	}
}
