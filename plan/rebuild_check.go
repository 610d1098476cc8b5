package plan

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// checkRebuilt is checkReplacement for a rebuild. The records' keys and format stay, as does all that running queries read.
func (d *definition) checkRebuilt() error {
	old, readers := d.replaced, d.readersOf(d.replaced)
	for _, aspect := range fixedAspects {
		before, after := aspect.of(old), aspect.of(d.source)
		switch {
		case before == after:
		case !mayBeRebuilt(aspect.name, old, d.source):
			return d.cannotReplace("its %s would change from %s to %s", aspect.name, before, after)
		case len(readers) > 0:
			return d.cannotReplace("its %s would change from %s to %s, and query %s reads it", aspect.name, before, after, readers[0].GetId()).
				Suggest("drop or terminate that query first, or use a new name")
		}
	}
	if format.ChangesValues(old.GetTopic().GetValue()) && !appendsColumns(old, d.source) && (!old.GetTable() || len(readers) > 0) {
		return d.cannotReplace("its format finds columns by their places, which would change under the readers of its topic").
			Suggest("keep the existing columns as they are, and add new ones at the end")
	}
	return d.checkReaders()
}

// checkReaders refuses a result from which a running query could no longer read what it does.
func (d *definition) checkReaders() error {
	for _, reader := range d.readersOf(d.replaced) {
		if column := lostColumn(reader.GetPlan(), d.source); column != "" {
			return d.cannotReplace("query %s reads its column %s, which would be changed or removed", reader.GetId(), syntax.QuoteName(column)).
				Suggest("keep the column, with a CAST if need be, or first change that query so that it does not read it")
		}
	}
	return nil
}

// mayBeRebuilt reports whether a rebuild may change one of fixedAspects.
func mayBeRebuilt(aspect string, old, next *pb.Source) bool {
	switch aspect {
	case "window":
		// A key has a session's end and start, and only the start of any other window.
		bounds := func(s *pb.Source) bool {
			return s.GetTopic().GetWindow().GetKind() == pb.WindowKind_WINDOW_KIND_SESSION
		}
		return old.GetTable() && old.GetTopic().GetWindow() != nil && next.GetTopic().GetWindow() != nil && bounds(old) == bounds(next)
	case "TTL", "timestamp column", "timestamp format":
		return true
	}
	return false
}

// readersOf returns the queries that read a source, and those versions being built that do.
func (c *compiler) readersOf(source *pb.Source) (readers []*pb.Query) {
	for _, query := range c.queriesWhere(func(q *pb.Query) bool { return q.GetId() != source.GetQueryId() }) {
		for _, version := range Versions(query) {
			if slices.Contains(version.GetSources(), source.GetName()) {
				readers = append(readers, version)
			}
		}
	}
	return readers
}

func sameColumns(old, next *pb.Source) bool {
	return slices.EqualFunc(old.GetColumns(), next.GetColumns(), func(a, b *pb.Column) bool { return proto.Equal(a, b) })
}

func appendsColumns(old, next *pb.Source) bool {
	return startsWith(next.GetTopic().GetValue().GetColumns(), old.GetTopic().GetValue().GetColumns())
}

// startsWith reports whether the fields begin with those of head, which may have grown as far as readableGrowth allows.
func startsWith(fields, head []*pb.Field) bool {
	return readableGrowth.Allows(structOf(head), structOf(fields))
}

// readableGrowth leaves a query that knows the old type able to read every value that fitted it, in any format.
var readableGrowth = types.Growth{Number: (*types.Type).StoredLike, ByPlace: true}

// lostColumn names a value column that a plan reads from a source, and that the source's new definition does not give it.
func lostColumn(plan *pb.Plan, next *pb.Source) string {
	columns := structOf(next.GetTopic().GetValue().GetColumns())
	// Its callers see to the places, in the formats that go by them.
	growth := types.Growth{Number: func(from, to *types.Type) bool {
		return from.StoredLike(to) && format.Growth(next.GetTopic().GetValue(), true).Number(from, to)
	}}
	for _, node := range plannode.Scans(plan) {
		scan := node.GetScan()
		for _, column := range scan.GetColumns() {
			if scan.GetSource() != next.GetName() || column.GetPart() != pb.ScanColumn_PART_VALUE {
				continue
			}
			read := scan.GetTopic().GetValue().GetColumns()[column.GetIndex()]
			if !growth.Allows(structOf([]*pb.Field{read}), columns) {
				return read.GetName()
			}
		}
	}
	return ""
}

// checkSettled refuses to let a new query use a source whose rebuild will change more than it adds.
func (c *compiler) checkSettled(at syntax.Node, sources []*pb.Source) error {
	for _, source := range sources {
		next := c.catalog.GetQueries()[source.GetQueryId()].GetRebuild().GetSource()
		if next == nil {
			continue
		}
		changes := !appendsColumns(source, next)
		for _, aspect := range fixedAspects {
			changes = changes || aspect.of(source) != aspect.of(next)
		}
		if changes {
			return syntax.Errorf(at, "%s is being rebuilt, and its present definition is about to go", describe(source)).
				Suggest("wait for the switch, which SHOW QUERIES follows, or write CANCEL REBUILD %s", source.GetQueryId())
		}
	}
	return nil
}

// keepRestoredRebuilds refuses to discard a next version that may be all that is left of its query: the
// catalog comes from a backup, and the old version's topics are gone if the switch has happened since.
func (c *compiler) keepRestoredRebuilds(at syntax.Node, change *Change) error {
	for _, query := range change.Catalog.GetPutQueries() {
		restored := c.catalog.GetQueries()[query.GetId()].GetRebuild()
		if restored.GetPhase() == pb.Rebuild_PHASE_RESTORED && query.GetRebuild().GetNext().GetUid() != restored.GetNext().GetUid() {
			return syntax.Errorf(at, "the rebuild of query %s comes from a backup, and may have switched since", query.GetId()).
				Suggest("try again once workers have read its checkpoints, which tell")
		}
	}
	return nil
}
