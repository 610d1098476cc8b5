package bind

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// This file binds the calls of users' functions. One in SQL is inlined: its body is bound in the
// call's place, with the arguments for its parameters, so later stages and workers never see it.

// IsBuiltIn reports whether a call of the name has a meaning without CREATE FUNCTION.
func IsBuiltIn(name string) bool {
	return builtin.Table().Lookup(name) != nil || needsOver(name) || syntax.IsForm(name)
}

// Function checks the body of a SQL function. It returns the user's functions that this calls, each after those that it calls.
func Function(definition *pb.Function, body syntax.Expr, catalog *pb.Catalog) ([]*pb.Function, error) {
	b := newBinder(catalog, Options{})
	args := lists.Map(definition.Parameters, func(p *pb.Field) *pb.Expr { return b.newColumn(p.Name, types.FromProto(p.Type)).Ref() })
	_, err := b.functionBody(&inlining{definition: definition, args: args}, body)
	return b.called, err
}

// inlining is a call whose function's body is being bound.
type inlining struct {
	definition *pb.Function
	args       []*pb.Expr
	// caller is set if the call is itself in a body.
	caller *inlining
}

// local names a lambda's parameter in the body, so that it cannot capture one that an argument reads. The receiver may be nil.
func (in *inlining) local(name string) string {
	if in == nil {
		return name
	}
	return in.definition.Name + "." + name
}

// userCall binds a call of a scalar or table function.
func (c *context) userCall(call *syntax.Call, definition *pb.Function) (*pb.Expr, error) {
	args, err := c.userArguments(call, definition)
	if err != nil {
		return nil, err
	}
	if definition.Module != "" {
		c.noteCall(definition)
		return expr.UserCall(definition, args), nil
	}
	e, err := c.inline(definition, args)
	if inner, ok := errors.AsType[*syntax.Error](err); ok && c.inlining == nil {
		// Its place is in the function's text, which the user does not have before them.
		placed := syntax.Errorf(call, "in the function %s, %s", definition.Name, inner.Message)
		placed.Suggestion = inner.Suggestion
		return nil, placed
	}
	c.noteCall(definition)
	return e, err
}

func (b *binder) noteCall(definition *pb.Function) {
	if !slices.Contains(b.called, definition) {
		b.called = append(b.called, definition)
	}
}

// userArguments binds a call's arguments, and converts them to the declared types as INSERT does.
func (c *context) userArguments(call *syntax.Call, definition *pb.Function) ([]*pb.Expr, error) {
	if len(call.Args) != len(definition.Parameters) {
		return nil, syntax.Errorf(call, "wrong number of arguments: the function is %s%s", definition.Name, c.functions.Lookup(definition.Name).Overloads[0])
	}
	for i, parameter := range definition.Parameters {
		c.options.Expect(call.Args[i], types.FromProto(parameter.Type))
	}
	args, err := c.bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	for i, parameter := range definition.Parameters {
		t := types.FromProto(parameter.Type)
		if t == types.Timestamp {
			args[i], err = asTimestamp(call.Args[i], args[i])
		}
		if err == nil && !expr.TypeOf(args[i]).Equal(t) {
			args[i], err = expr.Coerce(args[i], t)
		}
		if err != nil {
			return nil, syntax.Errorf(call.Args[i], "the argument %s of %s: %w", parameter.Name, definition.Name, err).Suggest("add a CAST")
		}
	}
	return args, nil
}

func (c *context) inline(definition *pb.Function, args []*pb.Expr) (*pb.Expr, error) {
	for open, depth := c.inlining, 1; open != nil; open, depth = open.caller, depth+1 {
		if open.definition.Name == definition.Name {
			return nil, fmt.Errorf("the function %s would call itself", definition.Name)
		}
		if depth == limits.FunctionDepth {
			return nil, fmt.Errorf("functions call one another beyond the limit of %d levels", limits.FunctionDepth)
		}
	}
	body, err := syntax.ParseExpr(definition.Body)
	if err != nil {
		return nil, err
	}
	// An argument such as UUID() must have one value however often the body reads it, so a lambda takes it.
	in := &inlining{definition: definition, args: slices.Clone(args), caller: c.inlining}
	for i, arg := range args {
		if expr.Volatile(arg) {
			in.args[i] = expr.Parameter(fmt.Sprintf("%s#%d", definition.Name, i+1), expr.TypeOf(arg))
		}
	}
	e, err := c.functionBody(in, body)
	for i := 0; i < len(args) && err == nil; i++ {
		if in.args[i] != args[i] {
			e, err = let(in.args[i], args[i], e)
		}
	}
	if err == nil && c.inlining == nil && depthOf(e) > limits.ExpressionDepth {
		return nil, fmt.Errorf("with its functions' bodies, the expression is nested beyond the limit of %d levels", limits.ExpressionDepth)
	}
	return e, err
}

// let builds TRANSFORM(ARRAY[value], parameter => body)[1].
func let(parameter, value, body *pb.Expr) (*pb.Expr, error) {
	values, err := expr.Array([]*pb.Expr{value})
	if err != nil {
		return nil, err
	}
	results, err := expr.Call("TRANSFORM", []*pb.Expr{values, expr.Lambda([]*pb.Expr{parameter}, body)})
	if err != nil {
		return nil, err
	}
	return expr.Subscript(results, expr.Literal(&pb.Value{Kind: &pb.Value_Integer{Integer: 1}}, types.Int))
}

func depthOf(e *pb.Expr) (depth int) {
	for _, arg := range e.Arguments {
		depth = max(depth, depthOf(arg))
	}
	return depth + 1
}

// functionBody binds a body, and converts it to the declared type. Only a DECIMAL is rounded.
func (b *binder) functionBody(in *inlining, body syntax.Expr) (*pb.Expr, error) {
	syntax.Walk(body, func(syntax.Expr) bool {
		b.inlinedTerms++
		return true
	})
	if b.inlinedTerms > limits.InlinedTerms {
		return nil, mistake(body, errTooMuchInlined)
	}
	c := b.in(&scope{}, "a function's body")
	c.inlining = in
	e, err := c.bind(body)
	if err != nil {
		return nil, err
	}
	switch has, want := expr.TypeOf(e), function.CallType(in.definition); {
	case has.Equal(want):
		return e, nil
	case has.IsNumber() && want.Kind == types.KindDecimal:
		return expr.Cast(e, want)
	default:
		if e, err = expr.Coerce(e, want); err != nil {
			return nil, syntax.Errorf(body, "the result of %s: %w", in.definition.Name, err).Suggest("add a CAST, or change the type after RETURNS")
		}
		return e, nil
	}
}

var errTooMuchInlined = fmt.Errorf("the bodies of functions add more than the limit of %d terms to the statement", limits.InlinedTerms)

// argument binds a name in a function's body.
func (c *context) argument(ref *syntax.ColumnRef) (*pb.Expr, error) {
	definition := c.inlining.definition
	names := lists.Map(definition.Parameters, (*pb.Field).GetName)
	i := slices.Index(names, ref.Name)
	switch {
	case i < 0 && c.readsClock(ref):
		return expr.Call(ref.Name, nil)
	case i < 0 || ref.Source != "" && ref.Source != definition.Name:
		return nil, syntax.Errorf(ref, "%s is not a parameter of %s", syntax.Format(ref), definition.Name).
			Suggest("a function sees no columns: pass the value as an argument").SuggestNearest(ref.Name, names)
	}
	expr.Walk(c.inlining.args[i], func(*pb.Expr) bool {
		c.inlinedTerms++
		return c.inlinedTerms <= limits.InlinedTerms
	})
	if c.inlinedTerms > limits.InlinedTerms {
		return nil, errTooMuchInlined
	}
	return c.inlining.args[i], nil
}
