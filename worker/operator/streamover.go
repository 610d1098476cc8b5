package operator

import (
	"bytes"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

var errPrecedingRowsGone = errors.New("the record is so late that OVER no longer has the rows before it, so its results are NULL; a longer GRACE_PERIOD waits for such records")

// A partition's entry in partitionStore is
//
//	stream time when a row last came (8 bytes), 1 if it has a timer (1), the floor of its rows
const (
	hasTimerAt = int64Bytes
	floorAt    = hasTimerAt + 1
)

// streamOver gives each of a stream's rows its results, from the rows that have come and precede it.
// It keeps the arguments of the rows that the frames of one which is up to history late would have.
type streamOver struct {
	*orderedRows
	keys       keyBatch
	sortKeys   sortKeys
	partitions *state.Store
	timers     *state.Timers
	now        streamTime
	out        *passing
	running    *runningTotals // nil if no frame has a use for them
	// taken has the sort keys of the rows that are waiting for their results, or nil for one that is left out.
	taken             [][]byte
	arena             vector.Arena
	key, value, bound []byte
}

func newStreamOver(s *nodeScope, spec *pb.Over) (*streamOver, error) {
	out := newPassing(s, spec)
	rows, err := newOrderedRows(s, spec, &out.batch)
	if err != nil {
		return nil, err
	}
	return &streamOver{
		orderedRows: rows, keys: keysAt(spec.Partition), sortKeys: sortKeys{s, spec, s.register(sequenceRegister), true},
		partitions: s.store(partitionStore), timers: s.store(partitionTimerStore).Timers(max(spec.HistoryMs, spec.TtlMs)),
		now: s.streamTime(streamTimeRegister, seenRegister), out: out, running: rows.runningTotals(),
	}, nil
}

func (o *streamOver) take(b *vector.Batch, sorted bool) {
	o.keys.load(b)
	o.arguments.load(b)
	o.partitions.Prefetch(o.keys.keys)
	o.rows.Store().Prefetch(o.keys.keys)
	o.now.load()
	o.out.reset(b)
	size := 0
	for start, end := 0, 0; start < len(b.Sel); start = end {
		// Rows that have waited for each other are all stored first, so that each has its peers.
		time := b.Meta[b.Sel[start]].Effective()
		o.taken = o.taken[:0]
		o.arena.Reset()
		for ; end == start || sorted && end < len(b.Sel) && b.Meta[b.Sel[end]].Effective() == time; end++ {
			o.taken = append(o.taken, o.insert(b, end))
		}
		for i, key := range o.taken {
			if key == nil {
				continue
			}
			if len(o.taken) > 1 {
				o.openPartition(o.keys.keys[start+i])
			}
			if size += o.putResults(b, b.Sel[start+i], key); size > maxOutputBytes {
				o.emit(&o.out.batch)
				o.out.reset(b)
				size = 0
			}
		}
	}
	o.emit(&o.out.batch)
}

// openPartition returns its entry in partitionStore.
func (o *streamOver) openPartition(partition []byte) state.Slot {
	slot, exists := o.partitions.Edit(partition)
	if !exists {
		slot.Resize(floorAt)
	}
	o.open(partition)
	o.floor = append(o.floor[:0], slot.Value()[floorAt:]...)
	return slot
}

// insert stores a row, leaves its partition open and returns its sort key.
func (o *streamOver) insert(b *vector.Batch, at int) []byte {
	row, meta := int(b.Sel[at]), &b.Meta[b.Sel[at]]
	o.now.observe(meta)
	o.fireTimers(meta)
	var ok bool
	o.key, ok = o.sortKeys.append(o.key[:0], b, row)
	if o.value = o.appendArguments(o.value[:0], row); !ok || !o.fits(len(o.key)+len(o.value), meta) {
		return nil
	}
	head, now := o.openPartition(o.keys.keys[at]).Value(), max(o.now.value, meta.Effective())
	if putInt64(head, max(now, int64At(head))); head[hasTimerAt] == 0 {
		head[hasTimerAt] = 1
		o.timers.Add(plus(now, o.spec.HistoryMs), o.partition)
	}
	if o.rows.Get(o.key); !o.rows.AtEnd() { // No stored run reaches past the last row.
		o.invalidate(o.key)
	}
	o.running.note(o.key)
	o.rows.PutHere(o.key, o.value)
	return o.arena.Copy(o.key)
}

func (o *streamOver) putResults(b *vector.Batch, row int32, key []byte) int {
	o.running.load()
	if o.cause = b.Meta[row]; o.counting != nil {
		o.rank(key, false)
	}
	size, known := o.results(key, o.out.results, int(row))
	if o.running.save(); !known {
		o.report(rowerror.Expression, &b.Meta[row], errPrecedingRowsGone)
	}
	o.out.batch.Sel = append(o.out.batch.Sel, row)
	return size
}

func (o *streamOver) fireTimers(cause *vector.Meta) {
	if o.timers.Due(o.now.value) {
		o.cause = *cause
		o.timers.Fire(o.now.value, o.check)
	}
}

// check forgets a partition or trims it, and sets its next timer.
func (o *streamOver) check(_ int64, partition []byte) {
	slot, now, history := o.openPartition(partition), o.now.value, o.spec.HistoryMs
	updated, next := int64At(slot.Value()), int64(Never)
	if o.spec.TtlMs > 0 {
		next = plus(updated, o.spec.TtlMs)
	}
	if next <= now {
		o.forget()
		o.running.clear()
		slot.Delete()
		return
	}
	o.trim(o.floorFor(now - history))
	copy(slot.Resize(floorAt + len(o.floor))[floorAt:], o.floor)
	if updated > now-history {
		next = min(next, plus(now, history))
	}
	if next == Never {
		slot.Value()[hasTimerAt] = 0
	} else {
		o.timers.Add(next, partition)
	}
}

// floorFor returns the bound before which no row is needed by one of the given time or later, nor by one after the partition's last.
func (o *streamOver) floorFor(time int64) []byte {
	if !o.rows.Last() {
		return o.floor
	}
	// The sort key of a row that comes before all others of its time. Its first byte says that the time is not NULL.
	const signBit = -1 << 63
	last := o.rows.Key()
	o.key = append(appendInt64(append(o.key[:0], last[0]), min(time, int64At(last[1:])^signBit)^signBit), 0, 1+int64Bytes)
	o.bound = append(o.bound[:0], orderOf(o.key)...)
	for _, f := range o.frames {
		needed := o.bound
		switch offset := min(f.GetStart(), f.GetEnd()); {
		case f.ByValue:
			o.from = valueBound(o.from[:0], o.key, offset, false)
			needed = o.from
		case offset < 0:
			if o.from = o.rowBound(o.from[:0], orderOf(o.key), offset); len(o.from) == 0 {
				return o.floor
			}
			needed = orderOf(o.from)
		}
		if bytes.Compare(needed, o.bound) < 0 {
			o.bound = append(o.bound[:0], needed...)
		}
	}
	if bytes.Compare(o.bound, o.floor) < 0 {
		return o.floor
	}
	return o.bound
}

func (o *streamOver) finish(phase phase) {
	if o.now.catchUp() {
		o.fireTimers(&endOfStep)
	}
	if phase == flushing {
		o.timers.Save()
		o.now.save()
		o.sortKeys.arrivals.save()
	}
}
