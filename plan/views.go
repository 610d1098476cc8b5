package plan

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The catalog has only a view's text. Its columns and what it reads are found by binding that, so they are never out of date.

func (c *compiler) createView(s *syntax.CreateView) (*Change, error) {
	name, existing := syntax.Format(s.Name), c.catalog.GetViews()[s.Name.Value]
	switch source := c.catalog.GetSources()[s.Name.Value]; {
	case source != nil:
		return nil, syntax.Errorf(s.Name, "%s already exists", describe(source)).Of(pb.SqlError_KIND_DUPLICATE_SOURCE).Suggest("choose another name for the view")
	case existing != nil && s.IfNotExists:
		return nothingToDo("There is already a view %s", name), nil
	case existing != nil && !s.OrReplace:
		return nil, syntax.Errorf(s.Name, "view %s already exists", name).Of(pb.SqlError_KIND_DUPLICATE_SOURCE).Suggest("drop it first, or write OR REPLACE or IF NOT EXISTS")
	case syntax.CountParameters(s.As) > 0:
		return nil, syntax.Errorf(s.As, "a view is stored as SQL, so it cannot have ? parameters").Suggest("write the values as literals")
	}
	query := *s.As
	if query.Emit != nil && !query.Emit.Final {
		query.Emit = nil // Whether it pushes or pulls is for the query that reads it to say.
	}
	view := &pb.View{Name: s.Name.Value, Query: syntax.Format(&query)}
	if proto.Equal(view, existing) {
		return unchanged("The definition of view %s is the same", name), nil
	}
	change := c.newChange()
	change.Catalog.PutViews, change.Message = []*pb.View{view}, "Created view "+name
	shape, err := bind.View(&query, c.catalog, c.bindOptions(bind.Push))
	if err != nil {
		return nil, err
	}
	if why, ok := errors.AsType[*syntax.Error](shape.OnlyPulled); ok {
		change.warn("only pull queries can read this view: %s", why.Message)
	}
	if change.Effect = pb.Effect_EFFECT_CREATE; existing == nil {
		return change, nil
	}
	change.Message, change.Effect = "Replaced view "+name, pb.Effect_EFFECT_IN_PLACE
	if readers := c.queriesWhere(func(q *pb.Query) bool { return slices.Contains(viewNames(q.GetViews()), view.Name) }); len(readers) > 0 && !c.declaring {
		change.warn("the earlier definition stays in %s until CREATE OR REPLACE runs again there", counted("query", "queries", lists.Map(readers, (*pb.Query).GetId)))
	}
	return change, nil
}

func (c *compiler) dropView(s *syntax.DropView) (*Change, error) {
	name := syntax.Format(s.Name)
	if c.catalog.GetViews()[s.Name.Value] == nil {
		switch source := c.catalog.GetSources()[s.Name.Value]; {
		case source != nil:
			return nil, syntax.Errorf(s.Name, "%s is a %s, not a view", name, noun(KindOf(source))).Suggest("write DROP %s", KindOf(source))
		case s.IfExists:
			return nothingToDo("There is no view %s", name), nil
		}
		return nil, suggestName(syntax.Errorf(s.Name, "there is no view named %s", name).Of(pb.SqlError_KIND_UNKNOWN_SOURCE), s.Name.Value, sortedKeys(c.catalog.GetViews()))
	}
	return c.drop(s.Name, "view "+name, s.Cascade)
}

// refuseView is for statements that need a stream or table of the name, or the name itself.
func refuseView(catalog *pb.Catalog, name syntax.Name) error {
	if catalog.GetViews()[name.Value] == nil {
		return nil
	}
	return syntax.Errorf(name, "%s is a view, not a stream or table", syntax.Format(name)).
		Suggest("a view has no topic: it can only be read, replaced with CREATE OR REPLACE VIEW, or dropped with DROP VIEW")
}

// keepDefinitionsValid refuses a change after which a view or a function that works now would not.
func (c *compiler) keepDefinitionsValid(at syntax.Statement, change *Change) error {
	if err := c.keepRestoredRebuilds(at, change); err != nil {
		return err
	}
	redefines := change.Effect == pb.Effect_EFFECT_REBUILD ||
		len(change.Catalog.GetDropTypes())+len(change.Catalog.GetPutTypes())+len(change.Catalog.GetPutFunctions()) > 0 ||
		slices.ContainsFunc(change.Catalog.GetPutViews(), func(v *pb.View) bool { return c.catalog.GetViews()[v.Name] != nil }) ||
		slices.ContainsFunc(change.Catalog.GetPutSources(), func(s *pb.Source) bool { return c.catalog.GetSources()[s.Name] != nil })
	if !redefines || len(c.catalog.GetViews())+len(c.catalog.GetFunctions()) == 0 {
		return nil
	}
	next, err := Apply(c.catalog, change.Catalog)
	if err == nil && change.Effect == pb.Effect_EFFECT_REBUILD {
		next, err = Apply(next, Switch(next, next.Queries[change.QueryID]))
	}
	if err != nil {
		return err
	}
	if err := c.keepFunctionsValid(at, next); err != nil {
		return err
	}
	for _, name := range sortedKeys(next.Views) {
		if problem := DescribeView(next, name).Error; problem != "" && DescribeView(c.catalog, name).Error == "" {
			return syntax.Errorf(at, "this would break the view %s: %s", syntax.QuoteName(name), problem)
		}
	}
	return nil
}

// DescribeView says what one of the catalog's views gives and reads.
func DescribeView(catalog *pb.Catalog, name string) *pb.ViewDescription {
	d := &pb.ViewDescription{View: catalog.GetViews()[name]}
	bound, err := bindView(catalog, d.View)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		d.Error = mistake.Message
	} else if bound == nil {
		d.Error = "its stored definition is not a SELECT"
	} else {
		d.Table, d.Columns, d.Reads = bound.Table, bound.Columns, append(sourceNames(bound.Sources), viewNames(bound.Views)...)
		d.OnlyPulled = bound.OnlyPulled != nil
	}
	return d
}

// bindView returns nil if the stored text is no SELECT.
func bindView(catalog *pb.Catalog, view *pb.View) (*bind.ViewShape, error) {
	parsed, err := syntax.Parse(view.GetQuery(), nil)
	if query, ok := parsed.(*syntax.Query); ok {
		return bind.View(query, catalog, bind.Options{})
	}
	return nil, err
}

// ViewStatement returns the SQL that defines a view.
func ViewStatement(view *pb.View) string {
	return "CREATE OR REPLACE VIEW " + syntax.QuoteName(view.GetName()) + " AS " + view.GetQuery() + ";"
}

func viewNames(views []*pb.View) []string { return lists.Map(views, (*pb.View).GetName) }

// sameDefinitions reports whether a query was planned with the views and functions that it is bound to now.
func sameDefinitions(query *pb.Query, bound *bind.Query) bool {
	return proto.Equal(&pb.Query{Views: query.GetViews(), Functions: query.GetFunctions()}, &pb.Query{Views: bound.Views, Functions: bound.Functions})
}
