package operator

import (
	"bytes"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// maxPendingChanges bounds the memory of the changes that wait to be merged.
const maxPendingChanges = 128 << 10

// tableOver keeps the results of OVER up to date. It applies each change to its partition's rows at once, and has
// a refresher put out what follows from it: at once too, or for all of a partition's changes together at the commit.
//
// With a TTL, a partition's entry in partitionStore is the stream time when it last changed (8 bytes).
type tableOver struct {
	*refresher
	keys     keyBatch
	sortKeys sortKeys
	columns  picker
	rowID    *vector.Vector
	live     selection
	merges   bool

	// pending has an entry for each partition that has changed. The mark of the slot of its map's head is its index + 1.
	pending []pendingPartition
	changes []change
	arena   vector.Arena
	sorted  []change

	now        streamTime
	timers     *state.Timers
	partitions *state.Store
	windows    windowing

	key, nextKey, value, row []byte
}

type pendingPartition struct {
	slot state.Slot
	// last is the index of its last change.
	last  int
	cause vector.Meta
}

func newTableOver(s *nodeScope, spec *pb.Over) (*tableOver, error) {
	r, err := newRefresher(s, spec)
	t := &tableOver{
		refresher: r, keys: keysAt(spec.Partition), sortKeys: sortKeys{nodeScope: s, spec: spec, arrivals: s.register(sequenceRegister)},
		columns: picker{positions: spec.Columns}, rowID: vector.New(types.Bytes), merges: s.mergesUpdates(),
		now: s.streamTime(streamTimeRegister, seenRegister), partitions: s.store(partitionStore),
	}
	t.keys.allowsNull = spec.NullKeys
	t.rowID.Reset(1)
	if spec.Window != nil {
		t.windows = newWindowing(spec.Window)
	}
	t.timers = s.store(partitionTimerStore).Timers(max(spec.TtlMs, t.windows.retention))
	return t, err
}

func (t *tableOver) push(b *vector.Batch) {
	if t.spec.OfStream {
		b = t.live.withoutNullValues(t.nodeScope, b)
	} else {
		b = t.live.without(b, vector.Delete) // The retraction before a delete does its work.
	}
	t.keys.load(b)
	t.arguments.load(b)
	t.columns.load(b)
	t.rows.Store().Prefetch(t.keys.keys)
	t.now.load()
	for at := 0; at < len(b.Sel); at++ {
		meta := &b.Meta[b.Sel[at]]
		t.now.observe(meta)
		t.expire(meta)
		switch retraction := meta.Flags&vector.Retract != 0; {
		case !retraction || at+1 == len(b.Sel) || !replaces(&b.Meta[b.Sel[at+1]], meta):
			t.apply(b, at)
		case t.keepsPlace(b, at):
			at++
			t.apply(b, at)
		default:
			t.apply(b, at)
			at++
			t.apply(b, at)
		}
		if !t.merges || len(t.changes) > maxPendingChanges {
			t.putPending(meta.Seq)
		}
	}
}

// keepsPlace reports whether a retraction and the row after it have one partition and one sort key.
func (t *tableOver) keepsPlace(b *vector.Batch, at int) bool {
	if !bytes.Equal(t.keys.keys[at], t.keys.keys[at+1]) {
		return false
	}
	t.key, t.nextKey = t.sortKeys.encode(t.key[:0], b, int(b.Sel[at])), t.sortKeys.encode(t.nextKey[:0], b, int(b.Sel[at+1]))
	return bytes.Equal(t.key, t.nextKey)
}

// apply stores a row, in place of any with its sort key, or removes it if it is a retraction.
func (t *tableOver) apply(b *vector.Batch, at int) {
	row, meta := int(b.Sel[at]), &b.Meta[b.Sel[at]]
	if t.keys.rejects(row) {
		t.report(rowerror.NullKey, meta, errNullKey)
		return
	}
	var windowEnd int64
	if t.spec.Window != nil {
		if windowEnd = t.keys.columns[len(t.keys.columns)-1].Ints[row]; windowEnd <= t.lastForgottenEnd(t.now.saved) {
			t.report(rowerror.Late, meta, errWindowForgotten)
			return
		}
	}
	var ok bool
	if t.key, ok = t.sortKeys.append(t.key[:0], b, row); !ok {
		return
	}
	exists := t.open(t.keys.keys[at])
	if meta.Flags&vector.Retract != 0 {
		t.remove(t.key, meta)
		return
	}
	full := t.keepsOnlyBest() && t.rows.Len() >= t.spec.Limit
	if full && t.ranksTooLow(t.key) {
		return
	}
	if t.row = t.columns.encode(t.row[:0], row); t.spec.RowId {
		t.rowID.SetText(0, identityOf(t.key))
		t.row = rowcodec.AppendValue(t.row, t.rowID, 0)
	}
	if t.value = varint.AppendSized(t.appendArguments(t.value[:0], row), t.row); !t.fits(len(t.key)+len(t.value), meta) {
		t.remove(t.key, meta)
		return
	}
	if t.put(t.key, t.value, meta); full {
		t.removeSurplus(meta)
	}
	if t.spec.TtlMs > 0 {
		t.touch(meta)
	} else if t.spec.Window != nil && !exists {
		t.timers.Add(windowEnd, t.partition)
	}
}

// removeSurplus removes the rows that a new one has pushed past the limit, so that the next row has a harder test in ranksTooLow.
// Where finding them would take long, they stay until the refresh.
func (t *tableOver) removeSurplus(cause *vector.Meta) {
	switch by, limit := t.spec.LimitBy, t.spec.Limit; {
	case by == pb.Ranking_RANKING_ROW_NUMBER:
		if t.rows.Last() {
			t.removeCurrent(cause)
		}
	case by == pb.Ranking_RANKING_RANK && limit <= shortRows, limit == 1:
		t.rows.SeekFirst()
		for range limit {
			if !t.rows.Next() {
				return
			}
		}
		t.bound = valueBound(t.bound[:0], t.rows.Key(), 0, true)
		for t.rows.Last() && bytes.Compare(t.rows.Key(), t.bound) > 0 {
			t.removeCurrent(cause)
		}
	}
}

// removeCurrent removes the row at the cursor.
func (t *tableOver) removeCurrent(cause *vector.Meta) {
	t.nextKey = append(t.nextKey[:0], t.rows.Key()...)
	t.remove(t.nextKey, cause)
}

func (t *tableOver) put(key, value []byte, cause *vector.Meta) {
	old, found := t.rows.Get(key)
	before, _ := cutPart(old)
	after, _ := cutPart(value)
	alone := found && bytes.Equal(before, after)
	t.note(change{key: key, old: old, alone: alone}, cause)
	if t.rows.PutHere(key, value); !alone {
		t.invalidate(key)
	}
}

func (t *tableOver) remove(key []byte, cause *vector.Meta) {
	if old, found := t.rows.Get(key); found {
		t.note(change{key: key, old: old}, cause)
		t.rows.Remove()
		t.invalidate(key)
	}
}

// note keeps a copy of a change that is about to be made to the open partition.
func (t *tableOver) note(c change, cause *vector.Meta) {
	c.key, c.old = t.arena.Copy(c.key), t.arena.Copy(c.old)
	slot, _ := t.rows.Store().Edit(t.partition)
	if slot.Mark() == 0 {
		t.pending = append(t.pending, pendingPartition{slot, -1, *cause})
		slot.SetMark(uint32(len(t.pending)))
	}
	p := &t.pending[slot.Mark()-1]
	if cause.Offset != p.cause.Offset || cause.Partition != p.cause.Partition {
		t.pipeline.merged = true
	}
	if cause.Effective() >= p.cause.Effective() {
		p.cause = *cause
	}
	c.previous, p.last = p.last, len(t.changes)
	t.changes = append(t.changes, c)
}

// putPending puts out the results of the changes so far, in the order in which their partitions first changed.
func (t *tableOver) putPending(seq int32) {
	for _, p := range t.pending {
		t.sorted = t.sorted[:0]
		for at := p.last; at >= 0; at = t.changes[at].previous {
			t.sorted = append(t.sorted, t.changes[at])
		}
		t.cause = p.cause
		t.cause.Seq, t.cause.Flags = seq, p.cause.Flags&vector.Future
		t.open(p.slot.Key())
		t.refresh(t.sorted)
		p.slot.SetMark(0)
	}
	t.pending, t.changes = emptied(t.pending), emptied(t.changes)
	t.arena.Reset()
}

// touch has the open partition last for a TTL from now.
func (t *tableOver) touch(cause *vector.Meta) {
	now := max(t.now.value, cause.Effective())
	slot, exists := t.partitions.Edit(t.partition)
	if !exists {
		slot.Resize(int64Bytes)
		t.timers.Add(now, t.partition)
	}
	putInt64(slot.Value(), max(now, int64At(slot.Value())))
}

// expire deletes the rows of the partitions that have not changed for a TTL.
func (t *tableOver) expire(cause *vector.Meta) {
	ttl := t.spec.TtlMs
	if ttl == 0 || !t.timers.Due(t.now.value-ttl) {
		return
	}
	t.timers.Fire(t.now.value-ttl, func(time int64, partition []byte) {
		if stored, ok := t.partitions.Get(partition); ok && int64At(stored) > time {
			t.timers.Add(int64At(stored), partition)
			return
		}
		expired := *cause
		expired.Time, expired.Ahead, expired.Headers = time+ttl, 0, ""
		for t.open(partition); t.rows.Last(); {
			t.removeCurrent(&expired)
		}
		t.partitions.Delete(partition)
	})
	if !t.merges {
		t.putPending(cause.Seq)
	}
}

// lastForgottenEnd counts retention from a window's end and not its start, since merged updates come out of order by up to its size.
func (t *tableOver) lastForgottenEnd(now int64) int64 { return t.windows.lastForgotten(now) }

func (t *tableOver) finish(phase phase) {
	if t.now.catchUp() {
		t.expire(&endOfStep)
	}
	if phase != flushing {
		t.out.send()
		return
	}
	t.putPending(0)
	if t.out.send(); t.spec.Window != nil {
		t.timers.Expire(t.lastForgottenEnd(t.now.value), t.rows.Store(), func(_ int64, partition []byte) {
			t.open(partition)
			t.forget()
		})
	}
	t.timers.Save()
	t.now.save()
	t.sortKeys.arrivals.save()
}
