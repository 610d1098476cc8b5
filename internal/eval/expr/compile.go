package expr

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// compiler makes the nodes of one frame.
type compiler struct {
	settings *pb.ExprSettings
	program  *Program
	// These are set under a lambda.
	outer   *compiler
	closure *closure
	params  []*pb.Expr
}

func (c *compiler) compile(e *pb.Expr) (node, error) {
	t := TypeOf(e)
	switch e.GetOp() {
	case pb.Expr_OP_COLUMN, pb.Expr_OP_PARAMETER:
		return c.reference(e)
	case pb.Expr_OP_LITERAL:
		value := vector.New(t)
		return &constant{value, newView(t)}, sqlvalue.FromProto(e.Literal, value, value.Grow(1))
	case pb.Expr_OP_CALL:
		return c.call(e)
	}
	args := make([]node, len(e.GetArguments()))
	for i, arg := range e.GetArguments() {
		var err error
		if args[i], err = c.compile(arg); err != nil {
			return nil, err
		}
		if isConstructor(e) {
			args[i] = c.guard(args[i])
		}
	}
	switch e.GetOp() {
	case pb.Expr_OP_AND, pb.Expr_OP_OR:
		return &junction{left: args[0], right: args[1], decisive: bit(e.Op == pb.Expr_OP_OR), out: vector.New(t)}, nil
	case pb.Expr_OP_CASE:
		return &choice{parts: args, budget: &c.program.budget, out: vector.New(t)}, nil
	case pb.Expr_OP_SIMPLE_CASE:
		return c.simpleCase(e, args), nil
	case pb.Expr_OP_FIELD:
		return &lookupNode{base: args[0], child: int(e.Index), find: findMember, result: newView(t)}, nil
	case pb.Expr_OP_SUBSCRIPT:
		if TypeOf(e.Arguments[0]).Kind == types.KindMap {
			return &lookupNode{base: args[0], key: args[1], child: 1, find: findEntry, result: newView(t)}, nil
		}
		return &lookupNode{base: args[0], key: args[1], find: findElement, result: newView(t)}, nil
	case pb.Expr_OP_WINDOW_END:
		return c.windowEnd(e.Window, args)
	case pb.Expr_OP_IN:
		return c.newIn(args), nil
	}
	kernel, nulls := c.operator(e)
	if kernel == nil {
		return nil, fmt.Errorf("the plan holds an unknown expression, %s", e.GetOp())
	}
	result := c.newApply(t, args, kernel, nulls)
	if e.Op == pb.Expr_OP_CAST {
		return c.guard(result), nil
	}
	return result, nil
}

func (c *compiler) operator(e *pb.Expr) (function.Kernel, nullRule) {
	if isConstructor(e) {
		return constructorKernel(e), nullIsSeen
	}
	if len(e.GetArguments()) == 0 {
		return nil, nullGivesNull
	}
	t, first, last := TypeOf(e), TypeOf(e.Arguments[0]), TypeOf(e.Arguments[len(e.Arguments)-1])
	switch e.Op {
	case pb.Expr_OP_CAST:
		if t == types.String && c.settings.GetNullCastsToText() {
			return function.AppendRows(appendText), nullIsSeen
		}
		return castKernel(first, t, true), nullGivesNull
	case pb.Expr_OP_TRY_CAST:
		return silently(castKernel(first, t, true)), nullGivesNull
	case pb.Expr_OP_COERCE:
		return castKernel(first, t, false), nullGivesNull
	case pb.Expr_OP_KEY:
		return keyKernel, nullGivesNull
	case pb.Expr_OP_NEGATE:
		return negateKernel(t), nullGivesNull
	case pb.Expr_OP_ADD, pb.Expr_OP_SUBTRACT, pb.Expr_OP_MULTIPLY, pb.Expr_OP_DIVIDE, pb.Expr_OP_MODULO:
		return arithmeticKernel(e.Op, first, last, t), nullGivesNull
	case pb.Expr_OP_EQUAL, pb.Expr_OP_NOT_EQUAL, pb.Expr_OP_LESS, pb.Expr_OP_LESS_EQUAL, pb.Expr_OP_GREATER, pb.Expr_OP_GREATER_EQUAL:
		return compareKernel(e.Op, first, last), nullGivesFalse
	case pb.Expr_OP_DISTINCT:
		return distinctKernel(first, last), nullIsSeen
	case pb.Expr_OP_IS_NULL:
		return isNullKernel, nullIsSeen
	case pb.Expr_OP_NOT:
		return notKernel, nullGivesNull
	case pb.Expr_OP_LIKE, pb.Expr_OP_ILIKE:
		return likeKernel(e.Name, e.Op == pb.Expr_OP_ILIKE), nullGivesNull
	default:
		return nil, nullGivesNull
	}
}

func (c *compiler) newApply(t *types.Type, args []node, kernel function.Kernel, nulls nullRule) *apply {
	a := &apply{args: args, kernel: kernel, nulls: nulls}
	a.call = function.Call{Args: make([]*vector.Vector, len(args)), Out: vector.New(t), OnError: a.fail, Budget: &c.program.budget}
	return a
}

// guard keeps a failure in n from failing the whole expression, unless the settings say otherwise.
func (c *compiler) guard(n node) node {
	if _, isConstant := n.(*constant); isConstant || c.settings.GetNestedErrorsFail() {
		return n
	}
	return guard{n}
}

// reference finds a column or a parameter among the frame's inputs.
func (c *compiler) reference(e *pb.Expr) (input, error) {
	if c.outer == nil {
		if e.Op == pb.Expr_OP_PARAMETER {
			return 0, fmt.Errorf("the parameter %s is outside its lambda", e.Name)
		}
		return input(e.Index), nil
	}
	if i := slices.IndexFunc(c.params, func(p *pb.Expr) bool { return p.Name == e.Name }); i >= 0 && e.Op == pb.Expr_OP_PARAMETER {
		return input(i), nil
	}
	source, err := c.outer.reference(e)
	i := slices.IndexFunc(c.closure.captures, func(captured capture) bool { return captured.source == source })
	if i < 0 {
		i = len(c.closure.captures)
		c.closure.captures = append(c.closure.captures, capture{source, newView(TypeOf(e))})
	}
	return input(len(c.params) + i), err
}

func (c *compiler) call(e *pb.Expr) (node, error) {
	site, err := resolve(e.Name, e.Definition, e.Arguments)
	if err != nil {
		return nil, err
	}
	site.Result, site.Settings = TypeOf(e), c.settings
	kernel, err := site.Kernel()
	if err != nil {
		return nil, fmt.Errorf("function %s: %w", e.Name, err)
	}
	c.program.slow = c.program.slow || site.MayBeSlow()
	result := c.newApply(site.Result, make([]node, len(e.Arguments)), kernel, nullGivesNull)
	if result.name = e.Name; site.Overload.SeesNulls {
		result.nulls = nullIsSeen
	}
	for i, arg := range e.Arguments {
		if arg.Op == pb.Expr_OP_LAMBDA {
			err = c.lambda(arg, result)
		} else if result.args[i], err = c.compile(arg); isCall(arg) {
			result.args[i] = c.guard(result.args[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

// isCall looks through an implicit conversion, which the user did not write.
func isCall(e *pb.Expr) bool {
	return e.Op == pb.Expr_OP_CALL || e.Op == pb.Expr_OP_COERCE && isCall(e.Arguments[0])
}

func (c *compiler) lambda(e *pb.Expr, caller *apply) (err error) {
	last := len(e.Arguments) - 1
	lambda := &closure{caller: caller, nulls: vector.New(TypeOf(e.Arguments[last]))}
	lambda.frame.report = lambda.report
	inner := &compiler{settings: c.settings, program: c.program, outer: c, closure: lambda, params: e.Arguments[:last]}
	lambda.body, err = inner.compile(e.Arguments[last])
	caller.call.Lambdas = append(caller.call.Lambdas, lambda.run)
	return err
}
