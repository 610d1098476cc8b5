package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
	"github.com/sluice-sql/sluice/test/testbed"
)

// durable returns a function that starts a standalone server on Apache Kafka, each time with the same address and folder.
func durable(t *testing.T, dir string) (serve func() *sluicetest.Process) {
	flags := []string{"--kafka=" + strings.Join(kafkatest.Brokers(t), ","), "--data-dir=" + dir,
		"--service-id=" + kafkatest.Name("service"), "--listen=" + testbed.Loopback(testbed.FreePorts(1)), "--memory=16MiB"}
	return func() *sluicetest.Process { return sluicetest.Serve(t, "standalone", flags...) }
}

func TestAKilledStandaloneServerGivesEveryResultOnce(t *testing.T) {
	kafkatest.RequireReal(t)
	prefix, dir := kafkatest.Name("killed")+"_", t.TempDir()
	access := kafkaAccess{brokers: kafkatest.Brokers(t), prefix: prefix}
	serve := durable(t, dir)
	server := serve()
	sql := sluicetest.Connect(t, server.Address)
	load, err := startLoad(t.Context(), access, 1)
	require.NoError(t, err)
	sinks, err := watchSinks(t.Context(), access, load.clock, sinkTopics()...)
	require.NoError(t, err)
	sluicetest.Exec(t, sql, statements(prefix))

	streams := catalog{topic: prefix + ordersTopic}
	for round := range 6 {
		// State outgrows the memory in one round, so that the later kills leave some on the disk.
		now := load.clock.now()
		if round == 1 {
			load.bulky.Store(bulkyAccounts)
			now += bulkyAccounts / bulkyPerTick * tickInterval.Milliseconds()
		}
		sluicetest.Eventually(t, func() error { return sinks.past(now) })
		require.NoError(t, streams.create(t.Context(), sql))
		// The kills fall at different points of the commit interval.
		time.Sleep(time.Duration(round) * 19 * time.Millisecond)
		server.Stop(syscall.SIGKILL)
		if round%3 == 2 {
			require.DirExists(t, filepath.Join(dir, "worker"))
			require.NoError(t, os.RemoveAll(filepath.Join(dir, "worker")))
		}
		server = serve()
	}
	now := load.clock.now()
	sluicetest.Eventually(t, func() error { return sinks.past(now) })
	require.NoError(t, load.stop())
	v := sinks.settle(t.Context(), load.history, nil)
	require.NoError(t, streams.inspect(t.Context(), sql, load.history, &v))
	require.NoError(t, v.err())
}

// kcat's default partitioner is not Java's, so a customer and its orders are in unrelated partitions.
func TestOrdersFromKcatAreEnriched(t *testing.T) {
	kafkatest.RequireReal(t)
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("needs kcat")
	}
	brokers := kafkatest.Brokers(t)
	kcat := func(input []string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "kcat", append(args, "-q", "-b", brokers[0])...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(input, "\n")), t.Output()
		output, err := cmd.Output()
		require.NoError(t, err)
		return string(output)
	}
	var customers, orders, want []string
	for i := range 40 {
		customers = append(customers, fmt.Sprintf(`c%d|{"name": "Customer %[1]d"}`, i))
	}
	for i := range 200 {
		orders = append(orders, fmt.Sprintf(`o%d|{"customer": "c%d", "amount": %[1]d}`, i, i%40))
		want = append(want, fmt.Sprintf(`c%d|{"ORDER_ID":"o%d","AMOUNT":%[2]d,"NAME":"Customer %[1]d"}`, i%40, i))
	}

	server := durable(t, t.TempDir())()
	for name, c := range map[string]struct{ customers, orders int32 }{"equal": {4, 4}, "unequal": {3, 5}} {
		t.Run(name+" partition counts", func(t *testing.T) {
			prefix, admin := kafkatest.Name(name)+"_", kafkatest.Admin(t, brokers)
			for topic, count := range map[string]int32{"customers": c.customers, "orders": c.orders} {
				_, err := admin.CreateTopic(t.Context(), count, 1, nil, prefix+topic)
				require.NoError(t, err)
			}
			kcat(customers, "-P", "-K|", "-t", prefix+"customers")
			kcat(orders[:100], "-P", "-K|", "-t", prefix+"orders")
			outcome := sluicetest.Run(t, "", "sql", "--server", server.Address, "-e", strings.ReplaceAll(`
SET 'auto.offset.reset' = 'earliest';
CREATE TABLE @customers (id STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = '@customers', VALUE_FORMAT = 'JSON');
CREATE STREAM @orders (id STRING KEY, customer STRING, amount INT) WITH (KAFKA_TOPIC = '@orders', VALUE_FORMAT = 'JSON');
CREATE STREAM @enriched WITH (KAFKA_TOPIC = '@enriched') AS
  SELECT o.customer, o.id AS order_id, o.amount, c.name FROM @orders o LEFT JOIN @customers c ON o.customer = c.id;`, "@", prefix))
			require.Zero(t, outcome.Code, outcome.Stderr)
			kcat(orders[100:], "-P", "-K|", "-t", prefix+"orders")

			var got []string
			sluicetest.Eventually(t, func() error {
				got = strings.Split(strings.TrimSpace(kcat(nil, "-C", "-e", "-K|", "-t", prefix+"enriched")), "\n")
				return testbed.Unless(len(got) >= len(want), "kcat has read %d of %d orders", len(got), len(want))
			})
			require.ElementsMatch(t, want, got)
		})
	}
}
