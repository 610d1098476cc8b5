package brokers

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/testbed"
)

type printedRecord struct {
	Rowtime           time.Time
	Partition, Offset int64
	Key, Value        *string
	KeyFormat         *string `sluice:"KEY_FORMAT"`
	ValueFormat       *string `sluice:"VALUE_FORMAT"`
}

// The brokers have a policy for topics, and Sluice is in the rack of the one that only follows its source.
func TestHostedBrokersInTwoRacks(t *testing.T) {
	kafkatest.RequireReal(t)
	const leader, follower, records, noteBytes = 1, 2, 4000, 2600
	t.Chdir("../..")
	ctx, dir := t.Context(), t.TempDir()
	binary := sluiceBinary(t)
	output, err := exec.Command("sh", "-c", `javac -proc:none -cp "$(scripts/kafka classpath)" -d "$0" test/brokers/testdata/HostedPolicy.java`, dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Setenv("KAFKA_CLASSES", dir)
	brokers, err := testbed.StartBrokers(ctx, dir, 2, "create.topic.policy.class.name=HostedPolicy")
	require.NoError(t, err)
	defer func() { require.NoError(t, brokers.Do("kill")) }()
	producer, err := testbed.NewClient(brokers.Addresses[:leader], brokers.Dialer())
	require.NoError(t, err)
	defer producer.Close()
	createOn(t, producer, []int32{leader, follower}, "events")
	createOn(t, producer, []int32{follower, leader}, "people")
	send := func(n int) {
		var first kgo.FirstErrPromise
		for i := range n {
			var note strings.Builder
			for note.Len() < noteBytes {
				note.WriteString(rand.Text())
			}
			producer.Produce(ctx, &kgo.Record{Topic: "events", Key: fmt.Append(nil, i), Value: fmt.Appendf(nil, `{"N":%d,"NOTE":%q}`, i%2, note.String())}, first.Promise())
		}
		require.NoError(t, first.Err())
	}

	c, err := testbed.StartCluster(ctx, brokers, binary, filepath.Join(dir, "hosted"), 1)
	defer c.Stop()
	require.NoError(t, err)
	c.ClientProperties = "client.rack=rack-2"
	_, err = c.AddWorker("--executors=1")
	require.NoError(t, err)
	require.NoError(t, c.Exec(`
		SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM events (n INT) WITH (KAFKA_TOPIC = 'events', VALUE_FORMAT = 'JSON');
		CREATE TABLE people (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'people', VALUE_FORMAT = 'JSON');
		CREATE TABLE counts AS SELECT n, COUNT(*) AS total FROM events GROUP BY n;`))
	awaitTotal := func(want int64) {
		require.NoError(t, c.Await(func() error {
			var total int64
			for row, err := range client.Select[struct{ Total int64 }](ctx, c.SQL, "SELECT total FROM counts;") {
				if total += row.Total; err != nil {
					return err
				}
			}
			return testbed.Unless(total == want, "%d of %d records have been counted", total, want)
		}))
	}

	t.Run("topics keep within the policy", func(t *testing.T) {
		admin := kadm.NewClient(producer)
		require.NoError(t, c.Await(c.Whole))
		topics, err := admin.ListTopics(ctx)
		require.NoError(t, err)
		sizes := map[string]bool{}
		for name := range topics {
			if strings.Contains(name, ".changelog-") {
				described, err := admin.DescribeTopicConfigs(ctx, name)
				require.NoError(t, err)
				for _, setting := range described[0].Configs {
					if setting.Key == "max.message.bytes" {
						sizes[setting.MaybeValue()] = true
					}
				}
			}
		}
		require.Equal(t, map[string]bool{fmt.Sprint(4 << 20): true}, sizes)
		require.ErrorContains(t, c.Exec(`CREATE STREAM r (n INT) WITH (KAFKA_TOPIC = 'reserved', VALUE_FORMAT = 'JSON', PARTITIONS = 1);`), "that name is reserved")
	})

	total := int64(0)
	t.Run("records come from the follower", func(t *testing.T) {
		// On a slow machine the follower may be passed over for a while.
		require.NoError(t, c.Await(func() error {
			fromLeader, fromFollower := brokers.Sent[leader-1].Load(), brokers.Sent[follower-1].Load()
			send(records)
			total += records
			awaitTotal(total)
			fromLeader, fromFollower = brokers.Sent[leader-1].Load()-fromLeader, brokers.Sent[follower-1].Load()-fromFollower
			t.Logf("%d bytes have come from the leader, and %d from the follower", fromLeader, fromFollower)
			return testbed.Unless(fromFollower > records*noteBytes/2 && fromFollower > 5*fromLeader, "the leader has served the records")
		}))
	})

	t.Run("queries and statements outlast its hanging", func(t *testing.T) {
		require.NoError(t, c.Exec(`INSERT INTO people VALUES (1, 1);`))
		require.NoError(t, brokers.Signal(follower, syscall.SIGSTOP))
		defer brokers.Avoid(follower)()
		require.NoError(t, c.Exec(`
			CREATE STREAM fresh (n INT) WITH (KAFKA_TOPIC = 'fresh', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
			INSERT INTO people VALUES (2, 2);
			DELETE FROM people WHERE id = 1;
			DROP STREAM fresh DELETE TOPIC;`))
		printing, cancel := context.WithTimeout(ctx, testbed.Patience)
		defer cancel()
		printed := 0
		for _, err := range client.Select[printedRecord](printing, c.SQL, "PRINT people FROM BEGINNING LIMIT 3;") {
			require.NoError(t, err)
			printed++
		}
		require.Equal(t, 3, printed)
		send(10)
		awaitTotal(total + 10)
	})
}
