package operator

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// Failure is an error that one row has met.
type Failure struct {
	Reason rowerror.Reason
	Meta   vector.Meta
	Err    error
	Row    Row
}

// Row points at a row of a node's output, for the length of a call. It has no Columns if there is no row to show.
type Row struct {
	Node    uint32
	Columns []*vector.Vector
	Index   int
}

// reject is report for an error, which Config.Reject takes if it is set.
func (s *nodeScope) reject(reason rowerror.Reason, meta *vector.Meta, err error, row Row) {
	if reject := s.pipeline.cfg.Reject; reject == nil {
		s.report(reason, meta, err)
	} else if meta.Flags&vector.Retract == 0 {
		reject(Failure{reason, *meta, err, row})
	}
}

// operand returns the node whose rows this one computes with. A join's condition reads the join's own.
func (s *nodeScope) operand() uint32 {
	if len(s.inputs) == 1 {
		return s.inputs[0].Id
	}
	return s.node.GetId()
}

// withholds reports whether the node leaves out the rows on which an expression fails. A table's
// row cannot be left out, since its key would keep the value that the row replaces.
func (s *nodeScope) withholds() bool {
	return s.pipeline.cfg.Reject != nil && !s.node.Table && (isRowWise(s.node) || s.node.GetExplode() != nil)
}

// withoutFailed returns a selection without the rows that have been withheld since the last call.
func (e *evaluator) withoutFailed(sel []int32) []int32 {
	if len(e.withheld) == 0 {
		return sel
	}
	slices.Sort(e.withheld)
	e.kept = slices.DeleteFunc(append(e.kept[:0], sel...), func(row int32) bool {
		_, found := slices.BinarySearch(e.withheld, row)
		return found
	})
	e.withheld = e.withheld[:0]
	return e.kept
}
