package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	confluent "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// Topic is a topic that exists.
type Topic struct {
	Name string
	// ID tells a recreated topic from its namesake. Topics does not set it.
	ID []byte
	// Replicas has the number of replicas of each partition.
	Replicas []int32
	// brokers, if set, has the addresses of some that were live when it was described.
	brokers []string
}

// Partitions is the number of partitions.
func (t *Topic) Partitions() int32 { return int32(len(t.Replicas)) }

// TopicSpec is a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int32
	// Zero: the broker's default. See also InternalReplicas.
	Replicas int32
	Configs  map[string]string
}

// Topics lists every topic, by name.
func (a *Admin) Topics(ctx context.Context) (topics []Topic, err error) {
	err = a.call(ctx, "list topics", func(context.Context) error {
		metadata, err := a.admin.GetMetadata(nil, true, int(adminTimeout.Milliseconds()))
		if err != nil {
			return err
		}
		for name, t := range metadata.Topics {
			topic := Topic{Name: name}
			for _, partition := range t.Partitions {
				topic.Replicas = append(topic.Replicas, int32(len(partition.Replicas)))
			}
			topics = append(topics, topic)
		}
		return nil
	})
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics, err
}

// Topic describes a topic, or returns nil if there is none of that name.
func (a *Admin) Topic(ctx context.Context, name string) (topic *Topic, err error) {
	err = a.call(ctx, "describe topic "+name, func(ctx context.Context) error {
		topic, err = a.describe(ctx, name)
		return err
	})
	return topic, err
}

// describe finds a topic that any of a few brokers knows, since they learn of a new one at different moments.
func (a *Admin) describe(ctx context.Context, name string) (*Topic, error) {
	topics, err := a.router.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	t := topics[name]
	switch {
	case t == nil:
		return nil, errNotYet
	case isUnknown(t):
		return nil, nil
	case t.ErrorCode != 0:
		return nil, kerr.ErrorForCode(t.ErrorCode)
	}
	brokers, err := a.router.sample(ctx)
	if err != nil {
		return nil, err
	}
	topic := &Topic{Name: name, ID: t.TopicID[:], brokers: brokers}
	for _, partition := range t.Partitions {
		topic.Replicas = append(topic.Replicas, int32(len(partition.Replicas)))
	}
	return topic, nil
}

// TopicConfigs returns the settings of a topic that exists, such as retention.ms.
func (a *Admin) TopicConfigs(ctx context.Context, name string) (map[string]string, error) {
	configs := map[string]string{}
	return configs, a.call(ctx, "read the settings of topic "+name, func(ctx context.Context) error {
		results, err := a.admin.DescribeConfigs(ctx, []confluent.ConfigResource{{Type: confluent.ResourceTopic, Name: name}})
		for _, result := range results {
			err = errors.Join(err, failure(result.Error))
			for key, entry := range result.Config {
				configs[key] = entry.Value
			}
		}
		return err
	})
}

// CreateTopic creates a topic unless it exists, and returns it as it is once brokers know of it.
func (a *Admin) CreateTopic(ctx context.Context, spec TopicSpec) (topic *Topic, err error) {
	err = a.call(ctx, "create topic "+spec.Name, func(ctx context.Context) error {
		// Asking first spares a user who may use the topic the right to create it.
		if topic, err = a.describe(ctx, spec.Name); topic != nil || err != nil {
			return err
		}
		if err := a.create(ctx, spec); err != nil {
			return err
		}
		if topic, err = a.describe(ctx, spec.Name); topic != nil || err != nil {
			return err
		}
		return errNotYet
	})
	return topic, err
}

// GrowTopic adds partitions to a topic until it has at least this many.
func (a *Admin) GrowTopic(ctx context.Context, name string, partitions int32) error {
	return a.call(ctx, "add partitions to topic "+name, func(ctx context.Context) error {
		results, err := a.admin.CreatePartitions(ctx, []confluent.PartitionsSpecification{{Topic: name, IncreaseTo: int(partitions)}})
		if err := topicFailures(results, err, confluent.ErrInvalidPartitions); err != nil {
			return err
		}
		if topic, err := a.describe(ctx, name); topic == nil || topic.Partitions() < partitions {
			return cmp.Or(err, errNotYet)
		}
		return nil
	})
}

// DeleteTopics deletes those of the topics that exist, and returns once they are no longer listed.
func (a *Admin) DeleteTopics(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return a.call(ctx, "delete topic "+names[0], func(ctx context.Context) error {
		results, err := a.admin.DeleteTopics(ctx, names)
		if err := topicFailures(results, err, confluent.ErrUnknownTopicOrPart); err != nil {
			return err
		}
		for _, name := range names {
			if topic, err := a.describe(ctx, name); topic != nil || err != nil {
				return cmp.Or(err, errNotYet)
			}
		}
		return nil
	})
}

func topicFailures(results []confluent.TopicResult, err error, harmless confluent.ErrorCode) error {
	for _, result := range results {
		err = errors.Join(err, failure(result.Error, harmless))
	}
	return err
}

// StartOffsets returns the first offset of each partition.
func (a *Admin) StartOffsets(ctx context.Context, topic *Topic) ([]int64, error) {
	return a.offsets(ctx, topic, atStart)
}

// EndOffsets returns where a reader of committed records reaches the end of each partition.
func (a *Admin) EndOffsets(ctx context.Context, topic *Topic) ([]int64, error) {
	return a.offsets(ctx, topic, atEnd)
}

// OffsetsAt returns the offset of each partition's first record with a timestamp of at least millis, or -1.
func (a *Admin) OffsetsAt(ctx context.Context, topic *Topic, millis int64) ([]int64, error) {
	return a.offsets(ctx, topic, millis)
}

func (a *Admin) offsets(ctx context.Context, topic *Topic, at int64) ([]int64, error) {
	var partitions []record.Partition
	for index := range topic.Partitions() {
		partitions = append(partitions, record.Partition{Topic: topic.Name, Index: index})
	}
	offsets := make([]int64, len(partitions))
	return offsets, a.call(ctx, "read the offsets of topic "+topic.Name, func(ctx context.Context) error {
		listed, err := a.router.currentOffsets(ctx, partitions, at, readCommitted)
		for i, partition := range partitions {
			offsets[i] = listed[partition]
		}
		return err
	})
}
