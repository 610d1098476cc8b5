package kafka

import (
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// DeadLetterRetentionMs is how long the cluster's own topic keeps a dead letter.
const DeadLetterRetentionMs = 30 * 24 * 60 * 60 * 1000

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
