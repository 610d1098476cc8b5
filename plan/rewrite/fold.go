package rewrite

import (
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
)

// foldConstants computes, once, the parts of expressions that are the same for every row.
func foldConstants(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		switch op := n.Op.(type) {
		case *logical.Filter:
			if op.Condition != nil {
				op.Condition = expr.Fold(op.Condition)
			}
		case *logical.Join:
			if op.Condition != nil {
				op.Condition = expr.Fold(op.Condition)
			}
		case *logical.Project:
			for i, output := range op.Outputs {
				op.Outputs[i].Expr = expr.Fold(output.Expr)
			}
		case *logical.Explode:
			for i, array := range op.Arrays {
				op.Arrays[i] = expr.Fold(array)
			}
		}
		return n
	})
}
