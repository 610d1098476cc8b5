package expr

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// maxFoldedBytes keeps a short call with a huge result from swelling the stored plan.
const maxFoldedBytes = 64 << 10

// Fold replaces the constant parts of e by literals. A part that fails stays, to be reported for each row.
func Fold(e *pb.Expr) *pb.Expr {
	return Rewrite(e, func(e *pb.Expr) *pb.Expr {
		folded, _ := foldNode(e)
		return folded
	})
}

func evaluateOnce(e *pb.Expr) (*vector.Vector, error) {
	program, err := newProgram(e, nil)
	if err != nil {
		return nil, err
	}
	result := program.Eval(nil, 1, []int32{0}, func(_ int, failure error) { err = failure })
	return result, err
}

// foldNode returns e as a literal if its arguments are literals, and otherwise or with an error, e itself.
func foldNode(e *pb.Expr) (*pb.Expr, error) {
	if !foldable(e) {
		return e, nil
	}
	result, err := evaluateOnce(e)
	if err != nil || e.Op == pb.Expr_OP_CALL && len(rowcodec.AppendValue(nil, result, 0)) > maxFoldedBytes {
		return e, err
	}
	// A few values, such as a date in the year 10000, have no literal that reads back the same.
	value, back := sqlvalue.ToProto(result, 0), vector.New(result.Type)
	if sqlvalue.FromProto(value, back, back.Grow(1)) == nil && sqlvalue.Equal(result, 0, back, 0) {
		return Literal(value, TypeOf(e)), nil
	}
	return e, nil
}

func foldable(e *pb.Expr) bool {
	if slices.ContainsFunc(e.Arguments, func(arg *pb.Expr) bool { return !isLiteral(arg) }) {
		return false
	}
	switch e.Op {
	case pb.Expr_OP_LITERAL, pb.Expr_OP_COLUMN, pb.Expr_OP_PARAMETER, pb.Expr_OP_LAMBDA:
		return false
	case pb.Expr_OP_CALL:
		// Planning runs no user's code.
		f, err := lookup(e.Name)
		return err == nil && e.Definition == nil && f.Kind == function.KindScalar && !f.Volatile
	case pb.Expr_OP_CAST:
		// What NULL gives as a STRING depends on the query's settings.
		return TypeOf(e) != types.String || !sqlvalue.IsNull(e.Arguments[0].Literal)
	default:
		return true
	}
}

// Volatile reports whether e may give another result for the same row, as UUID() and the clock do.
// A volatile function is so only without arguments: UNIX_TIMESTAMP(t) merely converts.
func Volatile(e *pb.Expr) bool {
	if e.GetOp() == pb.Expr_OP_CALL && len(e.Arguments) == 0 && e.Definition == nil {
		f, err := lookup(e.Name)
		return err == nil && f.Volatile
	}
	return slices.ContainsFunc(e.GetArguments(), Volatile)
}

// ComputesVolatile reports whether a node filters by a volatile value or projects one.
func ComputesVolatile(n *pb.Node) bool {
	return Volatile(n.GetFilter().GetCondition()) || slices.ContainsFunc(n.GetProject().GetExpressions(), Volatile)
}
