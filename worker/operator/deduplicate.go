package operator

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// deduplicate passes on the first rows to come for each partition. Its entry in partitionStore is
//
//	uvarint(stream time when the last of them came), uvarint(how many have come)
//
// A duplicate changes nothing, so it costs a read and no write.
type deduplicate struct {
	*nodeScope
	limit, ttl int64
	keys       keyBatch
	seen       *state.Store
	timers     *state.Timers
	now        streamTime
	out        *passing
	value      []byte
}

func newDeduplicate(s *nodeScope, spec *pb.Over) *deduplicate {
	return &deduplicate{
		nodeScope: s, limit: spec.Limit, ttl: spec.TtlMs, keys: keysAt(spec.Partition), seen: s.store(partitionStore),
		timers: s.store(partitionTimerStore).Timers(spec.TtlMs), now: s.streamTime(streamTimeRegister, seenRegister), out: newPassing(s, spec),
	}
}

func (d *deduplicate) take(b *vector.Batch, _ bool) {
	d.keys.load(b)
	d.seen.Prefetch(d.keys.keys)
	d.now.load()
	d.out.reset(b)
	for at, row := range b.Sel {
		meta, key := &b.Meta[row], d.keys.keys[at]
		d.now.observe(meta)
		now := max(d.now.value, meta.Effective())
		passed, count := d.lookUp(key)
		// Entries are removed only at a commit, which must not show in the result.
		if d.ttl > 0 && now-passed >= d.ttl {
			count = 0
		}
		if count >= d.limit {
			continue
		}
		d.value = binary.AppendUvarint(binary.AppendUvarint(d.value[:0], uint64(now)), uint64(count+1))
		if d.seen.Put(key, d.value); d.ttl > 0 {
			d.timers.Add(now, key)
		}
		for _, rowNumber := range d.out.results {
			rowNumber.SetInt(int(row), count+1)
		}
		d.out.batch.Sel = append(d.out.batch.Sel, row)
	}
	d.emit(&d.out.batch)
}

func (d *deduplicate) lookUp(key []byte) (passed, count int64) {
	stored, _ := d.seen.Get(key)
	time, width := binary.Uvarint(stored)
	n, _ := binary.Uvarint(stored[width:])
	return int64(time), int64(n)
}

func (d *deduplicate) finish(phase phase) {
	if d.now.catchUp(); phase != flushing || d.ttl == 0 {
		return
	}
	d.timers.Expire(d.now.value-d.ttl, d.seen, func(time int64, key []byte) {
		if passed, count := d.lookUp(key); count > 0 && passed <= time {
			d.seen.Delete(key)
		}
	})
	d.timers.Save()
	d.now.save()
}
