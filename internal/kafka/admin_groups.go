package kafka

import (
	"context"
	"errors"
	"slices"

	confluent "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// DeleteGroup deletes a consumer group if it exists. One that somebody has joined is left to them.
func (a *Admin) DeleteGroup(ctx context.Context, group string) error {
	return a.call(ctx, "delete consumer group "+group, func(ctx context.Context) error {
		result, err := a.admin.DeleteConsumerGroups(ctx, []string{group})
		for _, r := range result.ConsumerGroupResults {
			err = errors.Join(err, failure(r.Error, confluent.ErrGroupIDNotFound, confluent.ErrNonEmptyGroup))
		}
		return err
	})
}

// GroupMembers counts the members of a consumer group, if it exists.
func (a *Admin) GroupMembers(ctx context.Context, group string) (members int, err error) {
	err = a.call(ctx, "describe consumer group "+group, func(ctx context.Context) error {
		result, err := a.admin.DescribeConsumerGroups(ctx, []string{group})
		for _, g := range result.ConsumerGroupDescriptions {
			members, err = len(g.Members), errors.Join(err, failure(g.Error, confluent.ErrGroupIDNotFound))
		}
		return err
	})
	return members, err
}

// GroupOffsets returns a consumer group's offset in each partition of a topic, or a negative
// number where it has none. It waits for the offsets of a transaction that is still open.
func (a *Admin) GroupOffsets(ctx context.Context, group string, topic *Topic) ([]int64, error) {
	request := confluent.ConsumerGroupTopicPartitions{Group: group}
	for partition := range topic.Partitions() {
		request.Partitions = append(request.Partitions, confluent.TopicPartition{Topic: &topic.Name, Partition: partition})
	}
	offsets := slices.Repeat([]int64{-1}, len(request.Partitions))
	return offsets, a.call(ctx, "read the offsets of consumer group "+group, func(ctx context.Context) error {
		result, err := a.admin.ListConsumerGroupOffsets(ctx, []confluent.ConsumerGroupTopicPartitions{request}, confluent.SetAdminRequireStableOffsets(true))
		if hasCode(err, confluent.ErrGroupIDNotFound) {
			return nil
		}
		for _, g := range result.ConsumerGroupsTopicPartitions {
			for _, p := range g.Partitions {
				offsets[p.Partition], err = int64(p.Offset), errors.Join(err, p.Error)
			}
		}
		return err
	})
}

// Readers counts the members of consumer groups that read a topic, and their groups.
type Readers struct{ Consumers, Groups int32 }

// Readers returns who reads each topic.
func (a *Admin) Readers(ctx context.Context) (map[string]Readers, error) {
	var groups []confluent.ConsumerGroupDescription
	err := a.call(ctx, "describe consumer groups", func(ctx context.Context) error {
		listed, err := a.admin.ListConsumerGroups(ctx)
		if err != nil || len(listed.Valid) == 0 {
			return err
		}
		var names []string
		for _, group := range listed.Valid {
			names = append(names, group.GroupID)
		}
		described, err := a.admin.DescribeConsumerGroups(ctx, names)
		groups = described.ConsumerGroupDescriptions
		return err
	})
	readers := map[string]Readers{}
	for _, group := range groups {
		consumers := map[string]int32{}
		for _, member := range group.Members {
			seen := map[string]bool{}
			for _, partition := range member.Assignment.TopicPartitions {
				if !seen[*partition.Topic] {
					seen[*partition.Topic] = true
					consumers[*partition.Topic]++
				}
			}
		}
		for topic, n := range consumers {
			readers[topic] = Readers{Consumers: readers[topic].Consumers + n, Groups: readers[topic].Groups + 1}
		}
	}
	return readers, err
}
