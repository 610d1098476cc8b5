package e2e

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// newTuned is a scenario with no streams, on a cluster of the test's own.
func newTuned(t *testing.T, config sluicetest.ClusterConfig) *scenario {
	t.Parallel()
	s := &scenario{run{Cluster: sluicetest.StartCluster(t, config), t: t, prefix: kafkatest.Name("tuned") + "_"}}
	s.exec(`SET 'auto.offset.reset' = 'earliest'`)
	return s
}

// tasksOf returns the tasks of the query that writes a stream or table.
func (s *scenario) tasksOf(sink string) []*pb.TaskStatus {
	for _, query := range s.Status().Queries {
		if query.Sink == sink {
			return query.Tasks
		}
	}
	return nil
}

// fill writes n records to a topic.
func (s *scenario) fill(topic string, n int, record func(i int) (partition int32, key, value string)) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(s.t, err)
	defer producer.Close()
	var records []*kgo.Record
	for i := range n {
		partition, key, value := record(i)
		records = append(records, &kgo.Record{Topic: s.prefix + topic, Partition: partition, Key: []byte(key), Value: []byte(value)})
	}
	must(s.t, producer.ProduceSync(s.t.Context(), records...).FirstErr())
}

const (
	backlogRows, backlogRowBytes = 40_000, 100
	backlogLimit                 = 512 << 10
)

// stalledJoin has two senders of 2 MB each, whose readers wait for a table that a paused query has yet to write.
// It returns once both senders have stopped, with the name of their shuffle.
func stalledJoin(t *testing.T) (s *scenario, shuffle string) {
	config := sluicetest.ClusterConfig{Workers: 2}
	config.Worker.ShuffleBacklog, config.Worker.MemoryBytes, config.Worker.Executors = backlogLimit, 16<<20, 4
	s = newTuned(t, config)
	s.exec(`CREATE STREAM s (k STRING, text STRING) WITH (KAFKA_TOPIC='#s', VALUE_FORMAT='JSON', PARTITIONS=2);
		CREATE STREAM names (k STRING KEY, name STRING) WITH (KAFKA_TOPIC='#names', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE TABLE t WITH (KAFKA_TOPIC='#t') AS SELECT k, LATEST_BY_OFFSET(name) AS name FROM names GROUP BY k;
		PAUSE CTAS_T_0`)
	s.fill("names", 10, func(i int) (int32, string, string) { return 0, fmt.Sprint(i), `{"name":"n"}` })
	random, text := rand.NewChaCha8([32]byte{}), make([]byte, backlogRowBytes/2)
	s.fill("s", backlogRows, func(i int) (int32, string, string) {
		_, _ = random.Read(text)
		return int32(i % 2), "", fmt.Sprintf(`{"k":"%d","text":"%s"}`, i/2%10, hex.EncodeToString(text))
	})
	s.exec(`CREATE STREAM joined WITH (KAFKA_TOPIC='#joined') AS SELECT s.k, LEN(s.text + t.name) AS n FROM s JOIN t ON s.k = t.k`)
	sluicetest.Eventually(t, func() error {
		for _, task := range s.tasksOf("JOINED")[:2] {
			if task.Report.GetAwaitedInput() != "the readers of its shuffle" {
				return fmt.Errorf("the sender has not stopped: %v", task)
			}
		}
		return nil
	})
	return s, kafka.Names{ServiceID: s.Status().ServiceId}.Shuffle(s.tasksOf("JOINED")[0].Task.QueryUid, 0)
}

// topicBytes sums up the values that a topic of two partitions has ever been given, none of which may have been trimmed.
func (s *scenario) topicBytes(topic string) (bytes int) {
	listed, err := kafkatest.Admin(s.t, s.Brokers).ListCommittedOffsets(s.t.Context(), topic)
	must(s.t, err)
	end := []int64{listed[topic][0].Offset, listed[topic][1].Offset}
	must(s.t, kafka.Settings{Brokers: s.Brokers}.ReadRange(s.t.Context(), topic, []int64{0, 0}, end, func(r *kafka.TopicRecord) error {
		bytes += len(r.Value)
		return nil
	}))
	return bytes
}

func TestSendersStopForTheirReadersAndGoOnWithThem(t *testing.T) {
	s, shuffle := stalledJoin(t)
	// Each may pass the limit by two transactions, which here have 128 KiB and one more batch.
	require.Less(t, s.topicBytes(shuffle), 2*(backlogLimit+2*(256<<10)))
	s.exec("RESUME CTAS_T_0")
	s.holds("SELECT COUNT(*), SUM(n) FROM joined", []string{row(backlogRows, backlogRows*(backlogRowBytes+1))})
}

func TestSendersGoOnWithoutACoordinator(t *testing.T) {
	s, shuffle := stalledJoin(t)
	for _, w := range s.Workers {
		defer w.Isolate()()
	}
	must(t, s.Coordinators[0].Stop())
	sluicetest.Eventually(t, func() error {
		if bytes := s.topicBytes(shuffle); bytes < backlogRows*backlogRowBytes {
			return fmt.Errorf("the shuffle has %d bytes", bytes)
		}
		return nil
	})
}

func TestTheHalvesOfAForeignKeyJoinDoNotStopEachOtherForGood(t *testing.T) {
	config := sluicetest.ClusterConfig{Workers: 2}
	config.Worker.ShuffleBacklog, config.Worker.MemoryBytes, config.Worker.Executors = 1, 16<<20, 2
	s := newTuned(t, config)
	const rows, long = 10_000, 300
	left := func(first, n int) {
		s.fill("l", n, func(i int) (int32, string, string) { return 0, fmt.Sprint(first + i), `{"k":"k"}` })
	}
	right := func(length int) {
		s.fill("r", 1, func(int) (int32, string, string) { return 0, "k", `{"v":"` + strings.Repeat("v", length) + `"}` })
	}
	s.exec(`CREATE TABLE l (id STRING PRIMARY KEY, k STRING) WITH (KAFKA_TOPIC='#l', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE TABLE r (id STRING PRIMARY KEY, v STRING) WITH (KAFKA_TOPIC='#r', VALUE_FORMAT='JSON', PARTITIONS=1)`)
	right(1)
	left(0, rows)
	s.exec(`CREATE TABLE joined WITH (KAFKA_TOPIC='#joined') AS SELECT l.id, LEN(r.v + l.k) - 1 AS n FROM l JOIN r ON l.k = r.id`)
	s.holds("SELECT COUNT(*), SUM(n) FROM joined", []string{row(rows, rows)})

	// The responses to the update take several commits. The right half stops among them, with the new row's request unread.
	right(long)
	s.holds("SELECT MAX(n) FROM joined", []string{row(long)})
	left(rows, 1)
	s.holds("SELECT COUNT(*), SUM(n) FROM joined", []string{row(rows+1, (rows+1)*long)})
}
