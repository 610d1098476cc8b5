package e2e

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// placing is a scenario with a producer that puts records where the test says.
type placing struct {
	*scenario
	producer *kgo.Client
	schemas  registry.Client
}

func newPlacing(t *testing.T) *placing {
	t.Parallel()
	config := sluicetest.ClusterConfig{Workers: 2}
	config.Node.Registry, config.Coordinator.PartitionCheck = registry.NewMemory(), 2*time.Second
	s := &scenario{run{Cluster: sluicetest.StartCluster(t, config), t: t, prefix: kafkatest.Name("placing") + "_"}}
	s.exec(`SET 'auto.offset.reset' = 'earliest'`)
	p := &placing{scenario: s, schemas: config.Node.Registry}
	p.connect()
	return p
}

// connect makes a producer that knows the partitions which there are now.
func (p *placing) connect() {
	var err error
	p.producer, err = kgo.NewClient(kgo.SeedBrokers(p.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	require.NoError(p.t, err)
	p.t.Cleanup(p.producer.Close)
}

// put writes a record. A time of zero is now.
func (p *placing) put(topic string, partition int, millis int64, key, value string) {
	// A broker learns of an added partition a moment after the controller has answered.
	sluicetest.Eventually(p.t, func() error {
		r := &kgo.Record{Topic: p.prefix + topic, Partition: int32(partition), Key: []byte(key), Value: []byte(value)}
		if millis > 0 {
			r.Timestamp = time.UnixMilli(millis)
		}
		err := p.producer.ProduceSync(p.t.Context(), r).FirstErr()
		if err != nil {
			p.connect()
		}
		return err
	})
}

// joinCustomers has the README's join, whose orders here have the customer as their key, and counts what it finds.
func (p *placing) joinCustomers() (want []string) {
	p.exec(`CREATE TABLE customers (id STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC='#customers', VALUE_FORMAT='JSON', PARTITIONS=4);
		CREATE STREAM orders (customer_id STRING KEY, total DECIMAL(9, 2)) WITH (KAFKA_TOPIC='#orders', VALUE_FORMAT='JSON', PARTITIONS=4);
		CREATE STREAM enriched WITH (KAFKA_TOPIC='#enriched') AS
			SELECT o.customer_id, c.name, o.total FROM orders o LEFT JOIN customers c ON o.customer_id = c.id;
		CREATE TABLE found WITH (KAFKA_TOPIC='#found') AS SELECT customer_id AS id, COUNT(name) AS n FROM enriched GROUP BY customer_id;
		CREATE TABLE ordered WITH (KAFKA_TOPIC='#ordered') AS SELECT customer_id AS id, COUNT(*) AS n FROM orders GROUP BY customer_id`)
	for id := range 20 {
		p.exec(fmt.Sprintf("INSERT INTO customers VALUES ('%d', 'name')", id))
		want = append(want, row(id, 5))
	}
	return want
}

func TestKeysMeetWhicheverPartitionerPlacedThem(t *testing.T) {
	p := newPlacing(t)
	want := p.joinCustomers()
	for n := range 100 {
		key := fmt.Sprint(n % 20)
		if n < 80 {
			p.put("orders", int(crc32.ChecksumIEEE([]byte(key))%4), 0, key, `{"total":1}`)
		} else {
			p.exec("INSERT INTO orders VALUES ('" + key + "', 1)")
		}
	}
	p.holds("SELECT CAST(id AS BIGINT), n FROM found", want)
	p.holds("SELECT CAST(id AS BIGINT), n FROM ordered", want)
}

func TestOrdersFromKcatFindTheirCustomers(t *testing.T) {
	kafkatest.RequireReal(t)
	p := newPlacing(t)
	want := p.joinCustomers()
	var orders strings.Builder
	for n := range 100 {
		fmt.Fprintf(&orders, "%d:{\"total\":9.50}\n", n%20)
	}
	kcat := exec.CommandContext(t.Context(), "kcat", "-P", "-b", p.Brokers[0], "-t", p.prefix+"orders", "-K:")
	kcat.Stdin = strings.NewReader(orders.String())
	out, err := kcat.CombinedOutput()
	require.NoError(t, err, "this test needs kcat: %s", out)
	p.holds("SELECT CAST(id AS BIGINT), n FROM found", want)
	p.holds("SELECT CAST(id AS BIGINT), n FROM ordered", want)
}

func TestKeysMeetHoweverTheyAreSpelled(t *testing.T) {
	for format, spell := range map[string]func(p *placing, topic string, spelling, id int) string{
		"JSON": func(_ *placing, _ string, spelling, id int) string {
			return fmt.Sprintf([]string{`{"id":%d}`, `{ "Id": %d }`}[spelling], id)
		},
		"AVRO": func(p *placing, topic string, spelling, id int) string {
			text := fmt.Sprintf(`{"type":"record","name":"Key","doc":"%d","fields":[{"name":"ID","type":["null","long"],"default":null}]}`, spelling)
			schema, err := p.schemas.Register(p.t.Context(), fmt.Sprint(p.prefix, topic, spelling), &registry.Schema{Type: registry.Avro, Text: text})
			require.NoError(p.t, err)
			return string(binary.AppendVarint(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(schema)), 2), int64(id)))
		},
	} {
		t.Run(format, func(t *testing.T) {
			p := newPlacing(t)
			p.exec(strings.ReplaceAll(`CREATE TABLE t (k STRUCT<id BIGINT> PRIMARY KEY, v BIGINT) WITH (KAFKA_TOPIC='#t', ?);
				CREATE STREAM s (k STRUCT<id BIGINT> KEY, v BIGINT) WITH (KAFKA_TOPIC='#s', ?);
				CREATE SOURCE TABLE stored (k STRUCT<id BIGINT> PRIMARY KEY, v BIGINT) WITH (KAFKA_TOPIC='#t', ?);
				CREATE TABLE copy WITH (KAFKA_TOPIC='#copy') AS SELECT * FROM t`, "?", "KEY_FORMAT='"+format+"', VALUE_FORMAT='JSON', PARTITIONS=4"))
			var rows, sums []string
			for id := range 10 {
				// The earlier version comes last.
				p.put("t", id%4, openingTime+2, spell(p, "t", 0, id), `{"v":2}`)
				p.put("t", (id+1)%4, openingTime+1, spell(p, "t", 1, id), `{"v":1}`)
				rows, sums = append(rows, row(id, 2)), append(sums, row(id, 4))
			}
			p.holds("SELECT k->id, v FROM copy", rows)
			p.exec(`CREATE TABLE sums WITH (KAFKA_TOPIC='#sums') AS SELECT s.k AS k, SUM(c.v) AS v FROM s JOIN copy c ON s.k = c.k GROUP BY s.k`)
			for n := range 20 {
				p.put("s", n%3, 0, spell(p, "s", n/10, n%10), `{}`)
			}
			p.holds("SELECT k->id, v FROM sums", sums)
			p.holds("SELECT k->id, v FROM stored WHERE k = STRUCT(id := CAST(7 AS BIGINT))", rows[7:8])
			p.holds("SELECT k->id, v FROM t WHERE v = 2 EMIT CHANGES LIMIT 10", rows)

			for id := range 9 {
				p.exec(fmt.Sprintf("DELETE FROM t WHERE k = STRUCT(id := CAST(%d AS BIGINT))", id))
			}
			p.holds("SELECT k->id, v FROM copy", rows[9:])
			p.holds("SELECT k->id, v FROM stored", rows[9:])
			require.Equal(t, 2, p.leftByCompaction("t"))
			p.exec("INSERT INTO t VALUES (STRUCT(id := CAST(8 AS BIGINT)), 2)")
			p.holds("SELECT k->id, v FROM copy", rows[8:])
		})
	}
}

// leftByCompaction counts the records of a topic that outlast its tombstones.
func (p *placing) leftByCompaction(topic string) int {
	listed, err := kafkatest.Admin(p.t, p.Brokers).ListEndOffsets(p.t.Context(), p.prefix+topic)
	require.NoError(p.t, err)
	start, end := make([]int64, 4), make([]int64, 4)
	for partition, at := range listed[p.prefix+topic] {
		end[partition] = at.Offset
	}
	left := map[string]bool{}
	require.NoError(p.t, kafka.Settings{Brokers: p.Brokers}.ReadRange(p.t.Context(), p.prefix+topic, start, end, func(r *kafka.TopicRecord) error {
		at := fmt.Sprintf("%d %q", r.Partition, r.Key)
		if left[at] = true; r.Value == nil {
			delete(left, at)
		}
		return nil
	}))
	return len(left)
}

func TestQueriesKeepTheirStateWhileSourcesGrow(t *testing.T) {
	p := newPlacing(t)
	p.exec(`CREATE STREAM s (id STRING KEY, v BIGINT) WITH (KAFKA_TOPIC='#s', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE t (id STRING PRIMARY KEY, v BIGINT) WITH (KAFKA_TOPIC='#t', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE small (id STRING PRIMARY KEY, v BIGINT) WITH (KAFKA_TOPIC='#t', VALUE_FORMAT='JSON', BROADCAST=true);
		CREATE TABLE sums WITH (KAFKA_TOPIC='#sums') AS SELECT id, SUM(v) AS v FROM s GROUP BY id;
		CREATE TABLE windows WITH (KAFKA_TOPIC='#windows') AS SELECT id, SUM(v) AS v FROM s
			WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY id;
		CREATE TABLE joined WITH (KAFKA_TOPIC='#joined') AS SELECT s.id AS id, SUM(t.v) AS v FROM s JOIN t ON s.id = t.id GROUP BY s.id;
		CREATE TABLE broadcast WITH (KAFKA_TOPIC='#broadcast') AS SELECT s.id AS id, SUM(t.v) AS v FROM s JOIN small t ON s.id = t.id GROUP BY s.id`)
	pushEnded := make(chan error, 1)
	go func() {
		var err error
		for _, err = range client.Select[struct{ V int64 }](t.Context(), p.Client, "SELECT v FROM s EMIT CHANGES") {
		}
		pushEnded <- err
	}()
	const keys = 8
	var sum int64
	// Each round changes every row of the table, and has an event that must find the new row and an open window.
	rounds := func(first, last int64, partitions int) {
		for round := first; round <= last; round++ {
			for id := range keys {
				key, value, at := fmt.Sprint(id), fmt.Sprintf(`{"v":%d}`, round), openingTime+round*1000
				p.put("t", id%partitions, at, key, value)
				p.put("s", (id+int(round))%partitions, at+1, key, value)
			}
			sum += round
		}
	}
	check := func() {
		var want []string
		for id := range keys {
			want = append(want, row(id, sum))
		}
		for _, table := range []string{"sums", "windows", "joined", "broadcast"} {
			p.holds("SELECT CAST(id AS BIGINT), SUM(v) FROM "+table+" GROUP BY id", want)
		}
	}
	rounds(1, 5, 2)
	check()
	p.shows("SHOW QUERIES", "PUSH")
	rounds(6, 10, 2)
	_, err := kafkatest.Admin(t, p.Brokers).UpdatePartitions(t.Context(), 4, p.prefix+"s", p.prefix+"t")
	require.NoError(t, err)
	p.connect()
	rounds(11, 40, 4)
	check()
	require.ErrorContains(t, <-pushEnded, "has grown from 2 to 4 partitions")
}
