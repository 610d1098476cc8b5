package coordinator

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// settleWait is how long a statement that has been committed waits for workers to act on it.
const settleWait = 5 * time.Second

// errOvertaken makes execute compile the statement again.
var errOvertaken = status.Error(codes.Aborted, "another statement changed the catalog first")

// change carries out a statement that alters the catalog, and waits a little for it to take effect.
func (c *Coordinator) change(ctx context.Context, s *statement, before *metastore.State, change *plan.Change) (*pb.StatementResult, error) {
	if change.Catalog == nil {
		return &pb.StatementResult{Message: change.Message, Warnings: change.Warnings}, nil
	}
	after, err := c.commitChange(ctx, s.key, syntax.CommandID(s.Statement), change)
	if err != nil {
		return nil, err
	}
	result := resultOf(after.Receipt(s.key))
	result.Warnings = append(change.Warnings, c.settle(ctx, before, change)...)
	return result, nil
}

func resultOf(receipt *pb.Receipt) *pb.StatementResult {
	return &pb.StatementResult{
		Message: receipt.GetMessage(), QueryId: receipt.GetQueryId(),
		Detail: &pb.StatementResult_Command{Command: &pb.CommandOutcome{Revision: receipt.GetRevision(), Id: receipt.GetCommandId()}},
	}
}

// commitChange prepares Kafka, by steps that can be repeated, and then commits the change.
func (c *Coordinator) commitChange(ctx context.Context, key []byte, commandID string, change *plan.Change) (*metastore.State, error) {
	select {
	case c.changing <- struct{}{}:
		defer func() { <-c.changing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.store.State().Catalog.Revision != change.Catalog.BaseRevision {
		return nil, errOvertaken
	}
	for _, spec := range change.CreateTopics {
		topic, err := c.kafka.CreateTopic(ctx, kafka.TopicSpec(spec))
		if err != nil {
			return nil, err
		}
		if topic.Partitions() != spec.Partitions {
			return nil, fmt.Errorf("topic %s has just been created by someone else, with %d partitions", spec.Name, topic.Partitions())
		}
	}
	for _, serde := range change.Register {
		if err := format.Register(ctx, c.config.Registry, serde); err != nil {
			return nil, err
		}
	}
	for _, query := range change.Catalog.PutQueries {
		if err := c.fixStart(ctx, query); err != nil {
			return nil, err
		}
	}
	return c.store.Propose(ctx, &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: &pb.Command_ChangeCatalog{
		Change:       change.Catalog,
		Receipt:      &pb.Receipt{Key: key, CommandId: commandID, Message: change.Message, QueryId: change.QueryID},
		DeleteTopics: change.DeleteTopics, DeleteSubjects: change.DeleteSubjects,
	}}})
}

// settle waits for a committed change to take effect, and warns of what has not.
func (c *Coordinator) settle(ctx context.Context, before *metastore.State, change *plan.Change) (warnings []string) {
	var ids, uids []string
	for _, query := range change.Catalog.PutQueries {
		ids, uids = append(ids, query.Id), append(uids, query.Uid)
	}
	for _, id := range change.Catalog.DropQueries {
		uids = append(uids, before.Catalog.Queries[id].GetUid())
	}
	if len(uids) > 0 {
		bounded, cancel := context.WithTimeout(ctx, settleWait)
		defer cancel()
		if _, err := (peerService{c: c}).Settle(bounded, &pb.SettleRequest{QueryUids: uids}); err != nil {
			warnings = append(warnings, "The change is stored, but not every worker has acted on it yet.")
		}
	}
	if len(ids) > 0 {
		if len(c.store.State().Workers) == 0 {
			warnings = append(warnings, "The cluster has no worker: the query starts when one joins.")
		}
		queries, _ := c.observe(ctx, ids, false)
		for _, query := range queries {
			for _, failure := range query.Errors {
				warnings = append(warnings, fmt.Sprintf("Query %s is failing: %s", query.Id, failure))
			}
		}
	}
	for _, topic := range change.DeleteTopics {
		if err := c.awaitDeletion(ctx, topic); err != nil {
			warnings = append(warnings, status.Convert(err).Message())
		}
	}
	return warnings
}
