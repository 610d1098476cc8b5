package logical

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ColumnOf returns the column that e is, if it is a bare column.
func ColumnOf(e *pb.Expr) (ID, bool) { return ID(e.Index), e.Op == pb.Expr_OP_COLUMN }

// Reads returns the columns that e reads, with repeats. A nil e reads none.
func Reads(e *pb.Expr) []ID {
	if e == nil {
		return nil
	}
	var ids []ID
	expr.Walk(e, func(e *pb.Expr) bool {
		if id, ok := ColumnOf(e); ok {
			ids = append(ids, id)
		}
		return true
	})
	return ids
}

// Substitute returns e with the given expressions in place of their columns.
func Substitute(e *pb.Expr, with map[ID]*pb.Expr) *pb.Expr {
	if e == nil {
		return nil
	}
	return expr.Rewrite(e, func(e *pb.Expr) *pb.Expr {
		if id, ok := ColumnOf(e); ok && with[id] != nil {
			return with[id]
		}
		return e
	})
}

// Conjuncts splits a condition at its ANDs, keeping their order.
func Conjuncts(e *pb.Expr) []*pb.Expr {
	if e.Op != pb.Expr_OP_AND {
		return []*pb.Expr{e}
	}
	var parts []*pb.Expr
	for _, argument := range e.Arguments {
		parts = append(parts, Conjuncts(argument)...)
	}
	return parts
}

// And joins conditions by AND, in order and nested no deeper than need be. It returns nil if there are none.
func And(conditions []*pb.Expr) *pb.Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	half := (len(conditions) + 1) / 2
	return &pb.Expr{Op: pb.Expr_OP_AND, Type: types.Boolean.Proto(), Arguments: []*pb.Expr{And(conditions[:half]), And(conditions[half:])}}
}

// Text spells an expression with the given names for its columns.
func Text(e *pb.Expr, name func(ID) string) string {
	var names []string
	renumbered := expr.Rewrite(e, func(e *pb.Expr) *pb.Expr {
		if id, ok := ColumnOf(e); ok {
			names = append(names, name(id))
			return expr.Column(len(names)-1, expr.TypeOf(e))
		}
		return e
	})
	return expr.String(renumbered, names)
}
