package main

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// warmInputs fetches a job's inputs and throws them away, so that every engine finds them in the page cache.
// In a virtual machine the first reader of a page from the disk pays for it, with a third of a filter's CPU time.
func (b *bench) warmInputs(ctx context.Context, j *job) error {
	if j.live {
		return nil
	}
	for _, source := range j.Sources {
		if err := b.fetchAll(ctx, j.Topic(source)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) fetchAll(ctx context.Context, topic string) error {
	const fetchBytes = 8 << 20
	topics, err := b.admin.ListTopics(ctx, topic)
	if err != nil {
		return err
	}
	ends, err := b.stableOffsets(ctx, topic)
	if err != nil {
		return err
	}
	for index, end := range ends {
		partition := kmsg.NewFetchRequestTopicPartition()
		for partition.Partition, partition.PartitionMaxBytes = int32(index), fetchBytes; partition.FetchOffset < end; {
			request := kmsg.NewPtrFetchRequest()
			request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
			response, err := request.RequestWith(ctx, b.client)
			if err != nil {
				return err
			}
			answer := response.Topics[0].Partitions[0]
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return fmt.Errorf("fetch %s: %w", topic, err)
			}
			// The last batch may be cut short.
			for rest, batch := answer.RecordBatches, new(kmsg.RecordBatch); batch.ReadFrom(rest) == nil; {
				partition.FetchOffset = batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
				rest = rest[binary.Size(batch.FirstOffset)+binary.Size(batch.Length)+int(batch.Length):]
			}
		}
	}
	return nil
}
