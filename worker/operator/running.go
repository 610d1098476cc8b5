package operator

import (
	"bytes"
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/worker/state"
)

const minRunningRows = 4

// runningTotals keeps, for each partition of a stream, the last totals of the frames that have no start.
// A row that comes in order is then added to those, and no runs are searched. An entry of runningStore has, for each such total,
//
//	uvarint(frame), the bound before which it has all rows (a part), the total (a part)
type runningTotals struct {
	*orderedRows
	store      *state.Store
	value, sum []byte
}

// runningTotals returns nil if every frame has a start.
func (o *orderedRows) runningTotals() *runningTotals {
	for _, f := range o.frames {
		if f.Start == nil {
			return &runningTotals{orderedRows: o, store: o.store(runningStore)}
		}
	}
	return nil
}

func cutRunningTotal(stored []byte) (frame uint64, bound, sum, rest []byte) {
	frame, width := binary.Uvarint(stored)
	bound, rest = cutPart(stored[width:])
	sum, rest = cutPart(rest)
	return frame, bound, sum, rest
}

// note forgets the open partition's totals if one of them lacks a row that has just come.
func (r *runningTotals) note(key []byte) {
	if r == nil {
		return
	}
	for stored, _ := r.store.Get(r.partition); len(stored) > 0; {
		var bound []byte
		if _, bound, _, stored = cutRunningTotal(stored); bytes.Compare(key, bound) < 0 {
			r.clear()
			return
		}
	}
}

func (r *runningTotals) clear() {
	if r != nil {
		r.store.Delete(r.partition)
	}
}

// load has the open partition's frames go on from their totals, unless the rows after those have been trimmed.
func (r *runningTotals) load() {
	if r == nil {
		return
	}
	for stored, _ := r.store.Get(r.partition); len(stored) > 0; {
		var id uint64
		var bound, encoded []byte
		if id, bound, encoded, stored = cutRunningTotal(stored); bytes.Compare(bound, r.floor) < 0 {
			continue
		}
		f, saved := r.frames[id], totalAt(encoded)
		sum := &f.sums[topLevel+1]
		saved.state = append(sum.state[:0], saved.state...)
		*sum, f.cached, f.from, f.to = saved, true, f.from[:0], append(f.to[:0], bound...)
	}
}

// save stores the totals that the frames now have. A short partition is added up as quickly without.
func (r *runningTotals) save() {
	if r == nil || r.rows.Len() < minRunningRows {
		return
	}
	r.value = r.value[:0]
	for _, f := range r.frames {
		sum := &f.sums[topLevel+1]
		if f.Start != nil || !f.cached || len(sum.state) > maxTotalBytes {
			continue
		}
		bound := f.to
		if (f.ByValue || f.End == nil || *f.End > 0) && r.rows.Last() && bytes.Compare(r.rows.Key(), bound) < 0 {
			// The frame reaches past the last row, where the next will come.
			r.entry = append(append(r.entry[:0], r.rows.Key()...), 0)
			bound = r.entry
		}
		r.sum = sum.append(r.sum[:0])
		r.value = varint.AppendSized(varint.AppendSized(binary.AppendUvarint(r.value, f.id), bound), r.sum)
	}
	r.store.Put(r.partition, r.value)
}
