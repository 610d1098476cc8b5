package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
)

// crossJoin gives a CROSS JOIN, whose right source is the last in the scope, an ON: the equalities
// of WHERE between that source and those before it, or else TRUE. WHERE keeps them too.
func crossJoin(sc *scope, s *syntax.Select, join *syntax.Join) *syntax.Join {
	before, joining := &scope{inputs: sc.inputs[:len(sc.inputs)-1]}, &scope{inputs: sc.inputs[len(sc.inputs)-1:]}
	withOn := *join
	// A later join that pads these rows would pad others if they were filtered before it.
	padded := slices.ContainsFunc(s.Joins[slices.Index(s.Joins, join):], func(later *syntax.Join) bool {
		return later.Kind == syntax.RightJoin || later.Kind == syntax.FullJoin
	})
	for _, condition := range conjuncts(s.Where) {
		equal, ok := condition.(*syntax.Binary)
		if !ok || equal.Op != syntax.Equal || padded {
			continue
		}
		if before.hasAllOf(equal.Left) && joining.hasAllOf(equal.Right) || before.hasAllOf(equal.Right) && joining.hasAllOf(equal.Left) {
			withOn.On = andAlso(withOn.On, equal)
		}
	}
	if withOn.On == nil {
		withOn.On = &syntax.Literal{Range: join.Range, Kind: syntax.BooleanLiteral, Bool: true, Text: "TRUE"}
	}
	return &withOn
}

// hasAllOf reports whether an expression reads columns of the scope, and nothing else.
func (s *scope) hasAllOf(e syntax.Expr) bool {
	reads, foreign := false, false
	syntax.Walk(e, func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.ColumnRef:
			reads, foreign = true, foreign || !s.knows(e)
		case *syntax.SubqueryTest:
			foreign = true
		}
		return true
	})
	return reads && !foreign
}

// andAlso joins two conditions by AND. The first may be nil.
func andAlso(first, second syntax.Expr) syntax.Expr {
	if first == nil {
		return second
	}
	return &syntax.Binary{Range: second.Span(), Op: syntax.And, Left: first, Right: second}
}
