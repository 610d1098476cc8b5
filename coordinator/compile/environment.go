package compile

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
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
	retention, _ := strconv.ParseInt(configs["retention.ms"], 10, 64)
	compacted := strings.Contains(configs["cleanup.policy"], "compact")
	return &plan.TopicInfo{Partitions: topic.Partitions(), Replicas: topic.Replicas[0], RetentionMs: retention, Compacted: compacted}, nil
}
