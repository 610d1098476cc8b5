package kafka

import (
	"bytes"
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchRequest asks for the committed records of some partitions, outside any session and without waiting.
func fetchRequest(fetches []*partitionFetch, partitionBytes int) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxBytes = readCommitted, 1, maxResponseBytes
	for _, a := range fetches {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != a.partition.Topic || request.Topics[n-1].TopicID != a.topicID {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: a.partition.Topic, TopicID: a.topicID})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = a.partition.Index, a.offset, int32(partitionBytes)
		partition.CurrentLeaderEpoch = a.epoch
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}
	return request
}

// answers pairs the partitions of a response with their fetches.
func answers(fetches []*partitionFetch, response *kmsg.FetchResponse) iter.Seq2[*partitionFetch, *kmsg.FetchResponseTopicPartition] {
	return func(yield func(*partitionFetch, *kmsg.FetchResponseTopicPartition) bool) {
		if len(response.Topics) == 0 {
			return
		}
		asked := make(map[answerKey]*partitionFetch, 2*len(fetches))
		for _, a := range fetches {
			index(asked, a.partition, a.topicID, a)
		}
		total := 0
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				total += len(topic.Partitions[i].RecordBatches)
			}
		}
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				answer := &topic.Partitions[i]
				if len(answer.RecordBatches)*pinRatio < total {
					answer.RecordBatches = bytes.Clone(answer.RecordBatches)
				}
				if a := asked[answerKey{topic.Topic, topic.TopicID, answer.Partition}]; a != nil && !yield(a, answer) {
					return
				}
			}
		}
	}
}
