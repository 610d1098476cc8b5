package bind

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// joinedTable finishes a general join of two tables, whose result has the keys of both. A padded side's part is NULL.
func joinedTable(node *logical.Node, op *logical.Join, sides [2]side) relation {
	r := sides[0].relation
	windowed := windowedSide(op, sides)
	keys := [2][]key{sides[0].keyParts(windowed != 0 && windowed != bothSides), sides[1].keyParts(windowed != 1 && windowed != bothSides)}
	// whole says of each side whether the result's key tells which of its rows it has.
	whole := [2]bool{true, true}
	switch {
	case op.General.Mark != nil:
		keys[1], whole[1] = nil, false
	case !op.Pads(0):
		keys[1], whole[1] = withoutImplied(sides[1], sides[0], keys[1], keys[0])
	case !op.Pads(1):
		keys[0], whole[0] = withoutImplied(sides[0], sides[1], keys[0], keys[1])
	}
	r.node, r.keys = node, slices.Concat(keys[0], keys[1])
	if op.General.Mark == nil {
		r.keyRole, r.rekeyed, r.onlyKeys, r.combinedKey = "joined tables' key column", true, true, true
		r.nullableKey = false
		for i, s := range sides {
			r.nullableKey = r.nullableKey || len(keys[i]) > 0 && (s.nullableKey || op.Pads(i))
		}
	}
	r.window, r.bounds = keepWindows(op, sides, windowed)
	op.General.Key, op.General.Window = r.ownKey(), r.window

	// A result changes tasks when its rows get another join key. It cannot if its own key settles that.
	settles := func(i int) bool { return whole[i] && !op.General.Sides[i].Moves }
	if settles(0) && !op.Pads(0) || settles(1) && !op.Pads(1) || settles(0) && settles(1) {
		return r
	}
	byKey := &logical.Materialize{Keys: op.General.Key, Window: r.window, Origin: op.Keys}
	op.General.Key = slices.Concat(op.Keys, op.General.Key)
	return r.then(byKey)
}

// keyParts returns the side's keys. Its window is among them if withWindow is set, since the result is then not windowed by it.
func (s side) keyParts(withWindow bool) []key {
	keys := slices.Clone(s.keys)
	if !withWindow || s.window == nil {
		return keys
	}
	bounds := s.bounds[:windowKeys(s.window)]
	if end := s.bounds[1:]; len(bounds) == 1 && s.equated(end[0].Ref(), s) != nil && s.equated(bounds[0].Ref(), s) == nil {
		bounds = end // which the join key has, and which identifies the window as well
	}
	for _, bound := range bounds {
		text := []string{windowStart, windowEnd}[logical.Index(s.bounds, bound.ID)]
		if s.input != nil { // The subquery of IN or EXISTS has no name.
			text = syntax.QuoteName(s.input.alias) + "." + text
		}
		k := key{value: bound.Ref()}
		k.spellings = lists.Map(s.copiesOf(bound), func(c logical.Column) spelling { return spelling{expr: c.Ref(), text: text} })
		keys = append(keys, k)
	}
	return keys
}

// withoutImplied drops the parts of a side's key that follow from the other side, which is never padded: those that
// equal a part of its key, or all if ON names them all. It reports whether the result's key still has their values.
func withoutImplied(s, other side, keys, otherKeys []key) (rest []key, whole bool) {
	allNamed := !slices.ContainsFunc(keys, func(k key) bool { return !k.implicit && s.equated(k.value, other) == nil })
	whole = true
	for _, k := range keys {
		equal := s.equated(k.value, other)
		at := slices.IndexFunc(otherKeys, func(o key) bool { return proto.Equal(o.value, equal) })
		switch {
		case k.implicit:
		case at >= 0:
			// The dropped part may still name the key, though it is NULL where it is padded and may have another type.
			otherKeys[at].spellings = slices.Concat(otherKeys[at].spellings, lists.Map(k.spellings, func(known spelling) spelling {
				known.padded = true
				return known
			}))
		case other.isBound(equal):
		case allNamed:
			whole = false
		default:
			rest = append(rest, k)
		}
	}
	return rest, whole
}

func (r relation) isBound(e *pb.Expr) bool {
	return slices.ContainsFunc(r.bounds, func(bound logical.Column) bool { return proto.Equal(bound.Ref(), e) })
}
