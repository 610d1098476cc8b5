package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// unionTables gives the rows of several tables, keyed by their own keys and by the table that they come from.
// Branches that select their keys in the same places share those columns. Otherwise each has its own, which are NULL in the others' rows.
func (b *binder) unionTables(branches []body, columnTypes []*types.Type) (body, error) {
	op := &logical.Union{}
	result := body{relation: relation{
		node: &logical.Node{Op: op, Table: true}, keyRole: "UNION ALL's key column", rekeyed: true, onlyKeys: true, combinedKey: true,
	}}
	projects := make([]*logical.Project, len(branches))
	for n, branch := range branches {
		projects[n] = &logical.Project{}
		result.node.Inputs = append(result.node.Inputs, branch.node.Then(projects[n]))
		result.nullableKey = result.nullableKey || branch.nullableKey
	}
	var columns []logical.Column
	for i, it := range branches[0].items {
		columns = append(columns, b.newColumn(it.name, columnTypes[i]))
		result.items = append(result.items, item{it.name, columns[i].Ref(), it.at})
		for n, branch := range branches {
			e, err := expr.Coerce(branch.items[i].expr, columnTypes[i])
			if err != nil {
				return body{}, mistake(branch.items[i].at, err)
			}
			projects[n].Outputs = append(projects[n].Outputs, logical.Output{Column: columns[i], Expr: e})
		}
	}
	// addKey makes a column, which may be new, a part of the key. value gives it in each branch.
	addKey := func(column logical.Column, value func(branch int) *pb.Expr) {
		k, at := keyOf(column.Ref(), column.Name), logical.Index(columns, column.ID)
		for n, project := range projects {
			if output := (logical.Output{Column: column, Expr: value(n), OnDelete: true}); at >= 0 {
				project.Outputs[at] = output
			} else {
				project.Outputs, k.generated = append(project.Outputs, output), true
			}
		}
		op.Keys, result.keys = append(op.Keys, column), append(result.keys, k)
	}

	positions, shared := sharedKeyPositions(branches, columnTypes)
	for part, at := range positions {
		addKey(columns[at], func(n int) *pb.Expr {
			e, _ := expr.Coerce(branches[n].explicitKeys()[part].value, columnTypes[at]) // as its item has been
			return e
		})
	}
	for owner := 0; owner < len(branches) && !shared; owner++ {
		for _, k := range branches[owner].explicitKeys() {
			result.nullableKey = true
			addKey(b.newColumn(implicitKey, expr.TypeOf(k.value)), func(n int) *pb.Expr {
				if n == owner {
					return k.value
				}
				return expr.Literal(&pb.Value{Kind: &pb.Value_Null{}}, expr.TypeOf(k.value))
			})
		}
	}
	if at := labelPosition(projects, len(columns)); at >= 0 {
		addKey(columns[at], func(n int) *pb.Expr { return projects[n].Outputs[at].Expr })
	} else {
		addKey(b.newColumn(implicitKey, types.BigInt), func(n int) *pb.Expr { return bigintLiteral(int64(n + 1)) })
	}
	return result, nil
}

func (r relation) explicitKeys() []key {
	return slices.DeleteFunc(slices.Clone(r.keys), func(k key) bool { return k.implicit })
}

// sharedKeyPositions returns the items that select the key of every branch, if there are such and their types keep keys apart.
func sharedKeyPositions(branches []body, columnTypes []*types.Type) (positions []int, ok bool) {
	for n, branch := range branches {
		keys := branch.explicitKeys()
		for i := range keys {
			keys[i] = keys[i].unpadded()
		}
		branch.keys = keys
		own := branch.keyPositions()
		if len(own) < len(keys) || n > 0 && !slices.Equal(own, positions) {
			return nil, false
		}
		for part, at := range own {
			if columnTypes[at].Kind == types.KindDouble && expr.TypeOf(keys[part].value).Kind != types.KindDouble {
				return nil, false
			}
		}
		positions = own
	}
	return positions, true
}

// labelPosition returns the first of the selected columns that is another constant in each branch, or -1.
func labelPosition(branches []*logical.Project, selected int) int {
	for at := range selected {
		var labels []*pb.Expr
		for _, branch := range branches {
			e := expr.Fold(branch.Outputs[at].Expr)
			if t := expr.TypeOf(e); e.Op == pb.Expr_OP_LITERAL && !isNullLiteral(e) && indexOf(labels, e) < 0 && (t == types.String || t.IsInteger()) {
				labels = append(labels, e)
			}
		}
		if len(labels) == len(branches) {
			return at
		}
	}
	return -1
}

func isNullLiteral(e *pb.Expr) bool {
	_, null := e.GetLiteral().GetKind().(*pb.Value_Null)
	return null
}
