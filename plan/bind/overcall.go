package bind

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var rankings = map[string]pb.Ranking{
	"ROW_NUMBER": pb.Ranking_RANKING_ROW_NUMBER, "RANK": pb.Ranking_RANKING_RANK, "DENSE_RANK": pb.Ranking_RANKING_DENSE_RANK,
}

// valueFunctions read one row of a frame. Each is bound as the aggregate that picks that row.
var valueFunctions = map[string]string{
	"LAG": "LATEST_BY_OFFSET", "LEAD": "EARLIEST_BY_OFFSET", "FIRST_VALUE": "EARLIEST_BY_OFFSET", "LAST_VALUE": "LATEST_BY_OFFSET",
}

func needsOver(name string) bool { return rankings[name] != 0 || valueFunctions[name] != "" }

// ordering is the calls of one SELECT that share a PARTITION BY and an ORDER BY. Its expressions read the rows before OVER.
type ordering struct {
	at        *syntax.Over
	partition []*pb.Expr
	order     []*pb.SortKey
	ranks     []logical.Rank
	frames    []*logical.Frame
	// looksAhead is a call that needs rows after its own, if there is one.
	looksAhead *syntax.Call
}

// overCall adds a call with OVER to its SELECT, once, and returns what reads its result.
func (c *context) overCall(call *syntax.Call) (*pb.Expr, error) {
	name := call.Name.Value
	switch {
	case call.Over == nil:
		return nil, syntax.Errorf(call, "%s needs OVER", name).Suggest("write %s OVER (PARTITION BY ... ORDER BY ...)", syntax.Format(call))
	case c.inside != nil:
		return nil, syntax.Errorf(call, "a function with OVER cannot be inside %s", c.inside.Name.Value).Suggest("compute it in a subquery")
	case c.overs == nil || c.clause != "SELECT":
		return nil, syntax.Errorf(call, "a function with OVER cannot be in %s", c.clause).Suggest("it goes in SELECT, and a condition on it in QUALIFY")
	case call.IgnoreNulls && valueFunctions[name] == "":
		return nil, syntax.Errorf(call, "%s cannot have IGNORE NULLS", name).Suggest("it is for LAG, LEAD, FIRST_VALUE and LAST_VALUE")
	case needsOver(name) && call.AggregateClause() != "":
		return nil, syntax.Errorf(call, "%s cannot have %s", name, call.AggregateClause())
	}
	// The operands read the rows before OVER, so no lambda's parameter is in sight.
	operands := *c
	operands.clause, operands.parameters = "a call with OVER", nil
	o, err := operands.ordering(call.Over)
	switch {
	case err != nil:
		return nil, err
	case rankings[name] != 0 && len(call.Args) > 0:
		return nil, syntax.Errorf(call, "%s takes no arguments", name).Suggest("write what to rank by in OVER (ORDER BY ...)")
	case rankings[name] != 0:
		rank := c.rank(o, rankings[name])
		c.overs.ranked[call] = rankOf{o, rank}
		return rank.Ref(), nil
	case name == "LAG" || name == "LEAD":
		return operands.neighbour(o, call, c)
	}
	frame, err := frameOf(call.Over.Frame, o)
	if err != nil {
		return nil, err
	}
	if valueFunctions[name] == "" {
		return operands.overAggregate(o, call, frame)
	}
	if len(call.Args) != 1 {
		return nil, syntax.Errorf(call, "%s takes one argument", name)
	}
	return operands.pickValue(o, call, frame)
}

// operand binds an expression over the rows that OVER takes, which are the groups if the query has any.
func (c *context) operand(written syntax.Expr) (*pb.Expr, error) {
	e, err := c.bind(written)
	if err != nil || c.grouping == nil {
		return e, err
	}
	return c.overGroups(e, written, false)
}

func (c *context) ordering(written *syntax.Over) (*ordering, error) {
	if len(written.PartitionBy)+len(written.OrderBy) > limits.KeyExpressions {
		return nil, syntax.Errorf(written, "OVER can have at most %d expressions", limits.KeyExpressions)
	}
	o := &ordering{at: written}
	for _, key := range written.PartitionBy {
		e, err := c.operand(key)
		if err == nil {
			err = checkKeyType(key, e)
		}
		if err != nil {
			return nil, err
		}
		if indexOf(o.partition, e) >= 0 {
			return nil, syntax.Errorf(key, "PARTITION BY has %s twice", syntax.Format(key)).Suggest("remove one")
		}
		o.partition = append(o.partition, e)
	}
	for _, key := range written.OrderBy {
		e, err := c.operand(key.Expr)
		if err != nil {
			return nil, err
		}
		if t := expr.TypeOf(e); t.IsNested() {
			return nil, syntax.Errorf(key, "%s is %s, which has no order", syntax.Format(key.Expr), t).Suggest("order by one of its members")
		}
		o.order = append(o.order, &pb.SortKey{Value: e, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	for _, known := range c.overs.orderings {
		if slices.EqualFunc(known.partition, o.partition, same) && slices.EqualFunc(known.order, o.order, same) {
			return known, nil
		}
	}
	if len(c.overs.orderings) == limits.Orderings {
		return nil, syntax.Errorf(written, "the OVER clauses of one SELECT can partition and order its rows in at most %d ways", limits.Orderings)
	}
	c.overs.orderings = append(c.overs.orderings, o)
	return o, nil
}

func same[M proto.Message](a, b M) bool { return proto.Equal(a, b) }

func (b *binder) rank(o *ordering, ranking pb.Ranking) logical.Rank {
	if at := slices.IndexFunc(o.ranks, func(r logical.Rank) bool { return r.Ranking == ranking }); at >= 0 {
		return o.ranks[at]
	}
	name := ranking.String()[len("RANKING_"):] + "()"
	o.ranks = append(o.ranks, logical.Rank{Column: b.newColumn(name, types.BigInt), Ranking: ranking})
	return o.ranks[len(o.ranks)-1]
}

// frameOf checks a frame, which may be nil, and gives it its simplest form.
func frameOf(written *syntax.Frame, o *ordering) (*pb.Frame, error) {
	if written == nil {
		written = &syntax.Frame{ByValue: true, Start: syntax.FrameBound{Unbounded: true}}
	}
	frame := &pb.Frame{ByValue: written.ByValue}
	var err error
	if frame.Start, err = frameBound(written, written.Start, o); err != nil {
		return nil, err
	}
	if frame.End, err = frameBound(written, written.End, o); err != nil {
		return nil, err
	}
	// With no order, all rows are peers.
	if frame.ByValue && len(o.order) == 0 || frame.Start == nil && frame.End == nil {
		return &pb.Frame{}, nil
	}
	return frame, nil
}

const mostFrameOffset = 1 << 60

func frameBound(frame *syntax.Frame, bound syntax.FrameBound, o *ordering) (*int64, error) {
	offset := min(max(bound.Offset, -mostFrameOffset), mostFrameOffset)
	switch {
	case bound.Unbounded:
		return nil, nil
	case !frame.ByValue || offset == 0:
		return &offset, nil
	case len(o.order) != 1:
		return nil, syntax.Errorf(frame, "RANGE with an offset needs exactly one key in ORDER BY")
	}
	switch t := expr.TypeOf(o.order[0].Value); {
	case t.Kind == types.KindDate && bound.Interval && offset%day == 0:
		offset /= day
	case t.Kind == types.KindBigInt, t.Kind == types.KindInt && !bound.Interval:
	case (t.Kind == types.KindTimestamp || t.Kind == types.KindTime) && bound.Interval:
	default:
		return nil, syntax.Errorf(frame, "this offset cannot be added to %s, which is %s", syntax.Format(o.at.OrderBy[0].Expr), t).
			Suggest("an INT or BIGINT takes a number; a TIMESTAMP, a TIME or epoch milliseconds an INTERVAL; and a DATE an INTERVAL of days")
	}
	return &offset, nil
}

// neighbour binds LAG or LEAD, which pick from a frame of one row. The default is bound in the context of the call itself.
func (c *context) neighbour(o *ordering, call *syntax.Call, outer *context) (*pb.Expr, error) {
	name, distance := call.Name.Value, int64(1)
	if len(call.Args) == 0 || len(call.Args) > 3 {
		return nil, syntax.Errorf(call, "%s takes a value, and may take an offset and a default", name)
	}
	if len(call.Args) > 1 {
		offset, ok := call.Args[1].(*syntax.Literal)
		if !ok || offset.Kind != syntax.IntegerLiteral || offset.Int < 0 {
			return nil, syntax.Errorf(call.Args[1], "the offset of %s must be a whole number that is not negative", name)
		}
		distance = min(offset.Int, mostFrameOffset)
	}
	if call.IgnoreNulls && distance != 1 {
		return nil, syntax.Errorf(call.Args[1], "with IGNORE NULLS, the offset of %s must be 1", name)
	}
	frame := &pb.Frame{Start: &distance, End: &distance}
	switch {
	case name == "LAG" && call.IgnoreNulls:
		distance, frame.Start = -distance, nil
	case name == "LAG":
		distance = -distance
	case call.IgnoreNulls:
		frame.End = nil
	}
	value, err := c.pickValue(o, call, frame)
	if err != nil || len(call.Args) < 3 {
		return value, err
	}
	fallback, err := outer.bind(call.Args[2])
	if err != nil {
		return nil, err
	}
	counted := &syntax.Call{Range: call.Range, Name: syntax.Name{Value: "COUNT"}, Over: call.Over}
	if call.IgnoreNulls {
		counted.Args = call.Args[:1]
	}
	count, err := c.overAggregate(o, counted, frame)
	if err != nil {
		return nil, err
	}
	none := mustBinary(pb.Expr_OP_EQUAL, count, bigintLiteral(0))
	if expr.TypeOf(fallback).Kind != expr.TypeOf(value).Kind {
		if fitted, err := expr.Coerce(fallback, expr.TypeOf(value)); err == nil {
			fallback = fitted
		}
	}
	either, err := expr.Case([]*pb.Expr{none}, []*pb.Expr{fallback}, value)
	if err != nil {
		return nil, syntax.Errorf(call.Args[2], "the default of %s is %s, but its value is %s", name, expr.TypeOf(fallback), expr.TypeOf(value)).Suggest("add a CAST")
	}
	return either, nil
}

// pickValue binds one of valueFunctions over a frame.
func (c *context) pickValue(o *ordering, call *syntax.Call, frame *pb.Frame) (*pb.Expr, error) {
	value, err := c.operand(call.Args[0])
	if err != nil {
		return nil, err
	}
	bound, err := expr.AggregateCall(valueFunctions[call.Name.Value], []*pb.Expr{value, booleanLiteral(call.IgnoreNulls)})
	if err != nil {
		return nil, err
	}
	// Otherwise a NULL may be a row's value or stand for no row.
	decisive := call.IgnoreNulls || frame.GetStart() <= 0 && frame.GetEnd() >= 0
	return c.addToFrame(o, call, frame, bound, decisive), nil
}

func (c *context) overAggregate(o *ordering, call *syntax.Call, frame *pb.Frame) (*pb.Expr, error) {
	name := call.Name.Value
	if f := c.functions.Lookup(name); f == nil || f.Kind != function.KindAggregate {
		return nil, syntax.Errorf(call.Name, "%s cannot have OVER", name).
			Suggest("it is for the aggregate functions, ROW_NUMBER, RANK, DENSE_RANK, LAG, LEAD, FIRST_VALUE and LAST_VALUE")
	}
	bound, err := c.boundAggregate(call, false)
	if err != nil {
		return nil, err
	}
	for i := 0; c.grouping != nil && i < len(bound.Arguments); i++ {
		if bound.Arguments[i], err = c.overGroups(bound.Arguments[i], call, false); err != nil {
			return nil, err
		}
	}
	// A frame is added up in parts, so only an exact sum is the same whichever parts those are.
	bound.Exact = expr.Undoable(bound)
	decisive := !call.Distinct && (name == "COUNT" || expr.Extreme(bound) != 0)
	return c.addToFrame(o, call, frame, bound, decisive), nil
}

// addToFrame returns what reads a call's result. decisive is as in pb.Frame.
func (b *binder) addToFrame(o *ordering, call *syntax.Call, frame *pb.Frame, bound *pb.AggregateCall, decisive bool) *pb.Expr {
	if frame.End == nil || frame.GetEnd() > 0 {
		o.looksAhead = call
	}
	at := slices.IndexFunc(o.frames, func(f *logical.Frame) bool {
		return proto.Equal(&pb.Frame{ByValue: f.ByValue, Start: f.Start, End: f.End}, frame)
	})
	if at < 0 {
		at, o.frames = len(o.frames), append(o.frames, &logical.Frame{Frame: proto.CloneOf(frame)})
		o.frames[at].Decisive = true
	}
	f := o.frames[at]
	i := slices.IndexFunc(f.Calls, func(known *pb.AggregateCall) bool { return proto.Equal(known, bound) })
	if i < 0 {
		plain := *call
		plain.Over = nil
		i, f.Calls, f.Decisive = len(f.Calls), append(f.Calls, bound), f.Decisive && decisive
		f.Results = append(f.Results, b.newColumn(syntax.Format(&plain), types.FromProto(bound.Type)))
	}
	return f.Results[i].Ref()
}
