package bind

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// distinctForms are the functions that do what another does with DISTINCT, in less state.
var distinctForms = map[string]string{"COUNT": "COUNT_DISTINCT", "COLLECT_LIST": "COLLECT_SET", "TOPK": "TOPKDISTINCT"}

// boundAggregate binds an aggregate's call with its DISTINCT, ORDER BY and FILTER. Its arguments are
// still expressions over the input. takesBack says that rows may leave the aggregate again.
func (c *context) boundAggregate(call *syntax.Call, takesBack bool) (*pb.AggregateCall, error) {
	inner := c.within(call)
	bound, err := inner.plainAggregate(call)
	if err != nil {
		return nil, err
	}
	bound.Distinct = call.Distinct && !expr.Distinct(bound) && expr.Extreme(bound) == 0
	if err := inner.orderAggregate(call, bound); err != nil {
		return nil, err
	}
	if c.keepsVersion1() {
		if bound.WideSums = false; bound.Function == "SUM" && bound.Definition == nil {
			bound.Type = bound.Arguments[0].Type
		}
	} else if bound.Distinct || expr.Distinct(bound) {
		for i, argument := range bound.Arguments {
			bound.Arguments[i] = expr.Fold(expr.Key(argument))
		}
	}
	bound.Exact = bound.WideSums && takesBack
	return bound, inner.filterAggregate(call, bound)
}

// plainAggregate binds an aggregate's function and its own arguments.
func (c *context) plainAggregate(call *syntax.Call) (*pb.AggregateCall, error) {
	if definition := c.functions[call.Name.Value]; definition != nil {
		c.noteCall(definition)
		args, err := c.userArguments(call, definition)
		return expr.UserAggregateCall(definition, args), err
	}
	args, err := c.arguments(call)
	if err != nil {
		return nil, err
	}
	bound, err := expr.AggregateCall(call.Name.Value, args)
	if err != nil {
		return nil, mistake(call, err)
	}
	if form, ok := distinctForms[bound.Function]; ok && call.Distinct {
		if special, err := expr.AggregateCall(form, args); err == nil {
			return special, nil
		}
	}
	return bound, nil
}

// orderAggregate adds the keys of a call's ORDER BY to its arguments.
func (c *context) orderAggregate(call *syntax.Call, bound *pb.AggregateCall) error {
	if len(call.OrderBy) > 0 && !expr.Sortable(bound) {
		return syntax.Errorf(call.OrderBy[0], "%s cannot have ORDER BY", call.Name.Value).
			Suggest("ARRAY_AGG and STRING_AGG can; for the first or last value in an order, use MIN_BY or MAX_BY")
	}
	for _, key := range call.OrderBy {
		e, err := c.bind(key.Expr)
		switch {
		case err != nil:
			return err
		case expr.TypeOf(e).IsNested() || expr.TypeOf(e).Kind == types.KindNull:
			return syntax.Errorf(key, "%s is %s, which has no order", syntax.Format(key.Expr), expr.TypeOf(e))
		case call.Distinct && fingerprint(expr.Fold(e)) != fingerprint(bound.Arguments[0]):
			return syntax.Errorf(key, "with DISTINCT, an aggregate can be ordered only by its argument").
				Suggest("write ORDER BY %s", syntax.Format(call.Args[0]))
		}
		bound.Arguments = append(bound.Arguments, e)
		bound.Order = append(bound.Order, &pb.SortKey{Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return nil
}

// filterAggregate adds the condition of a call's FILTER to its arguments. Those that are
// computed are guarded by it, so that a row which it leaves out raises no error.
func (c *context) filterAggregate(call *syntax.Call, bound *pb.AggregateCall) error {
	if call.Filter == nil {
		return nil
	}
	c.clause = "FILTER"
	condition, err := c.condition(call.Filter)
	if err != nil {
		return err
	}
	if err := c.repeat(condition, len(bound.Arguments)); err != nil {
		return mistake(call.Filter, err)
	}
	for i, argument := range bound.Arguments {
		if len(argument.Arguments) == 0 {
			continue
		}
		if bound.Arguments[i], err = expr.Case([]*pb.Expr{condition}, []*pb.Expr{argument}, nil); err != nil {
			return mistake(call, err)
		}
	}
	bound.Arguments, bound.Filtered = append(bound.Arguments, condition), true
	return nil
}

// needsArrivals refuses an aggregate over a table whose result is defined by the order of arrival.
func needsArrivals(call *syntax.Call, bound *pb.AggregateCall) error {
	if bound.Definition != nil {
		return syntax.Errorf(call, "%s can only aggregate a stream, since its module cannot remove a row", call.Name.Value).Suggest("give it a remove step")
	}
	return syntax.Errorf(call, "%s can only aggregate a stream, since the rows of a table have no order of arrival", call.Name.Value).
		Suggest("for the row that changed last or first, write MAX_BY(value, ROWTIME) or MIN_BY(value, ROWTIME)")
}
