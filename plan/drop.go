package plan

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *compiler) dropSource(s *syntax.DropSource) (*Change, error) {
	source, err := FindSource(c.catalog, s.Name)
	if err != nil && s.IfExists && c.catalog.GetViews()[s.Name.Value] == nil {
		return nothingToDo("There is no %s %s", noun(s.Kind), syntax.Format(s.Name)), nil
	} else if err != nil {
		return nil, err
	}
	if err := checkKind(source, "DROP", s.Kind, s.Name); err != nil {
		return nil, err
	}
	change, err := c.drop(s.Name, describe(source), s.Cascade)
	if err == nil && s.DeleteTopic {
		err = c.deleteTopic(change, s, source)
	}
	return change, err
}

// drop removes a source or a view, which messages call what, and with cascade all that depends on it.
func (c *compiler) drop(name syntax.Name, what string, cascade bool) (*Change, error) {
	names, queries := c.dependents(name.Value)
	change := c.newChange()
	change.Catalog.DropQueries, change.Message = queries, "Dropped "+what
	for _, name := range names {
		if c.catalog.GetViews()[name] != nil {
			change.Catalog.DropViews = append(change.Catalog.DropViews, name)
		} else {
			change.Catalog.DropSources = append(change.Catalog.DropSources, name)
		}
	}
	var users []string
	addUsers := func(kind, kinds string, all []string, leaveOut func(string) bool) {
		if rest := slices.DeleteFunc(slices.Clone(all), leaveOut); len(rest) > 0 {
			users = append(users, counted(kind, kinds, rest))
		}
	}
	isNamed := func(other string) bool { return other == name.Value }
	addUsers("the view", "the views", change.Catalog.DropViews, isNamed)
	addUsers("the derived source", "the derived sources", change.Catalog.DropSources, isNamed)
	addUsers("the INSERT query", "the INSERT queries", queries, func(id string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return c.catalog.GetSources()[name].GetQueryId() == id })
	})
	if len(users) > 0 {
		if !cascade {
			return nil, syntax.Errorf(name, "cannot drop %s: it is used by %s", what, strings.Join(users, " and ")).
				Suggest("drop or terminate those first, or add CASCADE")
		}
		change.Message += " with " + strings.Join(users, " and ")
	}
	return change, nil
}

// dependents returns the sources, views and queries that cannot outlive a source or a view, starting with its own name.
func (c *compiler) dependents(first string) (names, queries []string) {
	users, viewsOver := map[string][]*pb.Query{}, map[string][]string{}
	for _, query := range c.queriesWhere(func(*pb.Query) bool { return true }) {
		next := query.GetRebuild().GetNext()
		views := viewNames(slices.Concat(query.GetViews(), next.GetViews()))
		for _, name := range slices.Concat(query.GetSources(), next.GetSources(), views, []string{query.GetSink()}) {
			users[name] = append(users[name], query)
		}
	}
	for _, view := range sortedKeys(c.catalog.GetViews()) {
		for _, name := range DescribeView(c.catalog, view).Reads {
			viewsOver[name] = append(viewsOver[name], view)
		}
	}
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	add(first)
	seen := map[*pb.Query]bool{}
	for i := 0; i < len(names); i++ {
		for _, view := range viewsOver[names[i]] {
			add(view)
		}
		for _, query := range users[names[i]] {
			if seen[query] {
				continue
			}
			seen[query], queries = true, append(queries, query.GetId())
			if sink := c.catalog.GetSources()[query.GetSink()]; sink.GetQueryId() == query.GetId() {
				add(sink.GetName())
			}
		}
	}
	return names, queries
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
