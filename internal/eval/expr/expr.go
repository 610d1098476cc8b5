// Package expr builds typed expressions and evaluates them over column batches.
//
// The constructors, such as Binary, Cast and Call, hold all of SQL's type rules. They spell out
// implicit conversions, and an error from one is a user's mistake, without a position. An
// expression is immutable once built and may share parts with others.
//
// Compile turns an expression into a Program, which serves one goroutine.
package expr

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func build(op pb.Expr_Op, t *types.Type, args ...*pb.Expr) *pb.Expr {
	return &pb.Expr{Op: op, Type: t.Proto(), Arguments: args}
}

// TypeOf returns an expression's type. A lambda has that of its body.
func TypeOf(e *pb.Expr) *types.Type { return types.FromProto(e.GetType()) }

// Column refers to the input's column number index.
func Column(index int, t *types.Type) *pb.Expr {
	return &pb.Expr{Op: pb.Expr_OP_COLUMN, Type: t.Proto(), Index: int32(index)}
}

// Literal is a constant. A nil value is NULL, and a bare NULL has the type types.Null.
func Literal(value *pb.Value, t *types.Type) *pb.Expr {
	return &pb.Expr{Op: pb.Expr_OP_LITERAL, Type: t.Proto(), Literal: value}
}

// Parameter refers to a lambda's parameter.
func Parameter(name string, t *types.Type) *pb.Expr {
	return &pb.Expr{Op: pb.Expr_OP_PARAMETER, Type: t.Proto(), Name: name}
}

// Lambda is an argument for Call. Its parameters have the types that LambdaParameters gave.
func Lambda(params []*pb.Expr, body *pb.Expr) *pb.Expr {
	return build(pb.Expr_OP_LAMBDA, TypeOf(body), append(slices.Clone(params), body)...)
}

func isLiteral(e *pb.Expr) bool { return e.GetOp() == pb.Expr_OP_LITERAL }

// Walk visits e and then, if visit returns true, each of its arguments in the same way.
func Walk(e *pb.Expr, visit func(*pb.Expr) bool) {
	if e != nil && visit(e) {
		for _, arg := range e.Arguments {
			Walk(arg, visit)
		}
	}
}

// Rewrite replaces each part of e, arguments first, by what replace returns for it, which
// must have the same type. It leaves e as it is and shares the parts that did not change.
func Rewrite(e *pb.Expr, replace func(*pb.Expr) *pb.Expr) *pb.Expr {
	if e == nil {
		return nil
	}
	args := make([]*pb.Expr, len(e.Arguments))
	for i, arg := range e.Arguments {
		args[i] = Rewrite(arg, replace)
	}
	if !slices.Equal(args, e.Arguments) {
		e = WithArguments(e, args)
	}
	return replace(e)
}

// WithArguments returns a copy of e that has other arguments, of the same types.
func WithArguments(e *pb.Expr, args []*pb.Expr) *pb.Expr {
	return &pb.Expr{Op: e.Op, Type: e.Type, Arguments: args, Index: e.Index, Name: e.Name, Literal: e.Literal, Window: e.Window, Definition: e.Definition}
}
