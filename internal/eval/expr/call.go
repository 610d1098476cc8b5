package expr

import (
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/internal/eval/function/user"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var kindPhrases = map[function.Kind]string{
	function.KindScalar: "a scalar", function.KindAggregate: "an aggregate", function.KindTable: "a table",
}

func lookup(name string) (*function.Function, error) {
	if f := builtin.Table().Lookup(name); f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("there is no function called %s", name)
}

// Call builds a call of a scalar function.
func Call(name string, args []*pb.Expr) (*pb.Expr, error) {
	return call(function.KindScalar, name, args)
}

// TableCall builds a call of a table function. It is an ARRAY, whose elements become rows.
func TableCall(name string, args []*pb.Expr) (*pb.Expr, error) {
	return call(function.KindTable, name, args)
}

// UserCall builds a call of a WebAssembly function that is no aggregate. The arguments must have the declared types.
func UserCall(definition *pb.Function, args []*pb.Expr) *pb.Expr {
	e := build(pb.Expr_OP_CALL, function.CallType(definition), lists.Map(args, Fold)...)
	e.Name, e.Definition = definition.Name, definition
	return e
}

// resolve finds the built-in function of a name, unless the call has a user's definition.
func resolve(name string, definition *pb.Function, args []*pb.Expr) (*function.Site, error) {
	if definition != nil {
		return user.Function(definition).Resolve(args)
	}
	f, err := lookup(name)
	if err != nil {
		return nil, err
	}
	return f.Resolve(args)
}

// LambdaParameters returns the parameter types for a lambda that follows the earlier arguments of a call.
func LambdaParameters(name string, earlier []*pb.Expr, arity int) ([]*types.Type, error) {
	f, err := lookup(name)
	if err != nil {
		return nil, err
	}
	return f.LambdaParameters(earlier, arity)
}

func call(kind function.Kind, name string, args []*pb.Expr) (*pb.Expr, error) {
	f, err := lookup(name)
	if err != nil {
		return nil, err
	}
	if f.Kind != kind {
		return nil, fmt.Errorf("%s is %s function, but %s function is needed here", f.Name, kindPhrases[f.Kind], kindPhrases[kind])
	}
	converted := make([]*pb.Expr, len(args))
	for i, arg := range args {
		converted[i] = Fold(arg)
	}
	site, err := f.Resolve(converted)
	if err != nil {
		return nil, err
	}
	for i, arg := range converted {
		if arg.Op != pb.Expr_OP_LAMBDA {
			converted[i] = implicit(arg, site.Args[i].Type)
		}
	}
	// Prepare it once, as it will run, so that a bad constant refuses the statement.
	if site, err = f.Resolve(converted); err != nil {
		return nil, err
	}
	if kind == function.KindAggregate {
		_, err = site.Accumulator()
	} else {
		_, err = site.Kernel()
	}
	if err != nil {
		return nil, fmt.Errorf("function %s: %w", f.Name, err)
	}
	e := build(pb.Expr_OP_CALL, site.Result, converted...)
	e.Name = f.Name
	return e, nil
}
