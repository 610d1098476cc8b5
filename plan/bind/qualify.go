package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The functions here find the condition on a rank that makes OVER a top-N. It may stand in QUALIFY, or in the
// SELECT that reads the subquery. It decides the result's key, so it must be known while the subquery is bound.

// nesting is a SELECT that is being bound.
type nesting struct {
	s     *syntax.Select
	outer *nesting
	// as is the entry of outer's FROM or JOIN whose rows are exactly those of s, or nil.
	as *syntax.Relation
	// next is as for the SELECT that is about to be bound inside this one.
	next *syntax.Relation
	// applied is the condition of WHERE that a top-N in FROM has made needless, or nil.
	applied syntax.Expr
}

// enter notes that a SELECT is being bound, until leave is called.
func (b *binder) enter(s *syntax.Select) (leave func()) {
	n := &nesting{s: s, outer: b.nesting}
	if n.outer != nil {
		n.as, n.outer.next = n.outer.next, nil
	}
	b.nesting = n
	return func() { b.nesting = n.outer }
}

// reads notes that a query is about to be bound for an entry of FROM or JOIN.
func (n *nesting) reads(at *syntax.Relation, q *syntax.Query) {
	if n != nil && len(q.Selects) == 1 && q.Limit == nil && q.Offset == nil && len(q.OrderBy) == 0 {
		n.next = at
	}
}

// unapplied returns a WHERE without the condition that a top-N has applied. It is nil if nothing is left.
func (n *nesting) unapplied(where syntax.Expr) (rest syntax.Expr) {
	if n == nil || n.applied == nil {
		return where
	}
	for _, condition := range conjuncts(where) {
		if condition != n.applied {
			rest = andAlso(rest, condition)
		}
	}
	return rest
}

// refersTo reports whether an expression of the outer SELECT is the subquery's column of that name.
func (n *nesting) refersTo(e syntax.Expr, name string) bool {
	ref, ok := e.(*syntax.ColumnRef)
	return ok && ref.Name == name && (ref.Source == "" || ref.Source == n.as.Alias.Value || ref.Source == n.as.Name.Value)
}

// isGrouped reports whether the SELECT's rows only go into groups, which have no use for their key.
func (n *nesting) isGrouped() bool {
	return n.as != nil && len(n.outer.s.Joins) == 0 && len(n.outer.s.GroupBy) > 0
}

// givesResult reports whether the SELECT's rows, with their key, are those of the whole query.
func (n *nesting) givesResult() bool {
	return n.outer == nil || n.as != nil && len(n.outer.s.Joins) == 0 && !n.isGrouped() && n.outer.givesResult()
}

// isKept reports whether a column of the SELECT reaches the result of the one that reads it.
func (n *nesting) isKept(name string) bool {
	if n.as == nil {
		return true
	}
	return !n.isGrouped() && slices.ContainsFunc(n.outer.s.Items, func(it *syntax.SelectItem) bool { return it.Expr == nil || n.refersTo(it.Expr, name) })
}

// outerConditions returns those that a row of the SELECT must meet to count in the one that reads it.
func (n *nesting) outerConditions() (conditions []syntax.Expr) {
	if n.as == nil {
		return nil
	}
	if n.outer.s.Where != nil {
		conditions = conjuncts(n.outer.s.Where)
	}
	for _, join := range n.outer.s.Joins {
		if join.On != nil && (join.Kind == syntax.InnerJoin || join.Kind == syntax.LeftJoin && join.Right == n.as) {
			conditions = append(conditions, conjuncts(join.On)...)
		}
	}
	return conditions
}

// rankOf is the result of a ranking function.
type rankOf struct {
	ordering *ordering
	logical.Rank
}

// top keeps the rows of a rank up to limit.
type top struct {
	rankOf
	limit int64
}

// rankBound reads a condition such as "x <= 3". whole says that every rank up to limit meets it. subject is nil for any other condition.
func rankBound(condition syntax.Expr) (subject syntax.Expr, limit int64, whole bool) {
	integer := func(e syntax.Expr) (int64, bool) {
		literal, ok := e.(*syntax.Literal)
		if !ok || literal.Kind != syntax.IntegerLiteral {
			return 0, false
		}
		return literal.Int, true
	}
	switch e := condition.(type) {
	case *syntax.Between:
		low, hasLow := integer(e.Low)
		if high, ok := integer(e.High); ok && !e.Not {
			return e.X, high, hasLow && low <= 1
		}
	case *syntax.Binary:
		subject, other, less, atMost := e.Left, e.Right, syntax.Less, syntax.LessOrEqual
		if _, mirrored := integer(subject); mirrored {
			subject, other, less, atMost = other, subject, syntax.Greater, syntax.GreaterOrEqual
		}
		switch n, ok := integer(other); {
		case ok && e.Op == less && n > 0:
			return subject, n - 1, true
		case ok && (e.Op == atMost || e.Op == syntax.Equal):
			return subject, n, e.Op == atMost || n == 1
		}
	}
	return nil, 0, false
}

// findTop returns the top-N that a SELECT's conditions ask for, or nil, and the conditions of QUALIFY that are left to test.
// qualify has one item for each of those.
func (b *binder) findTop(items, qualify []item) (*top, []*pb.Expr) {
	var found *top
	var rest []*pb.Expr
	try := func(subject syntax.Expr, limit int64) bool {
		call, _ := subject.(*syntax.Call)
		rank, ok := b.overs.ranked[call]
		if ok = ok && found == nil && limit > 0; ok {
			found = &top{rank, limit}
		}
		return ok
	}
	for _, condition := range qualify {
		subject, limit, whole := rankBound(condition.at.Expr)
		if ref, ok := subject.(*syntax.ColumnRef); ok {
			subject = b.overs.aliases[ref]
		}
		if !try(subject, limit) || !whole {
			rest = append(rest, condition.expr)
		}
	}
	n := b.nesting
	for _, condition := range n.outerConditions() {
		subject, limit, whole := rankBound(condition)
		at := slices.IndexFunc(items, func(it item) bool { return n.refersTo(subject, it.name) })
		if at >= 0 && try(items[at].at.Expr, limit) && whole && len(n.outer.s.Joins) == 0 {
			n.outer.applied = condition
		}
	}
	return found, rest
}

// qualifyAliases maps the names in QUALIFY that no source has to the items of SELECT that they stand for.
func qualifyAliases(sc *scope, s *syntax.Select) map[*syntax.ColumnRef]syntax.Expr {
	aliases := map[*syntax.ColumnRef]syntax.Expr{}
	syntax.Walk(s.Qualify, func(e syntax.Expr) bool {
		if name := bareName(e); name != "" && len(sc.named(name)) == 0 && !isReserved(name) {
			if at := slices.IndexFunc(s.Items, func(it *syntax.SelectItem) bool { return it.Alias.Value == name }); at >= 0 {
				aliases[e.(*syntax.ColumnRef)] = s.Items[at].Expr
			}
		}
		return true
	})
	return aliases
}
