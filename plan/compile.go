package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Compile checks a statement and returns what it asks for. The catalog and the
// session may be nil. Parameters are the values of this statement's "?", in order.
// A pull query of a table asks the Environment only for the time.
func Compile(ctx context.Context, statement syntax.Statement, catalog *pb.Catalog, session *pb.Session,
	parameters []*pb.Value, env Environment,
) (Action, error) {
	// These come first so that a session with a bad property can be repaired.
	switch s := statement.(type) {
	case *syntax.Set:
		return set(s, catalog, session)
	case *syntax.Unset:
		return unset(s, session)
	case *syntax.Define:
		return define(s, session), nil
	case *syntax.SetCLI:
		return &SessionChange{Session: session, Warnings: []string{"SET CLI has no effect: the shell sizes columns by their content, and cuts no text"}}, nil
	case *syntax.Undefine:
		return undefine(s, session), nil
	}
	settings, err := resolveSettings(catalog, session)
	if err != nil {
		return nil, err
	}
	c := &compiler{catalog: catalog, settings: settings, parameters: parameters, env: env}
	compiled, err := c.statement(ctx, statement)
	if change, ok := compiled.(*Change); ok {
		return action(change, c.keepDefinitionsValid(statement, change))
	}
	return compiled, err
}

// compiler compiles one statement.
type compiler struct {
	catalog    *pb.Catalog
	settings   settings
	parameters []*pb.Value
	env        Environment
	// declaring is set by Declare.
	declaring bool
}

func (c *compiler) statement(ctx context.Context, statement syntax.Statement) (Action, error) {
	switch s := statement.(type) {
	case *syntax.Query:
		return c.transient(ctx, s)
	case *syntax.CreateSource:
		return action(c.createSource(ctx, s))
	case *syntax.InsertSelect:
		return action(c.insertSelect(ctx, s))
	case *syntax.InsertValues:
		return action(c.insertValues(s))
	case *syntax.Delete:
		return action(c.delete(s))
	case *syntax.AlterSource:
		return action(c.alterSource(ctx, s))
	case *syntax.DropSource:
		return action(c.dropSource(s))
	case *syntax.CreateView:
		return action(c.createView(s))
	case *syntax.DropView:
		return action(c.dropView(s))
	case *syntax.CreateFunction:
		return action(c.createFunction(s))
	case *syntax.DropFunction:
		return action(c.dropFunction(s))
	case *syntax.CreateType:
		return action(c.createType(s))
	case *syntax.DropType:
		return action(c.dropType(s))
	case *syntax.ControlQuery:
		return action(c.controlQuery(ctx, s))
	case *syntax.Rebuild:
		return action(c.rebuild(ctx, s))
	case *syntax.Explain:
		return action(c.explain(ctx, s))
	case *syntax.RunScript, *syntax.Spool:
		return nil, syntax.Errorf(s, "this statement works with local files, so only the shell runs it").Suggest("use sluice sql")
	}
	return &Inspect{statement}, nil
}

// action keeps a failure's nil pointer out of the Action interface.
func action[A Action](a A, err error) (Action, error) {
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (c *compiler) newChange() *Change {
	return &Change{Catalog: &pb.CatalogChange{BaseRevision: c.catalog.GetRevision()}}
}

func nothingToDo(format string, args ...any) *Change {
	return &Change{Message: fmt.Sprintf(format, args...) + "; nothing changed"}
}

func (c *Change) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// FindSource returns the stream or table with the name, or a *syntax.Error.
func FindSource(catalog *pb.Catalog, name syntax.Name) (*pb.Source, error) {
	if source := catalog.GetSources()[name.Value]; source != nil {
		return source, nil
	}
	if err := refuseView(catalog, name); err != nil {
		return nil, err
	}
	return nil, suggestName(syntax.Errorf(name, "there is no stream or table named %s", syntax.QuoteName(name.Value)).Of(pb.SqlError_KIND_UNKNOWN_SOURCE),
		name.Value, sortedKeys(catalog.GetSources()))
}

// FindQuery returns the persistent query with the id, in any case, or a *syntax.Error.
func FindQuery(catalog *pb.Catalog, id syntax.Name) (*pb.Query, error) {
	if query := catalog.GetQueries()[strings.ToUpper(id.Value)]; query != nil {
		return query, nil
	}
	err := syntax.Errorf(id, "there is no query with the id %s", id.Value).Suggest("SHOW QUERIES lists them").
		SuggestNearest(id.Value, sortedKeys(catalog.GetQueries()))
	if query := catalog.GetQueries()[catalog.GetSources()[id.Value].GetQueryId()]; query != nil {
		return nil, err.Suggest("the query of %s is %s", id.Value, syntax.QuoteName(query.GetId()))
	}
	return nil, err
}

// suggestName proposes the nearest name, spelled so that it can be pasted into SQL.
func suggestName(err *syntax.Error, name string, known []string) *syntax.Error {
	for _, candidate := range known {
		if strings.EqualFold(candidate, name) {
			return err.Suggest("did you mean %s? Quoted names keep their case, and others become upper case", syntax.QuoteName(candidate))
		}
	}
	return err.SuggestNearest(name, known)
}

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

// KindOf tells whether a source is a stream or a table.
func KindOf(source *pb.Source) syntax.SourceKind { return kindOf(source.GetTable()) }

func kindOf(table bool) syntax.SourceKind {
	if table {
		return syntax.Table
	}
	return syntax.Stream
}

func noun(kind syntax.SourceKind) string { return strings.ToLower(string(kind)) }

// describe names a source for a message, as in "stream ORDERS".
func describe(source *pb.Source) string {
	return noun(KindOf(source)) + " " + syntax.QuoteName(source.GetName())
}

// checkKind refuses a statement that calls a stream a table, or the other way round.
func checkKind(source *pb.Source, verb string, kind syntax.SourceKind, name syntax.Name) error {
	if KindOf(source) == kind {
		return nil
	}
	return syntax.Errorf(name, "%s is a %s, not a %s", syntax.Format(name), noun(KindOf(source)), noun(kind)).
		Suggest("write %s %s", verb, KindOf(source))
}

// checkWritable refuses to do something, worded as "insert into", to a read-only source.
func checkWritable(source *pb.Source, at syntax.Node, what string) error {
	if source.GetReadOnly() {
		return syntax.Errorf(at, "cannot %s %s: a SOURCE %s is read-only", what, describe(source), KindOf(source))
	}
	return nil
}

// queriesWhere returns the matching queries in the order of their ids.
func (c *compiler) queriesWhere(matches func(*pb.Query) bool) []*pb.Query {
	var queries []*pb.Query
	for _, id := range sortedKeys(c.catalog.GetQueries()) {
		if query := c.catalog.GetQueries()[id]; matches(query) {
			queries = append(queries, query)
		}
	}
	return queries
}
