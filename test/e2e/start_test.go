package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const numberedPartitions = 3

// numbered is a cluster of two workers with a stream of numbered records, which go to its partitions in turn.
type numbered struct {
	*sluicetest.Cluster
	t      *testing.T
	prefix string
	count  int
}

func startNumbered(t *testing.T) *numbered {
	return startNumberedOn(t, sluicetest.ClusterConfig{Workers: 2})
}

func startNumberedOn(t *testing.T, config sluicetest.ClusterConfig) *numbered {
	n := &numbered{Cluster: sluicetest.StartCluster(t, config), t: t, prefix: kafkatest.Name("numbered") + "_"}
	n.exec("SET 'ksql.output.topic.name.prefix' = '#'")
	n.exec(fmt.Sprintf("CREATE STREAM input (id STRING KEY, n INT, d INT) WITH (KAFKA_TOPIC='#input', VALUE_FORMAT='JSON', PARTITIONS=%d)", numberedPartitions))
	return n
}

// own puts the test's prefix in place of each #.
func (n *numbered) own(text string) string { return strings.ReplaceAll(text, "#", n.prefix) }

func (n *numbered) exec(sql string) {
	n.t.Helper()
	sluicetest.Exec(n.t, n.Client, n.own(sql))
}

func (n *numbered) refusal(sql string) error {
	_, err := n.Client.Exec(n.t.Context(), n.own(sql))
	return err
}

func (n *numbered) connect(options ...kgo.Opt) *kgo.Client {
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(n.Brokers...))...)
	must(n.t, err)
	n.t.Cleanup(c.Close)
	return c
}

// produce adds records up to a number. Each has that number as its key, and as its milliseconds since openingTime.
func (n *numbered) produce(upTo int, value func(i int) string) {
	var records []*kgo.Record
	for ; n.count < upTo; n.count++ {
		records = append(records, &kgo.Record{
			Topic: n.own("#input"), Partition: int32(n.count % numberedPartitions), Timestamp: time.UnixMilli(openingTime + int64(n.count)),
			Key: []byte(strconv.Itoa(n.count)), Value: []byte(value(n.count)),
		})
	}
	must(n.t, n.connect(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(n.t.Context(), records...).FirstErr())
}

func goodValue(i int) string { return fmt.Sprintf(`{"n": %d, "d": 1}`, i) }

// expect waits until a query gives each number that is wanted once, and no other.
func (n *numbered) expect(sql string, wanted func(i int) bool) {
	n.t.Helper()
	var want []string
	for i := range n.count {
		if wanted(i) {
			want = append(want, strconv.Itoa(i))
		}
	}
	slices.Sort(want)
	sluicetest.Eventually(n.t, func() error {
		got, err := queryRows(n.t, n.Client, sql)
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %d rows and not %d; it lacks %q and should not have %q", sql, len(got), len(want), without(want, got), without(got, want))
		}
		return err
	})
}

func TestQueriesStartAnywhereOnACluster(t *testing.T) {
	t.Parallel()
	n := startNumbered(t)
	n.exec("CREATE TABLE names (d INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC='#names', VALUE_FORMAT='JSON', PARTITIONS=2)")
	n.exec(fmt.Sprintf("INSERT INTO names (ROWTIME, d, name) VALUES (%d, 1, 'one')", openingTime))
	n.produce(90, goodValue)

	const fromGroup = "CREATE STREAM moved WITH (START_GROUP='#group'%s) AS SELECT i.d, n FROM input i JOIN names ON i.d = names.d"
	require.ErrorContains(t, n.refusal(fmt.Sprintf(fromGroup, "")), "there is no consumer group")
	admin, offsets := kafkatest.Admin(t, n.Brokers), kadm.Offsets{}
	offsets.AddOffset(n.own("#input"), 0, 10, -1)
	offsets.AddOffset(n.own("#input"), 1, 20, -1)
	sluicetest.Eventually(t, func() error { return admin.CommitAllOffsets(t.Context(), n.own("#group"), offsets) })
	member := n.connect(kgo.ConsumerGroup(n.own("#group")), kgo.ConsumeTopics(n.own("#input")), kgo.DisableAutoCommit())
	must(t, member.PollFetches(t.Context()).Err())
	require.ErrorContains(t, n.refusal(fmt.Sprintf(fromGroup, "")), n.own("START_OFFSETS = '#input:0:10, #input:1:20'"))
	must(t, member.LeaveGroupContext(t.Context()))
	require.ErrorContains(t, n.refusal(fmt.Sprintf(fromGroup, "")), "has no offset for partition 2")
	require.ErrorContains(t, n.refusal(fmt.Sprintf(fromGroup, ", START_OFFSETS='2:31'")), "past the end")
	topics, err := admin.ListTopics(t.Context())
	must(t, err)
	require.False(t, topics.Has(n.own("#MOVED")), "a refused statement has made its topic")

	n.exec(fmt.Sprintf(fromGroup, ", START_OFFSETS='*:earliest'"))
	n.exec(fmt.Sprintf("CREATE STREAM timed WITH (START_TIMESTAMP=%d) AS SELECT * FROM input", openingTime+89))
	n.exec("CREATE STREAM placed (id STRING KEY, n INT, d INT) WITH (KAFKA_TOPIC='#placed', VALUE_FORMAT='JSON', PARTITIONS=1)")
	n.exec("INSERT INTO placed WITH (START_OFFSETS='0:5, *:latest') SELECT * FROM input")
	check := func() {
		n.expect("SELECT n FROM moved", func(i int) bool { return i/3 >= []int{10, 20, 0}[i%3] })
		n.expect("SELECT n FROM timed", func(i int) bool { return i >= 89 })
		n.expect("SELECT n FROM placed", func(i int) bool { return i >= 90 || i%3 == 0 && i/3 >= 5 })
	}
	check()

	// The positions are stored, so the group is no longer needed.
	_, err = admin.DeleteGroup(t.Context(), n.own("#group"))
	must(t, err)
	n.exec(strings.Replace(fmt.Sprintf(fromGroup, ", START_OFFSETS='*:earliest'"), "CREATE", "CREATE OR REPLACE", 1) + " WHERE n >= 0")
	n.AwaitBalance()
	n.Workers[0].Kill()
	n.produce(150, goodValue)
	check()

	n.exec(fmt.Sprintf("SET 'auto.offset.reset' = '%d'", openingTime+140))
	n.expect("SELECT n FROM input EMIT CHANGES LIMIT 10", func(i int) bool { return i >= 140 })
}

func TestATableCountsEarlierRecordsAndAStreamSaysWhatItPassesOver(t *testing.T) {
	n := startNumbered(t)
	n.exec("UNSET 'auto.offset.reset'")
	n.produce(30, goodValue)
	warnings := func(sql string) string {
		return strings.Join(sluicetest.Exec(t, n.Client, sql)[0].GetWarnings(), "\n")
	}
	require.NotContains(t, warnings("CREATE TABLE sums AS SELECT id, SUM(n) AS n FROM input GROUP BY id"), "passes over")
	require.Contains(t, warnings("CREATE STREAM fresh AS SELECT * FROM input"), "passes over up to 30 earlier records")
	require.Contains(t, warnings("INSERT INTO fresh SELECT * FROM input WHERE n < 0"), "passes over up to 30 earlier records")
	n.produce(40, goodValue)
	n.expect("SELECT n FROM sums", func(int) bool { return true })
	n.expect("SELECT n FROM fresh", func(i int) bool { return i >= 30 })
}

func TestALookupFindsEitherZero(t *testing.T) {
	n := startNumbered(t)
	n.produce(1, goodValue)
	n.exec("CREATE TABLE zeros WITH (START_OFFSETS = '*:earliest') AS SELECT n * -1E0 AS k, SUM(n) AS n FROM input GROUP BY n * -1E0")
	n.expect("SELECT n FROM zeros WHERE k = 0E0", func(int) bool { return true })
	n.expect("SELECT n FROM zeros WHERE k = CAST('-0.0' AS DOUBLE)", func(int) bool { return true })
}

func TestAReplacedTableKeepsItsStart(t *testing.T) {
	n := startNumbered(t)
	n.produce(10, goodValue)
	n.exec("SET 'auto.offset.reset' = 'latest'")
	n.exec("CREATE TABLE sums AS SELECT id, SUM(n) AS n FROM input GROUP BY id")
	n.exec("UNSET 'auto.offset.reset'")
	n.exec("CREATE OR REPLACE TABLE sums AS SELECT id, SUM(n) AS n FROM input WHERE d = 1 GROUP BY id")
	n.produce(20, goodValue)
	n.expect("SELECT n FROM sums", func(i int) bool { return i >= 10 })
}
