package state

import (
	"bytes"
	"cmp"
	"container/heap"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

const (
	segmentsPerHorizon = 32
	blockBytes         = 4096
	segmentBytes       = 2*rankBytes + 4
)

var directoryKey = []byte{0}

// Timers remembers payloads until stream time reaches them, and has a store to itself. Times come in any
// order, and a sorted tree would log a page for each. So it appends them to packed blocks by segment
// of time, and sorts a segment when it is due. A commit logs only the newest blocks:
//
//	0x00                                 for each segment: start (8 bytes), earliest time (8), blocks (4)
//	segment start (8), block number (4)  entries, ranked by time, in order of arrival
//
// Use either Expire or Fire on one Timers. Nothing may be added at or before a time
// that has fired, but by the visitor, and then not before the entry that it was given.
type Timers struct {
	store    *Store
	width    int64
	segments []segment
	changed  bool
	// queue holds the first segment's entries once some of them are due.
	queue  entryHeap
	queued bool
	arena  vector.Arena

	key, entry []byte
	keys       [][]byte
}

type segment struct {
	start int64
	// earliest is the time of the first entry that has not fired. Entries before it are dead.
	earliest int64
	blocks   int
	// last is the last block's slot, if open is set. It lasts until Save.
	last Slot
	open bool
}

// Timers opens the store's timers, whose times are at most about horizon apart.
func (s *Store) Timers(horizon int64) *Timers {
	t := &Timers{store: s, width: max(horizon/segmentsPerHorizon, 1)}
	directory, _ := t.store.Get(directoryKey)
	for b := range slices.Chunk(directory, segmentBytes) {
		t.segments = append(t.segments, segment{start: int64At(b), earliest: int64At(b[rankBytes:]), blocks: uint32At(b[2*rankBytes:])})
	}
	return t
}

// Save must be called before each commit.
func (t *Timers) Save() {
	t.entry = t.entry[:0]
	for i := range t.segments {
		s := &t.segments[i]
		s.open = false
		t.entry = appendUint32(appendInt64(appendInt64(t.entry, s.start), s.earliest), s.blocks)
	}
	if t.changed {
		t.store.Put(directoryKey, t.entry)
		t.changed = false
	}
}

func (t *Timers) blockKey(start int64, block int) []byte {
	t.key = appendUint32(appendInt64(t.key[:0], start), block)
	return t.key
}

// Add sets a timer.
func (t *Timers) Add(time int64, payload []byte) {
	start := time - time%t.width
	at := len(t.segments) - 1
	if at < 0 || t.segments[at].start != start {
		var found bool
		at, found = slices.BinarySearchFunc(t.segments, start, func(s segment, start int64) int { return cmp.Compare(s.start, start) })
		if !found {
			t.segments, t.changed = slices.Insert(t.segments, at, segment{start: start, earliest: time, blocks: 1}), true
		}
	}
	s := &t.segments[at]
	if time < s.earliest {
		s.earliest, t.changed = time, true
	}
	if !s.open {
		s.last, _ = t.store.Edit(t.blockKey(start, s.blocks-1))
		s.open = true
	}
	t.entry = AppendRanked(t.entry[:0], time, payload)
	size := len(s.last.Value())
	if size > 0 && size+len(t.entry) > blockBytes {
		s.last, _ = t.store.Edit(t.blockKey(start, s.blocks))
		s.last.Resize(blockBytes) // Room for the whole block, which a busy segment will fill.
		s.blocks, size, t.changed = s.blocks+1, 0, true
	}
	copy(s.last.Resize(size + len(t.entry))[size:], t.entry)
	if at == 0 && t.queued {
		t.queue = append(t.queue, timedEntry{time, t.arena.Copy(payload)})
		heap.Fix(&t.queue, len(t.queue)-1)
	}
}

func (t *Timers) dropFirst() {
	for block := range t.segments[0].blocks {
		t.store.Delete(t.blockKey(t.segments[0].start, block))
	}
	t.segments, t.queued, t.changed = t.segments[1:], false, true
}

// Expire visits and removes, in no order, the segments that lie wholly at or before
// limit. If prefetch is not nil, the payloads are keys that visit will read from it.
func (t *Timers) Expire(limit int64, prefetch *Store, visit func(time int64, payload []byte)) {
	for len(t.segments) > 0 && t.segments[0].start <= limit && limit-t.segments[0].start >= t.width-1 {
		for block := range t.segments[0].blocks {
			packed, _ := t.store.Get(t.blockKey(t.segments[0].start, block))
			if prefetch != nil && !prefetch.Small() {
				t.keys = t.keys[:0]
				EachRanked(packed, func(_ int64, key []byte) { t.keys = append(t.keys, key) })
				prefetch.Prefetch(t.keys)
			}
			EachRanked(packed, visit)
		}
		t.dropFirst()
	}
}

// Earliest returns the time of the first timer that has not fired, if there is one.
func (t *Timers) Earliest() (time int64, ok bool) {
	if len(t.segments) == 0 {
		return 0, false
	}
	return t.segments[0].earliest, true
}

// Due reports whether Fire has anything to do.
func (t *Timers) Due(limit int64) bool {
	return len(t.segments) > 0 && t.segments[0].earliest <= limit
}

// Fire visits and removes the entries at or before limit, in order of time and then of payload. Equal entries fire once.
func (t *Timers) Fire(limit int64, visit func(time int64, payload []byte)) {
	for t.Due(limit) {
		if !t.queued {
			t.queueFirst()
		}
		for len(t.queue) > 0 && t.queue[0].time <= limit {
			e := t.queue.take()
			if len(t.queue) == 0 || e.compare(t.queue[0]) != 0 {
				visit(e.time, e.payload)
			}
		}
		if len(t.queue) == 0 {
			t.dropFirst()
		} else {
			t.segments[0].earliest, t.changed = t.queue[0].time, true
		}
	}
}

func (t *Timers) queueFirst() {
	first := t.segments[0]
	t.arena.Reset()
	for block := range first.blocks {
		packed, _ := t.store.Get(t.blockKey(first.start, block))
		EachRanked(t.arena.Copy(packed), func(time int64, payload []byte) {
			if time >= first.earliest {
				t.queue = append(t.queue, timedEntry{time, payload})
			}
		})
	}
	heap.Init(&t.queue)
	t.queued = true
}

type timedEntry struct {
	time    int64
	payload []byte
}

func (e timedEntry) compare(other timedEntry) int {
	if e.time != other.time {
		return cmp.Compare(e.time, other.time)
	}
	return bytes.Compare(e.payload, other.payload)
}

// entryHeap is changed through heap.Fix, since heap.Push and heap.Pop allocate.
type entryHeap []timedEntry

func (h entryHeap) Len() int           { return len(h) }
func (h entryHeap) Less(i, j int) bool { return h[i].compare(h[j]) < 0 }
func (h entryHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *entryHeap) Push(e any)        { *h = append(*h, e.(timedEntry)) }
func (h *entryHeap) Pop() any          { return h.takeLast() }

func (h *entryHeap) takeLast() timedEntry {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = timedEntry{}, (*h)[:last]
	return e
}

func (h *entryHeap) take() timedEntry {
	h.Swap(0, len(*h)-1)
	e := h.takeLast()
	if len(*h) > 0 {
		heap.Fix(h, 0)
	}
	return e
}
