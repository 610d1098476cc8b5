package bind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// quantity is an operand of arithmetic or of a comparison: a value, or an interval. No column holds an interval,
// so one exists only here, as up to two BIGINT expressions. The difference of two time columns is both.
type quantity struct {
	written        syntax.Expr
	value          *pb.Expr
	months, millis *pb.Expr
}

func (q quantity) isInterval() bool { return q.months != nil || q.millis != nil }

func (q quantity) onlyInterval() bool { return q.value == nil }

func (q quantity) typeName() string {
	if q.onlyInterval() {
		return "INTERVAL"
	}
	return expr.TypeOf(q.value).String()
}

// length returns an interval's milliseconds.
func (q quantity) length() (*pb.Expr, error) {
	if q.months != nil {
		return nil, errors.New("months and years have no fixed length; add the interval to a time, and compare the times")
	}
	return q.millis, nil
}

func isArithmetic(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Interval:
		return true
	case *syntax.Unary:
		return e.Op != syntax.Not
	case *syntax.Binary:
		return e.Op == syntax.Plus || e.Op == syntax.Minus || e.Op == syntax.Times || e.Op == syntax.Divide
	}
	return false
}

// arithmetic binds an expression that may have intervals among its operands, but must be a value.
func (c *context) arithmetic(e syntax.Expr) (*pb.Expr, error) {
	q, err := c.quantity(e)
	if err == nil && q.onlyInterval() {
		return nil, syntax.Errorf(e, "%s is an interval, which is not a value of its own", syntax.Format(e)).
			Suggest("add it to a time, compare it with an INTERVAL, or count it with TIMESTAMPDIFF(unit, from, to) or EXTRACT(EPOCH FROM ...)")
	}
	return q.value, err
}

// compared binds the operands of a comparison. Intervals compare by their milliseconds.
func (c *context) compared(e syntax.Expr) ([]*pb.Expr, error) {
	written := syntax.Children(e)
	quantities, err := c.quantities(written)
	if err != nil {
		return nil, err
	}
	intervals := slices.ContainsFunc(quantities, quantity.onlyInterval)
	operands := make([]*pb.Expr, len(quantities))
	for i, q := range quantities {
		switch {
		case !intervals:
			operands[i] = q.value
		case !q.isInterval():
			return nil, fmt.Errorf("cannot compare %s with an interval", q.typeName())
		default:
			if operands[i], err = q.length(); err != nil {
				return nil, err
			}
		}
	}
	return alignTimes(written, operands)
}

func (c *context) quantities(written []syntax.Expr) (all []quantity, err error) {
	all = make([]quantity, len(written))
	for i := 0; i < len(written) && err == nil; i++ {
		all[i], err = c.quantity(written[i])
	}
	if err == nil {
		c.inferQuantities(all)
	}
	return all, err
}

func (c *context) quantity(e syntax.Expr) (q quantity, err error) {
	if !isArithmetic(e) {
		q.value, err = c.bind(e)
	} else if q, err = c.compute(e); err != nil {
		err = mistake(e, err)
	}
	q.written = e
	return q, err
}

func (c *context) compute(e syntax.Expr) (q quantity, err error) {
	x, err := c.quantities(syntax.Children(e))
	if err != nil {
		return q, err
	}
	c.inferNumbers(x)
	switch e := e.(type) {
	case *syntax.Interval:
		if e.Months != 0 {
			q.months = bigintLiteral(e.Months)
		}
		if e.Millis != 0 || e.Months == 0 {
			q.millis = bigintLiteral(e.Millis)
		}
	case *syntax.Unary:
		if x[0].onlyInterval() {
			return combineIntervals(operators[e.Op], quantity{}, x[0])
		}
		q.value, err = c.combine(e, []*pb.Expr{x[0].value})
	case *syntax.Binary:
		if x[0].onlyInterval() || x[1].onlyInterval() {
			return c.withInterval(e.Op, x[0], x[1])
		}
		return withValues(operators[e.Op], x[0], x[1])
	}
	return q, err
}

// withValues computes on two values, of which the difference of times is an interval.
func withValues(op pb.Expr_Op, a, b quantity) (q quantity, err error) {
	left, right := expr.TypeOf(a.value), expr.TypeOf(b.value)
	adds, subtracts := op == pb.Expr_OP_ADD, op == pb.Expr_OP_SUBTRACT
	isTime := func(q quantity) bool { return isInstant(q.value) || isTimeColumn(q.written) }
	switch {
	case (adds || subtracts) && left == types.Date && right.IsInteger() && !isTimeColumn(b.written):
		q.value = expr.Shift(op, a.value, b.value)
	case adds && left.IsInteger() && right == types.Date && !isTimeColumn(a.written):
		q.value = expr.Shift(op, b.value, a.value)
	case subtracts && left == types.Date && right == types.Date:
		q.value, err = unitsBetween("DAY", b, a)
	case subtracts && isTimeColumn(a.written) && isTimeColumn(b.written):
		q.value, err = expr.Binary(op, a.value, b.value)
		q.millis = q.value
	case subtracts && (isTime(a) && isTime(b) || left == types.Time && right == types.Time):
		q.millis, err = unitsBetween("MILLISECOND", b, a)
	default:
		q.value, err = expr.Binary(op, a.value, b.value)
	}
	return q, err
}

func unitsBetween(unit string, from, to quantity) (*pb.Expr, error) {
	times, err := asTimestamps([]syntax.Expr{from.written, to.written}, []*pb.Expr{from.value, to.value})
	if err != nil {
		return nil, err
	}
	return expr.Call("TIMESTAMPDIFF", append([]*pb.Expr{stringLiteral(unit)}, times...))
}

// withInterval computes on two operands of which at least one is an interval.
func (c *context) withInterval(operator syntax.Operator, a, b quantity) (quantity, error) {
	op, sums := operators[operator], operator == syntax.Plus || operator == syntax.Minus
	refusal := fmt.Errorf("cannot compute %s %s %s", a.typeName(), operator, b.typeName())
	// The interval goes second in a sum, and first in a product.
	if operator == syntax.Plus && !b.isInterval() || operator == syntax.Times && !a.onlyInterval() {
		a, b = b, a
	}
	switch {
	case sums && a.isInterval() && b.isInterval():
		return combineIntervals(op, a, b)
	case sums && b.isInterval():
		return shifted(op, a, b, refusal)
	case !sums && a.onlyInterval() && !b.onlyInterval() && expr.TypeOf(b.value).IsNumber():
		return c.scaled(op, a, b.value)
	}
	return quantity{}, refusal
}

// combineIntervals adds or subtracts two intervals part by part.
func combineIntervals(op pb.Expr_Op, a, b quantity) (q quantity, err error) {
	part := func(a, b *pb.Expr) (*pb.Expr, error) {
		if b == nil {
			return a, nil
		}
		return expr.Binary(op, cmp.Or(a, bigintLiteral(0)), b)
	}
	if q.months, err = part(a.months, b.months); err == nil {
		q.millis, err = part(a.millis, b.millis)
	}
	return q, err
}

// scaled multiplies or divides an interval by a number, to the nearest millisecond.
func (c *context) scaled(op pb.Expr_Op, interval quantity, factor *pb.Expr) (q quantity, err error) {
	exact := op == pb.Expr_OP_MULTIPLY && expr.TypeOf(factor).IsInteger()
	if interval.months != nil {
		if !exact {
			return q, errors.New("months and years can only be multiplied by an integer")
		}
		if q.months, err = expr.Binary(op, interval.months, factor); err != nil || interval.millis == nil {
			return q, err
		}
		if err := c.repeat(factor, 1); err != nil {
			return q, err
		}
	}
	if exact {
		q.millis, err = expr.Binary(op, interval.millis, factor)
		return q, err
	}
	if factor, err = expr.Coerce(factor, types.Double); err != nil {
		return q, err
	}
	if q.millis, err = expr.Binary(op, interval.millis, factor); err == nil {
		q.millis, err = expr.Call("ROUND", []*pb.Expr{q.millis})
	}
	return q, err
}

// shifted moves a time by an interval: first by its months, and then by the rest.
func shifted(op pb.Expr_Op, time, interval quantity, refusal error) (q quantity, err error) {
	if q.value, err = asTimestamp(time.written, time.value); err == nil && q.value.GetLiteral().GetString_() != "" {
		q.value, err = expr.Coerce(q.value, types.Timestamp)
	}
	switch {
	case err != nil:
		return q, err
	case expr.TypeOf(q.value) == types.BigInt:
		return q, fmt.Errorf("%w; turn epoch milliseconds into a TIMESTAMP with FROM_UNIXTIME", refusal)
	case !expr.TypeOf(q.value).IsTemporal():
		return q, refusal
	case expr.TypeOf(q.value) == types.Time && interval.months != nil:
		return q, errors.New("a TIME has no months")
	}
	if interval.months != nil {
		name := map[pb.Expr_Op]string{pb.Expr_OP_ADD: "TIMESTAMPADD", pb.Expr_OP_SUBTRACT: "TIMESTAMPSUB"}[op]
		months, err := expr.Cast(interval.months, types.Int)
		if err != nil {
			return q, err
		}
		if q.value, err = expr.Call(name, []*pb.Expr{stringLiteral("MONTHS"), months, q.value}); err != nil {
			return q, err
		}
	}
	if interval.millis != nil {
		q.value = expr.Shift(op, q.value, interval.millis)
	}
	return q, nil
}
