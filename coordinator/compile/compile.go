// Package compile runs the planner against a real cluster: it answers the planner's questions
// about topics, offsets and schemas, and fixes where new queries start.
package compile

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/chains"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Statement is a parsed statement with all that it runs with.
type Statement struct {
	syntax.Statement
	Session    *pb.Session
	Parameters []*pb.Value
	// Key is the same for each retry of the statement, and for no other.
	Key []byte
}

// Compiler is safe to share.
type Compiler struct {
	Store *metastore.Store
	Kafka *kafka.Admin
	// Registry is nil if there is no schema registry.
	Registry registry.Client
}

// Compile plans a statement against the catalog of a state.
func (c *Compiler) Compile(ctx context.Context, s Statement, state *metastore.State) (plan.Action, error) {
	return plan.Compile(ctx, s.Statement, state.Catalog, s.Session, s.Parameters, environment{c})
}

// Environment returns what the planner may ask of this cluster.
func (c *Compiler) Environment() plan.Environment { return environment{c} }

// FixStart decides where each of a new query's scans starts, unless its statement has.
func (c *Compiler) FixStart(ctx context.Context, query *pb.Query) error {
	if len(query.Start) > 0 {
		return nil
	}
	for _, node := range plannode.Scans(query.Plan) {
		scan := node.GetScan()
		topic, err := c.Kafka.ExistingTopic(ctx, scan.Topic.Name)
		if err != nil {
			return err
		}
		offsets, err := c.Kafka.InitialOffsets(ctx, topic, scan.FromLatest)
		if err != nil {
			return err
		}
		start := &pb.StartPosition{Node: node.Id, TopicId: topic.ID, Offsets: offsets}
		if scan.FromLatest {
			if start.ProgressOffset, err = c.recentProgress(ctx, topic.Name); err != nil {
				return err
			}
		}
		query.Start = append(query.Start, start)
	}
	return nil
}

// FixSink records the id of the topic that each new version of a table's query writes.
func (c *Compiler) FixSink(ctx context.Context, query *pb.Query) error {
	for _, version := range plan.Versions(query) {
		_, sink := plannode.SinkOf(version.Plan)
		if !sink.GetTable() || c.Store.State().Query(version.Uid) != nil {
			continue
		}
		topic, err := c.Kafka.ExistingTopic(ctx, sink.GetSink().Topic.Name)
		if err != nil {
			return err
		}
		version.SinkTopicId = topic.ID
	}
	return nil
}

// recentProgress returns an offset of a topic's progress topic from which each of its writers is heard.
// That spares a reader which starts at the end all the earlier entries. A paused writer repeats none.
func (c *Compiler) recentProgress(ctx context.Context, sink string) (int64, error) {
	state := c.Store.State()
	if !state.ProgressTopics[sink].GetCreated() {
		return 0, nil
	}
	for _, query := range state.Catalog.Queries {
		if query.Paused && chains.SinkOf(query) == sink {
			return 0, nil
		}
	}
	topic, err := c.Kafka.ExistingTopic(ctx, state.ProgressTopics[sink].Name)
	if err != nil {
		return 0, err
	}
	offsets, err := c.Kafka.OffsetsAt(ctx, topic, time.Now().Add(-2*kafka.ProgressRepeat).UnixMilli())
	if err != nil {
		return 0, err
	}
	return max(offsets[0], 0), nil
}

// deletionWait is how long a statement waits for a topic that is being deleted.
const deletionWait = 10 * time.Second

// AwaitDeletion waits until no DROP is deleting the topic, so that a statement does not start to use it.
func (c *Compiler) AwaitDeletion(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, deletionWait)
	defer cancel()
	_, err := c.Store.Await(ctx, func(state *metastore.State) bool {
		return !slices.ContainsFunc(state.Deletions, func(d *pb.Deletion) bool { return slices.Contains(d.Topics, topic) })
	})
	if err != nil {
		return status.Errorf(codes.Unavailable, "topic %s is still being deleted; the cluster's status says what holds that up", topic)
	}
	return nil
}
