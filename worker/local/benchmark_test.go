package local_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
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
		CREATE TABLE forgetful (id STRING PRIMARY KEY, shop INT, n INT) WITH (KAFKA_TOPIC='sales', VALUE_FORMAT='JSON', HISTORY='0 SECONDS');
		CREATE TABLE items (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE preloaded (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', VALUE_FORMAT='JSON', PRELOAD=true);
		CREATE TABLE copied (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', VALUE_FORMAT='JSON', BROADCAST=true);
		CREATE TABLE wider (id STRING PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='wider', VALUE_FORMAT='JSON', PARTITIONS=3);
		CREATE TABLE paired (id STRING PRIMARY KEY, shop INT PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='paired', FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE shops (id BIGINT PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC='items', FORMAT='JSON');
		CREATE STREAM stamped (id STRING KEY, n INT, sent STRUCT<iso STRING>)
			WITH (KAFKA_TOPIC='stamped', VALUE_FORMAT='JSON', PARTITIONS=2, TIMESTAMP='sent->iso');
		CREATE VIEW cheap AS SELECT id, n FROM sales WHERE n < 50;
		CREATE FUNCTION digits(text STRING) RETURNS SETOF STRING RETURN SPLIT(text, '0');`

	totalsByKey  = " AS SELECT id, SUM(n) FROM sales GROUP BY id"
	finalTotals  = " AS SELECT id, SUM(n) FROM sales WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY id EMIT FINAL"
	shopsWindows = "(SELECT shop, SUM(n) AS n FROM sales WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY shop)"
)

func enrichment(table, key, more string) string {
	return fmt.Sprintf("STREAM o AS SELECT s.%s, n, cents FROM sales s LEFT JOIN %s t ON s.%[1]s = t.id %[3]s", key, table, more)
}

// The first query of each list is the plain one, to compare the others with.
var (
	joinFeatures = []namedQuery{
		{"join", enrichment("items", "id", "")},
		{"join-preload", enrichment("preloaded", "id", "")},
		{"join-condition", enrichment("items", "id", "AND n < cents")},
		{"join-unequal-partitions", enrichment("wider", "id", "")},
		{"shuffled-join", enrichment("items", "item", "")},
		{"shuffled-join-preload", enrichment("preloaded", "item", "")},
		{"shuffled-join-broadcast", enrichment("copied", "item", "")},
		{"shuffled-join-two-columns", "STREAM o WITH (KEY_FORMAT='JSON') AS SELECT s.item, s.shop, n, cents FROM sales s LEFT JOIN paired t ON s.item = t.id AND s.shop = t.shop"},
		{"join-int-with-bigint", enrichment("shops", "shop", "")},
		{"join-on-a-value", "STREAM o AS SELECT s.shop, n, t.id AS item FROM sales s JOIN items t ON s.shop = t.cents"},
		{"join-changing-table", "STREAM o AS SELECT s.id, s.n, t.n FROM sales s JOIN latest t ON s.id = t.id"},
		{"join-changing-table-no-history", "STREAM o AS SELECT s.id, s.n, t.n FROM sales s JOIN forgetful t ON s.id = t.id"},
		{"stream-in-table", "STREAM o AS SELECT id, n FROM sales WHERE n IN (SELECT cents FROM items)"},
		{"stream-not-in-table", "STREAM o AS SELECT id, n FROM sales WHERE -n NOT IN (SELECT cents FROM items)"},
		{"stream-join-final-windows", "STREAM o AS SELECT s.shop, s.n, w.most FROM sales s JOIN " +
			"(SELECT shop, MAX(n) AS most FROM sales WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY shop EMIT FINAL) w ON s.shop = w.shop"},
		{"tables-on-keys", "TABLE o AS SELECT l.id, n, cents FROM latest l JOIN items t ON l.id = t.id"},
		{"tables-on-foreign-key", "TABLE o AS SELECT l.id, n, cents FROM latest l JOIN shops t ON CAST(l.shop AS BIGINT) = t.id"},
		{"tables-on-values", "TABLE o AS SELECT l.id, t.id, n FROM latest l JOIN items t ON l.shop = t.cents"},
		{"tables-on-changing-values", "TABLE o AS SELECT l.id, t.id, n FROM latest l JOIN items t ON l.n = t.cents"},
		{"tables-full-on-values", "TABLE o AS SELECT l.id, t.id, n FROM latest l FULL JOIN items t ON l.shop = t.cents AND l.n < 50"},
		{"table-in-table", "TABLE o AS SELECT id, n FROM latest WHERE shop IN (SELECT cents FROM items)"},
		{"table-not-in-table", "TABLE o AS SELECT id, n FROM latest WHERE -shop NOT IN (SELECT cents FROM items)"},
		{"table-exists-stream", "TABLE o AS SELECT id, cents FROM items t WHERE EXISTS (SELECT 1 FROM sales s WHERE s.item = t.id)"},
		{"windows-join-table", "TABLE o AS SELECT w.shop, n, cents FROM " + shopsWindows + " w JOIN shops t ON w.shop = t.id"},
		{"windows-join-windows", "TABLE o AS SELECT a.shop, a.n, b.n FROM " + shopsWindows + " a JOIN " + shopsWindows + " b ON a.shop = b.shop"},
	}
	rowFeatures = []namedQuery{
		{"filter", "STREAM o AS SELECT id, n + 1 AS m FROM sales WHERE n < 50"},
		{"filter-subquery", "STREAM o AS SELECT id, m FROM (SELECT id, n, n + 1 AS m FROM sales) WHERE n < 50"},
		{"filter-view", "STREAM o AS SELECT id, n + 1 AS m FROM cheap"},
		{"filter-union", "STREAM o AS SELECT id, n + 1 AS m FROM sales WHERE n < 25 UNION ALL SELECT id, n + 1 FROM sales WHERE n >= 75"},
		{"simple-case", "STREAM o AS SELECT id, CASE n WHEN 1 THEN 'a' WHEN 2 THEN 'b' ELSE 'c' END AS m FROM sales WHERE (n < 50) IS TRUE"},
		{"try-cast", "STREAM o AS SELECT id, TRY_CAST(item AS INT) AS m FROM sales WHERE n < 50"},
		{"try-cast-that-fails", "STREAM o AS SELECT id, TRY_CAST('x' + item AS INT) AS m FROM sales WHERE n < 50"},
		{"ilike", "STREAM o AS SELECT id, item ILIKE '%1_A%' AS m FROM sales WHERE n < 50"},
		{"interval", "STREAM o AS SELECT id, FROM_UNIXTIME(ROWTIME) + INTERVAL '1 month 2 hours' AS m FROM sales WHERE n < 50"},
		{"json-path-wildcard", `STREAM o AS SELECT id, EXTRACTJSONFIELD('[{"n":' + item + '},{"n":2}]', '$[*].n') AS m FROM sales WHERE n < 50`},
		{"sql-table-function", "STREAM o AS SELECT id, digits(item) AS m FROM sales WHERE n < 50"},
		{"write-header", "STREAM o AS SELECT id, n + 1 AS m, item AS HEADER('item') FROM sales WHERE n < 50"},
		{"iso-time-in-a-struct", "STREAM o AS SELECT id, n + 1 AS m FROM stamped WHERE n < 50"},
		{"dead-letters", "STREAM o WITH (ON_ERROR='dead_letter') AS SELECT id, n / 0 AS m FROM sales WHERE n < 50"},
		{"table-copy", "TABLE o AS SELECT id, n + 1 AS m FROM latest"},
		{"table-volatile", "TABLE o AS SELECT id, n + RANDOM() AS m FROM latest"},
		{"table-union", "TABLE o AS SELECT id, n FROM latest UNION ALL SELECT id, cents FROM items"},
		{"changes", "STREAM o AS SELECT id, n - PREVIOUS->n AS m, change_type FROM CHANGES(latest)"},
	}
	groupFeatures = []namedQuery{
		{"group", "TABLE o" + totalsByKey},
		{"group-ttl", "TABLE o WITH (TTL='10 SECONDS')" + totalsByKey},
		{"group-parallelism", "TABLE o WITH (PARALLELISM=8)" + totalsByKey},
		{"group-volatile", "TABLE o AS SELECT id, SUM(n), NOW() AS seen FROM sales GROUP BY id"},
		{"group-filter", "TABLE o AS SELECT id, SUM(n) FILTER (WHERE n < 50) FROM sales GROUP BY id"},
		{"group-distinct", "TABLE o AS SELECT id, SUM(DISTINCT n) FROM sales GROUP BY id"},
		{"group-max-by", "TABLE o AS SELECT id, MAX_BY(item, n) FROM sales GROUP BY id"},
		{"group-percentile", "TABLE o AS SELECT shop, APPROX_PERCENTILE(n, 0.9) FROM sales GROUP BY shop"},
		{"group-string-agg", "TABLE o AS SELECT shop, STRING_AGG(DISTINCT item, ',' ORDER BY item) FROM sales GROUP BY shop"},
		{"total", "TABLE o AS SELECT SUM(n) FROM sales"},
		{"distinct-stream", "STREAM o AS SELECT DISTINCT shop, n FROM sales"},
		{"distinct-table", "TABLE o AS SELECT DISTINCT shop, n FROM sales"},
		{"table-distinct", "TABLE o AS SELECT DISTINCT shop, n FROM latest"},
		{"table-group", "TABLE o AS SELECT shop, SUM(n), COUNT(n) FROM latest GROUP BY shop"},
		{"table-group-ttl", "TABLE o AS SELECT shop, SUM(n), COUNT(n) FROM recent GROUP BY shop"},
		{"table-group-min-max", "TABLE o AS SELECT shop, MIN(n), MAX(n) FROM latest GROUP BY shop"},
		{"table-group-doubles", "TABLE o AS SELECT shop, SUM(n / 7e0), STDDEV_SAMP(n / 7e0) FROM latest GROUP BY shop"},
		{"table-group-count-distinct", "TABLE o AS SELECT shop, COUNT(DISTINCT n) FROM latest GROUP BY shop"},
		{"table-group-max-by", "TABLE o AS SELECT shop, MAX_BY(id, n) FROM latest GROUP BY shop"},
		{"table-group-topk", "TABLE o AS SELECT shop, TOPK(n, 3) FROM latest GROUP BY shop"},
		{"table-group-percentile", "TABLE o AS SELECT shop, APPROX_PERCENTILE(n, 0.9) FROM latest GROUP BY shop"},
		{"table-group-array-agg", "TABLE o AS SELECT shop, ARRAY_AGG(n ORDER BY n) FROM latest GROUP BY shop"},
		{"final", "TABLE o" + finalTotals},
		{"final-idle-timeout", "TABLE o WITH (IDLE_TIMEOUT='1 MINUTE')" + finalTotals},
		{"window-day", "TABLE o AS SELECT id, SUM(n) FROM sales WINDOW TUMBLING (SIZE 1 DAY) GROUP BY id"},
		{"window-local-day", "TABLE o AS SELECT id, SUM(n) FROM sales WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/Oslo') GROUP BY id"},
		{"window-local-months", "TABLE o AS SELECT id, SUM(n) FROM sales WINDOW HOPPING (SIZE 2 MONTHS, ADVANCE BY 1 MONTH, TIME ZONE 'Europe/Oslo') GROUP BY id"},
		{"group-of-windows", "TABLE o AS SELECT shop, MAX(n) FROM " + shopsWindows + " GROUP BY shop"},
	}
	overFeatures = []namedQuery{
		{"deduplicate", "STREAM o WITH (TTL='10 SECONDS') AS SELECT * FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ROWTIME) = 1"},
		{"lag", "STREAM o AS SELECT id, LAG(n) OVER (PARTITION BY id ORDER BY ROWTIME) AS m FROM sales"},
		{"lag-grace", "STREAM o WITH (GRACE_PERIOD='1 SECOND') AS SELECT id, LAG(n) OVER (PARTITION BY id ORDER BY ROWTIME) AS m FROM sales"},
		{"running-sum", "STREAM o AS SELECT id, SUM(n) OVER (PARTITION BY shop ORDER BY ROWTIME) AS m FROM sales"},
		{"rows-frame", "STREAM o AS SELECT id, AVG(n) OVER (PARTITION BY shop ORDER BY ROWTIME ROWS 10 PRECEDING) AS m FROM sales"},
		{"range-frame", "STREAM o AS SELECT id, MAX(n) OVER (PARTITION BY shop ORDER BY ROWTIME RANGE 10000 PRECEDING) AS m FROM sales"},
		{"last-row", "TABLE o AS SELECT * FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ROWTIME DESC) = 1"},
		{"stream-top-3", "TABLE o AS SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY n DESC) AS place, n FROM sales QUALIFY place <= 3"},
		{"window-top-3", "TABLE o AS SELECT shop, n FROM " + shopsWindows + " QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY n DESC) <= 3"},
		{"table-top-3", "TABLE o AS SELECT shop, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY n DESC) AS place, id FROM latest QUALIFY place <= 3"},
		{"table-limit", "TABLE o AS SELECT id, n FROM latest ORDER BY n DESC LIMIT 10"},
		{"table-rank", "TABLE o AS SELECT id, RANK() OVER (PARTITION BY shop ORDER BY n DESC) AS m FROM latest"},
		{"table-lead", "TABLE o AS SELECT id, LEAD(n) OVER (PARTITION BY shop ORDER BY id) AS m FROM latest"},
		{"table-partition-average", "TABLE o AS SELECT id, AVG(n) OVER (PARTITION BY shop) AS m FROM latest"},
	}
	features = slices.Concat(joinFeatures, rowFeatures, groupFeatures, overFeatures)
)

// BenchmarkExtensions gives the CPU time of one sale, from JSON to JSON, with each feature that ksqlDB lacks. See make bench-sweep.
func BenchmarkExtensions(b *testing.B) {
	var costs vectortest.Costs
	for _, c := range features {
		b.Run(c.name, func(b *testing.B) {
			s := newSales(b, c.query, benchmarkKeys)
			// The batches are alike, and the fastest is the one that other processes disturbed least.
			fastest := time.Duration(math.MaxInt64)
			for b.Loop() {
				s.feed(recordsPerCommit)
				start := cpuTime(b)
				require.NoError(b, s.Commit())
				fastest = min(fastest, cpuTime(b)-start)
			}
			costs.Add(b, fmt.Sprintf("%s, with %.2f rows out", c.name, float64(s.written)/float64(s.records)), float64(fastest)/recordsPerCommit)
		})
	}
	b.Log(costs)
}

func TestEachQueryOfTheSweepGivesRows(t *testing.T) {
	for _, c := range features {
		t.Run(c.name, func(t *testing.T) {
			s := newSales(t, c.query, 100)
			s.interval = 100
			s.feed(500)
			require.NoError(t, s.Commit())
			require.Positive(t, s.written)
		})
	}
}

// sales is a query whose tables are filled, and which is fed sales of random keys, an interval of milliseconds apart.
type sales struct {
	*local.Runner
	random                     *rand.Rand
	keys                       int32
	interval, records, written int64
}

func newSales(tb testing.TB, query string, keys int32) *sales {
	s := &sales{random: rand.New(rand.NewPCG(1, 0)), keys: keys, interval: 1}
	var err error
	s.Runner, err = local.New(new(plantest.Planner).Query(tb, benchmarkSources+"CREATE "+query), local.Config{
		Output: func(string, int32, local.Record) { s.written++ }, Now: time.Now, DeadLetterTopic: "letters",
	})
	require.NoError(tb, err)
	for key := range keys {
		item := local.Record{Key: fmt.Append(nil, key), Value: fmt.Appendf(nil, `{"cents":%d}`, key)}
		s.Feed("items", key%benchmarkPartitions, item)
		s.Feed("wider", key%3, item)
		item.Key = fmt.Appendf(nil, `{"id":"%d","shop":%d}`, key, key%100)
		s.Feed("paired", key%benchmarkPartitions, item)
	}
	require.NoError(tb, s.Commit())
	s.written = 0
	return s
}

func (s *sales) feed(records int) {
	for range records {
		s.records++
		key, n := s.random.Int32N(s.keys), s.random.IntN(100)
		sale := local.Record{Key: fmt.Append(nil, key), Time: s.records * s.interval}
		sale.Value = fmt.Appendf(nil, `{"item":"%d","shop":%d,"n":%d}`, key, key%100, n)
		s.Feed("sales", key%benchmarkPartitions, sale)
		sale.Value = fmt.Appendf(nil, `{"n":%d,"sent":{"iso":%q}}`, n, time.UnixMilli(sale.Time).UTC().Format(time.RFC3339Nano))
		s.Feed("stamped", key%benchmarkPartitions, sale)
	}
}
