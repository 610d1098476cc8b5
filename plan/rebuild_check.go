package plan

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/syntax"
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
	for _, reader := range readers {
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

// startsWith reports whether the fields begin with those of head, to whose STRUCTs they may have added members at the end.
func startsWith(fields, head []*pb.Field) bool {
	return len(fields) >= len(head) && slices.EqualFunc(head, fields[:len(head)], func(was, now *pb.Field) bool {
		return was.GetName() == now.GetName() && readableAs(now.GetType(), was.GetType())
	})
}

// readableAs reports whether a query that expects one type still finds all that it knows in values of another.
func readableAs(written, expected *pb.Type) bool {
	switch {
	case written.GetKind() != expected.GetKind():
		return false
	case len(expected.GetFields()) > 0:
		return startsWith(written.GetFields(), expected.GetFields())
	case expected.GetElement() != nil:
		return proto.Equal(written.GetKey(), expected.GetKey()) && readableAs(written.GetElement(), expected.GetElement())
	}
	return proto.Equal(written, expected)
}

// lostColumn names a value column that a plan reads from a source, and that the source's new definition does not give it.
func lostColumn(plan *pb.Plan, next *pb.Source) string {
	for _, node := range scans(plan) {
		scan := node.GetScan()
		for _, column := range scan.GetColumns() {
			if scan.GetSource() != next.GetName() || column.GetPart() != pb.ScanColumn_PART_VALUE {
				continue
			}
			read := scan.GetTopic().GetValue().GetColumns()[column.GetIndex()]
			if !slices.ContainsFunc(next.GetTopic().GetValue().GetColumns(), func(f *pb.Field) bool { return startsWith([]*pb.Field{f}, []*pb.Field{read}) }) {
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
