package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/coordinator/chains"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// minProgressRetention is the least time for which a progress topic keeps its entries.
const minProgressRetention = 7 * 24 * time.Hour

// queryJob is one name for setting a query up and for cleaning up after it, so that the two never overlap.
func queryJob(uid string, run *pb.Run) string {
	return fmt.Sprintf("the topics of query %s (%s)", run.QueryId, uid)
}

// topicJobs creates the internal topics of new queries, and deletes what dropped ones leave.
// Nothing is deleted while a task of a dropped query may still write.
func (l *Leader) topicJobs(state *metastore.State, work map[string]func(context.Context) error) {
	allStopped := true
	for uid, run := range state.Runs {
		switch query := state.Query(uid); {
		case run.Dropped && metastore.Stopped(run) && state.RestoreIndex == 0:
			work[queryJob(uid, run)] = l.queued(func(ctx context.Context) error { return l.cleanUp(ctx, uid, run) })
		case run.Dropped:
			allStopped = false
		case !provisioned(run, query):
			work[queryJob(uid, run)] = l.queued(func(ctx context.Context) error { return l.provision(ctx, query) })
		case !l.hasDeadLetters.Load():
			work["the dead-letter topic"] = l.queued(l.provisionDeadLetters)
		}
	}
	for _, deletion := range state.Deletions {
		if allStopped {
			name := fmt.Sprintf("delete topic %s (%d)", strings.Join(deletion.Topics, ", "), deletion.Index)
			work[name] = l.queued(func(ctx context.Context) error { return l.delete(ctx, deletion) })
		}
	}
}

func (l *Leader) queued(attempt func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case l.topicWork <- struct{}{}:
			defer func() { <-l.topicWork }()
			return attempt(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Leader) provision(ctx context.Context, query *pb.Query) error {
	specs, err := l.progressTopics(ctx, query)
	if err != nil {
		return err
	}
	specs = append(specs, l.internalTopics(query)...)
	if err := l.createTopics(ctx, append(specs, l.Names.DeadLetterTopic())...); err != nil {
		return err
	}
	return l.commit(ctx, &pb.Command{Kind: &pb.Command_Provisioned_{Provisioned: &pb.Command_Provisioned{QueryUid: query.Uid, Generation: query.Generation}}})
}

// provisionDeadLetters is for the queries of an older Sluice, which had no such topic.
func (l *Leader) provisionDeadLetters(ctx context.Context) error {
	err := l.createTopics(ctx, l.Names.DeadLetterTopic())
	l.hasDeadLetters.Store(err == nil)
	return err
}

func (l *Leader) createTopics(ctx context.Context, specs ...kafka.TopicSpec) error {
	for _, spec := range specs {
		spec.Replicas = cmp.Or(l.InternalReplicas, kafka.InternalReplicas)
		topic, err := l.Kafka.CreateTopic(ctx, spec)
		if err == nil && topic.Partitions() < spec.Partitions {
			err = l.Kafka.GrowTopic(ctx, spec.Name, spec.Partitions)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// progressTopics returns the progress topic of a query's sink, unless that has none or it exists.
// Its entries last as long as the records that they order. A compacted sink keeps no such history.
func (l *Leader) progressTopics(ctx context.Context, query *pb.Query) ([]kafka.TopicSpec, error) {
	sink := chains.SinkOf(query)
	topic := l.Store.State().ProgressTopics[sink]
	if topic == nil || topic.Created {
		return nil, nil
	}
	configs, err := l.Kafka.TopicConfigs(ctx, sink)
	if err != nil && !kafka.Denied(err) {
		return nil, err
	}
	retention := minProgressRetention.Milliseconds()
	if own, err := strconv.ParseInt(configs["retention.ms"], 10, 64); err == nil && configs["cleanup.policy"] != "compact" && (own < 0 || own > retention) {
		retention = own
	}
	spec := kafka.InternalTopic(topic.Name, 1, "delete")
	spec.Configs["retention.ms"] = strconv.FormatInt(retention, 10)
	return []kafka.TopicSpec{spec}, nil
}

func (l *Leader) internalTopics(query *pb.Query) []kafka.TopicSpec {
	var specs []kafka.TopicSpec
	fragments := query.Plan.GetFragments()
	for _, fragment := range fragments {
		specs = append(specs, kafka.InternalTopic(l.Names.Changelog(query.Uid, fragment.Id), fragment.Partitions, "compact"))
	}
	for _, shuffle := range query.Plan.GetShuffles() {
		specs = append(specs, kafka.InternalTopic(l.Names.Shuffle(query.Uid, shuffle.Id), fragments[shuffle.ToFragment].Partitions, "delete"))
	}
	return specs
}

func (l *Leader) cleanUp(ctx context.Context, uid string, run *pb.Run) error {
	topics, err := l.Kafka.Topics(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, topic := range topics {
		if strings.HasPrefix(topic.Name, l.Names.QueryPrefix(uid)) {
			names = append(names, topic.Name)
		}
	}
	if err := l.Kafka.DeleteTopics(ctx, names); err != nil {
		return err
	}
	if err := l.deleteGroup(ctx, run.QueryId); err != nil {
		return err
	}
	l.running.Go(func() { l.keepGroupDeleted(run.QueryId) })
	return l.commit(ctx, &pb.Command{Kind: &pb.Command_Forget{Forget: uid}})
}

// deleteGroup spares a group whose name a new query has taken with the id.
func (l *Leader) deleteGroup(ctx context.Context, queryID string) error {
	if l.Store.State().Catalog.Queries[queryID] != nil {
		return nil
	}
	return l.Kafka.DeleteGroup(ctx, l.Names.Group(queryID))
}

// keepGroupDeleted outlasts offsets that were on their way when the query stopped, which create its
// group again. They are outside the transactions, so nothing fences them; a worker gives up on them after 10 s.
func (l *Leader) keepGroupDeleted(queryID string) {
	for _, pause := range []time.Duration{time.Second, 5 * time.Second, 30 * time.Second} {
		select {
		case <-time.After(pause):
			_ = l.queued(func(ctx context.Context) error { return l.deleteGroup(ctx, queryID) })(l.lasting)
		case <-l.lasting.Done():
			return
		}
	}
}

func (l *Leader) delete(ctx context.Context, deletion *pb.Deletion) error {
	// Once a deletion is done its names are free, and a late repeat would destroy a new topic.
	state, err := l.Store.Read(ctx)
	if err != nil || !slices.ContainsFunc(state.Deletions, func(d *pb.Deletion) bool { return d.Index == deletion.Index }) {
		return err
	}
	if err := l.Kafka.DeleteTopics(ctx, deletion.Topics); err != nil {
		return err
	}
	if l.Registry != nil {
		for _, subject := range deletion.Subjects {
			if err := l.Registry.Delete(ctx, subject); err != nil {
				return err
			}
		}
	}
	return l.commit(ctx, &pb.Command{Kind: &pb.Command_Deleted{Deleted: deletion.Index}})
}
