package task

import (
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Rough costs for a row, in nanoseconds, from profiles of JSON records. They decide only the speed of a query.
const (
	simpleCost, fractionCost, nestedCost = 5, 20, 50
	operatorCost, callCost               = 2, 50
	// A second pass over a record costs secondPassCost, and one more for every so many bytes.
	secondPassCost, bytesPerCost = 30, 3
	// After a batch on which a prefilter saved nothing, it sits out so many.
	prefilterRest = 64
)

// prefilter spares a scan the columns of rows that its filter will drop. It decodes only what the condition
// reads, and leaves the rows that may pass to be decoded whole. The others stay in the batch, for the filter to drop.
//
// Errors stay as they are: a record that WHERE rejects is none for another column's type anyway (see whereCheck).
type prefilter struct {
	scanCondition
	// saving is the cost of the columns that are spared, less that of evaluating the condition twice.
	saving   int
	rest     int
	decoded  []int32
	rejected []bool
}

// newPrefilter returns nil unless a stream goes straight to a filter, in a query without state.
func newPrefilter(where *whereCheck) (*prefilter, error) {
	plan, full := where.plan, where.full
	condition := onlyReader(plan, full.node).GetFilter().GetCondition()
	stateless := len(plan.Fragments) == 1 && len(plan.Fragments[0].Earlier) == 0 && !slices.ContainsFunc(plan.Fragments[0].Nodes, isStateful)
	if condition == nil || !stateless || full.node.Table || plan.Settings.GetUsePartitionTime() || expr.Volatile(condition) {
		return nil, nil
	}
	p, runsUsersCode := &prefilter{}, false
	expr.Walk(condition, func(e *pb.Expr) bool {
		if p.saving -= operatorCost; e.Op == pb.Expr_OP_CALL {
			p.saving, runsUsersCode = p.saving-callCost, runsUsersCode || e.Definition != nil
		}
		return true
	})
	if runsUsersCode {
		return nil, nil
	}
	var err error
	if p.scanCondition, err = where.compile(condition); err != nil {
		return nil, err
	}
	for i, v := range full.valueColumns {
		if v != nil && p.decoder.valueColumns[i] == nil {
			p.saving += decodingCost(v.Type)
		}
	}
	if p.saving <= 0 || p.program.MayBeSlow() {
		return nil, nil
	}
	return p, nil
}

func isStateful(node *pb.Node) bool { return plannode.Of(node).State != plannode.Stateless }

func decodingCost(t *types.Type) int {
	switch {
	case t.IsNested():
		return nestedCost
	case t.Kind == types.KindDouble || t.Kind == types.KindDecimal:
		return fractionCost
	}
	return simpleCost
}

// apply takes the records of a batch that has just been reset, and says which are rejected and need no more decoding.
// The rows of the others are still NULL. It returns nil if it has not looked at them.
func (p *prefilter) apply(records []record.Record) (rejected []bool) {
	if p == nil || len(records) == 0 {
		return nil
	}
	if p.rest > 0 {
		p.rest--
		return nil
	}
	p.rejected = append(p.rejected[:0], make([]bool, len(records))...)
	p.findRejected(records)
	saved := 0
	for row, rejected := range p.rejected {
		if rejected {
			saved += p.saving
			continue
		}
		saved -= secondPassCost + len(records[row].Value)/bytesPerCost
		for _, v := range p.decoder.batch.Columns {
			v.Clear(row)
		}
	}
	if saved < 0 {
		p.rest = prefilterRest
	}
	return p.rejected
}

// findRejected leaves every record with a problem to the scan's own decoder, and to the filter.
func (p *prefilter) findRejected(records []record.Record) {
	batch := p.decoder.batch
	p.decoded = p.decoded[:0]
	for row := range records {
		_, err := p.decoder.decode(&records[row], row)
		if err == nil && batch.Meta[row].Flags&vector.Delete == 0 {
			p.decoded = append(p.decoded, int32(row))
		} else if errors.Is(err, registry.ErrUnavailable) {
			break
		}
	}
	var failed []int
	matches, ok := p.program.TryEval(batch.Columns, len(records), p.decoded, func(row int, _ error) { failed = append(failed, row) })
	if !ok {
		return
	}
	for _, row := range p.decoded {
		p.rejected[row] = !matches.IsTrue(int(row))
	}
	for _, row := range failed {
		p.rejected[row] = false
	}
}
