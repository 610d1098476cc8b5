package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	noLeader = -1
	noEpoch  = -1
)

var (
	// ErrRecreated says that a topic is not the one that was being read or written.
	ErrRecreated  = errors.New("the topic has been deleted and created again, so the position in it means nothing")
	errUnanswered = errors.New("the broker did not answer for the partition")
)

// metadata describes topics by name. Their partitions are in order.
type metadata map[string]*kmsg.MetadataResponseTopic

// add takes from a response, which it keeps, whatever is newer.
func (m metadata) add(response *kmsg.MetadataResponse) {
	for i := range response.Topics {
		if topic := &response.Topics[i]; topic.Topic != nil {
			slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
			m[*topic.Topic] = newer(m[*topic.Topic], topic)
		}
	}
}

func isUnknown(topic *kmsg.MetadataResponseTopic) bool {
	return topic != nil && topic.ErrorCode == kerr.UnknownTopicOrPartition.Code
}

// newer merges what two brokers say of a topic. It returns known itself if other has no news, and changes neither.
func newer(known, other *kmsg.MetadataResponseTopic) *kmsg.MetadataResponseTopic {
	switch {
	case known == nil || isUnknown(known) && !isUnknown(other):
		return other
	case known.ErrorCode != 0 || other.ErrorCode != 0:
		return known
	case known.TopicID != other.TopicID:
		// It has just been created again, and only time will tell which is the new one.
		return &kmsg.MetadataResponseTopic{Topic: known.Topic, ErrorCode: kerr.LeaderNotAvailable.Code}
	}
	merged := known
	for i, p := range other.Partitions {
		if i < len(known.Partitions) && p.LeaderEpoch <= known.Partitions[i].LeaderEpoch {
			continue
		}
		if merged == known {
			merged = new(*known)
			merged.Partitions = slices.Concat(known.Partitions, other.Partitions[min(len(known.Partitions), len(other.Partitions)):])
		}
		merged.Partitions[i] = p
	}
	return merged
}

// leader is the broker that leads a partition. Its epoch rises with each election.
type leader struct{ broker, epoch int32 }

// leaderOf sets knownID, which from then on the topic must keep.
func (m metadata) leaderOf(partition record.Partition, knownID *[16]byte) (leader, error) {
	topic, none := m[partition.Topic], leader{noLeader, noEpoch}
	if topic == nil {
		return none, kerr.UnknownTopicOrPartition
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return none, err
	}
	if noID := ([16]byte{}); *knownID == noID {
		*knownID = topic.TopicID
	} else if topic.TopicID != noID && topic.TopicID != *knownID {
		return none, ErrRecreated
	}
	switch i := int(partition.Index); {
	case i >= len(topic.Partitions) || topic.Partitions[i].Partition != partition.Index:
		return none, kerr.UnknownTopicOrPartition
	case topic.Partitions[i].Leader < 0:
		return none, kerr.LeaderNotAvailable
	default:
		return leader{topic.Partitions[i].Leader, topic.Partitions[i].LeaderEpoch}, nil
	}
}

// isDegraded reports whether a partition is known to lack a leader or an in-sync replica.
func (m metadata) isDegraded(partition record.Partition) bool {
	topic := m[partition.Topic]
	if topic == nil || int(partition.Index) >= len(topic.Partitions) {
		return false
	}
	p := &topic.Partitions[partition.Index]
	return p.Leader < 0 || len(p.ISR) < len(p.Replicas)
}

func topicsOf(partitions []record.Partition) []string {
	topics := make([]string, len(partitions))
	for i, p := range partitions {
		topics[i] = p.Topic
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// An answerKey names a partition as a response does: newer brokers give its topic's id, and older ones its name.
type answerKey struct {
	name  string
	id    [16]byte
	index int32
}

// index enters what was asked of a partition under both of its keys.
func index[T any](asked map[answerKey]T, partition record.Partition, topicID [16]byte, request T) {
	asked[answerKey{name: partition.Topic, index: partition.Index}] = request
	asked[answerKey{id: topicID, index: partition.Index}] = request
}
