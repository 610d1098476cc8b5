package bind

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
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
	written     syntax.Expr
	left, right operand
}

// side is one input of a join, with its halves of the equalities that make the join key.
type side struct {
	relation
	input    *input
	operands []operand
}

// keyed reports whether the side already has the join key as its key.
func (s side) keyed() bool {
	return s.keyedBy(lists.Map(s.operands, func(t operand) *pb.Expr { return t.expr })...)
}

// text spells the side's join key.
func (s side) text() string {
	return list(lists.Map(s.operands, func(t operand) string { return syntax.Format(t.written) }), "and")
}

// on binds ON: the equalities by which rows meet, and the further condition, which is nil if there is none.
func (b *binder) on(sc *scope, on syntax.Expr, leftRows, rightRows relation) (left, right side, rest *pb.Expr, err error) {
	if err := sc.checkQualifiers(on); err != nil {
		return left, right, nil, err
	}
	c, conditions := b.in(sc, "ON"), conjuncts(on)
	if len(conditions) > limits.KeyExpressions {
		return left, right, nil, syntax.Errorf(on, "ON can have at most %d conditions", limits.KeyExpressions)
	}
	var equalities []equality
	var whyNot error
	for _, condition := range conditions {
		if equal, ok := condition.(*syntax.Binary); ok && equal.Op == syntax.Equal {
			e, err := c.equality(equal)
			if whyNot = cmp.Or(whyNot, err); err == nil {
				equalities = append(equalities, e)
			}
		}
	}
	if len(equalities) == 0 {
		return left, right, nil, cmp.Or(whyNot, error(syntax.Errorf(on, "ON needs an equality between the two sides, by which their rows can meet").
			Suggest("write one such as A.ID = B.ID, and add other conditions to it with AND")))
	}

	equalities = joinKey(equalities, leftRows, rightRows)
	left = side{leftRows, equalities[0].left.input, lists.Map(equalities, func(e equality) operand { return e.left })}
	right = side{rightRows, equalities[0].right.input, lists.Map(equalities, func(e equality) operand { return e.right })}
	var further []*pb.Expr
	for _, condition := range conditions {
		if slices.ContainsFunc(equalities, func(e equality) bool { return e.written == condition }) {
			continue
		}
		e, err := c.condition(condition)
		if err != nil {
			return left, right, nil, err
		}
		further = append(further, e)
	}
	return left, right, logical.And(further), nil
}

func conjuncts(e syntax.Expr) []syntax.Expr {
	if and, ok := e.(*syntax.Binary); ok && and.Op == syntax.And {
		return append(conjuncts(and.Left), conjuncts(and.Right)...)
	}
	return []syntax.Expr{e}
}

// equality binds a comparison, or says why it cannot be part of a join key.
func (c *context) equality(equal *syntax.Binary) (equality, error) {
	var halves [2]operand
	for i, half := range []syntax.Expr{equal.Left, equal.Right} {
		e, err := c.bind(half)
		if err != nil {
			return equality{}, err
		}
		owners := c.scope.owners(e)
		if len(owners) != 1 {
			return equality{}, syntax.Errorf(half, "each side of ON must read exactly one source, but %s reads %d", syntax.Format(half), len(owners)).
				Suggest("compare a column of each source, and add other conditions to that with AND")
		}
		halves[i] = operand{owners[0], half, e}
	}
	e, joining := equality{equal, halves[0], halves[1]}, c.scope.inputs[len(c.scope.inputs)-1]
	if e.left.input == joining {
		e.left, e.right = e.right, e.left
	}
	if e.left.input == joining || e.right.input != joining {
		return e, syntax.Errorf(equal, "ON must compare %s with a source before it, but it compares %s with %s",
			joining.alias, halves[0].input.alias, halves[1].input.alias)
	}
	return e, nil
}

// joinKey picks and orders the equalities that make the join key. A table or a windowed stream
// can only be found by its own key; two plain streams meet by all the equalities.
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
