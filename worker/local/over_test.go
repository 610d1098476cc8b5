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

// longPartition is a query whose input is one partition of OVER. Its records are a millisecond apart and up to 100 out of order.
type longPartition struct {
	*local.Runner
	tb                    testing.TB
	query                 *pb.Query
	db                    *state.DB
	random                *rand.Rand
	size, records, logged int64
}

func newLongPartition(tb testing.TB, query string, size int64) *longPartition {
	p := &longPartition{tb: tb, db: state.Open(state.NewMemoryDisk(), math.MaxInt64), random: rand.New(rand.NewPCG(1, 0)), size: size}
	p.query = new(plantest.Planner).Query(tb, overSources+"CREATE "+strings.ReplaceAll(query, "$size", fmt.Sprint(size)))
	var err error
	p.Runner, err = local.New(p.query, local.Config{
		State: p.db, Now: time.Now,
		Output:    func(string, int32, local.Record) {},
		Changelog: func(_ string, key, value []byte) { p.logged += int64(len(key) + len(value)) },
	})
	require.NoError(tb, err)
	for id := range size {
		p.feed(id)
	}
	require.NoError(tb, p.Commit())
	return p
}

func (p *longPartition) feed(id int64) {
	p.records++
	value := fmt.Appendf(nil, `{"p":1,"v":%d}`, p.random.IntN(100_000))
	p.Feed("in", 0, local.Record{Key: fmt.Append(nil, id), Value: value, Time: p.records + p.random.Int64N(100)})
}

// change commits records that repeat random ids.
func (p *longPartition) change(records int) {
	for range records {
		p.feed(p.random.Int64N(p.size))
	}
	require.NoError(p.tb, p.Commit())
}

// cost counts, over some commits of one record with nothing in memory, the keys that are read from the disk and the bytes that are logged.
func (p *longPartition) cost() (read, logged int64) {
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

func TestARecordOfOverCostsLittleMoreInAPartitionTenTimesAsLong(t *testing.T) {
	for _, c := range overQueries[1:] {
		shortRead, shortLogged := newLongPartition(t, c.query, 1500).cost()
		longRead, longLogged := newLongPartition(t, c.query, 15_000).cost()
		t.Logf("%s: keys read %d and %d, bytes logged %d and %d", c.name, shortRead, longRead, shortLogged, longLogged)
		require.Less(t, longRead, 5*shortRead/2, c.name)
		require.Less(t, longLogged, 2*shortLogged, c.name)
	}
}

// BenchmarkOver gives the CPU time of one record, from JSON to JSON. A commit has only 100, so that few updates merge.
func BenchmarkOver(b *testing.B) {
	for _, c := range overQueries {
		for _, size := range []int64{10_000, 100_000} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				p := newLongPartition(b, c.query, size)
				start := cpuTime(b)
				for b.Loop() {
					p.change(100)
				}
				b.ReportMetric(float64(cpuTime(b)-start)/float64(p.records-size), "cpu-ns/record")
			})
		}
	}
}
