package kafka

import (
	"context"
	"maps"
	"math"
	"strconv"

	confluent "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// DeadLetterRetentionMs is how long the cluster's own topic keeps a dead letter.
const DeadLetterRetentionMs = 30 * 24 * 60 * 60 * 1000

// smallBatchBytes is the max.message.bytes of an internal topic where a broker's policy allows no more. It holds any group's state.
const smallBatchBytes = limits.StateValueBytes + 1<<20

// InternalTopic spells out every setting that a broker's defaults could make unsafe.
func InternalTopic(name string, partitions int32, cleanup string) TopicSpec {
	return TopicSpec{Name: name, Partitions: partitions, Configs: map[string]string{
		"cleanup.policy":                 cleanup,
		"retention.ms":                   "-1",
		"retention.bytes":                "-1",
		"delete.retention.ms":            "86400000",
		"segment.bytes":                  strconv.Itoa(128 << 20),
		"max.message.bytes":              strconv.Itoa(limits.InternalBatchBytes),
		"message.timestamp.type":         "CreateTime",
		"unclean.leader.election.enable": "false",
	}}
}

// DeadLetterTopic describes the topic of Names.DeadLetters.
func (n Names) DeadLetterTopic() TopicSpec {
	spec := InternalTopic(n.DeadLetters(), 1, "delete")
	spec.Configs["retention.ms"] = strconv.Itoa(DeadLetterRetentionMs)
	return spec
}

// InternalReplicas returns the replication factor of internal topics: the one that is wanted, or else 3, or the number of brokers if less.
func InternalReplicas(ctx context.Context, wanted int32, describe func(context.Context) (Cluster, error)) (int32, error) {
	if wanted > 0 {
		return wanted, nil
	}
	cluster, err := describe(ctx)
	return int32(min(3, cluster.Brokers)), err
}

// settingsToTry lists the settings to create a topic with, best first. The topic is to take records
// of any time, which brokers call by different names, and a managed one may not allow.
func settingsToTry(wanted map[string]string) (tries []map[string]string) {
	sizes := []map[string]string{nil}
	if wanted["max.message.bytes"] == strconv.Itoa(limits.InternalBatchBytes) {
		sizes = append(sizes, map[string]string{"max.message.bytes": strconv.Itoa(smallBatchBytes)})
	}
	unbounded := strconv.FormatInt(math.MaxInt64, 10)
	for _, size := range sizes {
		for _, times := range []map[string]string{{aheadSetting: unbounded, behindSetting: unbounded}, {differenceSetting: unbounded}, nil} {
			settings := map[string]string{}
			for _, part := range []map[string]string{times, wanted, size} {
				maps.Copy(settings, part)
			}
			tries = append(tries, settings)
		}
	}
	return tries
}

// create creates a topic with the first of settingsToTry that the broker accepts.
func (a *Admin) create(ctx context.Context, request confluent.TopicSpecification) (err error) {
	for _, request.Config = range settingsToTry(request.Config) {
		results, failed := a.admin.CreateTopics(ctx, []confluent.TopicSpecification{request})
		if err = topicFailures(results, failed, confluent.ErrTopicAlreadyExists); !hasCode(err, confluent.ErrInvalidConfig, confluent.ErrPolicyViolation) {
			break
		}
	}
	return err
}
