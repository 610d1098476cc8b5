package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *compiler) createFunction(s *syntax.CreateFunction) (*Change, error) {
	name, existing := syntax.Format(s.Name), c.catalog.GetFunctions()[s.Name.Value]
	switch {
	case syntax.IsForm(s.Name.Value):
		return nil, syntax.Errorf(s.Name, "%s is part of SQL's grammar", name).Suggest("choose another name")
	case existing == nil && bind.IsBuiltIn(s.Name.Value) && !s.OrReplace:
		return nil, syntax.Errorf(s.Name, "%s is a built-in function", name).Suggest("choose another name, or write OR REPLACE to hide the built-in one")
	case existing != nil && s.IfNotExists:
		return nothingToDo("There is already a function %s", name), nil
	case existing != nil && !s.OrReplace:
		return nil, syntax.Errorf(s.Name, "function %s already exists", name).Suggest("write OR REPLACE, or choose another name: a function has one list of parameters")
	}
	function, err := c.declaredFunction(s)
	if err != nil {
		return nil, err
	}
	change := c.newChange()
	if s.Body != nil {
		err = c.setBody(function, s.Body)
	} else {
		err = c.setModule(function, s, change.Catalog)
	}
	switch {
	case err != nil:
		return nil, err
	case proto.Equal(function, existing):
		return unchanged("The definition of function %s is the same", name), nil
	}
	change.Catalog.PutFunctions = []*pb.Function{function}
	if change.Message, change.Effect = "Created function "+name, pb.Effect_EFFECT_CREATE; existing == nil {
		return change, c.hideBuiltIn(s, change)
	}
	change.Message, change.Effect = "Replaced function "+name, pb.Effect_EFFECT_IN_PLACE
	if callers := callingQueries(c.catalog, function.Name); len(callers) > 0 && !c.declaring {
		change.warn("the earlier definition stays in %s until CREATE OR REPLACE runs again there", counted("query", "queries", callers))
	}
	return change, nil
}

// hideBuiltIn lets a new function take the name of a built-in one, so that a script still runs on a release that
// has added that name. Nothing that exists may change its meaning by it.
func (c *compiler) hideBuiltIn(s *syntax.CreateFunction, change *Change) error {
	if !bind.IsBuiltIn(s.Name.Value) {
		return nil
	}
	var texts []string
	for _, function := range c.catalog.GetFunctions() {
		texts = append(texts, function.Body)
	}
	for _, view := range c.catalog.GetViews() {
		texts = append(texts, view.Query)
	}
	for _, query := range c.catalog.GetQueries() {
		texts = append(texts, query.Statement)
	}
	if slices.ContainsFunc(texts, func(sql string) bool { return syntax.Calls(sql, s.Name.Value) }) {
		return syntax.Errorf(s.Name, "%s is a built-in function that a query, view or function calls", s.Name.Value).Suggest("choose another name")
	}
	change.warn("this hides the built-in function %s", s.Name.Value)
	return nil
}

// declaredFunction returns a function's name, kind and types.
func (c *compiler) declaredFunction(s *syntax.CreateFunction) (*pb.Function, error) {
	result, err := bind.Type(s.Returns, c.catalog)
	if err != nil {
		return nil, err
	}
	function := &pb.Function{Name: s.Name.Value, Result: result.Proto()}
	if s.Aggregate {
		function.Kind = pb.Function_KIND_AGGREGATE
	} else if s.SetOf {
		function.Kind = pb.Function_KIND_TABLE
	}
	for _, parameter := range s.Parameters {
		if slices.ContainsFunc(function.Parameters, func(p *pb.Field) bool { return p.Name == parameter.Name.Value }) {
			return nil, syntax.Errorf(parameter.Name, "the function has two parameters named %s", syntax.Format(parameter.Name)).Suggest("rename one")
		}
		t, err := bind.Type(parameter.Type, c.catalog)
		if err != nil {
			return nil, err
		}
		function.Parameters = append(function.Parameters, &pb.Field{Name: parameter.Name.Value, Type: t.Proto()})
	}
	return function, nil
}

func (c *compiler) setBody(function *pb.Function, body syntax.Expr) error {
	if syntax.CountParameters(body) > 0 {
		return syntax.Errorf(body, "a function is stored as SQL, so it cannot have ? parameters").Suggest("write the values as literals")
	}
	function.Body = syntax.Format(body)
	_, err := bind.Function(function, body, c.catalog)
	return err
}

func (c *compiler) dropFunction(s *syntax.DropFunction) (*Change, error) {
	name := syntax.Format(s.Name)
	switch missing := c.catalog.GetFunctions()[s.Name.Value] == nil; {
	case missing && bind.IsBuiltIn(s.Name.Value):
		return nil, syntax.Errorf(s.Name, "%s is a built-in function, which cannot be dropped", name)
	case missing && s.IfExists:
		return nothingToDo("There is no function %s", name), nil
	case missing:
		return nil, suggestName(syntax.Errorf(s.Name, "there is no function named %s", name), s.Name.Value, sortedKeys(c.catalog.GetFunctions()))
	}
	if users := FunctionUsers(c.catalog, s.Name.Value); users != "" {
		return nil, syntax.Errorf(s.Name, "cannot drop function %s: it is used by %s", name, users).Suggest("drop, replace or terminate those first")
	}
	change := c.newChange()
	change.Catalog.DropFunctions, change.Message = []string{s.Name.Value}, "Dropped function "+name
	return change, nil
}

// keepFunctionsValid refuses a next catalog in which a function that works now would not.
func (c *compiler) keepFunctionsValid(at syntax.Statement, next *pb.Catalog) error {
	for _, name := range sortedKeys(next.Functions) {
		_, err := callees(next, name)
		if problem, broken := errors.AsType[*syntax.Error](err); broken {
			if _, err := callees(c.catalog, name); err == nil {
				return syntax.Errorf(at, "this would break the function %s: %s", syntax.QuoteName(name), problem.Message)
			}
		}
	}
	return nil
}

// callees returns the user's functions that one of the catalog's calls, directly or not.
func callees(catalog *pb.Catalog, name string) ([]*pb.Function, error) {
	function := catalog.GetFunctions()[name]
	if function.GetBody() == "" {
		return nil, nil
	}
	body, err := syntax.ParseExpr(function.Body)
	if err != nil {
		return nil, err
	}
	return bind.Function(function, body, catalog)
}

// FunctionsNeeded returns one of the catalog's functions after all those that it calls, in an order in which they can be created.
func FunctionsNeeded(catalog *pb.Catalog, name string) []*pb.Function {
	needed, _ := callees(catalog, name) // One that no longer binds is still listed.
	return append(needed, catalog.GetFunctions()[name])
}

// FunctionUsers says in words which functions, views and queries call a function. It is empty if none does.
func FunctionUsers(catalog *pb.Catalog, name string) string {
	functions := slices.DeleteFunc(sortedKeys(catalog.GetFunctions()), func(other string) bool {
		called, _ := callees(catalog, other)
		return !hasFunction(called, name)
	})
	views := slices.DeleteFunc(sortedKeys(catalog.GetViews()), func(view string) bool {
		shape, _ := bindView(catalog, catalog.Views[view])
		return shape == nil || !hasFunction(shape.Functions, name)
	})
	var users []string
	add := func(kind, kinds string, names []string) {
		if len(names) > 0 {
			users = append(users, counted(kind, kinds, names))
		}
	}
	add("the function", "the functions", functions)
	add("the view", "the views", views)
	add("the query", "the queries", callingQueries(catalog, name))
	return strings.Join(users, " and ")
}

func callingQueries(catalog *pb.Catalog, name string) []string {
	return slices.DeleteFunc(sortedKeys(catalog.GetQueries()), func(id string) bool {
		return !hasFunction(functionsOf(catalog.Queries[id]), name)
	})
}

// functionsOf returns the functions of a query and of the version that is to take its place.
func functionsOf(query *pb.Query) []*pb.Function {
	return slices.Concat(query.GetFunctions(), query.GetRebuild().GetNext().GetFunctions())
}

func hasFunction(functions []*pb.Function, name string) bool {
	return slices.ContainsFunc(functions, func(f *pb.Function) bool { return f.Name == name })
}

// FunctionStatement returns the SQL that defines a function.
func FunctionStatement(function *pb.Function) string {
	kind, result := "FUNCTION", types.FromProto(function.Result).String()
	switch function.Kind {
	case pb.Function_KIND_AGGREGATE:
		kind = "AGGREGATE FUNCTION"
	case pb.Function_KIND_TABLE:
		result = "SETOF " + result
	}
	parameters := lists.Map(function.Parameters, func(p *pb.Field) string { return syntax.QuoteName(p.Name) + " " + types.FromProto(p.Type).String() })
	source := "RETURN " + function.Body
	if function.Module != "" {
		source = "LANGUAGE WASM FROM " + syntax.QuoteString(ModuleFile(function.Module)) + " AS " + syntax.QuoteString(function.Symbol)
	}
	return fmt.Sprintf("CREATE OR REPLACE %s %s(%s) RETURNS %s %s;", kind, syntax.QuoteName(function.Name), strings.Join(parameters, ", "), result, source)
}
