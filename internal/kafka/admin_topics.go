package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic that exists.
type Topic struct {
	Name string
	// ID tells a recreated topic from its namesake.
	ID []byte
	// Replicas has the number of replicas of each partition.
	Replicas []int32
	// brokers, if set, has the addresses of some that were live when it was described.
	brokers []string
}

func newTopic(t *kmsg.MetadataResponseTopic) Topic {
	topic := Topic{Name: *t.Topic, ID: t.TopicID[:]}
	for _, partition := range t.Partitions {
		topic.Replicas = append(topic.Replicas, int32(len(partition.Replicas)))
	}
	return topic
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
	err = a.call(ctx, "list topics", func(ctx context.Context) error {
		described, err := a.router.describeAll(ctx)
		for _, t := range described {
			topics = append(topics, newTopic(t))
		}
		return err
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
	topic, err := topics.topic(name)
	if topic != nil {
		topic.brokers, err = a.router.sample(ctx)
	}
	return topic, err
}

// topic returns nil, and no error, if the topic does not exist.
func (m metadata) topic(name string) (*Topic, error) {
	switch t := m[name]; {
	case t == nil:
		return nil, errNotYet
	case isUnknown(t):
		return nil, nil
	case t.ErrorCode != 0:
		return nil, kerr.ErrorForCode(t.ErrorCode)
	default:
		return new(newTopic(t)), nil
	}
}

// TopicConfigs returns the settings of a topic that exists, such as retention.ms.
func (a *Admin) TopicConfigs(ctx context.Context, name string) (configs map[string]string, err error) {
	err = a.call(ctx, "read the settings of topic "+name, func(ctx context.Context) error {
		configs, err = a.router.topicSettings(ctx, name)
		return err
	})
	return configs, err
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
		request := kmsg.NewPtrCreatePartitionsRequest()
		request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: partitions}}
		if err := a.change(ctx, request, kerr.InvalidPartitions); err != nil {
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
		request := kmsg.NewPtrDeleteTopicsRequest()
		request.TopicNames = names
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
		}
		if err := a.change(ctx, request, kerr.UnknownTopicOrPartition); err != nil {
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

// change sends a request that creates, grows or deletes topics. The harmless error counts as success.
// librdkafka would send it to the broker that it last heard named as the controller, even a hung one.
func (a *Admin) change(ctx context.Context, request kmsg.Request, harmless *kerr.Error) error {
	to, controller, err := a.router.anyBroker(ctx)
	if err != nil {
		return err
	}
	if err = changeAt(ctx, to, request, harmless); errors.Is(err, kerr.NotController) {
		return changeAt(ctx, controller, request, harmless)
	}
	return err
}

func changeAt(ctx context.Context, to broker, request kmsg.Request, harmless *kerr.Error) error {
	response, err := to.Request(ctx, request)
	note := func(code int16, message *string) {
		switch failure := kerr.TypedErrorForCode(code); {
		case failure == nil || failure == harmless:
		case message != nil && *message != "":
			// The broker's own words name the setting or the limit.
			err = errors.Join(err, &explainedError{failure, *message})
		default:
			err = errors.Join(err, failure)
		}
	}
	switch r := response.(type) {
	case *kmsg.CreateTopicsResponse:
		for _, t := range r.Topics {
			note(t.ErrorCode, t.ErrorMessage)
		}
	case *kmsg.CreatePartitionsResponse:
		for _, t := range r.Topics {
			note(t.ErrorCode, t.ErrorMessage)
		}
	case *kmsg.DeleteTopicsResponse:
		for _, t := range r.Topics {
			note(t.ErrorCode, t.ErrorMessage)
		}
	}
	return err
}

type explainedError struct {
	code        *kerr.Error
	explanation string
}

func (e *explainedError) Error() string { return e.explanation }
func (e *explainedError) Unwrap() error { return e.code }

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
	partitions := topic.all()
	offsets := make([]int64, len(partitions))
	return offsets, a.call(ctx, "read the offsets of topic "+topic.Name, func(ctx context.Context) error {
		listed, err := a.router.currentOffsets(ctx, partitions, at, readCommitted)
		for i, partition := range partitions {
			offsets[i] = listed[partition]
		}
		return err
	})
}
