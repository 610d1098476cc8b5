package coordinator

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// deletionWait is how long a statement waits for a topic that is being deleted.
const deletionWait = 10 * time.Second

// environment is the plan.Environment of a real cluster.
type environment struct{ c *Coordinator }

func (e environment) Registry() registry.Client { return e.c.config.Registry }

func (e environment) Positions() plan.Positions { return positions(e) }

func (environment) NewUID() string { return strings.ToLower(rand.Text()[:12]) }

func (environment) Now() time.Time { return time.Now() }

func (e environment) DescribeTopic(ctx context.Context, name string) (*plan.TopicInfo, error) {
	if err := e.c.awaitDeletion(ctx, name); err != nil {
		return nil, err
	}
	topic, err := e.c.kafka.Topic(ctx, name)
	if topic == nil || topic.Partitions() == 0 {
		return nil, err
	}
	configs, err := e.c.kafka.TopicConfigs(ctx, name)
	if err != nil && !kafka.Denied(err) {
		return nil, err
	}
	retention, _ := strconv.ParseInt(configs["retention.ms"], 10, 64)
	compacted := strings.Contains(configs["cleanup.policy"], "compact")
	return &plan.TopicInfo{Partitions: topic.Partitions(), Replicas: topic.Replicas[0], RetentionMs: retention, Compacted: compacted}, nil
}

// awaitDeletion keeps a statement from adopting a topic that a DROP has doomed.
func (c *Coordinator) awaitDeletion(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, deletionWait)
	defer cancel()
	_, err := c.store.Await(ctx, func(state *metastore.State) bool {
		return !slices.ContainsFunc(state.Deletions, func(d *pb.Deletion) bool { return slices.Contains(d.Topics, topic) })
	})
	if err != nil {
		return status.Errorf(codes.Unavailable, "topic %s is still being deleted; the cluster's status says what holds that up", topic)
	}
	return nil
}

// existingTopic describes a topic that a stream or table relies on.
func (c *Coordinator) existingTopic(ctx context.Context, name string) (*kafka.Topic, error) {
	topic, err := c.kafka.Topic(ctx, name)
	if topic == nil && err == nil {
		return nil, status.Errorf(codes.FailedPrecondition, "topic %s does not exist", name)
	}
	return topic, err
}

// fixStart decides where each of a new query's scans starts, unless its statement has.
func (c *Coordinator) fixStart(ctx context.Context, query *pb.Query) error {
	if len(query.Start) > 0 {
		return nil
	}
	for _, fragment := range query.Plan.GetFragments() {
		for _, node := range fragment.Nodes {
			scan := node.GetScan()
			if scan == nil {
				continue
			}
			topic, err := c.existingTopic(ctx, scan.Topic.Name)
			if err != nil {
				return err
			}
			offsets, err := c.startOffsets(ctx, topic, scan.FromLatest)
			if err != nil {
				return err
			}
			query.Start = append(query.Start, &pb.StartPosition{Node: node.Id, TopicId: topic.ID, Offsets: offsets})
		}
	}
	return nil
}

func (c *Coordinator) startOffsets(ctx context.Context, topic *kafka.Topic, latest bool) ([]int64, error) {
	if latest {
		return c.kafka.EndOffsets(ctx, topic)
	}
	return c.kafka.StartOffsets(ctx, topic)
}
