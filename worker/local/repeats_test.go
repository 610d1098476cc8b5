package local_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// Only long transactions skip repeated values. Groups share their values, and come in another order after each commit.
func TestDistinctValuesAreCountedOnceInLongTransactions(t *testing.T) {
	r, random := newTableRun(t, 1, true), rand.New(rand.NewPCG(1, 0))
	r.define("AS SELECT s AS k, COUNT(DISTINCT n) AS a, COUNT(DISTINCT n) FILTER (WHERE id = 0) AS b FROM events GROUP BY s")
	all, filtered := map[int]map[int]bool{}, map[int]map[int]bool{}
	for commit := range 6 {
		for range 8000 {
			id, group, n := random.IntN(2), random.IntN(40), 20*commit+random.IntN(150)-75
			if all[group] == nil {
				all[group], filtered[group] = map[int]bool{}, map[int]bool{}
			}
			if n%10 == 1 {
				r.feed("events", id, fmt.Sprintf(`{"s": "%d"}`, group), 1)
				continue
			}
			r.feed("events", id, fmt.Sprintf(`{"n": %d, "s": "%d"}`, n, group), 1)
			if all[group][n] = true; id == 0 {
				filtered[group][n] = true
			}
		}
		want := map[string]string{}
		for group := range all {
			want[fmt.Sprintf(`"%d"`, group)] = fmt.Sprintf(`"%d", "%d"`, len(all[group]), len(filtered[group]))
		}
		require.Equal(t, want, r.agreed("a, b"))
	}
}
