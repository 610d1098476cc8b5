package local_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/state"
)

const growthSources = `
	CREATE STREAM s (id BIGINT KEY, p INT, v INT) WITH (KAFKA_TOPIC='in', FORMAT='JSON', PARTITIONS=1);
	CREATE TABLE t (id BIGINT PRIMARY KEY, p INT, v INT) WITH (KAFKA_TOPIC='in', FORMAT='JSON');
	CREATE TABLE few (id BIGINT PRIMARY KEY, p INT, v INT) WITH (KAFKA_TOPIC='few', FORMAT='JSON', PARTITIONS=1);`

// bandedCounts is the shape of Nexmark's q15 and q16.
const bandedCounts = `COUNT(DISTINCT id) AS a, COUNT(DISTINCT id) FILTER (WHERE v < 30000) AS b,
	COUNT(DISTINCT id) FILTER (WHERE v BETWEEN 30000 AND 70000) AS c, COUNT(DISTINCT id) FILTER (WHERE v > 70000) AS d,
	COUNT(DISTINCT id / 2) AS e, COUNT(DISTINCT id / 2) FILTER (WHERE v < 30000) AS f,
	COUNT(DISTINCT id / 2) FILTER (WHERE v BETWEEN 30000 AND 70000) AS g, COUNT(DISTINCT id / 2) FILTER (WHERE v > 70000) AS h`

type namedQuery struct{ name, query string }

// Each of these puts out about as many rows for a record in a long partition as in a short one.
var growthQueries = []namedQuery{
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
	{"count-distinct", "TABLE o AS SELECT p, COUNT(DISTINCT id) AS x FROM s GROUP BY p"},
	{"sum-distinct", "TABLE o AS SELECT p, SUM(DISTINCT id) AS x FROM s GROUP BY p"},
	{"eight-distinct", "TABLE o AS SELECT p, " + bandedCounts + " FROM s GROUP BY p"},
	{"eight-distinct-in-30-groups", "TABLE o AS SELECT id % 30 AS k, " + bandedCounts + " FROM s GROUP BY k"},
	{"group-sum", "TABLE o AS SELECT p, SUM(v) AS x FROM t GROUP BY p"},
	{"group-max", "TABLE o AS SELECT p, MAX(v) AS x FROM t GROUP BY p"},
	{"group-max-by", "TABLE o AS SELECT p, MAX_BY(id, v) AS x FROM t GROUP BY p"},
	{"group-count-distinct", "TABLE o AS SELECT p, COUNT(DISTINCT v) AS x FROM t GROUP BY p"},
	{"group-percentile", "TABLE o AS SELECT p, APPROX_PERCENTILE(v, 0.9) AS x FROM t GROUP BY p"},
	{"group-five", "TABLE o AS SELECT p, MIN(v) AS a, MAX(v) AS b, COUNT(DISTINCT v) AS c, MAX_BY(id, v) AS d, TOPK(v, 3) AS e FROM t GROUP BY p"},
	{"join", "TABLE o AS SELECT t.id, few.id, t.v FROM t JOIN few ON t.p = few.p"},
	{"full-join", "TABLE o AS SELECT t.id, few.id, t.v FROM t FULL JOIN few ON t.p = few.p AND t.v > few.v"},
	{"table-in-few", "TABLE o AS SELECT id, v FROM t WHERE p IN (SELECT p FROM few)"},
	{"few-in-table", "TABLE o AS SELECT id, v FROM few WHERE p IN (SELECT p FROM t)"},
	{"stream-in-table", "STREAM o AS SELECT id, v FROM s WHERE EXISTS (SELECT 1 FROM t WHERE t.p = s.p)"},
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// longPartitions is a query whose input has a few values of p: partitions of OVER, groups or join keys.
// Its records are a millisecond apart and up to 100 out of order.
type longPartitions struct {
	*local.Runner
	tb                                testing.TB
	query                             *pb.Query
	db                                *state.DB
	random                            *rand.Rand
	partitions, size, records, logged int64
	// stored has the size of each entry of the state.
	stored map[string]int
}

func newLongPartitions(tb testing.TB, query string, partitions, rows int64) *longPartitions {
	size := partitions * rows
	p := &longPartitions{tb: tb, db: state.Open(state.NewMemoryDisk(), math.MaxInt64), random: rand.New(rand.NewPCG(1, 0)), partitions: partitions, size: size, stored: map[string]int{}}
	p.query = new(plantest.Planner).Query(tb, growthSources+"CREATE "+strings.ReplaceAll(query, "$size", fmt.Sprint(size)))
	var err error
	p.Runner, err = local.New(p.query, local.Config{
		State: p.db, Now: time.Now,
		Output:    func(string, int32, local.Record) {},
		Changelog: p.log,
	})
	require.NoError(tb, err)
	for id := range partitions {
		p.Feed("few", 0, local.Record{Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"p":%d,"v":50000}`, id)})
	}
	for id := range size {
		p.feed(id)
	}
	require.NoError(tb, p.Commit())
	return p
}

func (p *longPartitions) log(task string, key, value []byte) {
	p.logged += int64(len(key) + len(value))
	if _, benchmarks := p.tb.(*testing.B); !benchmarks {
		p.stored[task+string(key)] = len(value)
	}
}

func (p *longPartitions) feed(id int64) {
	p.records++
	value := fmt.Appendf(nil, `{"p":%d,"v":%d}`, id%p.partitions, p.random.IntN(100_000))
	p.Feed("in", 0, local.Record{Key: fmt.Append(nil, id), Value: value, Time: p.records + p.random.Int64N(100)})
}

// change commits records that repeat random ids.
func (p *longPartitions) change(records int) {
	for range records {
		p.feed(p.random.Int64N(p.size))
	}
	require.NoError(p.tb, p.Commit())
}

// cost counts, over some commits of one record with nothing in memory, the keys that are read from the disk and the bytes that are logged.
func (p *longPartitions) cost() (read, logged int64) {
	read, logged = p.db.Misses(), p.logged
	for range 40 {
		for _, fragment := range p.query.Plan.Fragments {
			for _, task := range p.State(p.query.Uid, fragment.Id) {
				task.Evict()
			}
		}
		p.change(1)
	}
	return p.db.Misses() - read, p.logged - logged
}

func TestATopNOfClosedWindowsKeepsOnlyItsRows(t *testing.T) {
	p := newLongPartitions(t, `TABLE o AS SELECT id, total
		FROM (SELECT id, SUM(v) AS total FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY id EMIT FINAL)
		QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY total DESC) <= 3`, 1, 15_000)
	stored := 0
	for _, size := range p.stored {
		stored += size
	}
	require.Less(t, stored, 15_000*8, "the rows of closed windows are still stored")
}

func TestARecordCostsLittleMoreInAPartitionTenTimesAsLong(t *testing.T) {
	for _, c := range growthQueries {
		shortRead, shortLogged := newLongPartitions(t, c.query, 1, 1500).cost()
		longRead, longLogged := newLongPartitions(t, c.query, 1, 15_000).cost()
		t.Logf("%s: keys read %d and %d, bytes logged %d and %d", c.name, shortRead, longRead, shortLogged, longLogged)
		require.Less(t, longRead, 5*shortRead/2, c.name)
		require.Less(t, longLogged, 2*shortLogged, c.name)
	}
}

// BenchmarkGrowth gives the CPU time of one record, from JSON to JSON, and the bytes that it adds to the changelog.
// The time leaves out compressing and sending those. A commit has only 100 records, so that few updates merge.
// Ten partitions of 10,000 rows take as much memory as one of 100,000, and so show what the CPU's caches alone account for.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range append([]namedQuery{
		{"copy", "STREAM o AS SELECT * FROM s"},
		{"eight-distinct-in-300-groups", "TABLE o AS SELECT id % 300 AS k, " + bandedCounts + " FROM s GROUP BY k"},
	}, growthQueries...) {
		for _, shape := range []struct{ partitions, rows int64 }{{1, 10_000}, {10, 10_000}, {1, 100_000}} {
			b.Run(fmt.Sprintf("%s/%dx%d", c.name, shape.partitions, shape.rows), func(b *testing.B) {
				p := newLongPartitions(b, c.query, shape.partitions, shape.rows)
				start, logged := cpuTime(b), p.logged
				for b.Loop() {
					p.change(100)
				}
				b.ReportMetric(float64(cpuTime(b)-start)/float64(p.records-p.size), "cpu-ns/record")
				b.ReportMetric(float64(p.logged-logged)/float64(p.records-p.size), "logged-B/record")
			})
		}
	}
}
