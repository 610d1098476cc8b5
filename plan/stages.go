package plan

import (
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/fragment"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/rewrite"
	"github.com/sluice-sql/sluice/plan/upgrade"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The functions here take a bound query through the later stages. Those change its tree, so a query is planned only once.

// planPersistent plans a query to write a sink. The sink's timestamp column counts keys, window bounds, then values.
// joined says that another query will join a stream with the result.
func planPersistent(q *bind.Query, sink *pb.Sink, settings *pb.QuerySettings, joined bool) *pb.Plan {
	sink.Headers = q.Headers
	// A query that stops at an error must stop at its record, which a partial aggregate would have merged with later ones.
	options := rewrite.Options{Queryable: q.Table, WholeAggregates: settings.GetFailOnError(), EveryUpdate: joined}
	return planTree(q.Root.Then(&logical.Sink{To: sink}), options, settings)
}

// planReplacement is planPersistent for a query that carries on from a running plan. The other results are those of upgrade.Carry.
func planReplacement(q *bind.Query, old *pb.Plan, sink *pb.Sink, settings *pb.QuerySettings) (plan *pb.Plan, unfilled string, err error) {
	sink.Headers = q.Headers
	options := rewrite.Options{Queryable: q.Table, EarlierFilters: upgrade.Filters(old), Version1: old.GetVersion() == 1}
	options.EarlierLookups = upgrade.Lookups(old)
	options.EveryUpdate = writesEveryUpdate(old)
	options.WholeAggregates = !plannode.Any(old, func(n *pb.Node) bool { return n.GetAggregate().GetPhase() == pb.Aggregate_PHASE_PARTIAL })
	plan = planTree(q.Root.Then(&logical.Sink{To: sink}), options, settings)
	unfilled, err = upgrade.Carry(old, plan)
	return plan, unfilled, err
}

// writesEveryUpdate reports whether a table was planned for a stream to be joined with.
func writesEveryUpdate(plan *pb.Plan) bool {
	return plannode.Any(plan, func(n *pb.Node) bool { return n.Id == plan.GetMaterialization().GetNode() && n.EveryUpdate })
}

// planTransient plans a push query, or a pull query on a stream.
func planTransient(q *bind.Query, settings *pb.QuerySettings) *pb.Plan {
	return planTree(q.Root.Then(&logical.Deliver{Limit: q.Limit}), rewrite.Options{}, settings)
}

// planPull plans a pull query on a table.
func planPull(q *bind.Query) *pb.PullPlan {
	rewrite.FindLookup(q.Root)
	plan := proto.CloneOf(q.Lookup)
	plan.Summary, plan.Fragment = planSummary(q), planTransient(q, nil).Fragments[0]
	return plan
}

// planBatch plans any other pull query. The Plan reads its topics.
func planBatch(q *bind.Query, settings *pb.QuerySettings) (*pb.BatchPlan, *pb.Plan) {
	batch, plan := fragment.CutBatch(rewrite.Batch(q.Root), settings)
	batch.Limit = q.Limit
	return batch, plan
}

// planSummary returns nil unless a pull query groups or orders.
func planSummary(q *bind.Query) *pb.Summary {
	if q.Summary == nil {
		return nil
	}
	return fragment.Summary(q.Summary)
}

// planSourceTable plans the query that stores a SOURCE TABLE for pull queries. It writes no topic.
func planSourceTable(source *pb.Source, settings *pb.QuerySettings) *pb.Plan {
	return planTree(bind.SourceTable(source), rewrite.Options{Queryable: true}, settings)
}

func planTree(root *logical.Node, options rewrite.Options, settings *pb.QuerySettings) *pb.Plan {
	options.MergeUpdates = settings.GetMergeUpdates()
	version := uint32(fragment.Version)
	if options.Version1 {
		version = 1
	}
	return fragment.Cut(rewrite.Apply(root, options), version, settings)
}
