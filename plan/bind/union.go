package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// unions combines the branches of a query. Those up to the last UNION without ALL give each row once.
func (b *binder) unions(branches []body, q *syntax.Query, isRecord bool) (body, error) {
	if q.Distinct == 0 {
		return b.union(branches, q.Selects, isRecord)
	}
	once, err := b.union(branches[:q.Distinct], q.Selects, false)
	if err == nil {
		once.relation, once.items, err = b.distinct(once.relation, once.items)
	}
	if err != nil || q.Distinct == len(branches) {
		return once, err
	}
	if b.options.Kind == Pull {
		once.relation = finalRows(once.relation)
	}
	return b.union(append([]body{once}, branches[q.Distinct:]...), q.Selects[q.Distinct-1:], isRecord)
}

// union merges streams, or else tables. The result has the names of the first branch, and its key if that is selected.
// isRecord says that it goes straight to a sink, so that a padded side's column may stand for the key.
func (b *binder) union(branches []body, written []*syntax.Select, isRecord bool) (body, error) {
	columnTypes, err := unionTypes(branches, written)
	if err != nil {
		return body{}, err
	}
	first := branches[0]
	if first.node.Table {
		return b.unionTables(branches, columnTypes)
	}
	keys := first.keyPositions()
	result := body{relation: relation{
		node: &logical.Node{Op: &logical.Union{}}, keyRole: first.keyRole, rekeyed: first.rekeyed || len(keys) < len(first.keys),
	}}
	var columns []logical.Column
	for i, it := range first.items {
		columns = append(columns, b.newColumn(it.name, columnTypes[i]))
		result.items = append(result.items, item{it.name, columns[i].Ref(), it.at})
	}
	for _, at := range keys {
		ref := columns[at].Ref()
		result.keys = append(result.keys, keyOf(ref, syntax.QuoteName(columns[at].Name)))
	}
	for _, branch := range branches {
		own := branch.keyPositions()
		project := &logical.Project{Rekeys: branch.rekeyed || !slices.Equal(own, keys)}
		for i, it := range branch.items {
			output := logical.Output{Column: columns[i], Expr: it.expr}
			if part := slices.Index(own, i); part >= 0 && (isRecord && slices.Contains(keys, i) || branch.keys[part].unpadded().spelled(it.expr)) {
				output.Expr, output.OnDelete = branch.keys[part].value, !branch.keys[part].fromValue
			}
			if output.Expr, err = expr.Coerce(output.Expr, columnTypes[i]); err != nil {
				return body{}, mistake(it.at, err)
			}
			project.Outputs = append(project.Outputs, output)
		}
		result.node.Inputs = append(result.node.Inputs, branch.node.Then(project))
	}
	return result, nil
}

// keyPositions returns the item that selects each key, or nil unless all are selected.
func (q body) keyPositions() (positions []int) {
	for _, k := range q.keys {
		found := k.selecting(q.items)
		if len(found) == 0 {
			return nil
		}
		positions = append(positions, found[0])
	}
	return positions
}

// unionTypes checks that branches can be merged, and returns the types that hold their columns.
func unionTypes(branches []body, written []*syntax.Select) ([]*types.Type, error) {
	merged := make([]*types.Type, len(branches[0].items))
	for n, branch := range branches {
		switch {
		case branch.node.Table != branches[0].node.Table:
			return nil, syntax.Errorf(written[n], "UNION cannot merge a stream with a table, and only one of this SELECT and the first gives a table").
				Suggest("aggregate the stream, or read the table as a stream with CHANGES")
		case branch.window != nil && branch.node.Table:
			return nil, syntax.Errorf(written[n], "UNION cannot merge windowed tables").Suggest("merge the streams in a subquery, and aggregate that in windows")
		case branch.window != nil:
			return nil, syntax.Errorf(written[n], "UNION ALL cannot merge windowed streams").Suggest("run INSERT INTO ... SELECT for each")
		case len(branch.items) != len(merged):
			return nil, syntax.Errorf(written[n], "each SELECT of a UNION ALL needs as many columns as the first, which has %d, but this one has %d",
				len(merged), len(branch.items)).Suggest("fill a gap with NULL")
		}
		for i, it := range branch.items {
			var ok bool
			if merged[i], ok = unionType(merged[i], it.expr); !ok {
				return nil, syntax.Errorf(it.at, "column %d of the UNION ALL, %s, is %s, but here it is %s", i+1, branches[0].items[i].name, merged[i], expr.TypeOf(it.expr)).
					Suggest("columns are matched by position: reorder them, or write CAST(... AS %s)", merged[i])
			}
		}
	}
	if at := slices.Index(merged, types.Null); at >= 0 {
		return nil, bareNull(branches[0].items[at].at)
	}
	return merged, nil
}

// inUnion reports whether the SELECT that is being bound is a branch whose NULLs can take their types from the others.
func (b *binder) inUnion() bool {
	return b.nesting != nil && slices.Contains(b.branches, b.nesting.s) && !b.nesting.s.Distinct
}

func unionType(soFar *types.Type, e *pb.Expr) (*types.Type, bool) {
	switch t := expr.TypeOf(e); {
	case soFar == nil || soFar == types.Null || soFar.Equal(t):
		return t, true
	case t == types.Null:
		return soFar, true
	case soFar.IsNumber() && t.IsNumber():
		return function.WiderNumber(soFar, t), true
	}
	return soFar, false
}
