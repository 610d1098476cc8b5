package bind

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/fragment"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/rewrite"
	"github.com/sluice-sql/sluice/plan/upgrade"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Persistent plans the query to write a sink. The sink's timestamp column counts keys, window bounds, then values.
func (q *Query) Persistent(sink *pb.Sink, settings *pb.QuerySettings) *pb.Plan {
	return compile(q.root.Then(&logical.Sink{To: sink}), q.Table, settings)
}

// Replacing is Persistent for a query that carries on from a running plan. The error is a user's mistake, without a position.
func (q *Query) Replacing(old *pb.Plan, sink *pb.Sink, settings *pb.QuerySettings) (*pb.Plan, error) {
	options := rewrite.Options{MergeUpdates: settings.GetMergeUpdates(), Queryable: q.Table, EarlierFilters: upgrade.Filters(old)}
	plan := fragment.Cut(rewrite.Apply(q.root.Then(&logical.Sink{To: sink}), options), settings)
	return plan, upgrade.Carry(old, plan)
}

// Transient plans a push query, or a pull query on a stream.
func (q *Query) Transient(settings *pb.QuerySettings) *pb.Plan {
	return compile(q.root.Then(&logical.Deliver{Limit: q.limit}), false, settings)
}

// Pull plans a pull query on a table.
func (q *Query) Pull() *pb.PullPlan {
	plan := proto.CloneOf(q.lookup)
	plan.Expressions, plan.Summary = q.options.Expressions, q.Summary
	plan.Fragment = compile(q.root.Then(&logical.Deliver{Limit: q.limit}), false, nil).Fragments[0]
	return plan
}

// SourceTable plans the query that stores a SOURCE TABLE for pull queries. It writes no topic.
func SourceTable(source *pb.Source, settings *pb.QuerySettings) *pb.Plan {
	in := &input{alias: source.Name, source: source}
	r := newBinder(nil, Options{Start: StartEarliest}).scan(in, false)
	stored := columnsOf(slices.Concat(in.keys, in.bounds, in.values))
	return compile(r.node.Then(&logical.Project{Outputs: logical.Pass(stored)}), true, settings)
}

func compile(root *logical.Node, queryable bool, settings *pb.QuerySettings) *pb.Plan {
	options := rewrite.Options{MergeUpdates: settings.GetMergeUpdates(), Queryable: queryable}
	return fragment.Cut(rewrite.Apply(root, options), settings)
}
