package brokers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	partitions       = 4
	healthy, deposed = 1, 2
)

func TestExactlyOnceWhenTheSeedIsADeposedLeader(t *testing.T) {
	kafkatest.RequireReal(t)
	t.Chdir("../..")
	ctx, dir := t.Context(), t.TempDir()
	binary := sluiceBinary(t)
	brokers, err := testbed.StartBrokers(ctx, dir, 2)
	require.NoError(t, err)
	brokers.SeedOnly(deposed)
	defer func() { require.NoError(t, brokers.Do("kill")) }()
	client, err := testbed.NewProducer(brokers.Direct)
	require.NoError(t, err)
	defer client.Close()
	createOn(t, client, []int32{healthy}, "events", "copies")

	c, err := testbed.StartCluster(ctx, brokers, binary, filepath.Join(dir, "deposed"), 1)
	defer c.Stop()
	require.NoError(t, err)
	worker, err := c.AddWorker("--executors=1")
	require.NoError(t, err)
	// Release 0.1.0, against which this test must fail later, may refuse its first statement.
	require.NoError(t, c.Await(func() error { return c.Exec("SHOW STREAMS;") }))
	require.NoError(t, c.Exec(`
		CREATE STREAM events (n INT) WITH (KAFKA_TOPIC = 'events', VALUE_FORMAT = 'JSON');
		CREATE STREAM copies WITH (KAFKA_TOPIC = 'copies') AS SELECT n FROM events;`))

	var mu sync.Mutex
	sent, committed, distinct := 0, 0, map[string]bool{}
	require.NoError(t, testbed.Follow(ctx, []string{brokers.Direct}, []string{"copies"}, func(r *kgo.Record) {
		mu.Lock()
		defer mu.Unlock()
		committed++
		distinct[string(r.Value)] = true
	}))
	copied := func() error {
		mu.Lock()
		defer mu.Unlock()
		require.Equal(t, len(distinct), committed, "committed records")
		return testbed.Unless(len(distinct) == sent, "%d of %d records have been copied", len(distinct), sent)
	}
	// Each partition gets some, so a repeated record is read before the last new one.
	sendMore := func() {
		for range 100 {
			client.Produce(ctx, &kgo.Record{Topic: "events", Key: fmt.Append(nil, sent), Value: fmt.Appendf(nil, `{"N":%d}`, sent)}, nil)
			sent++
		}
	}
	sendMore()
	require.NoError(t, c.Await(copied))

	// changelogLeaders asks one broker.
	changelogLeaders := func(seed string) (leaders []int32) {
		asker, err := kgo.NewClient(kgo.SeedBrokers(seed))
		require.NoError(t, err)
		defer asker.Close()
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, asker.SeedBrokers()[0])
		require.NoError(t, err)
		for _, topic := range metadata.Topics {
			for _, p := range topic.Partitions {
				if strings.Contains(*topic.Topic, ".changelog-") {
					leaders = append(leaders, p.Leader)
				}
			}
		}
		return leaders
	}
	sick, toController := brokers.Addresses[deposed-1], brokers.ToController(deposed)
	toController.Cut()
	defer toController.Mend()
	require.NoError(t, c.Await(func() error {
		return testbed.Unless(!slices.Contains(changelogLeaders(brokers.Direct), deposed), "the leaders have not moved")
	}))
	// Which broker a client believes is a matter of chance. A run that gets nowhere is not waited for, so that the next has its turn.
	for range 8 {
		sendMore()
		for began := time.Now(); copied() != nil && time.Since(began) < 10*time.Second; {
			c.Sleep(50 * time.Millisecond)
		}
		require.Contains(t, changelogLeaders(sick), int32(deposed), "it takes itself for a leader")
		worker.Kill()
		require.NoError(t, worker.Wipe())
		require.NoError(t, worker.Start())
	}
	sendMore()
	require.NoError(t, c.Await(copied))
}

func sluiceBinary(t *testing.T) string {
	if given := os.Getenv("SLUICE_TEST_BINARY"); given != "" {
		return given
	}
	built := filepath.Join(t.TempDir(), "sluice")
	output, err := exec.Command("go", "build", "-o", built, "./cmd/sluice").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return built
}

// createOn makes topics whose partitions all have these replicas, so that the test's own clients stay out of a fault.
func createOn(t *testing.T, client *kgo.Client, replicas []int32, topics ...string) {
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, name := range topics {
		topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
		for partition := range int32(partitions) {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas})
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(t.Context(), client)
	require.NoError(t, err)
	for _, topic := range response.Topics {
		require.Zero(t, topic.ErrorCode)
	}
}
