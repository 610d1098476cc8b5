package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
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

// reject is silent for a retraction, whose row was reported when it was new.
func (s *nodeScope) reject(reason rowerror.Reason, meta *vector.Meta, err error, row Row) {
	if errors.Is(err, function.ErrFatal) {
		s.pipeline.fail(err)
	} else if meta.Flags&vector.Retract == 0 {
		s.pipeline.cfg.Reject(Failure{reason, *meta, err, row})
	}
}

// report is reject for the row of the node's input that meta points at.
func (s *nodeScope) report(reason rowerror.Reason, meta *vector.Meta, err error) {
	s.reject(reason, meta, err, s.inputRow(meta))
}

// inputBatch is the batch that a node is taking from one input.
type inputBatch struct {
	*vector.Batch
	// found is the row that inputRow last returned. The next is seldom far after it.
	found int
}

// inputRow finds the row whose Meta is at that address, so that operators need not pass rows around for their rare errors.
func (s *nodeScope) inputRow(meta *vector.Meta) Row {
	for i := range s.taking {
		in := &s.taking[i]
		if in.Batch == nil {
			continue
		}
		for n := range in.Meta {
			if row := (in.found + n) % len(in.Meta); &in.Meta[row] == meta {
				in.found = row
				return Row{s.inputs[i].Id, in.Columns, row}
			}
		}
	}
	return Row{Node: s.node.GetId()}
}

// fits reports a row that is too large to store.
func (s *nodeScope) fits(size int, meta *vector.Meta) bool {
	limit := maxStoredBytes
	if ask := s.pipeline.cfg.StoredRowBytes; size > limit && ask != nil {
		limit = max(limit, ask())
	}
	if size > limit {
		s.report(rowerror.Unwritable, meta, fmt.Errorf("the row is too large to store: it has %d bytes, and the limit is %d", size, limit))
	}
	return size <= limit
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
	return s.pipeline.cfg.Withhold && !s.node.Table && (isRowWise(s.node) || s.node.GetExplode() != nil)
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
