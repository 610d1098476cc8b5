package bind

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Select binds a query against the catalog.
func Select(query *syntax.Query, catalog *pb.Catalog, options Options) (*Query, error) {
	query = asTopN(query, options, true)
	b, result, err := queryOfKind(query, catalog, options)
	if err != nil {
		return nil, err
	}
	var order []*pb.SortKey
	if result.items, order, err = orderBy(query.OrderBy, result.items); err != nil {
		return nil, err
	}
	q := &Query{Table: result.node.Table, Window: result.window, Sources: b.sources, Views: b.views, Rekeyed: result.rekeyed}
	if q.offset = offsetOf(query); query.Limit != nil {
		q.Limit = &query.Limit.Count
	}
	q.CombinedKey, q.NullableKey = result.combinedKey, result.nullableKey
	switch options.Kind {
	case Persistent:
		err = b.record(result.relation, result.items, query.Selects[0], q)
	case Push:
		q.Root, q.Columns, err = b.rows(result.relation, result.items)
	case Pull:
		err = b.pullResult(result, order, q)
	}
	if err != nil {
		return nil, err
	}
	q.Functions = b.called
	return q, nil
}

// SourceTable returns the tree that gives all the columns which a SOURCE TABLE stores for pull queries.
func SourceTable(source *pb.Source) *logical.Node {
	in := &input{alias: source.Name, source: source}
	r := newBinder(nil, Options{Start: StartEarliest}).scan(in, false)
	stored := columnsOf(slices.Concat(in.keys, in.bounds, in.values))
	return r.node.Then(&logical.Project{Outputs: logical.Pass(stored)})
}

// selectBody binds one SELECT, from FROM to its items.
func (b *binder) selectBody(s *syntax.Select, emit *syntax.Emit, outermost bool) (body, error) {
	defer b.enter(s)()
	sc, r, err := b.sourcesOf(s)
	if err == nil {
		s, err = b.correlation.without(b, sc, s)
	}
	if err == nil {
		r, err = b.subqueryTests(sc, r, s)
	}
	if err != nil {
		return body{}, err
	}
	if b.options.Kind == Pull {
		r, err = b.pull(sc, r, s)
	} else {
		r, err = b.where(sc, r, s)
	}
	if err == nil {
		err = checkResultNames(s.Items, sc, outermost && b.options.Kind == Persistent)
	}
	if err != nil {
		return body{}, err
	}
	if outermost && b.options.Kind == Push {
		keepNullGroups(r.node)
	}
	r, items, err := b.selectListWithOver(sc, r, s, emit)
	switch {
	case err != nil || !s.Distinct:
	case outermost && b.options.WritesStream && !r.node.Table:
		r, items, err = b.firstOccurrences(r, items)
	default:
		r, items, err = b.distinct(r, items)
	}
	return body{r, items, sc}, err
}

// checkShape refuses the clauses that a kind of query cannot have.
func checkShape(query *syntax.Query, options Options, outermost bool) error {
	switch {
	case options.Kind == Pull:
		return checkPullShape(query, options, outermost)
	case len(query.OrderBy) > 0:
		return syntax.Errorf(query.OrderBy[0], "a query that never ends cannot have ORDER BY").
			Suggest("put it on a pull query, one without EMIT; for a ranking that stays current, write CREATE TABLE with ORDER BY and LIMIT, or QUALIFY ROW_NUMBER() OVER (ORDER BY ...) <= 10")
	case !outermost && query.Limit != nil:
		return syntax.Errorf(query.Limit, "only in a pull query can a subquery have a LIMIT").Suggest("put it on the outermost SELECT of a push query")
	case options.Kind == Persistent && query.Limit != nil:
		return syntax.Errorf(query.Limit, "a persistent query never ends, so it cannot have a LIMIT").
			Suggest("remove it, and put LIMIT on the queries that read the result")
	case query.Emit != nil && query.Emit.Final && options.NoEmitFinal:
		return switchedOff(query.Emit, "EMIT FINAL", "ksql.suppress.enabled")
	case query.Emit != nil && query.Emit.Final && query.Selects[0].Window == nil:
		return syntax.Errorf(query.Emit, "EMIT FINAL is only for windowed aggregates, whose rows become final when their window closes").
			Suggest("put it in the query that has the WINDOW clause, or write EMIT CHANGES")
	}
	return nil
}

func switchedOff(at syntax.Node, feature, property string) error {
	return syntax.Errorf(at, "%s is switched off", feature).Suggest("SET '%s' = 'true'", property)
}

func (b *binder) where(sc *scope, r relation, s *syntax.Select) (relation, error) {
	where := b.nesting.unapplied(s.Where)
	if where == nil {
		return r, nil
	}
	c := b.in(sc, "WHERE")
	c.windowed = s.Window != nil
	condition, err := c.condition(where)
	return r.then(&logical.Filter{Condition: condition}), err
}

// selectList binds what follows WHERE: PARTITION BY, table functions, the aggregation and the items.
func (b *binder) selectList(sc *scope, r relation, s *syntax.Select, emit *syntax.Emit) (relation, []item, error) {
	r, partitioning, err := b.partitionBy(sc, r, s.PartitionBy)
	if err != nil {
		return r, nil, err
	}
	exprs := append([]syntax.Expr{s.Having}, itemExprs(s)...)
	tableCall, aggregateCall := b.firstCall(exprs, function.KindTable), b.firstCall(exprs, function.KindAggregate)
	grouped := aggregateCall != nil || len(s.GroupBy) > 0
	switch {
	case tableCall != nil && grouped:
		return r, nil, syntax.Errorf(tableCall, "the table function %s cannot be in a query that aggregates", tableCall.Name.Value).
			Suggest("make a stream with it first, and aggregate that")
	case tableCall != nil && sc.inputs[0].source.Table && b.options.Kind != Pull:
		return r, nil, syntax.Errorf(tableCall, "the table function %s cannot read a table, which has one row for each key", tableCall.Name.Value).
			Suggest("declare a stream over the table's topic, and read that")
	case grouped && aggregateCall == nil && b.options.Kind != Pull && b.subqueries == 0:
		return r, nil, b.groupsWithoutAggregate(sc, s)
	case grouped:
		return b.aggregate(sc, r, s, emit != nil && emit.Final)
	case s.Window != nil:
		return r, nil, windowWithoutGroups(s.Window)
	case s.Having != nil:
		return r, nil, syntax.Errorf(s.Having, "HAVING needs GROUP BY").Suggest("to filter rows, write WHERE")
	}
	c := b.in(sc, "SELECT")
	c.explode = &logical.Explode{}
	items, err := c.items(s.Items, partitioning)
	if len(c.explode.Arrays) > 0 {
		r = r.then(c.explode)
	}
	return r, items, err
}

// itemExprs returns the expressions of a select list, with nil for a star.
func itemExprs(s *syntax.Select) []syntax.Expr {
	return lists.Map(s.Items, func(it *syntax.SelectItem) syntax.Expr { return it.Expr })
}

// groupsWithoutAggregate prefers the error of an unknown function, which was probably meant to be the aggregate.
func (b *binder) groupsWithoutAggregate(sc *scope, s *syntax.Select) error {
	c := b.in(sc, "SELECT")
	if s.Window != nil {
		c.windowed, c.bounds = true, b.newBounds()
	}
	if _, err := c.items(s.Items, nil); err != nil {
		return err
	}
	return syntax.Errorf(s.GroupBy[0], "GROUP BY needs an aggregate function in SELECT or HAVING").
		Suggest("add one such as COUNT(*), write SELECT DISTINCT, or to change only the key, write PARTITION BY")
}

// partitioning is a bound PARTITION BY. It has no expressions if it drops the key.
type partitioning struct {
	written []syntax.Expr
	exprs   []*pb.Expr
}

// partitionBy gives a stream new keys. It needs no shuffle: the sink's topic is partitioned by them.
func (b *binder) partitionBy(sc *scope, r relation, written []syntax.Expr) (relation, *partitioning, error) {
	if len(written) == 0 {
		return r, nil, nil
	}
	at := written[0]
	if literal, ok := at.(*syntax.Literal); ok && literal.Kind == syntax.NullLiteral && len(written) == 1 {
		written = nil
	}
	exprs, err := b.in(sc, "PARTITION BY").keyExprs(written)
	if err != nil {
		return r, nil, err
	}
	same := r.keyedBy(exprs...)
	switch {
	case r.node.Table && same:
		return r, nil, nil
	case r.node.Table:
		return r, nil, syntax.Errorf(at, "PARTITION BY cannot change the key of a table").Suggest("use GROUP BY")
	case r.window != nil && !same:
		return r, nil, syntax.Errorf(at, "a windowed stream cannot be repartitioned, since its window is part of its key").
			Suggest("remove PARTITION BY")
	}
	keys := make([]key, len(exprs))
	for i, e := range exprs {
		keys[i] = keyOf(e, syntax.Format(written[i]))
		keys[i].fromValue = slices.ContainsFunc(logical.Reads(e), func(id logical.ID) bool {
			return !slices.ContainsFunc(r.keys, func(k key) bool { return k.unpadded().spelled(b.columns[id].Ref()) })
		})
	}
	r.keys, r.keyRole, r.rekeyed = keys, "PARTITION BY expression", r.rekeyed || !same
	return r, &partitioning{written, exprs}, nil
}

// keyExprs binds the list of a GROUP BY or a PARTITION BY.
func (c *context) keyExprs(written []syntax.Expr) ([]*pb.Expr, error) {
	if len(written) > limits.KeyExpressions {
		return nil, syntax.Errorf(written[limits.KeyExpressions], "%s can have at most %d expressions", c.clause, limits.KeyExpressions)
	}
	exprs, err := c.bindAll(written)
	if err != nil {
		return nil, err
	}
	for i, e := range exprs {
		if err := checkKeyType(written[i], e); err != nil {
			return nil, err
		}
		if indexOf(exprs[:i], e) >= 0 {
			return nil, syntax.Errorf(written[i], "%s has %s twice", c.clause, syntax.Format(written[i])).Suggest("remove one")
		}
	}
	return exprs, nil
}

func indexOf(exprs []*pb.Expr, e *pb.Expr) int {
	return slices.IndexFunc(exprs, func(other *pb.Expr) bool { return proto.Equal(other, e) })
}

// fingerprint returns a map key that is the same for equal messages.
func fingerprint(m proto.Message) string {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		return fmt.Sprintf("%p", m) // a name in it is not UTF-8, so it only equals itself
	}
	return string(encoded)
}

// condition binds an expression that must be true or false.
func (c *context) condition(written syntax.Expr) (*pb.Expr, error) {
	c.options.Expect(written, types.Boolean)
	e, err := c.bind(written)
	if err == nil && expr.TypeOf(e).Kind != types.KindBoolean {
		return nil, syntax.Errorf(written, "%s needs a BOOLEAN condition, but %s is %s", c.clause, syntax.Format(written), expr.TypeOf(e)).
			Suggest("compare it with something")
	}
	return e, err
}
