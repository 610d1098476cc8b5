package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/window"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func checkPullShape(query *syntax.Query, options Options, outermost bool) error {
	switch {
	case options.NoPull:
		return switchedOff(query, "the use of pull queries", "ksql.pull.queries.enable")
	case query.Emit != nil:
		return syntax.Errorf(query.Emit, "this subquery has EMIT, but the query around it is a pull query").Suggest("end the outermost SELECT with EMIT CHANGES")
	case query.Limit != nil && options.NoPullLimit:
		return switchedOff(query.Limit, "LIMIT in pull queries", "ksql.query.pull.limit.clause.enabled")
	}
	for _, s := range query.Selects {
		if outermost && len(s.PartitionBy) > 0 {
			return syntax.Errorf(s.PartitionBy[0], "a pull query cannot have PARTITION BY").Suggest("remove it: the rows go to no topic")
		}
	}
	return nil
}

// IsStored reports whether a query keeps a source's rows, so that a pull query need not read its topic.
func IsStored(catalog *pb.Catalog, source *pb.Source) bool {
	return source.Table && catalog.GetQueries()[source.QueryId].GetPlan().GetMaterialization() != nil
}

func notStored(at syntax.Node, f field) error {
	return syntax.Errorf(at, "a pull query cannot have %s of %s, whose stored rows do not say where their records are", f.name, f.owner.source.Name).
		Suggest("add EMIT CHANGES for a push query")
}

// pullResult finishes a pull query, and decides how it runs.
func (b *binder) pullResult(result body, order []*pb.SortKey, q *Query) (err error) {
	grouped := isGrouped(result.node)
	if !grouped {
		result.relation = finalRows(result.relation)
	}
	if q.Root, q.Columns, err = b.rows(result.relation, result.items); err != nil {
		return err
	}
	if q.Table = len(b.sources) == 1 && b.sources[0].Table && !logical.HasEventTime(result.node); q.Table && !grouped && result.scope != nil {
		markKeys(q.Columns, result.scope.inputs[0])
	}
	if grouped || len(order) > 0 || q.offset > 0 {
		q.summarize(order, b.options.Expressions)
	}
	var stored *pb.PullPlan
	q.Batch, stored = needsBatch(q.Root)
	// Only there are a stream's partitions merged by time.
	if q.Batch = q.Batch || stored == nil && q.Summary.FollowsArrival(); !q.Batch {
		q.Lookup, q.Keys = stored, b.keys
	} else if q.Summary != nil {
		last := &logical.Summarize{Summary: *q.Summary}
		for i, output := range last.Outputs {
			last.Results = append(last.Results, b.newColumn(q.Columns[i].Name, expr.TypeOf(output)))
		}
		q.Root, q.Summary = q.Root.Then(last), nil
	}
	return nil
}

// pull binds a pull query's WHERE. If it reads one stored table, it also notes which rows to read.
func (b *binder) pull(sc *scope, r relation, s *syntax.Select) (relation, error) {
	for _, in := range sc.inputs {
		if b.options.NoStreamPull && !in.derived && !in.source.Table {
			return r, switchedOff(in.at, "the use of pull queries on streams", "ksql.query.pull.stream.enabled")
		}
	}
	if s.Window != nil && !logical.HasEventTime(r.node) {
		return r, syntax.Errorf(s.Window, "only a stream's events can be aggregated in windows, and these rows come from a table, a group or a sort").
			Suggest("group by an expression of a time column")
	}
	if sc.joined() || sc.inputs[0].stored == nil {
		return b.where(sc, r, s)
	}
	r, err := b.pullStored(sc, r, s.Where)
	if err == nil && !sc.inputs[0].stored.Scan {
		b.keys = b.in(sc, "WHERE").keyTemplate(s.Where)
	}
	return r, err
}

func (b *binder) pullStored(sc *scope, r relation, where syntax.Expr) (relation, error) {
	in, plan := sc.inputs[0], sc.inputs[0].stored
	if where == nil {
		if b.options.NoTableScan {
			return r, needsScan(in.at, in, "it has no WHERE")
		}
		return r, nil
	}

	c := b.in(sc, "WHERE")
	condition, err := c.condition(where)
	if err != nil {
		return r, err
	}
	if len(in.bounds) > 0 {
		starts := windowStarts(expr.Fold(condition), r)
		plan.MinWindowStart, plan.MaxWindowStart = starts.from, starts.to
	}
	rest, err := c.lookup(plan, where)
	if err != nil || len(rest) == 0 {
		return r, err
	}
	conditions, err := c.bindAll(rest)
	return r.then(&logical.Filter{Condition: logical.And(conditions)}), err
}

// markKeys marks the result columns of a pull query that are named as parts of the table's key.
func markKeys(columns []*pb.Column, in *input) {
	for _, column := range columns {
		if slices.ContainsFunc(slices.Concat(in.keys, in.bounds), func(f field) bool { return f.name == column.Name }) {
			column.Role = pb.Column_ROLE_KEY
		}
	}
}

// span is an inclusive range of times. A nil end is open.
type span struct{ from, to *int64 }

// windowStarts returns a range that holds the start of every window which can meet a condition.
func windowStarts(e *pb.Expr, r relation) span {
	switch e.Op {
	case pb.Expr_OP_AND, pb.Expr_OP_OR:
		all := windowStarts(e.Arguments[0], r)
		for _, argument := range e.Arguments[1:] {
			s, either := windowStarts(argument, r), e.Op == pb.Expr_OP_OR
			all = span{pick(all.from, s.from, either, either), pick(all.to, s.to, !either, either)}
		}
		return all
	case pb.Expr_OP_EQUAL, pb.Expr_OP_LESS, pb.Expr_OP_LESS_EQUAL, pb.Expr_OP_GREATER, pb.Expr_OP_GREATER_EQUAL:
		return comparedStarts(e, r)
	default:
		return span{}
	}
}

// pick returns the lower or the higher of two ends. An open one wins if openWins, and else loses.
func pick(a, b *int64, lower, openWins bool) *int64 {
	switch {
	case openWins && (a == nil || b == nil):
		return nil
	case a == nil || b != nil && (*b < *a) == lower:
		return b
	default:
		return a
	}
}

func comparedStarts(e *pb.Expr, r relation) span {
	column, constant := e.Arguments[0], e.Arguments[1]
	atMost := e.Op == pb.Expr_OP_LESS || e.Op == pb.Expr_OP_LESS_EQUAL
	if column.Op == pb.Expr_OP_LITERAL {
		column, constant, atMost = constant, column, !atMost
	}
	id, plain := logical.ColumnOf(column)
	value, known := constant.GetLiteral().GetKind().(*pb.Value_Integer)
	bound := logical.Index(r.bounds, id)
	if !plain || !known || bound < 0 || value.Integer < 0 {
		return span{}
	}
	session, isEnd := r.window.Kind == pb.WindowKind_WINDOW_KIND_SESSION, bound == 1
	from, to := value.Integer, value.Integer
	if isEnd && !session {
		windows := window.New(r.window)
		from, to = windows.StartsEnding(value.Integer)
	}
	var s span
	if e.Op == pb.Expr_OP_EQUAL || atMost {
		s.to = &to
	}
	// A session that ends late may have started at any time.
	if (e.Op == pb.Expr_OP_EQUAL || !atMost) && (!isEnd || !session) {
		s.from = &from
	}
	return s
}
