package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// watchPartitions follows topics that gain partitions.
func (l *Leader) watchPartitions() {
	for {
		select {
		case <-time.After(l.PartitionCheck):
		case <-l.lasting.Done():
			return
		}
		err := bug.Contain(l.Logger, "check for added partitions", func() error { return l.followPartitions(l.lasting) })
		if err != nil && l.lasting.Err() == nil {
			l.Logger.Warn("cannot check for added partitions", "error", err)
		}
	}
}

func (l *Leader) followPartitions(ctx context.Context) error {
	state := l.Store.State()
	if len(state.Catalog.Sources) == 0 {
		return nil
	}
	topics, err := l.Kafka.Topics(ctx)
	if err != nil {
		return err
	}
	partitions := map[string]int32{}
	for _, topic := range topics {
		partitions[topic.Name] = topic.Partitions()
	}
	change := &pb.CatalogChange{BaseRevision: state.Catalog.Revision, NextQueryNumber: state.Catalog.NextQueryNumber}
	for _, source := range state.Catalog.Sources {
		if now := partitions[source.Topic.GetName()]; now > source.Topic.GetPartitions() {
			source = proto.CloneOf(source)
			source.Topic.Partitions = now
			change.PutSources = append(change.PutSources, source)
		}
	}
	for _, query := range state.Catalog.Queries {
		grown, failure := query, ""
		if state.Runs[query.Uid].Failure == "" {
			grown, failure = grow(query, partitions)
		}
		// One that has been started again to tell where it stands must be left to do so.
		if failure != "" && !query.Rebuild.GetStuck() {
			if err := l.fail(ctx, query, failure); err != nil {
				return err
			}
		}
		if grown = growNext(cmp.Or(grown, query), partitions); grown != query {
			change.PutQueries = append(change.PutQueries, grown)
		}
	}
	if len(change.PutSources)+len(change.PutQueries) == 0 {
		return nil
	}
	return l.changeCatalog(ctx, change)
}

// grow returns the query's next generation if a topic that it reads or writes has gained partitions, and
// otherwise the query. A version 1 plan may keep its state by those partitions, which it says instead.
func grow(query *pb.Query, partitions map[string]int32) (grown *pb.Query, failure string) {
	grown = query
	for f, fragment := range query.Plan.GetFragments() {
		for n, node := range fragment.Nodes {
			topic := topicOf(node)
			now := partitions[topic.GetName()]
			if now <= topic.GetPartitions() {
				continue
			}
			if node.GetScan() != nil && fragment.DependsOnPartitioning {
				return nil, fmt.Sprintf("topic %s has grown from %d to %d partitions, so its keys are no longer where the query's state is: write REBUILD and its id", topic.Name, topic.Partitions, now)
			}
			if grown == query {
				grown = proto.CloneOf(query)
				grown.Generation++
			}
			next := grown.Plan.Fragments[f]
			topicOf(next.Nodes[n]).Partitions = now
			if node.GetScan() != nil && !plannode.ReadsShuffle(next) {
				next.Partitions = max(next.Partitions, now)
			}
		}
	}
	return grown, ""
}

// growNext is grow for the version of a query that is being built, if there is one.
func growNext(query *pb.Query, partitions map[string]int32) *pb.Query {
	next := query.Rebuild.GetNext()
	if next == nil {
		return query
	}
	if grown, _ := grow(next, partitions); grown != next {
		query = proto.CloneOf(query)
		query.Rebuild.Next = grown
	}
	return query
}

func topicOf(node *pb.Node) *pb.Topic {
	if scan := node.GetScan(); scan != nil {
		return scan.Topic
	}
	return node.GetSink().GetTopic()
}
