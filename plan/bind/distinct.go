package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// distinct gives the table that has each of a relation's rows once. Its key is all the items.
func (b *binder) distinct(r relation, items []item) (relation, []item, error) {
	shown := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return it.isHeader() || it.onlyOrders() })
	if r.node.Table && len(r.keys) > 0 && identifying(r, shown) != nil {
		r.onlyKeys = true
		return r, items, nil
	}
	var exprs []*pb.Expr
	var texts []string
	for _, it := range shown {
		if t := expr.TypeOf(it.expr); t.Contains(types.KindMap) {
			return r, nil, syntax.Errorf(it.at, "DISTINCT cannot compare %s, which is %s", syntax.QuoteName(it.name), t).
				Suggest("select some of the map's entries")
		}
		if indexOf(exprs, it.expr) < 0 {
			exprs, texts = append(exprs, it.expr), append(texts, syntax.QuoteName(it.name))
		}
		if len(exprs) > limits.KeyExpressions {
			return r, nil, syntax.Errorf(it.at, "DISTINCT can compare at most %d columns", limits.KeyExpressions)
		}
	}
	keepNullGroups(r.node)
	g, result := b.newGrouping(r, exprs, texts)
	// A topic's key can have NULL among its columns, but cannot be NULL itself.
	g.op.Distinct, g.op.NullKeys = true, b.options.Kind != Persistent || len(exprs) > 1
	result.keyRole, result.onlyKeys, result.combinedKey = "DISTINCT column", true, true
	if g.takesBack {
		b.rowCount(g)
	}
	c := b.in(&scope{}, "SELECT")
	c.grouping = g
	items = slices.Clone(items)
	for i, it := range items {
		var err error
		if items[i].expr, err = c.overGroups(it.expr, it.at, true); err != nil {
			return r, nil, syntax.Errorf(it.at, "with DISTINCT, %s must follow from the selected columns", syntax.Format(it.at.Expr)).
				Suggest("use only %s", lists.Words(lists.Map(shown, func(it item) string { return syntax.QuoteName(it.name) }), "or"))
		}
	}
	return result, items, nil
}

// firstOccurrences gives a stream without the rows that repeat an earlier one. It keeps its key if that is selected.
func (b *binder) firstOccurrences(stream relation, items []item) (relation, []item, error) {
	r, distinctItems, err := b.distinct(stream, items)
	if err != nil {
		return r, nil, err
	}
	r.node.Op.(*logical.Aggregate).NullKeys = true
	r.keys, r.rekeyed, r.combinedKey = nil, stream.rekeyed, false
	for _, k := range stream.keys {
		found := k.selecting(items)
		if len(found) == 0 || stream.window != nil {
			r.keys, r.rekeyed = nil, true
			break
		}
		r.keys = append(r.keys, keyOf(distinctItems[found[0]].expr, k.text()))
	}
	op := &logical.Changes{Current: r.node.Columns(), Kind: b.newColumn(changeType, types.String), Time: b.newColumn(rowTime, types.BigInt)}
	r = r.then(op)
	r.node.Table = false
	return r.then(&logical.Filter{Condition: mustBinary(pb.Expr_OP_EQUAL, op.Kind.Ref(), stringLiteral("INSERT"))}), distinctItems, nil
}

// onlyOrders reports whether an item is a hidden one, for ORDER BY.
func (it item) onlyOrders() bool {
	return it.at.Alias.Range == syntax.Range{} && strings.HasPrefix(it.at.Alias.Value, "ORDER BY ")
}

// The names of the columns that a stored table gets where its query has no use for a key, or for a value.
const (
	implicitKey   = "ROWKEY"
	implicitValue = "PRESENT"
)

// withImplicitColumns adds the items that a record needs and the user could not select.
func withImplicitColumns(r relation, items []item) []item {
	at := &syntax.SelectItem{Range: items[0].at.Range}
	add := func(stem string, e *pb.Expr) item {
		name := stem
		for n := 1; slices.ContainsFunc(items, func(it item) bool { return it.name == name }); n++ {
			name = stem + "_" + strconv.Itoa(n)
		}
		return item{name, e, at}
	}
	for _, k := range r.keys {
		if (k.implicit || k.generated) && len(k.selecting(items)) == 0 {
			items = append(items, add(implicitKey, k.value))
		}
	}
	isValue := func(it item) bool {
		return !it.isHeader() && !slices.ContainsFunc(r.keys, func(k key) bool { return k.spelled(it.expr) })
	}
	if r.onlyKeys && !slices.ContainsFunc(items, isValue) {
		items = append(items, add(implicitValue, booleanLiteral(true)))
	}
	return items
}
