package local_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/local"
)

// Versions of a row come in any partition, with times that go back and repeat.
func TestSkippingATablesVersionsBeforeItsShuffleChangesNoResult(t *testing.T) {
	const partitions, records = 3, 3000
	for _, query := range []string{
		"AS SELECT id AS k, n, ROWTIME AS m FROM a WHERE n % 5 > 0",
		"AS SELECT a.id AS k, a.n + b.n AS n, a.ROWTIME AS m FROM a JOIN b ON a.id = b.id",
		"AS SELECT a.id AS k, b.n AS n, b.s AS m FROM a LEFT JOIN b ON a.n % 40 = b.id",
	} {
		for seed := range uint64(4) {
			run := func(merges bool) map[string]string {
				r, random := newTableRun(t, partitions, merges), rand.New(rand.NewPCG(seed, 0))
				r.define(query)
				for i := range int64(records) {
					record := local.Record{Key: fmt.Append(nil, random.IntN(40)), Time: 1000 + i/10 - random.Int64N(100)}
					if random.IntN(8) > 0 {
						record.Value = fmt.Appendf(nil, `{"n": %d, "s": "%d"}`, i, i)
					}
					if r.runner.Feed([]string{"a", "b"}[random.IntN(2)], random.Int32N(partitions), record); random.IntN(1000) == 0 {
						r.commit()
					}
				}
				return r.agreed("n, m")
			}
			want := run(false)
			require.NotEmpty(t, want)
			require.Equal(t, want, run(true), "%s, seed %d", query, seed)
		}
	}
}
