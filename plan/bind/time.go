package bind

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ROWTIME and the bounds of windows are BIGINTs of epoch milliseconds. This file lets them stand where a TIMESTAMP is needed.

func isTimeColumn(e syntax.Expr) bool {
	ref, ok := e.(*syntax.ColumnRef)
	return ok && (ref.Name == rowTime || isBound(ref.Name))
}

func isInstant(e *pb.Expr) bool {
	t := expr.TypeOf(e)
	return t == types.Timestamp || t == types.Date
}

// asTimestamp converts a time column or a DATE, and returns anything else as it is.
func asTimestamp(written syntax.Expr, e *pb.Expr) (*pb.Expr, error) {
	switch t := expr.TypeOf(e); {
	case t == types.BigInt && isTimeColumn(written):
		return expr.Call("FROM_UNIXTIME", []*pb.Expr{e})
	case t == types.Date:
		return expr.Coerce(e, types.Timestamp)
	}
	return e, nil
}

// asTimestamps returns a copy of the operands with asTimestamp applied to each.
func asTimestamps(written []syntax.Expr, operands []*pb.Expr) (converted []*pb.Expr, err error) {
	converted = make([]*pb.Expr, len(operands))
	for i := 0; i < len(operands) && err == nil; i++ {
		converted[i], err = asTimestamp(written[i], operands[i])
	}
	return converted, err
}

// alignTimes gives one type to a time column and the times that it is compared with. Constants become
// milliseconds, so that a pull query can tell which windows to read.
func alignTimes(written []syntax.Expr, operands []*pb.Expr) ([]*pb.Expr, error) {
	if !slices.ContainsFunc(written, isTimeColumn) {
		return operands, nil
	}
	inMillis := slices.Clone(operands)
	for i, operand := range operands {
		if isInstant(operand) {
			if operand = expr.Fold(operand); operand.Op != pb.Expr_OP_LITERAL || sqlvalue.IsNull(operand.Literal) {
				return asTimestamps(written, operands)
			}
		} else if _, text := operand.GetLiteral().GetKind().(*pb.Value_String_); !text {
			continue
		}
		value := operand.Literal
		millis, err := sqlvalue.ParseTimestamp([]byte(value.GetString_() + value.GetDate() + value.GetTimestamp()))
		if err != nil {
			return nil, syntax.Errorf(written[i], "%w", err).Suggest("write epoch milliseconds, or a time such as '2031-04-05T06:07:08'")
		}
		inMillis[i] = bigintLiteral(millis)
	}
	return inMillis, nil
}

// clockNames are the functions that need no parentheses.
var clockNames = []string{"CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "LOCALTIMESTAMP"}

// readsClock reports whether a name is such a function's. They are not reserved, so a column comes first.
func (c *context) readsClock(ref *syntax.ColumnRef) bool {
	return ref.Source == "" && slices.Contains(clockNames, ref.Name) && len(c.scope.named(ref.Name)) == 0
}

// extractSource binds the second argument of EXTRACT or DATE_PART, which for EPOCH may be an interval.
func (c *context) extractSource(field *pb.Expr, source syntax.Expr) (*pb.Expr, error) {
	q, err := c.quantity(source)
	if err != nil || !q.isInterval() {
		return q.value, err
	}
	if !strings.EqualFold(field.GetLiteral().GetString_(), "EPOCH") {
		return nil, syntax.Errorf(source, "only EPOCH can be extracted from an interval").Suggest("count other units with TIMESTAMPDIFF(unit, from, to)")
	}
	millis, err := q.length()
	if err != nil {
		return nil, mistake(source, err)
	}
	return expr.Call("FROM_UNIXTIME", []*pb.Expr{millis})
}

// cast binds CAST, TRY_CAST and a literal such as DATE '2031-04-05'.
func (c *context) cast(e *syntax.Cast, x *pb.Expr) (*pb.Expr, error) {
	t, err := castType(e.Type, expr.TypeOf(x), c.catalog)
	if err == nil && t.IsTemporal() && isTimeColumn(e.X) {
		x, err = asTimestamp(e.X, x)
	}
	switch {
	case err != nil:
		return nil, err
	case e.Kind == syntax.TryCast:
		return expr.TryCast(x, t)
	case e.Kind == syntax.TypedLiteral:
		return expr.Coerce(x, t)
	}
	return expr.Cast(x, t)
}
