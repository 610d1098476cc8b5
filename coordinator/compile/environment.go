package compile

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// environment is the plan.Environment of a real cluster.
type environment struct{ c *Compiler }

func (e environment) Registry() registry.Client { return e.c.Registry }

func (e environment) Positions() plan.Positions { return positions{e.c.Kafka} }

func (environment) NewUID() string { return strings.ToLower(rand.Text()[:12]) }

func (environment) Now() time.Time { return time.Now() }

func (e environment) DescribeTopic(ctx context.Context, name string) (*plan.TopicInfo, error) {
	if err := e.c.AwaitDeletion(ctx, name); err != nil {
		return nil, err
	}
	topic, err := e.c.Kafka.Topic(ctx, name)
	if topic == nil || topic.Partitions() == 0 {
		return nil, err
	}
	configs, err := e.c.Kafka.TopicConfigs(ctx, name)
	if err != nil && !kafka.Denied(err) {
		return nil, err
	}
	return plan.NewTopicInfo(topic.Partitions(), topic.Replicas[0], configs), nil
}

// NamedTopic returns the topic that a statement names. A missing one is the user's mistake, with the likeliest name as its hint.
func NamedTopic(ctx context.Context, admin *kafka.Admin, name syntax.Name) (*kafka.Topic, error) {
	topic, err := admin.Topic(ctx, name.Value)
	if topic != nil || err != nil {
		return topic, err
	}
	topics, _ := admin.Topics(ctx) // They are only for the hint.
	return nil, syntax.Errorf(name, "topic %s does not exist", name.Value).
		SuggestNearest(name.Value, lists.Map(topics, func(t kafka.Topic) string { return t.Name }))
}
