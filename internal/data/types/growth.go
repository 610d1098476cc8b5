package types

import "slices"

// A type grows when a number in it gets wider, or a STRUCT in it gains members.

// wholeDigits has the digits of the largest integers.
var wholeDigits = map[Kind]int{KindInt: 10, KindBigInt: 19}

// Holds reports whether t is a number type that has every value of u, exactly.
func (t *Type) Holds(u *Type) bool {
	switch {
	case !t.IsNumber() || !u.IsNumber():
		return false
	case t.Kind != KindDecimal:
		return t == u || u == Int
	case u.Kind == KindDecimal:
		return t.Scale >= u.Scale && t.Precision-t.Scale >= u.Precision-u.Scale
	}
	return u != Double && t.Precision-t.Scale >= wholeDigits[u.Kind]
}

// Stored returns the one type that stands for all whose values have the same bytes as t's in state and shuffles.
// It has BIGINT for INT, and no precision.
func (t *Type) Stored() *Type {
	switch t.Kind {
	case KindInt:
		return BigInt
	case KindDecimal:
		return Decimal(0, t.Scale)
	case KindArray:
		return Array(t.Elem.Stored())
	case KindMap:
		return Map(t.Key.Stored(), t.Elem.Stored())
	case KindStruct:
		fields := slices.Clone(t.Fields)
		for i := range fields {
			fields[i].Type = fields[i].Type.Stored()
		}
		return Struct(fields...)
	default:
		return t
	}
}

// StoredLike reports whether what was stored as one of the types can be read as the other.
func (t *Type) StoredLike(u *Type) bool { return t.Stored().Equal(u.Stored()) }

// Growth is what a reader of values allows to change in their type.
type Growth struct {
	// Number reports whether a number may become a wider one.
	Number func(from, to *Type) bool
	// ByPlace says that a STRUCT's members are found by their places, so new ones must come last.
	ByPlace bool
}

// Allows reports whether to is from, or has grown from it in ways that are allowed.
func (g Growth) Allows(from, to *Type) bool {
	switch {
	case from.IsNumber() && !from.Equal(to):
		return to.Holds(from) && g.Number(from, to)
	case from.Kind != to.Kind:
		return false
	case from.Elem != nil:
		return from.Key.Equal(to.Key) && g.Allows(from.Elem, to.Elem)
	}
	for i, member := range from.Fields {
		at := to.FieldIndex(member.Name)
		if at < 0 || g.ByPlace && at != i || !g.Allows(member.Type, to.Fields[at].Type) {
			return false
		}
	}
	return true
}

// Widened returns t with the numbers that are wider in newer, and with only its own members.
func (t *Type) Widened(newer *Type) *Type { return t.follow(newer, false) }

// Merged returns newer with the members of t first in each STRUCT, those that newer lacks included.
func (t *Type) Merged(newer *Type) *Type { return t.follow(newer, true) }

func (t *Type) follow(newer *Type, whole bool) *Type {
	switch {
	case t.Kind != newer.Kind || !t.IsNested():
		if whole || newer.Holds(t) {
			return newer
		}
		return t
	case t.Kind == KindArray:
		return Array(t.Elem.follow(newer.Elem, whole))
	case t.Kind == KindMap:
		return Map(t.Key.follow(newer.Key, whole), t.Elem.follow(newer.Elem, whole))
	}
	fields := slices.Clone(t.Fields)
	for _, member := range newer.Fields {
		if at := t.FieldIndex(member.Name); at >= 0 {
			fields[at].Type = fields[at].Type.follow(member.Type, whole)
		} else if whole {
			fields = append(fields, member)
		}
	}
	return Struct(fields...)
}
