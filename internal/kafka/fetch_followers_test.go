package kafka_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// The leader goes on naming a follower that has been cut off, and takes its old end for the partition's.
func TestAFollowerGivesRecordsButNeverTheEnd(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.commit("a")
	brokers.Freeze()
	require.NoError(t, brokers.MoveTopicPartition(p.Topic, 0, 0))
	p.commit("b")
	const end = 4 // with the markers
	var fromFollower atomic.Int32
	brokers.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		if brokers.CurrentNode() == kafkatest.Sick {
			fromFollower.Add(1)
		}
		asked := request.(*kmsg.FetchRequest)
		return &kmsg.FetchResponse{Version: asked.Version, Topics: []kmsg.FetchResponseTopic{{
			TopicID:    asked.Topics[0].TopicID,
			Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: end, LastStableOffset: end, PreferredReadReplica: kafkatest.Sick}},
		}}}, nil, asked.Rack == "near"
	})
	p.settings.Properties = map[string]string{"client.rack": "near"}
	p.renewFetcher()

	var values []string
	require.NoError(t, p.open(0).until(func(batch record.Batch) bool {
		require.Contains(t, []int64{record.Unknown, end}, batch.End)
		for _, r := range batch.Records {
			values = append(values, string(r.Value))
		}
		return batch.Next == end
	}))
	require.Equal(t, []string{"a", "b"}, values)
	require.Positive(t, fromFollower.Load())
}
