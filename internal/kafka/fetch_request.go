package kafka

import (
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
func answers(fetches []*partitionFetch, response *fetchResponse) iter.Seq2[*partitionFetch, *kmsg.FetchResponseTopicPartition] {
	return func(yield func(*partitionFetch, *kmsg.FetchResponseTopicPartition) bool) {
		if len(response.Topics) == 0 {
			return
		}
		asked := make(map[answerKey]*partitionFetch, 2*len(fetches))
		for _, a := range fetches {
			index(asked, a.partition, a.topicID, a)
		}
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				answer := &topic.Partitions[i]
				if a := asked[answerKey{topic.Topic, topic.TopicID, answer.Partition}]; a != nil && !yield(a, answer) {
					return
				}
			}
		}
	}
}

// readRecords takes the records of the partition's answer in a response, and holds their buffer until release.
func (a *partitionFetch) readRecords(answer *kmsg.FetchResponseTopicPartition, response *fetchResponse) error {
	buffer, share := response.body, len(answer.RecordBatches)
	if share > 0 && share*pinRatio < response.bytes {
		buffer = newSharedBuffer(share)
		defer buffer.release()
		answer.RecordBatches = append(buffer.data[:0], answer.RecordBatches...)
	}
	batches, next, err := committedBatches(answer, a.offset)
	if err != nil {
		return err
	}
	a.release()
	a.batches, a.next, a.records = batches, next, 0
	for i := range batches {
		batches[i].buffer, a.records = buffer.hold(), a.records+batches[i].count()
	}
	return nil
}

func (a *partitionFetch) release() {
	releaseAll(a.batches)
	a.batches = nil
}
