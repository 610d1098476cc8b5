package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// The timestamps and isolation levels of Kafka's ListOffsets.
const (
	atEnd, atStart                 int64 = -1, -2
	readUncommitted, readCommitted int8  = 0, 1
)

// currentOffsets is listOffsets from the brokers that lead the partitions now.
// One that has been deposed would go on giving its old ends.
func (r *router) currentOffsets(ctx context.Context, partitions []record.Partition, at int64, isolation int8) (record.Ends, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	topics, err := r.describe(ctx, topicsOf(partitions)...)
	if err != nil {
		return nil, err
	}
	return r.listOffsets(ctx, topics, partitions, at, isolation)
}

// listOffsets returns the offsets that it got, and an error if any is missing.
func (r *router) listOffsets(ctx context.Context, topics metadata, partitions []record.Partition, at int64, isolation int8) (record.Ends, error) {
	var failure error
	requests := map[int32]*kmsg.ListOffsetsRequest{}
	for topic, indexes := range byTopic(partitions) {
		for _, index := range indexes {
			led, err := topics.leaderOf(record.Partition{Topic: topic, Index: index}, new([16]byte))
			if err != nil {
				failure = err
				continue
			}
			request := requests[led.broker]
			if request == nil {
				request = kmsg.NewPtrListOffsetsRequest()
				request.IsolationLevel, requests[led.broker] = isolation, request
			}
			if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != topic {
				request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic})
			}
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp, partition.CurrentLeaderEpoch = index, at, led.epoch
			asked := &request.Topics[len(request.Topics)-1]
			asked.Partitions = append(asked.Partitions, partition)
		}
	}
	offsets := record.Ends{}
	var mu sync.Mutex
	var listing sync.WaitGroup
	for id, request := range requests {
		listing.Go(func() {
			response, err := request.RequestWith(ctx, r.broker(id))
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				err = readOffsets(response, offsets)
			}
			failure = cmp.Or(err, failure)
		})
	}
	listing.Wait()
	for _, p := range partitions {
		if _, found := offsets[p]; !found {
			return offsets, fmt.Errorf("listing the offsets of %s partition %d: %w", p.Topic, p.Index, cmp.Or[error](failure, kerr.UnknownTopicOrPartition))
		}
	}
	return offsets, nil
}

func readOffsets(response *kmsg.ListOffsetsResponse, offsets record.Ends) (failure error) {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				failure = err
			} else {
				offsets[record.Partition{Topic: topic.Topic, Index: partition.Partition}] = partition.Offset
			}
		}
	}
	return failure
}

// byTopic groups partitions, each once.
func byTopic(partitions []record.Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	for topic, indexes := range topics {
		slices.Sort(indexes)
		topics[topic] = slices.Compact(indexes)
	}
	return topics
}
