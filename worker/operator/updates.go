package operator

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// maxContainedBytes bounds the memory of old results that the open transaction's size does not account for.
const maxContainedBytes = 2 * limits.CollectedBytes

// renderer fills an output row from a store's entry. A nil value is a delete, which has only its key.
type renderer func(key, value []byte, row int)

// updates emits the changes to a store as a table's rows: each one at once, or the
// last for each key at the commit. The store's values start with the row's time.
type updates struct {
	out             *output
	render          renderer
	merge, retracts bool
	// pending has an entry for each key that changed. Its slot's mark is its index + 1.
	pending []update
	old     []byte
	arena   vector.Arena
	// selfContained, if set, makes a value that refers to other state fit to render later.
	selfContained func(value []byte) []byte
	// contained is the bytes that this has added to the old values in the arena.
	contained int
}

type update struct {
	slot state.Slot
	// old is the value that was last emitted, if there is one and it is to be retracted.
	old   []byte
	cause vector.Meta
}

func (s *nodeScope) updates(out *output, render renderer) *updates {
	return &updates{out: out, render: render, merge: s.mergesUpdates(), retracts: s.retracts()}
}

// before must be called before a slot is changed, and after once it has been.
func (u *updates) before(slot state.Slot) {
	if u.merge && slot.Mark() != 0 {
		u.out.pipeline.merged = true
		return
	}
	if u.old = nil; u.retracts && slot.Exists() {
		old := slot.Value()
		if u.selfContained != nil {
			old = u.selfContained(old)
			u.contained += len(old) - len(slot.Value())
		}
		u.old = u.arena.Copy(old)
	}
	if u.merge {
		if len(u.pending) == cap(u.pending) {
			u.pending = slices.Grow(u.pending, len(u.pending)) // append alone grows a long slice by only a quarter.
		}
		u.pending = append(u.pending, update{slot: slot, old: u.old})
		slot.SetMark(uint32(len(u.pending)))
	}
}

func (u *updates) after(slot state.Slot, cause *vector.Meta) {
	if u.merge {
		if u.pending[slot.Mark()-1].cause = *cause; u.contained > maxContainedBytes {
			u.putPending(cause.Seq)
		}
		return
	}
	u.put(slot.Key(), u.old, slot.Value(), cause)
	u.arena.Reset()
}

func (u *updates) put(key, old, value []byte, cause *vector.Meta) {
	time, flags := cause.Time, vector.Delete
	if value != nil {
		time, flags = int64At(value), 0
	}
	if old != nil {
		u.render(key, old, u.out.add(cause, time, vector.Retract))
	}
	u.render(key, value, u.out.add(cause, time, flags))
}

func (u *updates) finish(phase phase) {
	if phase == flushing {
		u.putPending(0)
	}
	u.out.send()
}

func (u *updates) putPending(seq int32) {
	for i := range u.pending {
		p := &u.pending[i]
		p.cause.Seq = seq
		u.put(p.slot.Key(), p.old, p.slot.Value(), &p.cause)
		p.slot.SetMark(0)
	}
	u.pending, u.contained = emptied(u.pending), 0
	u.arena.Reset()
}

// emptied keeps a slice's memory for the next commit, unless a burst left it far too large.
func emptied[T any](s []T) []T {
	if cap(s) > 4*len(s)+vector.BatchRows {
		return nil
	}
	clear(s)
	return s[:0]
}
