package local_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/state"
)

func TestTwoShufflesGiveTheSameTableHoweverTheQueryIsRun(t *testing.T) {
	query := new(plantest.Planner).Query(t, `
		CREATE STREAM orders (id STRING KEY, item STRING, n INT) WITH (kafka_topic='orders', value_format='JSON', partitions=3);
		CREATE TABLE items (id STRING PRIMARY KEY, kind STRING) WITH (kafka_topic='items', value_format='JSON', partitions=3);
		CREATE TABLE totals AS SELECT kind, SUM(n) total FROM orders o JOIN items i ON o.item = i.id GROUP BY kind`)
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		got, want := map[string]string{}, map[string]string{}
		cfg := local.Config{
			State: state.Open(state.NewMemoryDisk(), math.MaxInt64), BatchRows: r.IntN(5), OnePartition: seed%3 == 0,
			Output: func(_ string, _ int32, r local.Record) { got[string(r.Key)] = string(r.Value) },
		}
		partitions := 3
		if cfg.OnePartition {
			partitions = 1
		}
		runner, err := local.New(query, cfg)
		require.NoError(t, err)
		kinds, totals := map[int]string{}, map[string]int{}
		for n := range 600 {
			item, topic := r.IntN(5), "orders"
			value := fmt.Sprintf(`{"item":"%d","n":%d}`, item, n)
			if r.IntN(5) == 0 {
				kinds[item] = fmt.Sprint("kind", r.IntN(3))
				topic, value = "items", fmt.Sprintf(`{"kind":%q}`, kinds[item])
			} else if kind := kinds[item]; kind != "" {
				totals[kind] += n
				want[kind] = fmt.Sprintf(`{"TOTAL":%d}`, totals[kind])
			}
			runner.Feed(topic, int32(item%partitions), local.Record{Key: fmt.Append(nil, item), Value: []byte(value), Time: int64(n)})
			switch r.IntN(200) {
			case 0:
				require.NoError(t, runner.Commit())
				require.NoError(t, runner.Close())
				runner, err = local.New(query, cfg)
				require.NoError(t, err)
			case 1, 2:
				require.NoError(t, runner.Run())
			}
		}
		require.NoError(t, runner.Commit())
		require.Equal(t, want, got, "seed %d", seed)
	}
}
