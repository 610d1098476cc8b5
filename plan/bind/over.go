package bind

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// overs collects the calls with OVER while a select list is bound.
type overs struct {
	orderings []*ordering
	ranked    map[*syntax.Call]rankOf
	aliases   map[*syntax.ColumnRef]syntax.Expr
}

// aliased returns the item of SELECT that a name in QUALIFY stands for, or nil. o may be nil.
func (o *overs) aliased(ref *syntax.ColumnRef) syntax.Expr {
	if o == nil {
		return nil
	}
	return o.aliases[ref]
}

// overKinds records what a statement's OVER clauses made of its streams.
type overKinds struct {
	// tablesOnly makes each give a table, even one that could give a stream.
	tablesOnly bool
	gaveStream bool
	// whyTable says why the last that turned a stream into a table had to.
	whyTable error
}

// queryOfKind binds a statement's query. An OVER on a stream gives a stream if it can,
// unless only as a table would it give CREATE TABLE its table.
func queryOfKind(query *syntax.Query, catalog *pb.Catalog, options Options) (*binder, body, error) {
	b := newBinder(catalog, options)
	result, err := b.query(query, true)
	switch {
	case err != nil || options.Kind != Persistent:
	case !options.WritesStream && !result.node.Table && b.overKinds.gaveStream:
		b = newBinder(catalog, options)
		b.overKinds.tablesOnly = true
		result, err = b.query(query, true)
	case options.WritesStream && result.node.Table:
		err = b.overKinds.whyTable
	}
	return b, result, err
}

func hasOver(exprs []syntax.Expr) (found bool) {
	for _, e := range exprs {
		syntax.Walk(e, func(e syntax.Expr) bool {
			call, ok := e.(*syntax.Call)
			found = found || ok && call.Over != nil
			return !found
		})
	}
	return found
}

// selectListWithOver is selectList followed by the SELECT's OVER clauses and QUALIFY, if it has any.
func (b *binder) selectListWithOver(sc *scope, r relation, s *syntax.Select, emit *syntax.Emit) (relation, []item, error) {
	exprs := append(itemExprs(s), s.Qualify)
	switch over, tableCall := hasOver(exprs), b.firstCall(exprs, function.KindTable); {
	case !over && s.Qualify == nil:
		return b.selectList(sc, r, s, emit)
	case !over:
		return r, nil, syntax.Errorf(s.Qualify, "QUALIFY needs a function with OVER, in it or in SELECT").Suggest("to filter rows, write WHERE")
	case tableCall != nil:
		return r, nil, syntax.Errorf(tableCall, "the table function %s cannot be in a SELECT that has OVER", tableCall.Name.Value).Suggest("move one of them to a subquery")
	case emit != nil && emit.Final:
		return r, nil, syntax.Errorf(emit, "EMIT FINAL cannot be in a SELECT that has OVER, whose results change with each group that closes").
			Suggest("put the aggregation and its EMIT FINAL in a subquery")
	}
	defer func(outer *overs) { b.overs = outer }(b.overs)
	b.overs = &overs{ranked: map[*syntax.Call]rankOf{}, aliases: qualifyAliases(sc, s)}

	// The conditions of QUALIFY are bound as further items, so that they see groups as the items do.
	extended, conditions := *s, 0
	if s.Qualify != nil {
		extended.Items = slices.Clone(s.Items)
		for _, condition := range conjuncts(s.Qualify) {
			conditions++
			extended.Items = append(extended.Items, &syntax.SelectItem{Range: condition.Span(), Expr: condition, Alias: syntax.Name{Value: fmt.Sprint("QUALIFY ", conditions)}})
		}
	}
	b.subqueries++ // OVER reads groups as it would a subquery's.
	r, items, err := b.selectList(sc, r, &extended, emit)
	if b.subqueries--; err != nil {
		return r, nil, err
	}
	if s.Having != nil && filtersByLaterColumn(r.node) {
		return r, nil, syntax.Errorf(s.Having, "HAVING comes before OVER, so it cannot use the alias of its result").Suggest("write that condition in QUALIFY")
	}
	items, qualify := slices.Clip(items[:len(items)-conditions]), items[len(items)-conditions:]
	for _, condition := range qualify {
		if t := expr.TypeOf(condition.expr); t.Kind != types.KindBoolean {
			return r, nil, syntax.Errorf(condition.at, "QUALIFY needs a BOOLEAN condition, but %s is %s", syntax.Format(condition.at.Expr), t).Suggest("compare it with something")
		}
	}
	top, rest := b.findTop(items, qualify)
	if b.options.Kind == Pull {
		r = b.overRows(r, top)
	} else if b.staysStream(r) {
		r = b.overStream(r, top)
	} else if r, err = b.overTable(r, top, items); err != nil {
		return r, nil, err
	}
	if len(rest) > 0 {
		r = r.then(&logical.Filter{Condition: logical.And(rest)})
	}
	return r, items, nil
}

// filtersByLaterColumn reports whether the filters that end in n read a column which their rows do not have yet.
func filtersByLaterColumn(n *logical.Node) bool {
	filter, ok := n.Op.(*logical.Filter)
	if !ok {
		return false
	}
	return !logical.ReadsOnly(filter.Condition, n.Columns()) || filtersByLaterColumn(n.Input())
}

// staysStream reports whether r is a stream whose rows can get their results once and for all.
func (b *binder) staysStream(r relation) bool {
	if r.node.Table || b.overKinds.tablesOnly {
		return false
	}
	const keepUpToDate = "write CREATE TABLE, whose rows are kept up to date"
	for _, o := range b.overs.orderings {
		switch {
		case len(o.order) == 0 || o.order[0].Descending || !isRecordTime(r.node, o.order[0].Value):
			b.overKinds.whyTable = syntax.Errorf(o.at, "a stream's rows cannot change once written, so OVER must order them by ROWTIME, ascending").
				Suggest("start its ORDER BY with ROWTIME, or " + keepUpToDate)
			return false
		case o.looksAhead != nil:
			b.overKinds.whyTable = syntax.Errorf(o.looksAhead, "here %s needs rows that come later, which a stream cannot know", o.looksAhead.Name.Value).
				Suggest("look back from the later row with LAG or a frame that ends at CURRENT ROW, or " + keepUpToDate)
			return false
		}
	}
	b.overKinds.gaveStream = true
	return true
}

// overStream computes the OVER clauses on a stream. A limit on ROW_NUMBER becomes a de-duplication, which comes last.
func (b *binder) overStream(r relation, top *top) relation {
	orderings := b.overs.orderings
	deduplicates := top != nil && top.Ranking == pb.Ranking_RANKING_ROW_NUMBER
	if deduplicates {
		orderings = endWith(orderings, top.ordering, func(rank logical.Rank) bool { return rank == top.Rank })
	}
	var op *logical.Over
	for _, o := range orderings {
		r, op = b.addOver(r, o, false)
		op.Spec.OfStream, op.Spec.NullKeys, op.Spec.HistoryMs = true, true, limits.OverHistory.Milliseconds()
	}
	if deduplicates {
		op.Spec.LimitBy, op.Spec.Limit = top.Ranking, top.limit
	} else if top != nil {
		r = r.then(&logical.Filter{Condition: mustBinary(pb.Expr_OP_LESS_EQUAL, top.Ref(), bigintLiteral(top.limit))})
	}
	return r
}

// endWith splits some ranks off an ordering and puts them last, so that all other calls see the rows which a limit on them drops.
func endWith(orderings []*ordering, o *ordering, moves func(logical.Rank) bool) []*ordering {
	last, rest := *o, *o
	last.frames, last.ranks = nil, slices.DeleteFunc(slices.Clone(o.ranks), func(r logical.Rank) bool { return !moves(r) })
	rest.ranks = slices.DeleteFunc(slices.Clone(o.ranks), moves)
	orderings = without(orderings, o)
	if len(rest.ranks)+len(rest.frames) > 0 {
		orderings = append(orderings, &rest)
	}
	return append(orderings, &last)
}

func without(orderings []*ordering, o *ordering) []*ordering {
	return slices.DeleteFunc(slices.Clone(orderings), func(other *ordering) bool { return other == o })
}

// computed adds the columns that an operator needs to those of a node.
type computed struct {
	*binder
	outputs []logical.Output
}

func (b *binder) compute(n *logical.Node) *computed { return &computed{b, logical.Pass(n.Columns())} }

// column returns the column that holds e.
func (c *computed) column(e *pb.Expr) logical.Column {
	at := slices.IndexFunc(c.outputs, func(o logical.Output) bool { return same(o.Expr, e) })
	if at < 0 {
		at, c.outputs = len(c.outputs), append(c.outputs, logical.Output{Column: c.newColumn(c.label(e), expr.TypeOf(e)), Expr: e})
	}
	return c.outputs[at].Column
}

// addOver appends the operator of an ordering. With byWindow, the relation's window is part of the partition.
func (b *binder) addOver(r relation, o *ordering, byWindow bool) (relation, *logical.Over) {
	op, in := &logical.Over{Spec: &pb.Over{}, Ranks: o.ranks, Frames: o.frames}, b.compute(r.node)
	for _, e := range o.partition {
		if !byWindow || r.boundIndex(e) < 0 {
			op.Partition = append(op.Partition, in.column(r.asKey(e)))
		}
	}
	if byWindow {
		op.Partition, op.Spec.Window = append(op.Partition, r.bounds...), r.keptWindow()
	} else if len(op.Partition) == 0 {
		op.Partition = append(op.Partition, in.column(bigintLiteral(0)))
	}
	for _, key := range o.order {
		op.Order = append(op.Order, &pb.SortKey{Value: in.column(expr.Key(key.Value)).Ref(), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	for _, frame := range o.frames {
		for _, call := range frame.Calls {
			for i, argument := range call.Arguments {
				if call.Arguments[i] = expr.Fold(argument); call.Arguments[i].Op != pb.Expr_OP_LITERAL {
					call.Arguments[i] = in.column(argument).Ref()
				}
			}
		}
	}
	r = r.then(&logical.Project{Outputs: in.outputs})
	op.Passed = r.node.Columns()
	return r.then(op), op
}

// origin follows a column back through the steps that only pass it on, and returns the node that makes it and its id there.
func origin(n *logical.Node, id logical.ID) (*logical.Node, logical.ID) {
	for {
		switch op := n.Op.(type) {
		case *logical.Project:
			e := op.Definitions()[id]
			if e.GetOp() != pb.Expr_OP_COLUMN {
				return n, id
			}
			id, _ = logical.ColumnOf(e)
		case *logical.Filter, *logical.Explode, *logical.Over:
			if logical.Index(n.Input().Columns(), id) < 0 {
				return n, id
			}
		default:
			return n, id
		}
		n = n.Input()
	}
}

// isRecordTime reports whether e holds the time of each of a stream's rows.
func isRecordTime(n *logical.Node, e *pb.Expr) bool {
	id, bare := logical.ColumnOf(e)
	if !bare {
		return false
	}
	n, id = origin(n, id)
	below := func(input *logical.Node) bool { return isRecordTime(input, expr.Column(int(id), expr.TypeOf(e))) }
	switch op := n.Op.(type) {
	case *logical.Scan:
		at := logical.Index(n.Columns(), id)
		declared := op.Time != nil && op.Time.ID == id && (op.Time.Type.Kind == types.KindBigInt || op.Time.Type.Kind == types.KindTimestamp)
		return declared || at >= 0 && op.Fields[at].From.Part == pb.ScanColumn_PART_ROWTIME
	case *logical.Changes:
		return id == op.Time.ID
	case *logical.Union:
		return !slices.ContainsFunc(n.Inputs, func(input *logical.Node) bool { return !below(input) })
	case *logical.Join:
		return op.Method == logical.StreamTable && below(n.Input())
	}
	return false
}

// StreamOvers returns the settings of the query's OVER clauses that give a stream, for the caller to complete.
func (q *Query) StreamOvers() (specs []*pb.Over) {
	logical.Each(q.Root, func(n *logical.Node) {
		if op, ok := n.Op.(*logical.Over); ok && !n.Table {
			specs = append(specs, op.Spec)
		}
	})
	return specs
}
