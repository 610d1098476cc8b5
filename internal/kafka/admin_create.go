package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// InternalReplicas as a TopicSpec's Replicas asks for 3, or one for each broker of a smaller cluster. Brokers that are down count.
const InternalReplicas = -3

// create creates a topic unless it exists.
func (a *Admin) create(ctx context.Context, spec TopicSpec) error {
	if spec.Replicas != InternalReplicas {
		return a.createWithinPolicy(ctx, spec)
	}
	// Clients are not told of brokers that are down. A KRaft controller counts them, and so is asked for the most first.
	for spec.Replicas = 3; ; spec.Replicas-- {
		refusal := a.createWithinPolicy(ctx, spec)
		if !errors.Is(refusal, kerr.InvalidReplicationFactor) {
			return refusal
		}
		if least, err := a.ownReplicas(ctx); err != nil || spec.Replicas <= least {
			return cmp.Or(err, refusal)
		}
	}
}

// ownReplicas returns the replication factor of Kafka's own topics, which shows the size of a cluster with ZooKeeper. It is 1 if they are hidden.
func (a *Admin) ownReplicas(ctx context.Context) (int32, error) {
	topics, err := a.router.describe(ctx, "__transaction_state", "__consumer_offsets")
	replicas := int32(1)
	for _, topic := range topics {
		if len(topic.Partitions) > 0 {
			replicas = max(replicas, int32(len(topic.Partitions[0].Replicas)))
		}
	}
	return replicas, err
}

type topicSettings = map[string]string

// A preference lists ways to set something that a topic can do without, best first.
type preference []topicSettings

// splitSettings tells the settings that keep a topic's records from those that a broker's policy may overrule.
func splitSettings(wanted topicSettings) (required topicSettings, preferences []preference) {
	required = topicSettings{}
	// The topic is to take records of any time, which brokers call by different names.
	unbounded := strconv.FormatInt(math.MaxInt64, 10)
	preferences = []preference{{{aheadSetting: unbounded, behindSetting: unbounded}, {differenceSetting: unbounded}}}
	for name, value := range wanted {
		switch name {
		case "max.message.bytes":
			sizes := preference{{name: value}}
			// The first holds any group's state. The others are the limits of hosted brokers.
			for _, size := range []int{limits.StateValueBytes + 1<<20, 8 << 20, 4 << 20, 2 << 20} {
				sizes = append(sizes, topicSettings{name: strconv.Itoa(size)})
			}
			preferences = append(preferences, sizes)
		case "segment.bytes", "message.timestamp.type", "unclean.leader.election.enable":
			preferences = append(preferences, preference{{name: value}})
		default:
			required[name] = value
		}
	}
	return required, preferences
}

// createWithinPolicy creates a topic with the best of each preference that the broker accepts.
func (a *Admin) createWithinPolicy(ctx context.Context, spec TopicSpec) error {
	try := func(base, more topicSettings, validateOnly bool) error {
		settings := maps.Clone(base)
		maps.Copy(settings, more)
		topic := kmsg.CreateTopicsRequestTopic{Topic: spec.Name, NumPartitions: spec.Partitions, ReplicationFactor: int16(min(cmp.Or(spec.Replicas, -1), math.MaxInt16))}
		for name, value := range settings {
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
		request := kmsg.NewPtrCreateTopicsRequest()
		request.Topics, request.ValidateOnly = []kmsg.CreateTopicsRequestTopic{topic}, validateOnly
		return a.change(ctx, request, kerr.TopicAlreadyExists)
	}
	forbidden := func(err error) bool { return isAny(err, kerr.InvalidConfig, kerr.PolicyViolation) }
	accepted, preferences := splitSettings(spec.Configs)
	best := topicSettings{}
	for _, p := range preferences {
		maps.Copy(best, p[0])
	}
	if err := try(accepted, best, false); !forbidden(err) {
		return err
	}
	for _, p := range preferences {
		for _, way := range p {
			if err := try(accepted, way, true); err == nil {
				maps.Copy(accepted, way)
				break
			} else if !forbidden(err) {
				return err
			}
		}
	}
	return try(accepted, nil, false)
}
