package reconcile

import (
	"context"
	"crypto/rand"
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
		if state.Runs[query.Uid].Failure != "" {
			continue
		}
		switch grown, failure := grow(query, partitions); {
		case failure != "":
			if err := l.fail(ctx, query, failure); err != nil {
				return err
			}
		case grown != query:
			change.PutQueries = append(change.PutQueries, grown)
		}
	}
	if len(change.PutSources)+len(change.PutQueries) == 0 {
		return nil
	}
	return l.commit(ctx, &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: &pb.Command_ChangeCatalog{Change: change, Receipt: &pb.Receipt{Key: []byte(rand.Text())}}}})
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
				return nil, fmt.Sprintf("topic %s has grown from %d to %d partitions, so its keys are no longer where the query's state is: drop the query and create it again", topic.Name, topic.Partitions, now)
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

func topicOf(node *pb.Node) *pb.Topic {
	if scan := node.GetScan(); scan != nil {
		return scan.Topic
	}
	return node.GetSink().GetTopic()
}
