package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// bindPersistent binds the query of a CREATE or an INSERT, and describes its leftmost source's topic.
func (c *compiler) bindPersistent(ctx context.Context, q *syntax.Query, with withList, target *pb.Source, replaced *pb.Plan) (*bind.Query, *TopicInfo, error) {
	if syntax.CountParameters(q) > 0 {
		return nil, nil, syntax.Errorf(q, "a persistent query is stored as SQL, so it cannot have ? parameters").Suggest("write the values as literals")
	}
	options := c.bindOptions(bind.Persistent)
	options.Target, options.Start = target.GetColumns(), c.startOption(with)
	options.Replaced, options.WritesStream = replaced, !target.GetTable()
	if options.Start == bind.StartDefault && target.GetTable() {
		options.Start = bind.StartEarliest // A table that lacked the earlier records would be wrong for good.
	}
	bound, leftmost, err := c.bindLive(ctx, q, options)
	if err != nil {
		return nil, nil, err
	}
	return bound, leftmost, c.checkSettled(q, bound.Sources)
}

// fromQuery compiles CREATE ... AS SELECT.
func (d *definition) fromQuery(ctx context.Context) (*Change, error) {
	old := d.catalog.GetQueries()[d.replaced.GetQueryId()]
	if old != nil && !d.replaced.GetReadOnly() {
		if err := d.keepStart(old); err != nil {
			return nil, err
		}
	}
	carried := old.GetPlan()
	if d.replacing != inPlace {
		carried = nil
	}
	bound, leftmost, err := d.bindPersistent(ctx, d.statement.As, d.with, d.source, carried)
	if err != nil {
		return nil, err
	}
	if kind := kindOf(bound.Table); kind != d.statement.Kind {
		return nil, syntax.Errorf(d.statement.Name, "the query gives a %s, not a %s", noun(kind), noun(d.statement.Kind)).
			Suggest("write CREATE %s; a query gives a table if it aggregates or reads only tables", kind)
	}
	if d.overTakesTTL, err = d.with.applyToOver(bound); err != nil {
		return nil, err
	}
	d.source.Columns, d.source.Topic.Window = bound.Columns, bound.Window
	for _, source := range bound.Sources {
		// Rows keep their times.
		d.source.TimeAheadMs = max(d.source.TimeAheadMs, source.GetTimeAheadMs())
	}
	if err := d.startTopic(inheritedKey(bound), bound.Sources[0].GetTopic().GetValue()); err != nil {
		return nil, err
	}
	if err := d.checkNullableKey(bound); err != nil {
		return nil, err
	}
	for _, s := range sides {
		if err := d.checkLeadingFields(ctx, s); err != nil {
			return nil, err
		}
	}
	if err := d.finish(ctx, nil, leftmost); err != nil {
		return nil, err
	}
	if ttl := d.source.GetTtlMs(); ttl > 0 {
		if err := bound.Expire(ttl); err != nil {
			return nil, syntax.Errorf(d.with["TTL"], "this query cannot have TTL: %w", err)
		}
	}
	settings := d.settings.query()
	settings.Parallelism = int32(d.with.number(parallelism))
	if err := d.applyErrorPolicy(ctx, settings, d.with, bound.Sources, d.source, d.change); err != nil {
		return nil, err
	}
	if old != nil && d.replacing != inPlace {
		return d.rebuildQuery(ctx, old, bound, settings)
	}
	if old != nil {
		if d.source.QueryId = old.GetId(); d.sameAs(old, settings) && sameDefinitions(old, bound) {
			return d.unchanged(), nil
		}
		err = d.replaceQuery(old, bound, settings)
	} else {
		err = d.startQuery(ctx, planPersistent(bound, d.sink(), settings, d.statement.Joined), bound.Sources)
	}
	if err == nil {
		d.change.Catalog.PutQueries[0].Views, d.change.Catalog.PutQueries[0].Functions = bound.Views, bound.Functions
		err = d.with.finishPlan(d.change.Catalog.PutQueries[0].Plan)
	}
	if err != nil {
		return nil, err
	}
	d.change.warnOfLoop(bound.Sources, d.source)
	d.warnOfLetterLoop(d.change, d.source)
	return d.change, d.registerSchemas(ctx, true)
}

// finishPlan deals with the properties that only some plans can have.
func (w withList) finishPlan(plan *pb.Plan) error {
	if err := w.checkParallelism(plan); err != nil {
		return err
	}
	return w.setIdleTimeout(plan)
}

// inheritedKey returns the key serde that a sink takes by default, or nil for the session's default.
func inheritedKey(bound *bind.Query) *pb.Serde {
	key := bound.Sources[0].GetTopic().GetKey()
	keyed, noFormat := slices.ContainsFunc(bound.Columns, isKey), key.GetFormat() == pb.Format_FORMAT_NONE
	switch {
	case bound.CombinedKey && !holdsKey(key, bound):
		return &pb.Serde{Format: pb.Format_FORMAT_JSON}
	case keyed && noFormat:
		return nil
	case !keyed && bound.Rekeyed:
		return &pb.Serde{Format: pb.Format_FORMAT_NONE}
	}
	return key
}

// holdsKey reports whether a format suits a combined key, which may have several columns and NULLs.
func holdsKey(key *pb.Serde, bound *bind.Query) bool {
	switch key.GetFormat() {
	case pb.Format_FORMAT_KAFKA:
		return len(keySide.fields(bound.Columns)) == 1
	case pb.Format_FORMAT_PROTOBUF, pb.Format_FORMAT_PROTOBUF_NOSR:
		return !bound.NullableKey
	}
	return true
}

// checkNullableKey refuses a key format that would write a NULL as a zero, which may be another row's key.
func (d *definition) checkNullableKey(bound *bind.Query) error {
	key := d.source.GetTopic().GetKey()
	if !bound.NullableKey || holdsKey(key, bound) || key.GetProtobufNulls() != pb.ProtobufNulls_PROTOBUF_NULLS_UNSPECIFIED {
		return nil
	}
	return syntax.Errorf(d.formatAt(keySide), "some of the result's rows have NULL in a key column, which the %s format cannot hold", format.Name(key.GetFormat())).
		Suggest("use KEY_FORMAT = 'JSON' or 'AVRO', or for Protobuf set KEY_PROTOBUF_NULLABLE_REPRESENTATION")
}

func (d *definition) sink() *pb.Sink {
	sink := &pb.Sink{Topic: d.source.GetTopic()}
	if name := d.source.GetTimestampColumn(); name != "" {
		i := slices.Index(columnNames(d.source.GetColumns()), name)
		if sink.GetTopic().GetWindow() != nil && !isKey(d.source.GetColumns()[i]) {
			i += 2 // the window's bounds come between the keys and the values
		}
		sink.Timestamp = &pb.TimestampColumn{Column: int32(i), Pattern: d.source.GetTimestampPattern(), Members: d.source.GetTimestampMembers()}
	}
	return sink
}

func (d *definition) startQuery(ctx context.Context, plan *pb.Plan, sources []*pb.Source) error {
	if err := cmp.Or(d.checkNotRead(sources), d.checkSoleWriter()); err != nil {
		return err
	}
	if err := d.checkTopicWriter(d.with.at(d.statement.Name, "KAFKA_TOPIC"), d.source); err != nil {
		return err
	}
	prefix := "CSAS_"
	if d.source.GetTable() {
		prefix = "CTAS_"
	}
	query := d.newQuery(d.change, prefix+d.source.GetName(), d.source.GetStatement(), plan, sources)
	query.Sink, d.source.QueryId = d.source.GetName(), query.GetId()
	d.change.Message += " and started query " + query.GetId()
	warnings, err := d.fixStart(ctx, query, d.statement.As, d.with)
	if d.change.Warnings = append(d.change.Warnings, warnings...); err != nil {
		return err
	}
	return d.takeOverRows(ctx, query)
}

func (d *definition) checkNotRead(sources []*pb.Source) error {
	if slices.Contains(sourceNames(sources), d.source.GetName()) {
		return d.cannotReplace("the query would read its own result")
	}
	return nil
}

func (d *definition) sameAs(old *pb.Query, settings *pb.QuerySettings) bool {
	return proto.Equal(d.source, d.replaced) && sameSettings(old.GetPlan(), settings) && d.change.CreateTopics == nil &&
		d.hasCurrentEncodings(old.GetPlan()) && len(NarrowReads(d.catalog, old)) == 0
}

// replaceQuery gives a query a new plan. It keeps its id, its position and its state.
func (d *definition) replaceQuery(old *pb.Query, bound *bind.Query, settings *pb.QuerySettings) error {
	if err := d.checkSoleWriter(); err != nil {
		return err
	}
	// To find the rows that change, old and new columns are compared by position, which headers after them would upset.
	if bound.Table && plannode.Any(old.GetPlan(), func(n *pb.Node) bool { return len(n.GetSink().GetHeaders()) > 0 }) {
		return d.cannotReplace("its query writes headers")
	}
	plan, unfilled, err := planReplacement(bound, old.GetPlan(), d.sink(), settings)
	if err != nil {
		return syntax.Errorf(d.statement.Name, "%w", err).Suggest("drop it and create it again, or use a new name")
	}
	if err := d.acceptUnfilled(d.statement.Name, d.with, d.change, unfilled); err != nil {
		return err
	}
	d.change.Message += " and its query " + d.putReplacement(d.change, old, d.source.GetStatement(), plan, bound).GetId()
	return nil
}

// acceptUnfilled decides on a change in place that leaves columns NULL in the stored rows. A plain CREATE OR REPLACE
// goes ahead, as in ksqlDB, and fillRows follows. One that allows a rebuild, or that describes what should be, never shows those NULLs.
func (c *compiler) acceptUnfilled(at syntax.Node, with withList, change *Change, unfilled string) error {
	switch {
	case unfilled == "":
	case c.declaring || with.text(onChange) == "rebuild":
		return syntax.Errorf(at, "the running query cannot be replaced: the new one needs %s, which its stored rows lack", unfilled).
			Suggest("drop it and create it again, or use a new name")
	default:
		change.unfilled, change.Warnings = unfilled, append(change.Warnings, unfilledWarning(unfilled))
	}
	return nil
}

// putReplacement adds to a change the query that carries on from old with a new plan.
func (c *compiler) putReplacement(change *Change, old *pb.Query, statement string, plan *pb.Plan, bound *bind.Query) *pb.Query {
	query := proto.CloneOf(old)
	query.Statement, query.Plan, query.Sources, query.Properties = statement, plan, sourceNames(bound.Sources), c.settings.session
	query.Views, query.Functions = bound.Views, bound.Functions
	if query.Generation++; query.Rebuild != nil {
		query.Rebuild = nil
		change.Warnings = append(change.Warnings, cancelWarning(query))
	}
	keepStartOf(old, query)
	change.Catalog.PutQueries, change.QueryID = []*pb.Query{query}, query.GetId()
	return query
}

func (d *definition) checkSoleWriter() error {
	if d.declaring && d.replaced.GetQueryId() != "" && !format.ChangesValues(d.source.GetTopic().GetValue()) {
		return nil // Files change a stream and the queries that insert into it together, and one has to go first.
	}
	others := d.queriesWhere(func(q *pb.Query) bool {
		return q.GetSink() == d.source.GetName() && q.GetId() != d.replaced.GetQueryId()
	})
	if len(others) > 0 {
		return d.cannotReplace("query %s also writes it", others[0].GetId()).Suggest("TERMINATE that query first")
	}
	return nil
}

// newQuery adds a query to the change. Its id is the prefix and the next number.
func (c *compiler) newQuery(change *Change, prefix, statement string, plan *pb.Plan, sources []*pb.Source) *pb.Query {
	number := c.catalog.GetNextQueryNumber()
	query := &pb.Query{
		Id:         fmt.Sprintf("%s_%d", strings.ToUpper(prefix), number),
		Uid:        c.env.NewUID(),
		Statement:  statement,
		Plan:       plan,
		Sources:    sourceNames(sources),
		Properties: maps.Clone(c.settings.session),
	}
	change.Catalog.PutQueries, change.Catalog.NextQueryNumber, change.QueryID = []*pb.Query{query}, number+1, query.GetId()
	return query
}

func sourceNames(sources []*pb.Source) []string {
	var names []string
	for _, source := range sources {
		if !slices.Contains(names, source.GetName()) {
			names = append(names, source.GetName())
		}
	}
	return names
}

func (c *Change) warnOfLoop(sources []*pb.Source, sink *pb.Source) {
	topic := sink.GetTopic().GetName()
	if slices.ContainsFunc(sources, func(s *pb.Source) bool { return s.GetTopic().GetName() == topic }) {
		c.warn("the query reads and writes topic %s, so it will see its own output", topic)
	}
}
