package queries

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const (
	byName = `CREATE TABLE by_name WITH (KAFKA_TOPIC='#by_name') AS SELECT name, SUM(n) AS total FROM events GROUP BY name;`
	byID   = `CREATE TABLE by_id WITH (KAFKA_TOPIC='#by_id') AS SELECT id, SUM(n) AS total FROM events GROUP BY id;`
)

func TestLookupsFindWhatScansFind(t *testing.T) {
	const keys = 24
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, events+`
		CREATE TABLE users (id INT PRIMARY KEY, name STRING, boss INT) WITH (KAFKA_TOPIC='#users', PARTITIONS=4, FORMAT='JSON');
		CREATE TABLE desks (id INT PRIMARY KEY, place STRING, seats INT) WITH (KAFKA_TOPIC='#desks', PARTITIONS=3, FORMAT='AVRO');`)
	tables := []struct{ query, keys string }{
		{`SELECT name, COUNT(*) c FROM events GROUP BY name`, "name"},
		{`SELECT id, COUNT(*) c FROM events GROUP BY id`, "id"},
		{`SELECT n, name, COUNT(*) c FROM events GROUP BY name, n`, "name n"},
		{`SELECT n, id, COUNT(*) c FROM events GROUP BY n, id`, "n id"},
		{`SELECT CAST(n AS BIGINT) * 5000000000 big, COUNT(*) c FROM events GROUP BY CAST(n AS BIGINT) * 5000000000`, "big"},
		{`SELECT name, COUNT(*) c FROM events WINDOW TUMBLING (SIZE 1000 DAYS) GROUP BY name`, "name"},
		{`SELECT name, COUNT(*) c FROM events WINDOW SESSION (1 HOUR) GROUP BY name`, "name"},
		{`SELECT * FROM desks`, "id"},
		{`SELECT d.id id, name FROM desks d LEFT JOIN users u ON u.id = d.id`, "id"},
		{`SELECT u.id id, place FROM users u JOIN desks d ON u.boss = d.id`, "id"},
		{`SELECT name, COUNT(*) c FROM events e JOIN desks d ON e.n = d.id GROUP BY name`, "name"},
	}
	c.insert("desks", 0, keys, event)
	c.insert("users", 0, keys, event)
	c.insert("events", 0, keys, event)
	c.exec(`SET 'auto.offset.reset'='earliest';`)
	for i, table := range tables {
		c.exec(fmt.Sprintf(`CREATE TABLE t%d WITH (KAFKA_TOPIC='#t%[1]d') AS %s;`, i, table.query))
	}
	for i, table := range tables {
		columns := strings.Fields(table.keys)
		scan := fmt.Sprintf("SELECT %s FROM t%d", strings.Join(columns, ", "), i)
		c.awaitRows(scan, keys)
		rows, err := c.Client.Query(c.ctx, scan)
		require.NoError(t, err)
		for row, err := range rows.All() {
			require.NoError(t, err)
			require.Equal(t, []string{text(row)}, c.must(scan+" WHERE "+strings.Join(columns, " = ? AND ")+" = ?", row.Values()...), table.query)
		}
	}
}

func TestLookupsFindKeysThatAnotherPartitionerPlaced(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, events+byID)
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, err)
	defer producer.Close()
	for id := range 20 {
		record := &kgo.Record{Topic: c.prefix + "events", Partition: int32(id % 4), Key: fmt.Append(nil, id), Value: []byte(`{"n":1}`)}
		require.NoError(t, producer.ProduceSync(c.ctx, record).FirstErr())
	}
	all := c.awaitRows("SELECT id FROM by_id", 20)
	for id := range 20 {
		require.Equal(t, []string{fmt.Sprint(id)}, c.must("SELECT id FROM by_id WHERE id = ?", id))
	}
	list := "SELECT id FROM by_id WHERE id IN (99, " + strings.Join(all, ", ") + ")"
	require.Equal(t, all, c.must(list))
	require.Len(t, c.must(list+" LIMIT 13"), 13)
	require.Empty(t, c.must("SELECT id FROM by_id WHERE id = ?", 99))
}

func TestLookupsAskOnlyTheOwner(t *testing.T) {
	const keys = 60
	c := start(t, sluicetest.ClusterConfig{Workers: 2, Coordinator: coordinator.Config{WorkerTimeout: time.Hour}}, events+byName+byID)
	c.insert("events", 0, keys, event)
	c.awaitRows("SELECT * FROM by_name", keys)
	c.awaitRows("SELECT * FROM by_id", keys)
	reconnect := c.Workers[0].Isolate()
	var answered [2]atomic.Int32
	var lookups errgroup.Group
	for i := range keys {
		for column, sql := range []string{"SELECT total FROM by_id WHERE id = ?", "SELECT total FROM by_name WHERE name = ?"} {
			lookups.Go(func() error {
				defer answered[column].Add(1)
				return c.check(fmt.Sprint(i), sql, event(i)[column])
			})
		}
	}
	sluicetest.Eventually(t, func() error {
		if answered[0].Load() == 0 || answered[1].Load() == 0 {
			return fmt.Errorf("every lookup of a table waits for the silent worker")
		}
		return nil
	})
	require.Less(t, answered[0].Load()+answered[1].Load(), int32(2*keys))
	reconnect()
	require.NoError(t, lookups.Wait())
}

func (c *cluster) check(want, sql string, args ...any) error {
	got, err := c.rows(sql, args...)
	if err == nil && strings.Join(got, "|") != want {
		return fmt.Errorf("%s with %v gave %q, not %q", sql, args, got, want)
	}
	return err
}

func TestKeptPlansGiveWhatFreshOnesGive(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 1}, events+byID+
		`CREATE TABLE pairs WITH (KAFKA_TOPIC='#pairs') AS SELECT name, n, COUNT(*) c FROM events GROUP BY name, n;`)
	c.insert("events", 0, 10, event)
	c.awaitRows("SELECT * FROM by_id", 10)
	c.awaitRows("SELECT * FROM pairs", 10)
	values := []any{1, 2, 1, int64(1) << 40, "2", "n2", "n1", nil, 2.0, client.Decimal("2.0"), true}
	fresh := 0
	for _, sql := range []string{
		"SELECT * FROM by_id WHERE id = ?",
		"SELECT * FROM by_id WHERE id IN (?, 3, ?)",
		"SELECT * FROM by_id WHERE ? = id AND total > 1",
		"SELECT * FROM by_id WHERE id = ? AND total >= ?",
		"SELECT * FROM by_id WHERE id = ? AND id = ?",
		"SELECT * FROM by_id WHERE id = ? + 1",
		"SELECT * FROM by_id WHERE id = ? AND (id = 2 OR id = 3)",
		"SELECT ? AS given FROM by_id WHERE id = ?",
		"SELECT * FROM pairs WHERE n = ? AND name IN (?, 'n1')",
	} {
		for _, first := range values {
			for _, second := range values[:1+(len(values)-1)*(strings.Count(sql, "?")-1)] {
				args := []any{first, second}[:strings.Count(sql, "?")]
				fresh++
				want, wantErr := c.rows(fmt.Sprintf("%s -- %d", sql, fresh), args...)
				got, err := c.rows(sql, args...)
				require.Equal(t, fmt.Sprint(want, wantErr), fmt.Sprint(got, err), "%s with %v", sql, args)
			}
		}
	}

	const lookup = "SELECT * FROM by_id WHERE id = ?"
	require.NoError(t, c.check("4 4", lookup, 4))
	c.exec(`DROP TABLE by_id;`)
	_, err := c.rows(lookup, 4)
	require.ErrorContains(t, err, "BY_ID")
	c.exec(`SET 'auto.offset.reset'='earliest'; CREATE TABLE by_id WITH (KAFKA_TOPIC='#again') AS SELECT id, MAX(name) name FROM events GROUP BY id;`)
	sluicetest.Eventually(t, func() error { return c.check("4 n4", lookup, 4) })
}

func TestLookupAnswersSmallLookupsAndDeclinesTheRest(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 1}, events+byID)
	c.insert("events", 0, 3, event)
	c.awaitRows("SELECT * FROM by_id", 3)
	const large = "SELECT LPAD(CAST(id AS STRING), 5000000, 'x') FROM by_id WHERE id IN (1, 2)"
	request := &pb.LookupRequest{Calls: []*pb.LookupRequest_Call{{Id: 100}}}
	for i, sql := range []string{
		"SELECT * FROM by_id WHERE id IN (1, 2)", large, "SELECT * FROM by_id", "SELECT * FROM events WHERE id = 1",
		"SELECT * FROM by_id WHERE id = 1 EMIT CHANGES", "SELECT nothing FROM by_id WHERE id = 1", "DROP TABLE by_id",
	} {
		request.Calls = append(request.Calls, &pb.LookupRequest_Call{Id: uint64(i), Query: &pb.QueryRequest{Sql: sql}})
	}
	conn, err := grpc.NewClient(c.Addresses()[0], grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	// A loaded machine may make it decline the first too.
	sluicetest.Eventually(t, func() error {
		stream, err := pb.NewSluiceServiceClient(conn).Lookup(c.ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(request))
		require.NoError(t, stream.CloseSend())
		answers := map[uint64]*pb.QueryResponse{}
		for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
			for _, answer := range response.Answers {
				require.True(t, answer.Id == 0 || answer.Result == nil, "call %d was answered", answer.Id)
				answers[answer.Id] = answer.Result
			}
		}
		if require.Len(t, answers, len(request.Calls)); len(answers[0].GetRows()) != 2 {
			return fmt.Errorf("the lookup gave %v", answers[0])
		}
		return nil
	})
	require.Len(t, c.must(large), 2)
}

func TestLookupsDuringAMoveAndAFailover(t *testing.T) {
	const keys = 200
	c := start(t, sluicetest.ClusterConfig{Coordinators: 3, Workers: 2}, events+byName)
	c.insert("events", 0, keys, event)
	c.awaitRows("SELECT * FROM by_name", keys)
	var done atomic.Int64
	var stop atomic.Bool
	callers, ctx := errgroup.WithContext(c.ctx)
	for caller := range 4 {
		callers.Go(func() (err error) {
			for i := caller; err == nil && !stop.Load(); i = (i + 7) % (keys - 1) {
				want := strings.Join(sorted(2, func(k int) string { return fmt.Sprint(i + k) }), "|")
				err = c.check(want, "SELECT total FROM by_name WHERE name IN (?, 'none', ?)", event(i)[1], event(i + 1)[1])
				done.Add(1)
				time.Sleep(time.Millisecond)
			}
			return err
		})
	}
	for _, disturb := range []func(){
		func() { c.AddWorker(); c.AwaitBalance() },
		func() {
			_, err := c.Client.Admin().Drain(c.ctx, &pb.DrainRequest{Worker: c.Workers[0].Address})
			require.NoError(t, err)
		},
		c.Workers[1].Kill,
		func() { require.NoError(t, c.Coordinators[0].Stop()) },
	} {
		disturb()
		for target := done.Load() + 100; done.Load() < target && ctx.Err() == nil; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	stop.Store(true)
	require.NoError(t, callers.Wait())
}

func TestReadsGoOnAfterAFailoverWithEachRowOnce(t *testing.T) {
	const keys = 10_000
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, events+byID)
	c.insert("events", 0, keys, event)
	all := c.awaitRows("SELECT id FROM by_id", keys)
	c.AwaitBalance()
	// The padding makes each result far more than the connections hold.
	const scan = "SELECT id, LPAD(CAST(id AS STRING), 3000, 'x') FROM by_id"
	var open []*client.Rows
	for _, sql := range []string{scan, scan + " WHERE id IN (" + strings.Join(all, ", ") + ")"} {
		rows, err := c.Client.Query(c.ctx, sql)
		require.NoError(t, err)
		open = append(open, rows)
	}
	c.Workers[0].Kill()
	for _, rows := range open {
		var got []string
		for row, err := range rows.All() {
			require.NoError(t, err)
			got = append(got, fmt.Sprint(row.Values()[0]))
		}
		slices.Sort(got)
		require.True(t, slices.Equal(all, got), "%d rows came, of %d", len(got), len(all))
	}

	rows, err := c.Client.Query(c.ctx, scan)
	require.NoError(t, err)
	c.awaitGoroutines("serve.(*Service).Pull", 1)
	rows.Close()
	c.awaitGoroutines("serve.(*Service).Pull", 0)
}
