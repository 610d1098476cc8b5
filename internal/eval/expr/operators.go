package expr

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Unary builds OP_NEGATE, OP_NOT or OP_IS_NULL; or, for OP_ADD, a leading plus.
func Unary(op pb.Expr_Op, x *pb.Expr) (*pb.Expr, error) {
	t := TypeOf(x)
	switch {
	case op == pb.Expr_OP_IS_NULL:
		return build(op, types.Boolean, x), nil
	case op == pb.Expr_OP_NOT:
		return logical(op, x)
	case !t.IsNumber():
		return nil, fmt.Errorf("a sign needs a number, not %s", t)
	case op == pb.Expr_OP_ADD:
		return x, nil
	default:
		return build(pb.Expr_OP_NEGATE, t, x), nil
	}
}

// Binary builds arithmetic, a comparison, OP_DISTINCT, OP_AND or OP_OR.
func Binary(op pb.Expr_Op, left, right *pb.Expr) (*pb.Expr, error) {
	switch {
	case op == pb.Expr_OP_AND || op == pb.Expr_OP_OR:
		return logical(op, left, right)
	case op >= pb.Expr_OP_ADD && op <= pb.Expr_OP_MODULO:
		return arithmetic(op, left, right)
	default:
		return comparison(op, left, right)
	}
}

func logical(op pb.Expr_Op, operands ...*pb.Expr) (*pb.Expr, error) {
	if err := requireAll(symbols[op], types.Boolean, operands); err != nil {
		return nil, err
	}
	return build(op, types.Boolean, operands...), nil
}

// requireAll checks that the operands have the type, and gives it to each bare NULL among them.
func requireAll(what string, want *types.Type, operands []*pb.Expr) error {
	for i, x := range operands {
		if t := TypeOf(x); t != want && t != types.Null {
			return fmt.Errorf("%s needs %s, not %s", what, want, t)
		}
		operands[i] = implicit(x, want)
	}
	return nil
}

func arithmetic(op pb.Expr_Op, left, right *pb.Expr) (*pb.Expr, error) {
	a, b := TypeOf(left), TypeOf(right)
	if op == pb.Expr_OP_ADD && a == types.String && b == types.String {
		return build(op, a, left, right), nil
	}
	if !a.IsNumber() || !b.IsNumber() {
		return nil, fmt.Errorf("cannot compute %s %s %s", a, symbols[op], b)
	}
	// Integers and decimals share a layout, so only DOUBLE needs its operands converted.
	t := function.WiderNumber(a, b)
	if t == types.Double {
		left, right = implicit(left, t), implicit(right, t)
	} else if t.Kind == types.KindDecimal {
		if t = decimalResult(op, function.AsDecimal(a), function.AsDecimal(b)); t.Precision > limits.DecimalDigits {
			return nil, fmt.Errorf("%s %s %s needs more than the limit of %d digits", a, symbols[op], b, limits.DecimalDigits)
		}
	}
	return build(op, t, left, right), nil
}

func decimalResult(op pb.Expr_Op, a, b *types.Type) *types.Type {
	wholeA, wholeB, scale := a.Precision-a.Scale, b.Precision-b.Scale, max(a.Scale, b.Scale)
	switch op {
	case pb.Expr_OP_MULTIPLY:
		return types.Decimal(a.Precision+b.Precision+1, a.Scale+b.Scale)
	case pb.Expr_OP_DIVIDE:
		scale = max(6, a.Scale+b.Precision+1)
		return types.Decimal(wholeA+b.Scale+scale, scale)
	case pb.Expr_OP_MODULO:
		return types.Decimal(min(wholeA, wholeB)+scale, scale)
	default:
		return types.Decimal(max(wholeA, wholeB)+scale+1, scale)
	}
}

func comparison(op pb.Expr_Op, left, right *pb.Expr) (*pb.Expr, error) {
	a, b := TypeOf(left), TypeOf(right)
	if a == types.Null || b == types.Null {
		return nil, errors.New("cannot compare with NULL; use IS NULL or IS NOT NULL")
	}
	t := commonType(a, b)
	if t == nil && a == types.String && b.IsTemporal() {
		t = b
	}
	if t == nil || t == types.Bytes && a != b {
		return nil, fmt.Errorf("cannot compare %s with %s", a, b)
	}
	ordered := op != pb.Expr_OP_EQUAL && op != pb.Expr_OP_NOT_EQUAL && op != pb.Expr_OP_DISTINCT
	if ordered && (t.IsNested() || t == types.Boolean) {
		return nil, fmt.Errorf("cannot compare %s with %s by %s: only = and <> apply", a, b, symbols[op])
	}
	operands := []*pb.Expr{left, right}
	if err := checkConstantTimes(operands, t); err != nil {
		return nil, err
	}
	for i, x := range operands {
		// Integers and decimals compare as they are, though fastest at one scale.
		if !t.IsNumber() || t == types.Double || isLiteral(x) {
			operands[i] = implicit(x, t)
		}
	}
	return build(op, types.Boolean, operands...), nil
}

// checkConstantTimes refuses constant text that is compared as a DATE, TIME or TIMESTAMP but is none: no row could match it.
func checkConstantTimes(operands []*pb.Expr, t *types.Type) error {
	if !t.IsTemporal() {
		return nil
	}
	for _, x := range operands {
		target := t
		if x.Op == pb.Expr_OP_CAST && TypeOf(x).IsTemporal() {
			x, target = x.Arguments[0], TypeOf(x)
		}
		if TypeOf(x) != types.String {
			continue
		}
		if _, err := convertNow(Fold(x), target); err != nil {
			return err
		}
	}
	return nil
}

// Between builds x >= low AND x <= high.
func Between(x, low, high *pb.Expr) (*pb.Expr, error) {
	// x is used twice, so nesting would double the work at each level.
	size := 0
	Walk(x, func(*pb.Expr) bool { size++; return size <= limits.BetweenOperandNodes })
	if size > limits.BetweenOperandNodes {
		return nil, fmt.Errorf("the value before BETWEEN has more than the limit of %d parts", limits.BetweenOperandNodes)
	}
	above, err := comparison(pb.Expr_OP_GREATER_EQUAL, x, low)
	if err != nil {
		return nil, err
	}
	below, err := comparison(pb.Expr_OP_LESS_EQUAL, x, high)
	if err != nil {
		return nil, err
	}
	return logical(pb.Expr_OP_AND, above, below)
}

// In builds x IN (list...).
func In(x *pb.Expr, list []*pb.Expr) (*pb.Expr, error) {
	items := append([]*pb.Expr{x}, list...)
	operands, t, err := unify(items)
	if err == nil {
		err = checkConstantTimes(items, t)
	}
	if err != nil {
		return nil, fmt.Errorf("IN list: %w", err)
	}
	return build(pb.Expr_OP_IN, types.Boolean, operands...), nil
}

// Like builds x LIKE pattern. The escape is one character, or empty for none.
func Like(x, pattern *pb.Expr, escape string) (*pb.Expr, error) {
	return like(pb.Expr_OP_LIKE, x, pattern, escape)
}

// ILike is Like without regard to case.
func ILike(x, pattern *pb.Expr, escape string) (*pb.Expr, error) {
	return like(pb.Expr_OP_ILIKE, x, pattern, escape)
}

func like(op pb.Expr_Op, x, pattern *pb.Expr, escape string) (*pb.Expr, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, fmt.Errorf("ESCAPE needs one character, not %q", escape)
	}
	operands := []*pb.Expr{x, pattern}
	if err := requireAll(symbols[op], types.String, operands); err != nil {
		return nil, err
	}
	e := build(op, types.Boolean, operands...)
	e.Name = escape
	return e, nil
}
