package local_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
)

const (
	benchmarkKeys, benchmarkPartitions = 10_000, 2
	recordsPerCommit                   = 50_000

	benchmarkSources = `
		CREATE STREAM sales (id STRING KEY, item STRING, shop INT, n INT) WITH (KAFKA_TOPIC='sales', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE latest (id STRING PRIMARY KEY, shop INT, n INT) WITH (KAFKA_TOPIC='sales', VALUE_FORMAT='JSON');
		CREATE TABLE recent (id STRING PRIMARY KEY, shop INT, n INT) WITH (KAFKA_TOPIC='sales', VALUE_FORMAT='JSON', TTL='10 SECONDS');
		CREATE TABLE items (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE preloaded (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', VALUE_FORMAT='JSON', PRELOAD=true);
		CREATE TABLE copied (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', VALUE_FORMAT='JSON', BROADCAST=true);
		CREATE TABLE wider (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='wider', VALUE_FORMAT='JSON', PARTITIONS=3);
		CREATE TABLE paired (id STRING PRIMARY KEY, shop INT PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='paired', FORMAT='JSON', PARTITIONS=2);`
)

// BenchmarkExtensions gives the cost of one record of the topic sales, from JSON to JSON, with and without each extension.
func BenchmarkExtensions(b *testing.B) {
	const (
		totals = " AS SELECT id, SUM(n) FROM sales GROUP BY id"
		final  = " AS SELECT id, SUM(n) FROM sales WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY id EMIT FINAL"
	)
	join := func(table, key, more string) string {
		return fmt.Sprintf("STREAM o AS SELECT s.%s, n, cents FROM sales s LEFT JOIN %s t ON s.%[1]s = t.id %[3]s", key, table, more)
	}
	for _, c := range []struct{ name, query string }{
		{"join", join("items", "id", "")},
		{"join-preload", join("preloaded", "id", "")},
		{"join-condition", join("items", "id", "AND n < cents")},
		{"join-unequal-partitions", join("wider", "id", "")},
		{"shuffled-join", join("items", "item", "")},
		{"shuffled-join-preload", join("preloaded", "item", "")},
		{"shuffled-join-broadcast", join("copied", "item", "")},
		{"shuffled-join-two-columns", "STREAM o WITH (KEY_FORMAT='JSON') AS SELECT s.item, s.shop, n, cents FROM sales s LEFT JOIN paired t ON s.item = t.id AND s.shop = t.shop"},
		{"filter", "STREAM o AS SELECT id, n + 1 AS m FROM sales WHERE n < 50"},
		{"filter-subquery", "STREAM o AS SELECT id, m FROM (SELECT id, n, n + 1 AS m FROM sales) WHERE n < 50"},
		{"filter-union", "STREAM o AS SELECT id, n + 1 AS m FROM sales WHERE n < 25 UNION ALL SELECT id, n + 1 FROM sales WHERE n >= 75"},
		{"group", "TABLE o" + totals},
		{"group-ttl", "TABLE o WITH (TTL='10 SECONDS')" + totals},
		{"table-group", "TABLE o AS SELECT shop, SUM(n), COUNT(n) FROM latest GROUP BY shop"},
		{"table-group-ttl", "TABLE o AS SELECT shop, SUM(n), COUNT(n) FROM recent GROUP BY shop"},
		{"table-group-min-max", "TABLE o AS SELECT shop, MIN(n), MAX(n) FROM latest GROUP BY shop"},
		{"final", "TABLE o" + final},
		{"final-idle-timeout", "TABLE o WITH (IDLE_TIMEOUT='1 MINUTE')" + final},
	} {
		b.Run(c.name, func(b *testing.B) { runSales(b, "CREATE "+c.query) })
	}
}

func runSales(b *testing.B, statement string) {
	written := 0
	runner, err := local.New(new(plantest.Planner).Query(b, benchmarkSources+statement), local.Config{
		Output: func(string, int32, local.Record) { written++ }, Now: time.Now,
	})
	require.NoError(b, err)
	for key := range int32(benchmarkKeys) {
		item := local.Record{Key: fmt.Append(nil, key), Value: fmt.Appendf(nil, `{"cents":%d}`, key)}
		runner.Feed("items", key%benchmarkPartitions, item)
		runner.Feed("wider", key%3, item)
		item.Key = fmt.Appendf(nil, `{"id":"%d","shop":%d}`, key, key%100)
		runner.Feed("paired", key%benchmarkPartitions, item)
	}
	require.NoError(b, runner.Commit())
	random, records, fastest := rand.New(rand.NewPCG(1, 0)), int64(0), time.Duration(math.MaxInt64)
	for b.Loop() {
		b.StopTimer()
		for range recordsPerCommit {
			key := random.Int32N(benchmarkKeys)
			value := fmt.Appendf(nil, `{"item":"%d","shop":%d,"n":%d}`, key, key%100, random.IntN(100))
			records++
			runner.Feed("sales", key%benchmarkPartitions, local.Record{Key: fmt.Append(nil, key), Value: value, Time: records})
		}
		b.StartTimer()
		start := time.Now()
		require.NoError(b, runner.Commit())
		fastest = min(fastest, time.Since(start))
	}
	require.Positive(b, written)
	// The batches are alike, and the fastest is the one that other processes disturbed least.
	b.ReportMetric(float64(fastest)/recordsPerCommit, "ns/record")
}
