package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A result table has no NULL key and keeps an emptied group, as in ksqlDB.
// The functions here make the groups of a subquery those of standard SQL.

// keepNullGroups lets the NULL groups of the subqueries below a table reach it, and reports whether there can be any.
// It is for a consumer that does not write the table's key to a topic. Where one does, the
// group could never be written, so its records are left out and reported as they arrive.
func keepNullGroups(table *logical.Node) bool {
	if !table.Table {
		return false
	}
	switch op := table.Op.(type) {
	case *logical.Aggregate:
		op.NullKeys = true
		return true
	case *logical.Over:
		op.Spec.NullKeys = true
		keepNullGroups(table.Input())
		return true
	case *logical.Join:
		if op.General != nil {
			if op.Kind == pb.JoinKind_JOIN_KIND_FULL {
				// The padded NULL groups of both sides would have one key.
				return slices.ContainsFunc(table.Inputs, keepNullGroups)
			}
			return keepAllNullGroups(table.Inputs)
		}
		// A NULL key matches nothing, so only a side that keeps its unmatched rows has a use for it. And the result has room for one.
		keepsLeft, keepsRight := op.Method == logical.ForeignKey || op.Pads(1), op.Pads(0)
		for input, keeps := range []bool{keepsLeft, keepsRight} {
			if keeps && keepNullGroups(table.Inputs[input]) {
				op.NullKeysInput = new(int32(input))
				return true
			}
		}
		return false
	default:
		return keepAllNullGroups(table.Inputs)
	}
}

func keepAllNullGroups(tables []*logical.Node) bool {
	return slices.Contains(lists.Map(tables, keepNullGroups), true)
}

// withoutEmptyGroups removes a group from an aggregation of a table when its last row leaves.
func (b *binder) withoutEmptyGroups(g *grouping, groups relation) relation {
	return groups.then(&logical.Filter{Condition: mustBinary(pb.Expr_OP_GREATER, b.rowCount(g), bigintLiteral(0))})
}

// rowCount has an aggregation count the rows of each group, and returns what reads that.
func (b *binder) rowCount(g *grouping) *pb.Expr {
	count, _ := expr.AggregateCall("COUNT", nil) // With no argument it has no type to refuse.
	return b.resultColumn(g, count, "COUNT(*)").Ref()
}
