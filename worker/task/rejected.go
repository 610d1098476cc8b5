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
	plan     *pb.Plan
	full     *recordDecoder
	registry registry.Client
	// conditions are made at the first bad record, since most queries never see one.
	conditions []scanCondition
	prepared   bool
}

// scanCondition is one of the conditions that all of a scan's rows must meet.
type scanCondition struct {
	// decoder fills the scan's batch, but of the value reads only the time and what the condition needs.
	decoder recordDecoder
	program *expr.Program
}

func (c *whereCheck) prepare() {
	c.prepared = true
	for _, e := range requiredConditions(c.plan, c.full.node) {
		// These have been compiled once already. If one failed even so, its records would stay errors.
		if condition, err := c.compile(e); err == nil {
			c.conditions = append(c.conditions, condition)
		}
	}
}

func (c *whereCheck) compile(e *pb.Expr) (condition scanCondition, err error) {
	full := c.full
	needed := map[*vector.Vector]bool{}
	expr.Walk(e, func(e *pb.Expr) bool {
		if e.Op == pb.Expr_OP_COLUMN {
			needed[full.batch.Columns[e.Index]] = true
		}
		return true
	})
	if full.clock != nil {
		needed[full.batch.Columns[full.clock.column]] = true
	}
	condition.decoder = *full
	condition.decoder.valueColumns = slices.Clone(full.valueColumns)
	for i, v := range full.valueColumns {
		if !needed[v] {
			condition.decoder.valueColumns[i] = nil
		}
	}
	if condition.decoder.value, err = format.NewDecoder(full.node.GetScan().Topic.Value, c.registry); err != nil {
		return condition, err
	}
	condition.program, err = expr.Compile(e, c.plan.GetSettings().GetExpressions())
	return condition, err
}

// rejects reports whether the query would drop the record. If so, the row has the record's key and time.
func (c *whereCheck) rejects(r *record.Record, row int) bool {
	if !c.prepared {
		c.prepare()
	}
	for i := range c.conditions {
		if c.conditions[i].rejects(r, row) {
			return true
		}
	}
	return false
}

func (c *scanCondition) rejects(r *record.Record, row int) bool {
	batch := c.decoder.batch
	for _, v := range batch.Columns {
		v.Clear(row)
	}
	if _, err := c.decoder.decode(r, row); err != nil {
		return false
	}
	failed := false
	matches := c.program.Eval(batch.Columns, len(batch.Meta), []int32{int32(row)}, func(int, error) { failed = true })
	return !failed && !matches.IsTrue(row)
}
