package task

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// whereCheck gives a second look to a record that could not be decoded. A topic may hold several
// kinds of record, and one that the query's WHERE rejects is no error for the type of another field.
type whereCheck struct {
	// decoder fills the scan's batch, but of the value reads only the time and what the condition needs.
	decoder   recordDecoder
	condition *expr.Program
}

// newWhereCheck returns nil unless all of the scan's rows go to one filter, whose answer for a row never changes.
func newWhereCheck(plan *pb.Plan, full *recordDecoder, reg registry.Client) (_ *whereCheck, err error) {
	condition := onlyReader(plan, full.node).GetFilter().GetCondition()
	if condition == nil || expr.IsVolatile(condition) {
		return nil, nil
	}
	needed := map[*vector.Vector]bool{}
	expr.Walk(condition, func(e *pb.Expr) bool {
		if e.Op == pb.Expr_OP_COLUMN {
			needed[full.batch.Columns[e.Index]] = true
		}
		return true
	})
	if full.clock != nil {
		needed[full.batch.Columns[full.clock.column]] = true
	}
	c := &whereCheck{decoder: *full}
	c.decoder.valueColumns = slices.Clone(full.valueColumns)
	for i, v := range full.valueColumns {
		if !needed[v] {
			c.decoder.valueColumns[i] = nil
		}
	}
	if c.decoder.value, err = format.NewDecoder(full.node.GetScan().Topic.Value, reg); err != nil {
		return nil, err
	}
	c.condition, err = expr.Compile(condition, plan.GetSettings().GetExpressions())
	return c, err
}

// onlyReader returns the node that takes a node's rows, or nil if there are several.
func onlyReader(plan *pb.Plan, of *pb.Node) (reader *pb.Node) {
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			if !slices.ContainsFunc(node.Inputs, func(input *pb.Port) bool { return input.Node == of.Id }) {
				continue
			}
			if reader != nil {
				return nil
			}
			reader = node
		}
	}
	return reader
}

// rejects reports whether the filter will drop the record. If so, the row holds enough for it to do that.
func (c *whereCheck) rejects(r *record.Record, row int) bool {
	if c == nil {
		return false
	}
	batch := c.decoder.batch
	for _, v := range batch.Columns {
		v.Clear(row)
	}
	if _, err := c.decoder.decode(r, row); err != nil {
		return false
	}
	failed := false
	matches := c.condition.Eval(batch.Columns, len(batch.Meta), []int32{int32(row)}, func(int, error) { failed = true })
	return !failed && !matches.IsTrue(row)
}
