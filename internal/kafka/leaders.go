package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const noLeader = -1

var (
	// ErrRecreated says that a topic is not the one that was being read or written.
	ErrRecreated  = errors.New("the topic has been deleted and created again, so the position in it means nothing")
	errUnanswered = errors.New("the broker did not answer for the partition")
)

// describe fills in the metadata of the topics that the map names.
func describe(ctx context.Context, client kmsg.Requestor, topics map[string]*kmsg.MetadataResponseTopic) error {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return &requestError{err}
	}
	for i := range response.Topics {
		if topic := &response.Topics[i]; topic.Topic != nil {
			topics[*topic.Topic] = topic
		}
	}
	return nil
}

// leaderOf returns the leader of a partition. It sets knownID, which from then on the topic must keep.
func leaderOf(topic *kmsg.MetadataResponseTopic, partition int32, knownID *[16]byte) (int32, error) {
	if topic == nil {
		return noLeader, kerr.UnknownTopicOrPartition
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return noLeader, err
	}
	if none := ([16]byte{}); *knownID == none {
		*knownID = topic.TopicID
	} else if topic.TopicID != none && topic.TopicID != *knownID {
		return noLeader, ErrRecreated
	}
	switch i := slices.IndexFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == partition }); {
	case i < 0:
		return noLeader, kerr.UnknownTopicOrPartition
	case topic.Partitions[i].Leader < 0:
		return noLeader, kerr.LeaderNotAvailable
	default:
		return topic.Partitions[i].Leader, nil
	}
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
