package bind

import (
	"cmp"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A pull query follows no changes: each source and subquery is just rows, which the later clauses take as they
// take a stream's. rewrite.Batch sees to it that a step which computes a table gives only its final rows.

// finalRows makes a table's rows plain ones.
func finalRows(r relation) relation {
	if r.node.Table {
		r = r.then(&logical.Project{Outputs: logical.Pass(r.node.Columns())})
		r.node.Table = false
	}
	return r
}

// isGrouped reports whether n gives the groups of an aggregation without windows, which a summary can compute.
func isGrouped(n *logical.Node) bool {
	if _, having := n.Op.(*logical.Filter); having && n.Table {
		n = n.Input()
	}
	groups, ok := n.Op.(*logical.Aggregate)
	return ok && groups.Window == nil
}

// needsBatch reports whether a pull query does more than filter and project streams, or else one stored table, which it also returns.
func needsBatch(root *logical.Node) (needs bool, stored *pb.PullPlan) {
	scans := 0
	logical.Each(root, func(n *logical.Node) {
		if scan, ok := n.Op.(*logical.Scan); ok {
			scans, stored = scans+1, cmp.Or(stored, scan.Stored)
		}
		_, constant := n.Op.(*logical.OneRow)
		needs = needs || constant || n.Table || n.Op.State() != logical.Stateless
	})
	return needs || stored != nil && scans > 1, stored
}

// pullSubquery finishes a subquery of a pull query, which may have ORDER BY and LIMIT.
func (b *binder) pullSubquery(q *syntax.Query, result body) (body, error) {
	result.relation = finalRows(result.relation)
	items, order, err := orderBy(q.OrderBy, result.items)
	if result.items = items; err != nil || len(order) == 0 && q.Limit == nil && q.Offset == nil {
		return result, err
	}
	op := &logical.Summarize{Summary: logical.Summary{Order: order}}
	if op.Offset = offsetOf(q); q.Limit != nil {
		op.Limit = &q.Limit.Count
	}
	for i, it := range items {
		column := b.newColumn(it.name, expr.TypeOf(it.expr))
		op.Outputs, op.Results, items[i].expr = append(op.Outputs, it.expr), append(op.Results, column), column.Ref()
	}
	result.relation = relation{node: result.node.Then(op)}
	return result, nil
}
