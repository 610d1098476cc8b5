package batch_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
)

// BenchmarkSweep gives the cost of each kind of step, for a record of each source that it reads. See make bench-sweep.
func BenchmarkSweep(b *testing.B) {
	const records = 50_000
	w, random := newWorld(b, 1<<30), rand.New(rand.NewPCG(1, 0))
	for _, topic := range []string{"a", "b", "t"} {
		w.fill(random, topic, records, records)
	}
	var costs vectortest.Costs
	for _, c := range []struct{ name, query string }{
		{"groups of groups", "SELECT MAX(n) FROM (SELECT k, COUNT(*) AS n FROM a GROUP BY k)"},
		{"unstored table", "SELECT COUNT(*) FROM t"},
		{"join of streams", "SELECT COUNT(*) FROM a JOIN b ON a.k = b.k"},
		{"full join with a table", "SELECT COUNT(*) FROM a FULL JOIN t ON a.k = t.k"},
		{"IN", "SELECT COUNT(*) FROM a WHERE k IN (SELECT k FROM b)"},
		{"UNION", "SELECT COUNT(*) FROM (SELECT k FROM a UNION SELECT k FROM b)"},
		{"tumbling windows", "SELECT v, COUNT(*) FROM a WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY v"},
		{"sessions", "SELECT v, COUNT(*) FROM a WINDOW SESSION (100 MILLISECONDS) GROUP BY v"},
		{"OVER", "SELECT MAX(n) FROM (SELECT SUM(k) OVER (PARTITION BY v ORDER BY id) AS n FROM a)"},
		{"CHANGES", "SELECT COUNT(*) FROM CHANGES(t)"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, w.run(b.Context(), c.query, func([]int64) {}))
			}
			costs.Add(b, "pull query: "+c.name, float64(b.Elapsed())/float64(b.N*records))
		})
	}
	b.Log(costs)
}
