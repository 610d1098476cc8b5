package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// firstCall returns the first call of a kind of function in the expressions, some of which may be nil.
func firstCall(exprs []syntax.Expr, kind function.Kind) (first *syntax.Call) {
	for _, e := range exprs {
		syntax.Walk(e, func(e syntax.Expr) bool {
			if call, ok := e.(*syntax.Call); ok && first == nil {
				if f := builtin.Table().Lookup(call.Name.Value); f != nil && f.Kind == kind {
					first = call
				}
			}
			return first == nil
		})
	}
	return first
}

func (c *context) call(call *syntax.Call) (*pb.Expr, error) {
	f := builtin.Table().Lookup(call.Name.Value)
	switch {
	case f == nil:
		var known []string
		for _, f := range builtin.Table().All() {
			known = append(known, f.Name)
		}
		return nil, syntax.Errorf(call.Name, "unknown function %s", call.Name.Value).
			Suggest("SHOW FUNCTIONS lists them all").SuggestNearest(call.Name.Value, known)
	case f.Kind == function.KindAggregate:
		return c.aggregateCall(call)
	case call.AggregateClause() != "":
		return nil, syntax.Errorf(call, "%s is not an aggregate function, so it cannot have %s", f.Name, call.AggregateClause())
	case f.Kind == function.KindTable:
		return c.tableCall(call)
	}
	args, err := c.arguments(call)
	if err != nil {
		return nil, err
	}
	return expr.Call(f.Name, args)
}

// tableCall adds a table function to the query, and returns the column of its rows.
func (c *context) tableCall(call *syntax.Call) (*pb.Expr, error) {
	name := call.Name.Value
	if c.inside != nil {
		return nil, syntax.Errorf(call, "the table function %s cannot be inside %s: table functions do not nest", name, c.inside.Name.Value).
			Suggest("make a stream with the inner one, and apply the outer one to that")
	}
	if c.explode == nil {
		return nil, syntax.Errorf(call, "the table function %s cannot be in %s", name, c.clause).Suggest("table functions go in SELECT")
	}
	args, err := c.within(call).arguments(call)
	if err != nil {
		return nil, err
	}
	array, err := expr.TableCall(name, args)
	if err != nil {
		return nil, err
	}
	element := c.newColumn(name, expr.TypeOf(array).Elem)
	c.explode.Arrays, c.explode.Elements = append(c.explode.Arrays, array), append(c.explode.Elements, element)
	return element.Ref(), nil
}

func (c *context) arguments(call *syntax.Call) ([]*pb.Expr, error) {
	args := make([]*pb.Expr, len(call.Args))
	for i, argument := range call.Args {
		var err error
		if lambda, ok := argument.(*syntax.Lambda); ok {
			args[i], err = c.lambda(call, args[:i], lambda)
		} else if unit := timeUnit(call, i); unit != "" {
			args[i] = stringLiteral(unit)
		} else {
			args[i], err = c.bind(argument)
		}
		if err != nil {
			return nil, err
		}
	}
	return args, nil
}

// timeUnit returns the unit that a call's argument is, if its function takes one there.
// Elsewhere a word such as DAY is a column.
func timeUnit(call *syntax.Call, position int) string {
	takesUnit := slices.ContainsFunc(builtin.Table().Lookup(call.Name.Value).Overloads, func(o function.Overload) bool {
		return position < len(o.Params) && o.Params[position].Type.String() == "UNIT"
	})
	switch argument := call.Args[position].(type) {
	case *syntax.TimeUnit:
		if takesUnit {
			return argument.Unit
		}
	case *syntax.ColumnRef:
		if unit, _ := syntax.UnitOf(argument.Name); takesUnit && argument.Source == "" {
			return unit
		}
	}
	return ""
}

func (c *context) lambda(call *syntax.Call, earlier []*pb.Expr, lambda *syntax.Lambda) (*pb.Expr, error) {
	if c.options.NoLambdas {
		return nil, switchedOff(lambda, "the use of lambdas", "ksql.lambdas.enabled")
	}
	parameterTypes, err := expr.LambdaParameters(call.Name.Value, earlier, len(lambda.Params))
	if err != nil {
		return nil, mistake(lambda, err)
	}
	body := *c
	body.parameters = slices.Clone(c.parameters)
	for i, name := range lambda.Params {
		if body.lambdaParameter(&syntax.ColumnRef{Name: name.Value}) != nil {
			return nil, syntax.Errorf(name, "a lambda parameter called %s is already in use here", name.Value).Suggest("choose another name")
		}
		body.parameters = append(body.parameters, expr.Parameter(name.Value, parameterTypes[i]))
	}
	result, err := body.bind(lambda.Body)
	if err != nil {
		return nil, err
	}
	return expr.Lambda(body.parameters[len(c.parameters):], result), nil
}
