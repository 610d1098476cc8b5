// Package ddl reads and changes the catalog. It carries out compiled CREATE, ALTER and DROP
// statements and those that control queries, and waits for workers to act on them.
package ddl

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/apply"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// settleWait is how long a statement that has been committed waits for workers to act on it.
const settleWait = 5 * time.Second

// ErrCatalogChanged says that the catalog is no longer the one that a statement was compiled against. Compile it again.
var ErrCatalogChanged = status.Error(codes.Aborted, "another statement changed the catalog first")

// Catalog is safe to share.
type Catalog struct {
	store      *metastore.Store
	kafka      *kafka.Admin
	registry   registry.Client
	names      kafka.Names
	compiler   *compile.Compiler
	leadership *cluster.Leadership
	// replicas is reconcile.Config.InternalReplicas.
	replicas int32
	// committing is a lock that a context can stop waiting for. It keeps this node's statements from colliding in Raft.
	committing chan struct{}
}

// NewCatalog returns the catalog in store. The registry is nil if there is none.
func NewCatalog(store *metastore.Store, admin *kafka.Admin, schemas registry.Client, names kafka.Names, compiler *compile.Compiler, leadership *cluster.Leadership, replicas int32) *Catalog {
	return &Catalog{store, admin, schemas, names, compiler, leadership, replicas, make(chan struct{}, 1)}
}

// Read returns a state that has every statement acknowledged before the call. It first creates
// any built-in stream that is missing, which in a new cluster is the catalog's first change.
func (c *Catalog) Read(ctx context.Context) (*metastore.State, error) {
	for {
		state, err := c.store.Read(ctx)
		if err != nil || state.Catalog.Sources[deadletter.Stream] != nil {
			return state, err
		}
		switch err := c.createBuiltIns(ctx, state); {
		case err == nil, status.Code(err) == codes.Aborted:
		case state.Catalog.Revision > 0:
			// A cluster that has been upgraded can do without the stream until Kafka answers.
			return state, nil
		default:
			return nil, err
		}
	}
}

// Change carries out a statement that alters the catalog, and waits a little for it to take effect.
func (c *Catalog) Change(ctx context.Context, s *compile.Statement, before *metastore.State, change *plan.Change) (*pb.StatementResult, error) {
	if change.Catalog == nil {
		return &pb.StatementResult{Message: change.Message, Warnings: change.Warnings, Effect: change.Effect}, nil
	}
	after, err := c.Commit(ctx, s.Key, syntax.CommandID(s.Statement), change)
	if err != nil {
		return nil, err
	}
	result := ResultOf(after.Receipt(s.Key))
	result.Warnings, result.Effect = append(change.Warnings, c.settle(ctx, before, change)...), change.Effect
	return result, nil
}

// ResultOf returns the result of the statement that left the receipt.
func ResultOf(receipt *pb.Receipt) *pb.StatementResult {
	return &pb.StatementResult{
		Message: receipt.GetMessage(), QueryId: receipt.GetQueryId(),
		Detail: &pb.StatementResult_Command{Command: &pb.CommandOutcome{Revision: receipt.GetRevision(), Id: receipt.GetCommandId()}},
	}
}

// Commit prepares Kafka, by steps that can be repeated, and then commits the change.
func (c *Catalog) Commit(ctx context.Context, key []byte, commandID string, change *plan.Change) (*metastore.State, error) {
	select {
	case c.committing <- struct{}{}:
		defer func() { <-c.committing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.store.State().Catalog.Revision != change.Catalog.BaseRevision {
		return nil, ErrCatalogChanged
	}
	if err := c.store.CheckChange(ctx, change.Catalog); err != nil {
		return nil, err
	}
	if err := apply.Prepare(ctx, change, topicCreator{c.kafka}, c.registry); err != nil {
		return nil, err
	}
	for _, query := range change.Catalog.PutQueries {
		if err := c.compiler.FixStart(ctx, query); err != nil {
			return nil, err
		}
		if err := c.compiler.FixSink(ctx, query); err != nil {
			return nil, err
		}
		if c.store.State().Catalog.Queries[query.Id] == nil {
			skipped, err := c.compiler.SkippedRecords(ctx, query)
			if err != nil {
				return nil, err
			}
			change.Warnings = append(change.Warnings, skipped...)
		}
	}
	return c.store.Propose(ctx, &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: &pb.Command_ChangeCatalog{
		Change:       change.Catalog,
		Receipt:      &pb.Receipt{Key: key, CommandId: commandID, Message: change.Message, QueryId: change.QueryID},
		DeleteTopics: change.DeleteTopics, DeleteSubjects: change.DeleteSubjects,
	}}})
}

// settle waits for a committed change to take effect, and warns of what has not.
func (c *Catalog) settle(ctx context.Context, before *metastore.State, change *plan.Change) (warnings []string) {
	var ids, uids []string
	for _, query := range change.Catalog.PutQueries {
		ids, uids = append(ids, query.Id), append(uids, query.Uid)
		if query.Rebuild.GetNext().GetMark() != nil && change.SkippedAt != 0 {
			uids = append(uids, query.Rebuild.Next.Uid)
		}
	}
	for _, id := range change.Catalog.DropQueries {
		uids = append(uids, before.Catalog.Queries[id].GetUid())
	}
	if len(uids) > 0 {
		bounded, cancel := context.WithTimeout(ctx, settleWait)
		defer cancel()
		if err := c.leadership.Settle(bounded, uids); err != nil {
			warnings = append(warnings, "The change is stored, but not every worker has acted on it yet.")
		}
	}
	if len(ids) > 0 {
		if len(c.store.State().Workers) == 0 {
			warnings = append(warnings, "The cluster has no worker: the query starts when one joins.")
		}
		queries, _ := c.leadership.Observe(ctx, ids, change.SkippedAt != 0)
		for _, query := range queries {
			if change.SkippedAt != 0 {
				warnings = append(warnings, describeLosses(query, change.SkippedAt)...)
			}
			for _, failure := range query.Errors {
				warnings = append(warnings, fmt.Sprintf("Query %s is failing: %s", query.Id, failure))
			}
		}
	}
	for _, topic := range change.DeleteTopics {
		if err := c.compiler.AwaitDeletion(ctx, topic); err != nil {
			warnings = append(warnings, status.Convert(err).Message())
		}
	}
	return warnings
}

// topicCreator is the apply.TopicCreator of a real cluster.
type topicCreator struct{ kafka *kafka.Admin }

func (t topicCreator) CreateTopic(ctx context.Context, spec plan.NewTopic) error {
	topic, err := t.kafka.CreateTopic(ctx, kafka.TopicSpec(spec))
	if err == nil && topic.Partitions() != spec.Partitions {
		return fmt.Errorf("topic %s has just been created by someone else, with %d partitions", spec.Name, topic.Partitions())
	}
	return err
}
