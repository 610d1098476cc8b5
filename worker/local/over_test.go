package local_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
)

const overSources = `
	CREATE STREAM s (id BIGINT KEY, p INT, v INT) WITH (KAFKA_TOPIC='in', FORMAT='JSON', PARTITIONS=1);
	CREATE TABLE t (id BIGINT PRIMARY KEY, p INT, v INT) WITH (KAFKA_TOPIC='in', FORMAT='JSON');`

// Each of these puts out about as many rows for a record in a long partition as in a short one.
var overQueries = []struct{ name, query string }{
	{"copy", "STREAM o AS SELECT * FROM s"},
	{"deduplicate", "STREAM o WITH (TTL='1 HOUR') AS SELECT * FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ROWTIME) = 1"},
	{"lag", "STREAM o AS SELECT id, LAG(v) OVER (PARTITION BY p ORDER BY ROWTIME) AS x FROM s"},
	{"lag-grace", "STREAM o WITH (GRACE_PERIOD='1 SECOND') AS SELECT id, LAG(v) OVER (PARTITION BY p ORDER BY ROWTIME) AS x FROM s"},
	{"running-sum", "STREAM o AS SELECT id, SUM(v) OVER (PARTITION BY p ORDER BY ROWTIME) AS x FROM s"},
	{"sliding-max", "STREAM o AS SELECT id, MAX(v) OVER (PARTITION BY p ORDER BY ROWTIME RANGE $size PRECEDING) AS x FROM s"},
	{"last-of-each-id", "TABLE o AS SELECT * FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ROWTIME DESC) = 1"},
	{"stream-top-10", "TABLE o AS SELECT p, ROW_NUMBER() OVER (PARTITION BY p ORDER BY v DESC) AS n, id FROM s QUALIFY n <= 10"},
	{"table-top-10", "TABLE o AS SELECT p, ROW_NUMBER() OVER (PARTITION BY p ORDER BY v DESC) AS n, id FROM t QUALIFY n <= 10"},
	{"table-rank-1", "TABLE o AS SELECT id, v FROM t QUALIFY RANK() OVER (PARTITION BY p ORDER BY v DESC) = 1"},
	{"table-moving-sum", "TABLE o AS SELECT id, SUM(v) OVER (PARTITION BY p ORDER BY id ROWS 3 PRECEDING) AS x FROM t"},
	{"table-max", "TABLE o AS SELECT id, MAX(v / 1000) OVER (PARTITION BY p) AS x FROM t"},
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOver gives the CPU time of one record, from JSON to JSON, once a single partition has so many rows.
// Records are a millisecond apart and up to 100 out of order, and a commit has 100, so that few updates merge.
func BenchmarkOver(b *testing.B) {
	const recordsPerCommit = 100
	for _, c := range overQueries {
		for _, size := range []int64{10_000, 100_000} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				query := strings.ReplaceAll(c.query, "$size", fmt.Sprint(size))
				runner, err := local.New(new(plantest.Planner).Query(b, overSources+"CREATE "+query), local.Config{
					Output: func(string, int32, local.Record) {}, Now: time.Now,
				})
				require.NoError(b, err)
				random, records := rand.New(rand.NewPCG(1, 0)), int64(0)
				feed := func(id int64) {
					records++
					value := fmt.Appendf(nil, `{"p":1,"v":%d}`, random.IntN(100_000))
					runner.Feed("in", 0, local.Record{Key: fmt.Append(nil, id), Value: value, Time: records + random.Int64N(100)})
				}
				for id := range size {
					feed(id)
				}
				require.NoError(b, runner.Commit())
				start := cpuTime(b)
				for b.Loop() {
					for range recordsPerCommit {
						feed(random.Int64N(size))
					}
					require.NoError(b, runner.Commit())
				}
				b.ReportMetric(float64(cpuTime(b)-start)/float64(records-size), "cpu-ns/record")
			})
		}
	}
}
