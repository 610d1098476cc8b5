package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// firstCall returns the first call of a kind of function in the expressions, some of which may be nil.
func (b *binder) firstCall(exprs []syntax.Expr, kind function.Kind) (first *syntax.Call) {
	for _, e := range exprs {
		syntax.Walk(e, func(e syntax.Expr) bool {
			if call, ok := e.(*syntax.Call); ok && first == nil && call.Over == nil {
				if f := b.functions.Lookup(call.Name.Value); f != nil && f.Kind == kind {
					first = call
				}
			}
			return first == nil
		})
	}
	return first
}

func (c *context) call(call *syntax.Call) (*pb.Expr, error) {
	f := c.functions.Lookup(call.Name.Value)
	switch {
	case call.Over != nil || f == nil && needsOver(call.Name.Value):
		return c.overCall(call)
	case f == nil && otherSpellings[call.Name.Value] != "":
		return nil, syntax.Errorf(call.Name, "unknown function %s", call.Name.Value).Of(pb.SqlError_KIND_UNKNOWN_FUNCTION).Suggest("%s", otherSpellings[call.Name.Value])
	case f == nil:
		return nil, syntax.Errorf(call.Name, "unknown function %s", call.Name.Value).Of(pb.SqlError_KIND_UNKNOWN_FUNCTION).
			Suggest("SHOW FUNCTIONS lists them all").SuggestNearest(call.Name.Value, c.functions.Names())
	case f.Kind == function.KindAggregate:
		return c.aggregateCall(call)
	case call.AggregateClause() != "":
		return nil, syntax.Errorf(call, "%s is not an aggregate function, so it cannot have %s", f.Name, call.AggregateClause())
	case f.Kind == function.KindTable:
		return c.tableCall(call)
	case f.Definition != nil:
		return c.userCall(call, f.Definition)
	}
	args, err := c.arguments(call)
	if err != nil {
		return nil, err
	}
	c.inferArguments(f, call, args)
	if args, err = fitArguments(f, call, args); err != nil {
		return nil, err
	}
	return expr.Call(f.Name, args)
}

// choosing lists the functions that give one of their arguments, and so take numbers of mixed types as CASE does.
var choosing = []string{"COALESCE", "IFNULL", "GREATEST", "LEAST"}

// fitArguments converts times or numbers, if that makes a function accept arguments that it otherwise would not.
func fitArguments(f *function.Function, call *syntax.Call, args []*pb.Expr) ([]*pb.Expr, error) {
	if _, err := f.Resolve(args); err == nil {
		return args, nil
	}
	converted, err := asTimestamps(call.Args, args)
	if err != nil {
		return nil, err
	}
	candidates := [][]*pb.Expr{converted}
	if slices.Contains(choosing, f.Name) {
		candidates = append(candidates, expr.WidenNumbers(args))
	}
	for _, candidate := range candidates {
		if _, err := f.Resolve(candidate); err == nil {
			return candidate, nil
		}
	}
	return args, nil
}

// otherSpellings has what to write for the functions of other databases that have no equal here.
var otherSpellings = map[string]string{
	"TO_CHAR":      "write FORMAT_TIMESTAMP(timestamp, pattern), with a pattern such as 'yyyy-MM-dd HH:mm'",
	"TO_TIMESTAMP": "write FROM_UNIXTIME(milliseconds), or PARSE_TIMESTAMP(text, pattern)",
	"TO_DATE":      "write PARSE_DATE(text, pattern), or CAST(x AS DATE)",
	"DATE":         "write x::DATE",
	"DATEDIFF":     "write TIMESTAMPDIFF(unit, from, to)",
	"AGE":          "write TIMESTAMPDIFF(unit, from, to)",
	"PROCTIME":     "order a stream by ROWTIME: without a GRACE_PERIOD, OVER takes each event as it arrives",
	"LISTAGG":      "write STRING_AGG(text, separator ORDER BY ...)",
	"ANY_VALUE":    "write MIN(value)",
	"BOOL_OR":      "write COUNT(*) FILTER (WHERE condition) > 0",
	"BOOL_AND":     "write COUNT(*) FILTER (WHERE condition IS FALSE) = 0",
	"STDDEV":       "write STDDEV_SAMP(value)",
	"VARIANCE":     "write VAR_SAMP(value)",
	"IF":           "write CASE WHEN condition THEN a ELSE b END",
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
	array, err := c.within(call).tableArray(call)
	if err != nil {
		return nil, err
	}
	element := c.newColumn(name, expr.TypeOf(array).Elem)
	c.explode.Arrays, c.explode.Elements = append(c.explode.Arrays, array), append(c.explode.Elements, element)
	return element.Ref(), nil
}

// tableArray binds a table function's call as the ARRAY of its rows.
func (c *context) tableArray(call *syntax.Call) (*pb.Expr, error) {
	if definition := c.functions[call.Name.Value]; definition != nil {
		return c.userCall(call, definition)
	}
	args, err := c.arguments(call)
	if err != nil {
		return nil, err
	}
	return expr.TableCall(call.Name.Value, args)
}

func (c *context) arguments(call *syntax.Call) ([]*pb.Expr, error) {
	args := make([]*pb.Expr, len(call.Args))
	for i, argument := range call.Args {
		var err error
		if lambda, ok := argument.(*syntax.Lambda); ok {
			args[i], err = c.lambda(call, args[:i], lambda)
		} else if unit := c.timeUnit(call, i); unit != "" {
			args[i] = stringLiteral(unit)
		} else if i == 1 && (call.Name.Value == "EXTRACT" || call.Name.Value == "DATE_PART") {
			args[i], err = c.extractSource(args[0], argument)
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
func (b *binder) timeUnit(call *syntax.Call, position int) string {
	takesUnit := slices.ContainsFunc(b.functions.Lookup(call.Name.Value).Overloads, func(o function.Overload) bool {
		return position < len(o.Params) && o.Params[position].Type.String() == "UNIT"
	})
	switch argument := call.Args[position].(type) {
	case *syntax.TimeUnit:
		if takesUnit {
			return argument.Unit
		}
	case *syntax.ColumnRef:
		if unit := syntax.CalendarUnit(argument.Name); takesUnit && unit != "" && argument.Source == "" {
			return unit + "S"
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
		body.parameters = append(body.parameters, expr.Parameter(c.inlining.local(name.Value), parameterTypes[i]))
	}
	result, err := body.bind(lambda.Body)
	if err != nil {
		return nil, err
	}
	return expr.Lambda(body.parameters[len(c.parameters):], result), nil
}
