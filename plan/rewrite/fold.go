package rewrite

import (
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
)

// foldConstants computes, once, the parts of expressions that are the same for every row.
func foldConstants(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		n.Op.RewriteExpressions(expr.Fold)
		return n
	})
}
