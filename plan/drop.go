package plan

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *compiler) dropSource(s *syntax.DropSource) (*Change, error) {
	source, err := FindSource(c.catalog, s.Name)
	if err != nil && s.IfExists {
		return nothingToDo("There is no %s %s", noun(s.Kind), syntax.Format(s.Name)), nil
	} else if err != nil {
		return nil, err
	}
	if err := checkKind(source, "DROP", s.Kind, s.Name); err != nil {
		return nil, err
	}
	sources, queries := c.dependents(source)
	inserts := slices.DeleteFunc(slices.Clone(queries), func(id string) bool {
		return slices.ContainsFunc(sources, func(name string) bool { return c.catalog.GetSources()[name].GetQueryId() == id })
	})
	var users []string
	if len(sources) > 1 {
		users = append(users, counted("the derived source", "the derived sources", sources[1:]))
	}
	if len(inserts) > 0 {
		users = append(users, counted("the INSERT query", "the INSERT queries", inserts))
	}
	change := c.newChange()
	change.Catalog.DropSources, change.Catalog.DropQueries, change.Message = sources, queries, "Dropped "+describe(source)
	if len(users) > 0 {
		if !s.Cascade {
			return nil, syntax.Errorf(s.Name, "cannot drop %s: it is used by %s", describe(source), strings.Join(users, " and ")).
				Suggest("drop or terminate those first, or add CASCADE")
		}
		change.Message += " with " + strings.Join(users, " and ")
	}
	if s.DeleteTopic {
		return change, c.deleteTopic(change, s, source)
	}
	return change, nil
}

// dependents returns the sources and queries that cannot outlive a source, starting with that source.
func (c *compiler) dependents(source *pb.Source) (sources, queries []string) {
	users := map[string][]*pb.Query{}
	for _, query := range c.queriesWhere(func(*pb.Query) bool { return true }) {
		for _, name := range slices.Concat(query.GetSources(), query.GetRebuild().GetNext().GetSources(), []string{query.GetSink()}) {
			users[name] = append(users[name], query)
		}
	}
	sources = []string{source.GetName()}
	seen := map[*pb.Query]bool{}
	for i := 0; i < len(sources); i++ {
		for _, query := range users[sources[i]] {
			if seen[query] {
				continue
			}
			seen[query], queries = true, append(queries, query.GetId())
			if sink := c.catalog.GetSources()[query.GetSink()]; sink != source && sink.GetQueryId() == query.GetId() {
				sources = append(sources, sink.GetName())
			}
		}
	}
	return sources, queries
}

// deleteTopic deletes the topic of the named source only, also under CASCADE.
func (c *compiler) deleteTopic(change *Change, s *syntax.DropSource, source *pb.Source) error {
	if err := checkWritable(source, s.Name, "delete the topic of"); err != nil {
		return err
	}
	topic := source.GetTopic()
	for _, name := range sortedKeys(c.catalog.GetSources()) {
		other := c.catalog.GetSources()[name]
		if other.GetTopic().GetName() == topic.GetName() && !slices.Contains(change.Catalog.GetDropSources(), name) {
			return syntax.Errorf(s.Name, "cannot delete topic %s: %s also uses it", topic.GetName(), describe(other)).
				Suggest("drop that first, or leave out DELETE TOPIC")
		}
	}
	for _, writer := range c.deadLetterWriters(topic.GetName()) {
		if !slices.Contains(change.Catalog.GetDropQueries(), writer.GetId()) {
			return syntax.Errorf(s.Name, "cannot delete topic %s: query %s sends its dead letters there", topic.GetName(), writer.GetId()).
				Suggest("terminate that first, or leave out DELETE TOPIC")
		}
	}
	change.DeleteTopics = []string{topic.GetName()}
	change.Message += ", and deleted topic " + topic.GetName()
	for _, side := range sides {
		if subject := side.of(topic).GetSubject(); subject != "" {
			change.DeleteSubjects = append(change.DeleteSubjects, subject)
		}
	}
	return nil
}

// counted puts the singular or the plural of a noun before a list of names.
func counted(singular, plural string, names []string) string {
	if len(names) == 1 {
		return singular + " " + names[0]
	}
	return plural + " " + strings.Join(names, ", ")
}
