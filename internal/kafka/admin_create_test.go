package kafka_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

func TestInternalTopicsKeepWithinAPolicy(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.NewCluster(t)
	brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1, When: func(request kmsg.Request) bool {
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		return slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool {
			size, _ := strconv.Atoi(*c.Value)
			return c.Name == "unclean.leader.election.enable" || c.Name == "max.message.bytes" && size > 8<<20 || c.Name == "retention.ms" && topic.Topic == "expiring"
		})
	}})
	admin := newAdmin(t, brokers.Addresses)
	_, err := admin.CreateTopic(t.Context(), kafka.InternalTopic("changelog", 1, "compact"))
	require.NoError(t, err)
	settings, err := admin.TopicConfigs(t.Context(), "changelog")
	require.NoError(t, err)
	require.Subset(t, settings, map[string]string{"max.message.bytes": "8388608", "cleanup.policy": "compact", "retention.ms": "-1", "segment.bytes": "134217728"})

	_, err = admin.CreateTopic(t.Context(), kafka.InternalTopic("expiring", 1, "delete"))
	require.ErrorContains(t, err, "cannot create topic expiring", "it must not lose records")
}

func TestInternalTopicsGetNoFewerReplicasThanKafkasOwn(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.NewCluster(t)
	admin := newAdmin(t, brokers.Addresses[:kafkatest.Sick])
	create := func(name string) (*kafka.Topic, error) {
		return admin.CreateTopic(t.Context(), kafka.TopicSpec{Name: name, Partitions: 1, Replicas: kafka.InternalReplicas})
	}
	topic, err := create("whole")
	require.NoError(t, err)
	require.Equal(t, []int32{3}, topic.Replicas)

	// With ZooKeeper, this is the answer while a broker is down.
	brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.InvalidReplicationFactor, Count: -1, When: func(request kmsg.Request) bool {
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		return topic.ReplicationFactor > 2 && topic.Topic != "__transaction_state"
	}})
	topic, err = create("small")
	require.NoError(t, err)
	require.Equal(t, []int32{2}, topic.Replicas)
	_, err = create("__transaction_state")
	require.NoError(t, err)
	_, err = create("degraded")
	require.ErrorContains(t, err, "cannot create topic degraded")
}
