package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// withAliases returns the keys of GROUP BY, with an item's expression for each that is its alias and not a column of the input.
func (s *scope) withAliases(from *syntax.Select) []syntax.Expr {
	keys := slices.Clone(from.GroupBy)
	for i, key := range keys {
		name := bareName(key)
		if name == "" || len(s.named(name)) > 0 {
			continue
		}
		if at := slices.IndexFunc(from.Items, func(it *syntax.SelectItem) bool { return it.Alias.Value == name }); at >= 0 {
			keys[i] = from.Items[at].Expr
		}
	}
	return keys
}

// withPositions puts an item's expression in place of each key that is its position. It returns nil if none is.
func (b *binder) withPositions(keys []syntax.Expr, items []*syntax.SelectItem) []syntax.Expr {
	if star := slices.IndexFunc(items, func(it *syntax.SelectItem) bool { return it.Star }); star >= 0 {
		items = items[:star]
	}
	found := false
	for i, key := range keys {
		position, ok := key.(*syntax.Literal)
		if !ok || position.Int < 1 || position.Int > int64(len(items)) {
			continue
		}
		if e := items[position.Int-1].Expr; b.firstCall([]syntax.Expr{e}, function.KindAggregate) == nil {
			keys[i], found = e, true
		}
	}
	if !found {
		return nil
	}
	return keys
}

// aliases returns the items that HAVING can name. A column of the input that is grouped by keeps its name.
func (g *grouping) aliases(sc *scope, items []item) map[string]*pb.Expr {
	named := map[string]*pb.Expr{}
	for _, it := range items {
		alias := it.at.Alias.Value
		isKey := slices.ContainsFunc(sc.named(alias), func(f field) bool { return indexOf(g.exprs, f.column.Ref()) >= 0 })
		if alias != "" && !isKey {
			named[alias] = it.expr
		}
	}
	return named
}
