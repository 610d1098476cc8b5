package bind

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Constant binds an expression that reads no columns, such as a value of INSERT.
func Constant(e syntax.Expr, catalog *pb.Catalog, options Options) (*pb.Expr, error) {
	return newBinder(catalog, options).in(&scope{}, "a constant").bind(e)
}

// context is the place in a query where an expression stands, which decides what it may use.
type context struct {
	*binder
	scope  *scope
	clause string
	// grouping and explode collect the calls of aggregate and table functions, where those are allowed.
	grouping *grouping
	explode  *logical.Explode
	// inside is the aggregate or table function whose argument this is.
	inside *syntax.Call
	// windowed is set in a query with a WINDOW clause, and bounds where it may read that window's bounds.
	windowed bool
	bounds   []logical.Column
	// aliases are the items of the result that a bare name stands for.
	aliases map[string]*pb.Expr
	// parameters are those of the enclosing lambdas, innermost last.
	parameters []*pb.Expr
	// inlining is set in the body of a user's function.
	inlining *inlining
}

func (b *binder) in(sc *scope, clause string) *context {
	return &context{binder: b, scope: sc, clause: clause}
}

// within returns the context for the arguments of an aggregate or table function.
func (c *context) within(call *syntax.Call) *context {
	if call.Over != nil { // It reads the groups, so its arguments may have aggregates.
		return new(*c)
	}
	return &context{binder: c.binder, scope: c.scope, clause: c.clause, inside: call, inlining: c.inlining, windowed: c.windowed}
}

// mistake places an error of package expr, unless it has a place already.
func mistake(at syntax.Node, err error) error {
	if _, placed := errors.AsType[*syntax.Error](err); placed {
		return err
	}
	return syntax.Errorf(at, "%w", err)
}

func (c *context) bind(e syntax.Expr) (*pb.Expr, error) {
	bound, err := c.build(e)
	if err != nil {
		return nil, mistake(e, err)
	}
	return bound, nil
}

func (c *context) bindAll(written []syntax.Expr) ([]*pb.Expr, error) {
	exprs := make([]*pb.Expr, len(written))
	for i, e := range written {
		var err error
		if exprs[i], err = c.bind(e); err != nil {
			return nil, err
		}
	}
	return exprs, nil
}

func (c *context) build(e syntax.Expr) (*pb.Expr, error) {
	if bound := c.bound[e]; bound != nil {
		return bound, nil
	}
	switch e := e.(type) {
	case *syntax.SubqueryTest:
		return nil, syntax.Errorf(e, "a test of a subquery cannot be here in %s", c.clause).Suggest("put it in WHERE or SELECT, if need be of a query around this one")
	case *syntax.Literal:
		return literal(e)
	case *syntax.Parameter:
		return c.parameter(e)
	case *syntax.ColumnRef:
		return c.column(e)
	case *syntax.Call:
		return c.call(e)
	case *syntax.TimeUnit:
		return nil, syntax.Errorf(e, "the time unit %s can only be an argument of a function such as TIMESTAMPADD", e.Unit)
	case *syntax.Lambda:
		return nil, syntax.Errorf(e, "a lambda can only be an argument of a function such as TRANSFORM")
	}
	if isArithmetic(e) {
		return c.arithmetic(e)
	}
	operands, err := c.operands(e)
	if err != nil {
		return nil, err
	}
	c.inferOperands(e, operands)
	return c.combine(e, operands)
}

// operands binds the expressions directly inside e.
func (c *context) operands(e syntax.Expr) ([]*pb.Expr, error) {
	switch e := e.(type) {
	case *syntax.Between, *syntax.In:
		return c.compared(e)
	case *syntax.Binary:
		if isComparison(e.Op) {
			return c.compared(e)
		}
	}
	return c.bindAll(syntax.Children(e))
}

var operators = map[syntax.Operator]pb.Expr_Op{
	syntax.Plus: pb.Expr_OP_ADD, syntax.Minus: pb.Expr_OP_SUBTRACT, syntax.Times: pb.Expr_OP_MULTIPLY,
	syntax.Divide: pb.Expr_OP_DIVIDE, syntax.Modulo: pb.Expr_OP_MODULO, syntax.And: pb.Expr_OP_AND, syntax.Or: pb.Expr_OP_OR, syntax.Not: pb.Expr_OP_NOT,
	syntax.Equal: pb.Expr_OP_EQUAL, syntax.NotEqual: pb.Expr_OP_NOT_EQUAL,
	syntax.Less: pb.Expr_OP_LESS, syntax.LessOrEqual: pb.Expr_OP_LESS_EQUAL,
	syntax.Greater: pb.Expr_OP_GREATER, syntax.GreaterOrEqual: pb.Expr_OP_GREATER_EQUAL,
	syntax.Distinct: pb.Expr_OP_DISTINCT, syntax.NotDistinct: pb.Expr_OP_DISTINCT,
}

func isComparison(op syntax.Operator) bool {
	return operators[op] >= pb.Expr_OP_EQUAL && operators[op] <= pb.Expr_OP_DISTINCT
}

// combine builds e from its operands, which are in the order of syntax.Children.
func (c *context) combine(e syntax.Expr, x []*pb.Expr) (*pb.Expr, error) {
	switch e := e.(type) {
	case *syntax.Unary:
		if e.Op == syntax.Minus {
			return expr.Unary(pb.Expr_OP_NEGATE, x[0])
		}
		return expr.Unary(operators[e.Op], x[0])
	case *syntax.Binary:
		if e.Op == syntax.Concat {
			return expr.Call("CONCAT", x)
		}
		return negated(e.Op == syntax.NotDistinct)(expr.Binary(operators[e.Op], x[0], x[1]))
	case *syntax.IsNull:
		return negated(e.Not)(expr.Unary(pb.Expr_OP_IS_NULL, x[0]))
	case *syntax.Between:
		if err := c.repeat(x[0], 1); err != nil {
			return nil, err
		}
		return negated(e.Not)(expr.Between(x[0], x[1], x[2]))
	case *syntax.In:
		return negated(e.Not)(expr.In(x[0], x[1:]))
	case *syntax.Like:
		if e.IgnoreCase {
			return negated(e.Not)(expr.ILike(x[0], x[1], e.Escape))
		}
		return negated(e.Not)(expr.Like(x[0], x[1], e.Escape))
	case *syntax.Cast:
		return c.cast(e, x[0])
	case *syntax.Case:
		var otherwise *pb.Expr
		if e.Else != nil {
			otherwise = x[len(x)-1]
		}
		if e.Operand != nil {
			values, results := unzip(x[1:])
			return expr.SimpleCase(x[0], values, results, otherwise)
		}
		conditions, results := unzip(x)
		return expr.Case(conditions, results, otherwise)
	case *syntax.Array:
		return expr.Array(x)
	case *syntax.Map:
		return expr.Map(unzip(x))
	case *syntax.Struct:
		names := make([]string, len(e.Fields))
		for i, f := range e.Fields {
			names[i] = f.Name.Value
		}
		return expr.Struct(names, x)
	case *syntax.Subscript:
		return expr.Subscript(x[0], x[1])
	case *syntax.Field:
		member, err := expr.Field(x[0], e.Name.Value)
		if err != nil {
			return nil, mistake(e.Name, err)
		}
		return member, nil
	default:
		panic(fmt.Sprintf("bind: no rule for %T", e))
	}
}

// unzip splits a list of pairs. It leaves out an odd last element.
func unzip(pairs []*pb.Expr) (firsts, seconds []*pb.Expr) {
	for i := 0; i+1 < len(pairs); i += 2 {
		firsts, seconds = append(firsts, pairs[i]), append(seconds, pairs[i+1])
	}
	return firsts, seconds
}

// repeat counts further uses of an expression that was written once. Nested, they would multiply.
func (b *binder) repeat(e *pb.Expr, times int) error {
	expr.Walk(e, func(*pb.Expr) bool {
		b.repeated += times
		return b.repeated <= limits.RepeatedTerms
	})
	if b.repeated > limits.RepeatedTerms {
		return fmt.Errorf("BETWEEN, FILTER, aliases and ->* repeat their operands, which here adds more than the limit of %d terms", limits.RepeatedTerms)
	}
	return nil
}

// negated returns a function that puts NOT before a predicate, if not is set.
func negated(not bool) func(*pb.Expr, error) (*pb.Expr, error) {
	return func(e *pb.Expr, err error) (*pb.Expr, error) {
		if err != nil || !not {
			return e, err
		}
		return expr.Unary(pb.Expr_OP_NOT, e)
	}
}

func (c *context) column(ref *syntax.ColumnRef) (*pb.Expr, error) {
	if parameter := c.lambdaParameter(ref); parameter != nil {
		return parameter, nil
	}
	if c.inlining != nil {
		return c.argument(ref)
	}
	if item := c.aliases[ref.Name]; item != nil && ref.Source == "" {
		return item, c.repeat(item, 1)
	}
	if item := c.overs.aliased(ref); item != nil {
		return c.bind(item)
	}
	if c.windowed && isBound(ref.Name) {
		return c.windowBound(ref)
	}
	if c.readsClock(ref) {
		return expr.Call(ref.Name, nil)
	}
	f, err := c.scope.resolve(ref, c.clause)
	if err != nil {
		return nil, err
	}
	if c.options.Kind == Pull && (f.name == rowPartition || f.name == rowOffset) && f.owner.stored != nil {
		return nil, notStored(ref, f)
	}
	e := f.column.Ref()
	c.written[e] = ref
	return e, nil
}

func (c *context) lambdaParameter(ref *syntax.ColumnRef) *pb.Expr {
	for _, parameter := range slices.Backward(c.parameters) {
		if ref.Source == "" && parameter.Name == c.inlining.local(ref.Name) {
			return parameter
		}
	}
	return nil
}

// windowBound reads a bound of the query's own window, which a row has only once it is aggregated.
func (c *context) windowBound(ref *syntax.ColumnRef) (*pb.Expr, error) {
	if c.bounds == nil {
		return nil, syntax.Errorf(ref, "in a windowed aggregate, %s can only be in SELECT, outside aggregate functions", ref.Name).
			Suggest("rows are grouped by window already; filter them by ROWTIME, or filter the result in another query")
	}
	if ref.Source != "" {
		if _, err := c.scope.input(ref.Source, ref); err != nil {
			return nil, err
		}
	}
	if ref.Name == windowStart {
		return c.bounds[0].Ref(), nil
	}
	return c.bounds[1].Ref(), nil
}
