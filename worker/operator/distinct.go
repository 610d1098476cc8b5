package operator

import (
	"bytes"
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// distinct stores its rows as an aggregation stores its groups, but emits one only when it appears or goes.
type distinct struct{ *unwindowed }

func newDistinct(s *nodeScope, spec *pb.Aggregate) (unary, error) {
	groups, err := newUnwindowed(s, spec)
	return distinct{groups}, err
}

// duplicates returns the COUNT(*) that is stored over a table.
func duplicates(slot state.Slot) int64 {
	return int64(binary.LittleEndian.Uint64(slot.Value()[int64Bytes:]))
}

func (d distinct) push(b *vector.Batch) {
	b = d.load(b)
	keys := d.keys.keys
	d.groups.Prefetch(keys)
	// A duplicate changes nothing, unless it must be counted or renews a TTL.
	ignoresDuplicates := !d.inputs[0].Table && d.expiry == nil
	for at := 0; at < len(b.Sel); at++ {
		row, meta := int(b.Sel[at]), &b.Meta[b.Sel[at]]
		retraction := meta.Flags&vector.Retract != 0
		if retraction && at+1 < len(b.Sel) && replaces(&b.Meta[b.Sel[at+1]], meta) && bytes.Equal(keys[at], keys[at+1]) {
			at++
			continue
		}
		if d.expiry != nil {
			d.expiry.advance(meta)
		}
		if _, exists := d.groups.Get(keys[at]); exists && ignoresDuplicates || !exists && retraction {
			continue
		}
		slot, exists := d.groups.Edit(keys[at])
		switch {
		case !exists:
			if d.expiry != nil {
				d.expiry.watch(keys[at], meta.Effective())
			}
			d.updates.before(slot)
			d.take(slot, row, meta)
			d.updates.after(slot, meta)
		case retraction && duplicates(slot) == 1:
			d.updates.before(slot)
			slot.Delete()
			d.updates.after(slot, meta)
		case d.expiry != nil:
			d.take(slot, row, meta)
		default:
			d.accumulators.add(slot.Value(), int64Bytes, row, meta) // The row keeps the time with which it was emitted.
		}
	}
}

func (d distinct) take(slot state.Slot, row int, meta *vector.Meta) {
	if d.accumulate(slot, row, meta); d.expiry != nil && meta.Flags&vector.Future != 0 {
		d.expiry.dateFuture(slot.Value())
	}
}
