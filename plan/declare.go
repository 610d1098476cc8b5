package plan

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Declare compiles a statement as a description of what should be: any CREATE replaces what has
// its name, unless it says IF NOT EXISTS. The change has no Catalog if all is as described.
// The statement must be one that changes the catalog.
func Declare(ctx context.Context, statement syntax.Statement, catalog *pb.Catalog, session *pb.Session, env Environment) (*Change, error) {
	settings, err := resolveSettings(catalog, session)
	if err != nil {
		return nil, err
	}
	c := &compiler{catalog: catalog, settings: settings, env: env, declaring: true}
	change, err := c.declaration(ctx, statement)
	if err != nil {
		return nil, err
	}
	return change, c.keepDefinitionsValid(statement, change)
}

func (c *compiler) declaration(ctx context.Context, statement syntax.Statement) (*Change, error) {
	switch s := statement.(type) {
	case *syntax.CreateSource:
		existing := c.catalog.GetSources()[s.Name.Value]
		switch {
		case existing == nil || s.IfNotExists:
		case s.ReadOnly:
			return c.declareReadOnly(ctx, s, existing)
		default:
			change, err := c.replaceSource(ctx, s)
			if err == nil && change.Catalog != nil {
				err = c.settings.require(allowReplace, s.Name, "replacing a definition")
			}
			return change, err
		}
	case *syntax.CreateView:
		replacing := *s
		replacing.OrReplace = true
		return c.createView(&replacing)
	case *syntax.CreateFunction:
		replacing := *s // For a new one, OR REPLACE would also allow it to hide a built-in function.
		replacing.OrReplace = s.OrReplace || c.catalog.GetFunctions()[s.Name.Value] != nil
		return c.createFunction(&replacing)
	case *syntax.CreateType:
		if existing := c.catalog.GetTypes()[s.Name.Value]; existing != nil && !s.IfNotExists {
			return c.replaceType(s, existing)
		}
	case *syntax.Set:
		return c.declareSetting(s)
	case *syntax.ControlQuery:
		if s.Verb == syntax.Terminate && c.catalog.GetQueries()[s.ID.Value] == nil {
			return nothingToDo("There is no query %s", s.ID.Value), nil
		}
	}
	compiled, err := c.statement(ctx, statement)
	if err != nil {
		return nil, err
	}
	return compiled.(*Change), nil
}

// declareReadOnly checks that a SOURCE stream or table is as it would be created now.
func (c *compiler) declareReadOnly(ctx context.Context, s *syntax.CreateSource, existing *pb.Source) (*Change, error) {
	fresh := *c
	fresh.catalog = message.ShallowCopy(c.catalog)
	fresh.catalog.Sources = without(c.catalog.GetSources(), []string{s.Name.Value})
	created, err := fresh.createSource(ctx, s)
	if err != nil {
		return nil, err
	}
	source := created.Catalog.PutSources[0]
	if source.QueryId = existing.GetQueryId(); !proto.Equal(source, existing) {
		return nil, syntax.Errorf(s.Name, "cannot replace %s: a SOURCE %s is read-only", describe(existing), s.Kind).
			Suggest("drop it and create it again, or use a new name")
	}
	return c.keepRunning(c.catalog.GetQueries()[existing.GetQueryId()], unchanged("The definition of %s is the same", describe(existing))), nil
}

// replaceType changes nothing that has used the type, since it was expanded there.
func (c *compiler) replaceType(s *syntax.CreateType, existing *pb.Type) (*Change, error) {
	t, err := bind.Type(s.Type, c.catalog)
	if err != nil {
		return nil, err
	}
	if proto.Equal(t.Proto(), existing) {
		return nothingToDo("The definition of type %s is the same", syntax.Format(s.Name)), nil
	}
	change := c.newChange()
	change.Catalog.PutTypes, change.Message = map[string]*pb.Type{s.Name.Value: t.Proto()}, "Replaced type "+syntax.Format(s.Name)
	change.Effect = pb.Effect_EFFECT_IN_PLACE
	return change, nil
}

func (c *compiler) declareSetting(s *syntax.Set) (*Change, error) {
	compiled, err := set(s, c.catalog, nil)
	if err != nil {
		return nil, err
	}
	change := compiled.(*Change)
	for name, value := range change.Catalog.GetPutProperties() {
		if stored, ok := c.catalog.GetProperties()[name]; ok && stored == value {
			return nothingToDo("The value of %s is the same", name), nil
		}
	}
	change.Effect = pb.Effect_EFFECT_IN_PLACE
	return change, nil
}

// SettingName returns the one spelling of the property that a SET or ALTER SYSTEM names.
func SettingName(s *syntax.Set) string { return canonicalName(s.Name.Value) }

// findsColumnsByName reports whether a source's records can be read with any of their columns, in any order.
func findsColumnsByName(source *pb.Source) bool {
	value := source.GetTopic().GetValue()
	return !format.ChangesValues(value) && !value.GetUnwrapped()
}

// rearranged returns the replaced source with its columns where the new definition has them. So that files can be
// rolled back, a column over a topic may move or go, if the format finds it by name and no query reads it any more.
func (d *definition) rearranged() (*pb.Source, error) {
	if !findsColumnsByName(d.replaced) {
		return d.replaced, nil
	}
	for _, reader := range d.readersOf(d.replaced) {
		if column := lostColumn(reader.GetPlan(), Narrow(d.replaced, d.source)); column != "" && findColumn(d.source, column) == nil {
			return nil, d.cannotReplace("query %s reads its column %s, which would be removed", reader.GetId(), syntax.QuoteName(column)).
				Suggest("keep the column, or change that query too")
		}
	}
	old := message.ShallowCopy(d.replaced)
	old.Columns = lists.Map(d.source.GetColumns(), func(c *pb.Column) *pb.Column { return cmp.Or(findColumn(d.replaced, c.GetName()), c) })
	return old, nil
}

func findColumn(source *pb.Source, name string) *pb.Column {
	if i := slices.IndexFunc(source.GetColumns(), func(c *pb.Column) bool { return c.GetName() == name }); i >= 0 {
		return source.GetColumns()[i]
	}
	return nil
}

// Narrow returns a source without the value columns that its next definition lacks. A query that is planned over
// that reads the topic rightly before and after the change. It returns the source itself if that cannot be done.
func Narrow(source, next *pb.Source) *pb.Source {
	goes := func(c *pb.Column) bool {
		return c.GetRole() == valueSide.role() && findColumn(next, c.GetName()) == nil
	}
	timestamp := findColumn(source, source.GetTimestampColumn())
	if !findsColumnsByName(source) || !slices.ContainsFunc(source.GetColumns(), goes) || timestamp != nil && goes(timestamp) {
		return source
	}
	narrow := proto.CloneOf(source)
	narrow.Columns = slices.DeleteFunc(narrow.Columns, goes)
	narrow.Topic.Value.Columns = valueSide.fields(narrow.Columns)
	return narrow
}
