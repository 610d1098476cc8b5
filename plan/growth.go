package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A query's plan has its own copy of its sources' columns, so it runs on when those grow. It passes over new columns
// and members, but it would have to leave out a record with a number that it cannot hold. So a statement that widens
// a number also replaces the queries that read it, and those that read their results in turn.

// NarrowReads describes each column that a query reads with narrower numbers than its source has now.
func NarrowReads(catalog *pb.Catalog, query *pb.Query) (narrow []string) {
	for _, node := range plannode.Scans(query.GetPlan()) {
		scan := node.GetScan()
		for _, read := range scan.GetColumns() {
			if read.GetPart() != pb.ScanColumn_PART_VALUE {
				continue
			}
			known := scan.GetTopic().GetValue().GetColumns()[read.GetIndex()]
			column := findColumn(catalog.GetSources()[scan.GetSource()], known.GetName())
			if column == nil || proto.Equal(known.GetType(), column.GetType()) {
				continue
			}
			if was, now := types.FromProto(known.GetType()), types.FromProto(column.GetType()); !was.Widened(now).Equal(was) {
				narrow = append(narrow, fmt.Sprintf("%s.%s as %s", syntax.QuoteName(scan.GetSource()), syntax.QuoteName(known.GetName()), was))
			}
		}
	}
	slices.Sort(narrow)
	return slices.Compact(narrow)
}

// widenReaders adds to the change of a source the replacements of the queries that can take its wider numbers, and warns of the others.
func (c *compiler) widenReaders(ctx context.Context, change *Change) error {
	refusals := map[string]string{}
	var widened []string
	catalog, err := Apply(c.catalog, change.Catalog)
	// A query that reads two of the changed sources may fit only once both have changed.
	for progress := true; progress && err == nil; {
		progress = false
		for _, id := range sortedKeys(catalog.GetQueries()) {
			query := catalog.GetQueries()[id]
			if delete(refusals, id); !usesAny(query, change.Catalog.PutSources) || len(NarrowReads(catalog, query)) == 0 {
				continue
			}
			own, err := c.widenQuery(ctx, catalog, query)
			if refusal, ok := errors.AsType[*syntax.Error](err); ok {
				refusals[id] = refusal.Message
				continue
			} else if err != nil {
				return err
			}
			change.merge(own)
			if catalog, err = Apply(c.catalog, change.Catalog); err != nil {
				return err
			}
			widened, progress = append(widened, id), true
		}
	}
	if widened = slices.Compact(slices.Sorted(slices.Values(widened))); len(widened) > 0 {
		change.Message += ", and widened the numbers of " + counted("query", "queries", widened)
	}
	for _, id := range sortedKeys(refusals) {
		change.warn("query %s %s. It cannot change in place: %s", id, NarrowWarning(catalog, catalog.GetQueries()[id]), refusals[id])
	}
	return err
}

// NarrowWarning says what follows from a query's NarrowReads. It is empty if there are none.
func NarrowWarning(catalog *pb.Catalog, query *pb.Query) string {
	narrow := NarrowReads(catalog, query)
	if len(narrow) == 0 {
		return ""
	}
	return fmt.Sprintf("still reads %s, so a record with a number that does not fit there is bad for it: rebuild it, or create it under a new name",
		counted("the column", "the columns", narrow))
}

func usesAny(query *pb.Query, sources []*pb.Source) bool {
	return slices.ContainsFunc(sources, func(s *pb.Source) bool {
		return s.GetName() == query.GetSink() || slices.Contains(query.GetSources(), s.GetName())
	})
}

// merge adds the sources, queries and schemas of a later change.
func (c *Change) merge(later *Change) {
	for _, source := range later.Catalog.GetPutSources() {
		earlier := func(s *pb.Source) bool { return s.GetName() == source.GetName() }
		c.Catalog.PutSources = append(slices.DeleteFunc(c.Catalog.PutSources, earlier), source)
	}
	for _, query := range later.Catalog.GetPutQueries() {
		earlier := func(q *pb.Query) bool { return q.GetId() == query.GetId() }
		c.Catalog.PutQueries = append(slices.DeleteFunc(c.Catalog.PutQueries, earlier), query)
	}
	c.Register = append(c.Register, later.Register...)
}

// widenQuery replaces a query by its own statement. All but the widths of its sources' numbers stays as the query knows it.
func (c *compiler) widenQuery(ctx context.Context, catalog *pb.Catalog, query *pb.Query) (change *Change, err error) {
	stored, err := syntax.Parse(query.GetStatement(), nil)
	if err != nil {
		return nil, err
	}
	if query.GetRebuild() != nil {
		return nil, syntax.Errorf(stored, "it is being rebuilt")
	}
	own := *c
	own.settings.session, own.catalog = query.GetProperties(), asKnownTo(catalog, query, false)
	for _, view := range query.GetViews() {
		own.catalog.Views[view.GetName()] = view
	}
	own.catalog.Functions = without(catalog.GetFunctions(), nil)
	for _, function := range query.GetFunctions() {
		own.catalog.Functions[function.GetName()] = function
	}
	switch stored := stored.(type) {
	case *syntax.CreateSource:
		change, err = own.newDefinition(stored, inPlace).compile(ctx)
	case *syntax.InsertSelect:
		change, err = own.replaceInsert(ctx, stored, query, inPlace)
	}
	if err != nil {
		return nil, err
	}
	if len(change.Catalog.GetPutQueries()) == 0 || len(NarrowReads(catalog, change.Catalog.PutQueries[0])) > 0 {
		return nil, syntax.Errorf(stored, "its statement gives the same plan")
	}
	change.Catalog.PutQueries[0].Plan.Settings = query.GetPlan().GetSettings()
	return change, nil
}

// asKnownTo returns a catalog in which the sources that a query reads or inserts into have only the members that its plan knows,
// and unless withNewColumns only those columns. Their numbers are as wide as they are now.
func asKnownTo(catalog *pb.Catalog, query *pb.Query, withNewColumns bool) *pb.Catalog {
	known := message.ShallowCopy(catalog)
	known.Sources, known.Views = without(catalog.GetSources(), nil), without(catalog.GetViews(), nil)
	restrict := func(name string, topic *pb.Topic, timestamp *pb.TimestampColumn) {
		source := proto.CloneOf(catalog.GetSources()[name])
		fields := structOf(topic.GetValue().GetColumns())
		source.Columns = slices.DeleteFunc(source.Columns, func(column *pb.Column) bool {
			return !withNewColumns && column.GetRole() == valueSide.role() && fields.FieldIndex(column.GetName()) < 0
		})
		for _, column := range source.Columns {
			if at := fields.FieldIndex(column.GetName()); at >= 0 && column.GetRole() == valueSide.role() {
				column.Type = fields.Fields[at].Type.Widened(types.FromProto(column.GetType())).Proto()
			}
		}
		source.Topic.Value.Columns = valueSide.fields(source.Columns)
		if timestamp != nil {
			source.TimestampMembers = timestamp.GetMembers()
		}
		known.Sources[name] = source
	}
	for _, node := range plannode.Scans(query.GetPlan()) {
		restrict(node.GetScan().GetSource(), node.GetScan().GetTopic(), node.GetScan().GetTimestamp())
	}
	if _, sink := plannode.SinkOf(query.GetPlan()); StoredInsert(query) != nil {
		restrict(query.GetSink(), sink.GetSink().GetTopic(), sink.GetSink().GetTimestamp())
	}
	return known
}

// withoutNewMembers tries again to replace a query in place, after a refusal that may come from members which its sources' STRUCTs have
// gained. That will do if the statement neither names them nor passes them on.
func (d *definition) withoutNewMembers(ctx context.Context, refusal error) (*Change, error) {
	old := d.catalog.GetQueries()[d.replaced.GetQueryId()]
	if _, ok := errors.AsType[*syntax.Error](refusal); !ok || old == nil || d.replacing != inPlace {
		return nil, refusal
	}
	own := *d.compiler
	own.catalog = asKnownTo(d.catalog, old, true)
	if !slices.ContainsFunc(old.GetSources(), func(name string) bool { return !sameColumns(own.catalog.Sources[name], d.catalog.Sources[name]) }) {
		return nil, refusal
	}
	again := own.newDefinition(d.statement, inPlace)
	if change, err := again.compile(ctx); err == nil && sameColumns(again.source, d.source) {
		return change, nil
	}
	return nil, refusal
}

// keepInferred has the value columns that a new version of a schema gives follow those that the source has.
// A topic mixes versions, so no column goes or moves.
func (d *definition) keepInferred() {
	if d.replaced == nil || d.source.GetTopic().GetValue().GetSchemaId() != 0 {
		return
	}
	before := structOf(valueSide.fields(d.replaced.GetColumns()))
	merged := before.Merged(structOf(valueSide.fields(d.source.GetColumns())))
	columns := slices.DeleteFunc(d.source.Columns, func(column *pb.Column) bool { return column.GetRole() == valueSide.role() })
	columns = append(columns, lists.Map(merged.Fields, func(f types.Field) *pb.Column { return &pb.Column{Name: f.Name, Type: f.Type.Proto()} })...)
	names := columnNames(d.replaced.GetColumns())
	place := func(column *pb.Column) uint { return uint(slices.Index(names, column.GetName())) } // A new one is last.
	slices.SortStableFunc(columns, func(a, b *pb.Column) int { return cmp.Compare(place(a), place(b)) })
	d.source.Columns = columns
}
