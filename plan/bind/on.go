package bind

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// operand is one half of an equality in ON.
type operand struct {
	input   *input // the source that it reads
	written syntax.Expr
	expr    *pb.Expr
}

// equality is a condition of ON that compares an earlier source with the one being joined.
type equality struct {
	condition   int // its place in ON
	left, right operand
}

// side is one input of a join, with its halves of the equalities that make the join key.
type side struct {
	relation
	input    *input
	operands []operand
	// types, if set, are those in which the parts of the join key are compared.
	types []*types.Type
	// general is set if the join makes no use of the side's being keyed by the join key.
	general bool
}

// keyed reports whether the side already has the join key as its key.
func (s side) keyed() bool {
	return !s.general && s.keyedBy(lists.Map(s.operands, func(t operand) *pb.Expr { return t.expr })...)
}

// keyValue returns what computes a part of the side's join key.
func (s side) keyValue(part int) *pb.Expr {
	if s.keyed() {
		return s.keys[part].value
	}
	return s.operands[part].expr
}

// widened reports whether a part of the side's join key is compared in a wider type than its own.
func (s side) widened(part int) bool {
	return s.types != nil && !s.types[part].Equal(expr.TypeOf(s.keyValue(part)))
}

func (s side) hasTypesOf(other side) bool {
	for part := range s.operands {
		if !expr.TypeOf(s.keyValue(part)).Equal(expr.TypeOf(other.keyValue(part))) {
			return false
		}
	}
	return true
}

// namedByPadded reports whether ON names the side's key by a column that an earlier outer join pads.
func (s side) namedByPadded() bool {
	return s.keyed() && !slices.EqualFunc(s.keys, s.operands, func(k key, t operand) bool { return k.unpadded().spelled(t.expr) })
}

// text spells the side's join key.
func (s side) text() string {
	return lists.Words(lists.Map(s.operands, func(t operand) string { return syntax.Format(t.written) }), "and")
}

// onClause is a bound ON.
type onClause struct {
	written     syntax.Expr
	left, right relation
	// first and joining are the first source and the last.
	first, joining *input
	// whole is all of it. conditions are the parts that AND joins, and equalities those among them by which rows can meet.
	whole      *pb.Expr
	conditions []*pb.Expr
	equalities []equality
	// whyNot says why the first other equality is not one of those.
	whyNot error
}

func (b *binder) on(sc *scope, written syntax.Expr, left, right relation) (*onClause, error) {
	if err := sc.checkQualifiers(written); err != nil {
		return nil, err
	}
	c, conditions := b.in(sc, "ON"), conjuncts(written)
	if len(conditions) > limits.KeyExpressions {
		return nil, syntax.Errorf(written, "ON can have at most %d conditions", limits.KeyExpressions)
	}
	on := &onClause{written: written, left: left, right: right, first: sc.inputs[0], joining: sc.inputs[len(sc.inputs)-1]}
	for i, condition := range conditions {
		e, err := c.condition(condition)
		if err != nil {
			return nil, err
		}
		on.conditions = append(on.conditions, e)
		if equal, ok := condition.(*syntax.Binary); ok && equal.Op == syntax.Equal {
			e, err := on.equality(c, equal)
			if on.whyNot, e.condition = cmp.Or(on.whyNot, err), i; err == nil {
				on.equalities = append(on.equalities, e)
			}
		}
	}
	on.whole = logical.And(on.conditions)
	return on, nil
}

func (on *onClause) needsEquality() error {
	return cmp.Or(on.whyNot, error(syntax.Errorf(on.written, "ON needs an equality between the two sides, by which their rows can meet").
		Suggest("write one such as A.ID = B.ID, and add other conditions to it with AND")))
}

// split returns the sides as they meet by some of the equalities, and the further condition, which is nil if there is none.
func (on *onClause) split(equalities []equality) (left, right side, further *pb.Expr) {
	left = side{relation: on.left, input: on.first, operands: lists.Map(equalities, func(e equality) operand { return e.left })}
	right = side{relation: on.right, input: on.joining, operands: lists.Map(equalities, func(e equality) operand { return e.right })}
	if len(equalities) > 0 {
		left.input = equalities[0].left.input
	}
	var rest []*pb.Expr
	for i, condition := range on.conditions {
		if !slices.ContainsFunc(equalities, func(e equality) bool { return e.condition == i }) {
			rest = append(rest, condition)
		}
	}
	return left, right, logical.And(rest)
}

func conjuncts(e syntax.Expr) []syntax.Expr {
	if and, ok := e.(*syntax.Binary); ok && and.Op == syntax.And {
		return append(conjuncts(and.Left), conjuncts(and.Right)...)
	}
	return []syntax.Expr{e}
}

// equality binds a comparison, or says why it cannot be part of a join key.
func (on *onClause) equality(c *context, equal *syntax.Binary) (equality, error) {
	var halves [2]operand
	for i, half := range []syntax.Expr{equal.Left, equal.Right} {
		e, err := c.bind(half)
		if err != nil {
			return equality{}, err
		}
		owners := c.scope.owners(e)
		if len(logical.Reads(e)) == 0 || len(owners) > 1 && slices.Contains(owners, on.joining) {
			return equality{}, syntax.Errorf(half, "each side of ON must read one side of the join, but %s reads %d sources", syntax.Format(half), len(owners)).
				Suggest("compare a column of each source, and add other conditions to that with AND")
		}
		halves[i] = operand{append(owners, on.first)[0], half, e} // A column that a FULL join has made has no owner.
	}
	e := equality{left: halves[0], right: halves[1]}
	if e.left.input == on.joining {
		e.left, e.right = e.right, e.left
	}
	if e.left.input == on.joining || e.right.input != on.joining {
		return e, syntax.Errorf(equal, "ON must compare %s with a source before it, but it compares %s with %s",
			on.joining.alias, halves[0].input.alias, halves[1].input.alias)
	}
	return e, nil
}

// joinKey picks and orders the equalities that make the join key. A table or a windowed stream
// is best found by its own key; two plain streams meet by all the equalities.
func joinKey(all []equality, left, right relation) []equality {
	byLeft := func(k key, e equality) bool { return k.spelled(e.left.expr) }
	byRight := func(k key, e equality) bool { return k.spelled(e.right.expr) }
	var picked []equality
	if right.node.Table || right.window != nil {
		// Key to key is the cheaper join, so such equalities are tried first.
		keyToKey := slices.DeleteFunc(slices.Clone(all), func(e equality) bool {
			return !slices.ContainsFunc(left.keys, func(k key) bool { return byLeft(k, e) })
		})
		picked = covering(right.keys, slices.Concat(keyToKey, all), byRight)
	}
	if picked == nil {
		for _, e := range all {
			if !slices.ContainsFunc(picked, e.overlaps) {
				picked = append(picked, e)
			}
		}
	}
	if ordered := covering(left.keys, picked, byLeft); len(ordered) == len(picked) {
		return ordered
	}
	return picked
}

func (e equality) overlaps(other equality) bool {
	return proto.Equal(e.left.expr, other.left.expr) || proto.Equal(e.right.expr, other.right.expr)
}

// covering returns an equality for each key, or nil if a key has none.
func covering(keys []key, equalities []equality, names func(key, equality) bool) []equality {
	var found []equality
	for _, k := range keys {
		i := slices.IndexFunc(equalities, func(e equality) bool { return names(k, e) })
		if i < 0 {
			return nil
		}
		found = append(found, equalities[i])
	}
	return found
}

// inOrderOfOperands lists a side's keys as ON does, if that names them all. The order of a key's parts means nothing to a join.
func (s side) inOrderOfOperands() side {
	var keys []key
	var used []int
	for _, t := range s.operands {
		i := slices.IndexFunc(s.keys, func(k key) bool { return k.spelled(t.expr) })
		if i < 0 || slices.Contains(used, i) {
			return s
		}
		keys, used = append(keys, s.keys[i]), append(used, i)
	}
	if len(keys) == len(s.keys) {
		s.keys = keys
	}
	return s
}
