package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// builtIn has the streams that every cluster makes for itself.
var builtIn = []string{deadletter.Stream, "KSQL_PROCESSING_LOG"}

// against returns the entries to run on a catalog, which with pruning end in a drop of all that the files do not define.
func (m *Manifest) against(catalog *pb.Catalog, mistakes *Mistakes) (entries []*Entry, warnings []string) {
	entries = slices.Clone(m.entries)
	unlisted := append(m.matchInserts(entries, catalog, mistakes), m.unlisted(catalog)...)
	if len(unlisted) == 0 {
		return entries, nil
	}
	if !m.prune {
		subjects := lists.Map(unlisted, func(e *Entry) string { return e.subject })
		return entries, []string{"the files do not define these, which stay unless --prune is given: " + strings.Join(subjects, "; ")}
	}
	dropped := map[key]*Entry{}
	for _, e := range unlisted {
		dropped[e.key] = e
	}
	for _, e := range entries {
		for _, needed := range e.needs() {
			if drop := dropped[needed]; drop != nil {
				mistakes.add(e, syntax.Errorf(e.piece, "%s needs %s, which --prune would drop", e.subject, drop.subject).Suggest("name the file that defines it too"))
				delete(dropped, needed)
			}
		}
	}
	return append(entries, unlisted...), nil
}

// matchInserts returns a TERMINATE for each running INSERT INTO that no entry stands for.
//
// An edit of an INSERT INTO without a QUERY_ID looks like a new query, and beside the old one it would write each record twice.
// With pruning it takes the place of the one unlisted query between the same streams. Otherwise it is a mistake.
func (m *Manifest) matchInserts(entries []*Entry, catalog *pb.Catalog, mistakes *Mistakes) (unlisted []*Entry) {
	running := map[string]*syntax.InsertSelect{}
	for id, query := range catalog.GetQueries() {
		if stored := plan.StoredInsert(query); stored != nil {
			running[id] = stored
		}
	}
	var fresh []int
	for i, e := range entries {
		if s, ok := e.Statement.(*syntax.InsertSelect); !ok {
			continue
		} else if query := plan.RunningInsert(catalog, s); query != nil {
			delete(running, query.GetId())
		} else {
			fresh = append(fresh, i)
		}
	}
	for _, i := range fresh {
		e := *entries[i]
		s := *e.Statement.(*syntax.InsertSelect)
		earlier := earlierVersions(&s, running)
		switch {
		case len(earlier) == 0, !m.prune && e.key.space == queries:
		case !m.prune:
			mistakes.add(&e, syntax.Errorf(s.Target, "query %s, which the files do not define, also does an %s", earlier[0], e.subject).
				Suggest("if this is its new version, use --prune to replace it; to run both, give this one a QUERY_ID"))
		case len(earlier) > 1:
			mistakes.add(&e, syntax.Errorf(s.Target, "this may be the new version of any of the queries %s", strings.Join(earlier, ", ")).
				Suggest("change one at a time, or first apply them unchanged with a QUERY_ID each"))
		default:
			s.Replaces, e.Statement, entries[i] = earlier[0], &s, &e
			delete(running, earlier[0])
		}
	}
	for _, id := range slices.Sorted(maps.Keys(running)) {
		terminate := &syntax.ControlQuery{Verb: syntax.Terminate, ID: syntax.Name{Value: id}}
		unlisted = append(unlisted, &Entry{Statement: terminate, key: key{queries, id}, subject: insertSubject(running[id]), drops: true})
	}
	return unlisted
}

// earlierVersions returns the ids of the queries that write the same stream as s, from the same first source.
func earlierVersions(s *syntax.InsertSelect, running map[string]*syntax.InsertSelect) (ids []string) {
	ends := func(s *syntax.InsertSelect) []string {
		names := syntax.UsesOf(s).Relations
		return lists.Map(names[:min(2, len(names))], func(name syntax.Name) string { return name.Value })
	}
	for _, id := range slices.Sorted(maps.Keys(running)) {
		if slices.Equal(ends(s), ends(running[id])) {
			ids = append(ids, id)
		}
	}
	return ids
}

// unlisted returns a DROP for each name that the files do not mention, before those of what it is built on.
func (m *Manifest) unlisted(catalog *pb.Catalog) (drops []*Entry) {
	seen := map[key]bool{}
	var visit func(key)
	visit = func(k key) {
		drop, needs := dropOf(catalog, k)
		if seen[k] || drop == nil || m.byKey[k] != nil || k.space == relations && slices.Contains(builtIn, k.name) {
			return
		}
		seen[k] = true
		for _, needed := range needs {
			visit(needed)
		}
		e := &Entry{Statement: drop}
		e.identify()
		drops = append(drops, e)
	}
	visitAll := func(in space, names []string) {
		for _, name := range names {
			visit(key{in, name})
		}
	}
	visitAll(types, slices.Sorted(maps.Keys(catalog.GetTypes())))
	visitAll(functions, slices.Sorted(maps.Keys(catalog.GetFunctions())))
	visitAll(relations, slices.Sorted(maps.Keys(catalog.GetSources())))
	visitAll(relations, slices.Sorted(maps.Keys(catalog.GetViews())))
	slices.Reverse(drops)
	return drops
}

// dropOf returns the statement that drops a name, or nil if the catalog lacks it, and what its definition is built on.
func dropOf(catalog *pb.Catalog, k key) (drop syntax.Statement, needs []key) {
	name, definition := syntax.Name{Value: k.name}, ""
	switch source, view := catalog.GetSources()[k.name], catalog.GetViews()[k.name]; {
	case k.space == relations && source != nil:
		drop, definition = &syntax.DropSource{Kind: plan.KindOf(source), Name: name}, source.GetStatement()
	case k.space == relations && view != nil:
		drop, definition = &syntax.DropView{Name: name}, plan.ViewStatement(view)
	case k.space == functions && catalog.GetFunctions()[k.name] != nil:
		drop, definition = &syntax.DropFunction{Name: name}, plan.FunctionStatement(catalog.GetFunctions()[k.name])
	case k.space == types && catalog.GetTypes()[k.name] != nil:
		return &syntax.DropType{Name: name}, nil
	default:
		return nil, nil
	}
	parsed, _ := syntax.Parse(definition, nil)
	return drop, needsOf(parsed)
}

func defines(catalog *pb.Catalog, k key) bool {
	drop, _ := dropOf(catalog, k)
	return drop != nil
}
