package queries

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// These are the functions of a shared reader, of a query that reads on its own, and of any push query.
const (
	inSharedReader = "serve.(*sharedReader).run"
	alone          = "serve.(*push).runAlone"
	inPush         = "serve.(*Service).Push"
)

type follower struct {
	t    *testing.T
	next func() (client.Row, error, bool)
	stop func()
}

func (c *cluster) follow(session *client.Client, sql string) follower {
	c.t.Helper()
	rows, err := session.Query(c.ctx, sql)
	require.NoError(c.t, err)
	next, stop := iter.Pull2(rows.All())
	c.t.Cleanup(stop)
	return follower{c.t, next, func() { rows.Close(); stop() }}
}

// take returns the next n rows, sorted.
func (f follower) take(n int, render func(client.Row) string) []string {
	f.t.Helper()
	return sorted(n, func(int) string {
		row, err, more := f.next()
		require.NoError(f.t, err)
		require.True(f.t, more, "the query has ended")
		return render(row)
	})
}

func (f follower) expect(want ...string) {
	f.t.Helper()
	slices.Sort(want)
	require.Equal(f.t, want, f.take(len(want), text))
}

func (f follower) end() error {
	f.t.Helper()
	row, err, more := f.next()
	require.False(f.t, more && err == nil, "another row came: %s", text(row))
	return err
}

func TestSimpleQueriesShareAReader(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 1}, events)
	c.insert("events", 1, 2, event)
	earliest := c.Client.NewSession()
	sluicetest.Exec(t, earliest, "SET 'auto.offset.reset'='earliest'")
	all := c.follow(c.Client, "SELECT * FROM events EMIT CHANGES")
	keyless := c.follow(c.Client, "SELECT name, n FROM events WHERE id IS NULL EMIT CHANGES")
	limited := c.follow(c.Client, "SELECT id, name, EXPLODE(ARRAY[n, n, n]) FROM events WHERE id = 2 EMIT CHANGES LIMIT 2")
	history := c.follow(earliest, "SELECT * FROM events EMIT CHANGES")
	history.expect("1 n1 1")
	c.awaitGoroutines(alone, 0)
	c.awaitGoroutines(inSharedReader, 1)

	topic := c.prefix + "events"
	kafkatest.Produce(t, c.Brokers,
		&kgo.Record{Topic: topic, Value: []byte(`{"name":"no key","n":5}`)},
		&kgo.Record{Topic: topic, Key: []byte("null"), Value: []byte(`{"name":"null key","n":6}`)},
		&kgo.Record{Topic: topic, Key: []byte("2"), Value: []byte(`not JSON`)},
		&kgo.Record{Topic: topic, Key: []byte("2"), Value: []byte(`{"n":7}`)})
	for _, f := range []follower{all, history} {
		f.expect("<nil> no key 5", "<nil> null key 6", "2 <nil> 7")
	}
	keyless.expect("no key 5", "null key 6")
	limited.expect("2 <nil> 7", "2 <nil> 7")
	require.NoError(t, limited.end())

	late := c.follow(c.Client, "SELECT * FROM events EMIT CHANGES")
	c.insert("events", 3, 4, event)
	for _, f := range []follower{all, history, late} {
		f.expect("3 n3 3")
	}
	for _, f := range []follower{all, keyless, history, late} {
		f.stop()
	}
	c.awaitGoroutines(inPush, 0)
	c.awaitGoroutines(inSharedReader, 0)
	sluicetest.Eventually(t, func() error {
		if left := c.exec("SHOW QUERIES")[0].GetQueries().GetQueries(); len(left) > 0 {
			return fmt.Errorf("%v are still listed", left)
		}
		return nil
	})
}

func TestQueriesThatStartWhileRowsFlowMissAndRepeatNone(t *testing.T) {
	const batches, batch = 30, 40
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, events)
	earliest := c.Client.NewSession()
	sluicetest.Exec(t, earliest, "SET 'auto.offset.reset'='earliest'")
	var fromStart, fromNow []follower
	for i := range batches {
		fromStart = append(fromStart, c.follow(earliest, "SELECT n FROM events EMIT CHANGES"))
		fromNow = append(fromNow, c.follow(c.Client, "SELECT n FROM events EMIT CHANGES"))
		c.insert("events", i*batch, (i+1)*batch, event)
	}
	for i := range batches {
		fromStart[i].expect(sorted(batches*batch, func(n int) string { return fmt.Sprint(n) })...)
		fromNow[i].expect(sorted((batches-i)*batch, func(n int) string { return fmt.Sprint(i*batch + n) })...)
	}
	c.insert("events", -1, 0, event)
	for _, f := range slices.Concat(fromStart, fromNow) {
		f.expect("-1")
	}
}

func TestDeletesAreVisible(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 1}, `CREATE TABLE users (id INT PRIMARY KEY, name STRING, n INT) WITH (KAFKA_TOPIC='#users', PARTITIONS=2, FORMAT='JSON');`)
	all := c.follow(c.Client, "SELECT id, n FROM users EMIT CHANGES")
	large := c.follow(c.Client, "SELECT id, n FROM users WHERE n > 5 EMIT CHANGES")
	c.exec("INSERT INTO users VALUES (1, 'a', 9)")
	all.expect("1 9")
	large.expect("1 9")
	c.exec("INSERT INTO users VALUES (1, 'a', 2)")
	all.expect("1 2")
	large.expect("1 <nil> deleted")
	kafkatest.Produce(t, c.Brokers, &kgo.Record{Topic: c.prefix + "users", Key: []byte("1")})
	all.expect("1 <nil> deleted")
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSlowClientHoldsBoundedMemoryAndDelaysNobody(t *testing.T) {
	const rows, batch, rowBytes = 4000, 50, 20_000
	c := start(t, sluicetest.ClusterConfig{Workers: 1}, events)
	slow := c.follow(c.Client, fmt.Sprintf("SELECT id, n, LPAD(name, %d, 'x') FROM events EMIT CHANGES", rowBytes))
	quick := c.follow(c.Client, "SELECT id, n, name FROM events EMIT CHANGES")
	c.awaitGoroutines(inSharedReader, 1)
	id := func(row client.Row) string { return fmt.Sprint(row.Values()[0]) }
	before := heapBytes()
	for first := 0; first < rows; first += batch {
		c.insert("events", first, first+batch, event)
		require.Equal(t, sorted(batch, func(i int) string { return fmt.Sprint(first + i) }), quick.take(batch, id))
	}
	require.Less(t, heapBytes()-before, int64(rows*rowBytes/3))

	require.Equal(t, sorted(rows, func(i int) string { return fmt.Sprint(i) }), slow.take(rows, id))
	c.insert("events", rows, rows+1, event)
	require.Equal(t, []string{fmt.Sprint(rows)}, slow.take(1, id))
}

func TestPushQueryEndsWithItsWorker(t *testing.T) {
	for name, lose := range map[string]func(*sluicetest.Worker){
		"killed":  (*sluicetest.Worker).Kill,
		"silent":  func(w *sluicetest.Worker) { w.Isolate() },
		"stopped": func(w *sluicetest.Worker) { _ = w.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, sluicetest.ClusterConfig{Workers: 1}, events)
			lost := c.follow(c.Client, "SELECT n FROM events EMIT CHANGES")
			c.AddWorker()
			lose(c.Workers[0])
			err := lost.end()
			require.Equal(t, codes.Unavailable, status.Code(err))
			require.ErrorContains(t, err, c.Workers[0].Address+", so run it again")
			again := c.follow(c.Client, "SELECT n FROM events EMIT CHANGES")
			c.insert("events", 5, 6, event)
			again.expect("5")
		})
	}
}
