package operator

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/worker/state"
)

const (
	// pageBytes trades the bytes that a commit logs for a changed key against the number of pages.
	pageBytes = 2048

	listHeaderBytes = 8
	pageRefBytes    = int64Bytes + 4
)

var errListFull = fmt.Errorf("one key has more rows in a join or in session windows than a page index of %d bytes can list",
	limits.StateValueBytes-maxStoredBytes)

// appendEntry packs an entry: its rank (8 bytes), uvarint(length) and the payload.
func appendEntry(dst []byte, rank int64, payload []byte) []byte {
	return append(binary.AppendUvarint(appendInt64(dst, rank), uint64(len(payload))), payload...)
}

// entryAt unpacks the entry at an offset, and returns the offset of the next.
func entryAt(packed []byte, at int) (rank int64, payload []byte, next int) {
	size, width := uint64(packed[at+int64Bytes]), 1
	if size >= 0x80 {
		size, width = binary.Uvarint(packed[at+int64Bytes:])
	}
	start := at + int64Bytes + width
	next = start + int(size)
	return int64At(packed[at:]), packed[start:next:next], next
}

// list keeps, for each key, entries in order of a rank such as their time. Entries of
// equal rank stay in order of arrival. A short list is one stored value; a long one is
// paged, so that no operation's cost grows with the entries that it does not touch.
//
//	key                     pages (4 bytes), next page id (4), for each page
//	                        its highest rank (8) and id (4), then the last entries
//	key, page id (4 bytes)  entries
//
// A list is a cursor: open a key, then seek and call next. It is at one key at a time.
type list struct {
	pipeline *Pipeline
	store    *state.Store

	key     []byte
	head    []byte // nil if the key has no list
	slot    state.Slot
	editing bool

	// The cursor is in data, which is a sealed page or, past the last of them, the head.
	page       int
	data       []byte
	start, end int
	from       int64
	// rank and payload are the entry that next found. They last until the list changes.
	rank    int64
	payload []byte

	pageKey, scratch, entry []byte
}

func (s *nodeScope) list(store uint32) *list {
	return &list{pipeline: s.pipeline, store: s.store(store)}
}

// open moves to a key for reading. It reports whether the key has a list.
func (l *list) open(key []byte) bool {
	l.key, l.editing = key, false
	var exists bool
	l.head, exists = l.store.Get(key)
	return exists
}

// edit moves to a key for changing, and gives it an empty list if it has none.
func (l *list) edit(key []byte) (existed bool) {
	l.slot, existed = l.store.Edit(key)
	if !existed {
		l.slot.Resize(listHeaderBytes)
	}
	l.key, l.head, l.editing = key, l.slot.Value(), true
	return existed
}

func (l *list) setHead(head []byte) {
	l.slot.Set(head)
	l.head = l.slot.Value()
}

func (l *list) pages() int             { return uint32At(l.head) }
func (l *list) highest(page int) int64 { return int64At(l.head[refOffset(page):]) }
func (l *list) empty() bool            { return len(l.head) <= listHeaderBytes }

// refOffset is where the head refers to a page. For the page after the last, it is where its own entries start.
func refOffset(page int) int { return listHeaderBytes + page*pageRefBytes }

func (l *list) keyOf(page int) []byte {
	l.pageKey = append(append(l.pageKey[:0], l.key...), l.head[refOffset(page)+int64Bytes:][:4]...)
	return l.pageKey
}

// firstPageFrom returns the first page that may have an entry of the rank or above.
func (l *list) firstPageFrom(rank int64) int {
	pages := l.pages()
	if pages == 0 || l.highest(pages-1) < rank {
		return pages
	}
	return sort.Search(pages, func(page int) bool { return l.highest(page) >= rank })
}

func (l *list) moveTo(page int) {
	if l.page = page; page == l.pages() {
		l.data, l.end = l.head, refOffset(page)
	} else {
		l.data, _ = l.store.Get(l.keyOf(page))
		l.end = 0
	}
}

// seek puts the cursor before the first entry of the rank or above. The key must have a list.
func (l *list) seek(from int64) {
	l.from = from
	l.moveTo(l.firstPageFrom(from))
}

func (l *list) next() bool {
	for {
		for end := l.end; end < len(l.data); {
			rank, payload, next := entryAt(l.data, end)
			if rank >= l.from {
				l.rank, l.payload, l.start, l.end = rank, payload, end, next
				return true
			}
			end = next
		}
		if l.page == l.pages() {
			l.end = len(l.data)
			return false
		}
		l.moveTo(l.page + 1)
	}
}

// editPage makes data changeable, and returns its slot.
func (l *list) editPage() state.Slot {
	if l.page < l.pages() {
		slot, _ := l.store.Edit(l.keyOf(l.page))
		l.data = slot.Value()
		return slot
	}
	if !l.editing {
		l.edit(l.key)
	}
	l.data = l.head
	return l.slot
}

// writable returns the current entry's payload, to be changed in place.
func (l *list) writable() []byte {
	l.editPage()
	_, l.payload, _ = entryAt(l.data, l.start)
	return l.payload
}

// atLast reports whether the current entry is the last one in the head, and so in the list.
func (l *list) atLast() bool { return l.page == l.pages() && l.end == len(l.data) }

// raiseLast gives a higher rank to the current entry, which must be the last and have been made writable.
func (l *list) raiseLast(rank int64) {
	l.rank = rank
	putInt64(l.data[l.start:], rank)
}

// remove deletes the current entry. The cursor goes on with the one after it.
func (l *list) remove() { l.cut(l.start, l.end) }

func (l *list) cut(start, end int) {
	slot := l.editPage()
	l.data, l.end = append(l.data[:start], l.data[end:]...), start
	switch {
	case l.page == l.pages():
		l.setHead(l.data)
	case len(l.data) > 0:
		slot.Set(l.data)
	default:
		l.dropPages(l.page, l.page+1)
		l.moveTo(l.page)
	}
}

func (l *list) dropPages(from, to int) {
	if !l.editing {
		l.edit(l.key)
	}
	for page := from; page < to; page++ {
		l.store.Delete(l.keyOf(page))
	}
	putUint32(l.head, l.pages()-(to-from))
	l.setHead(append(l.head[:refOffset(from)], l.head[refOffset(to):]...))
}

// removeBefore deletes the entries below a rank.
func (l *list) removeBefore(rank int64) {
	if pages := l.firstPageFrom(rank); pages > 0 {
		l.dropPages(0, pages)
	}
	l.moveTo(0)
	if end := l.offsetAfter(rank - 1); end > l.end {
		l.cut(l.end, end)
	}
}

// offsetAfter returns where the cursor's page has its next entry above a rank.
func (l *list) offsetAfter(rank int64) int {
	at := l.end
	for at < len(l.data) {
		r, _, next := entryAt(l.data, at)
		if r > rank {
			break
		}
		at = next
	}
	return at
}

// dropIfEmpty deletes a list that has no entries, and reports whether it did.
func (l *list) dropIfEmpty() bool {
	if l.empty() {
		l.store.Delete(l.key)
	}
	return l.empty()
}

// insert adds an entry of at most maxStoredBytes to the list that edit opened. The cursor is lost.
func (l *list) insert(rank int64, payload []byte) {
	page := l.pages()
	if rank < math.MaxInt64 {
		page = l.firstPageFrom(rank + 1)
	}
	l.moveTo(page)
	slot, first, at := l.editPage(), l.end, l.offsetAfter(rank)
	l.entry = appendEntry(l.entry[:0], rank, payload)
	data := l.data
	if size := len(data) + len(l.entry); size > cap(data) {
		l.scratch = append(slices.Grow(l.scratch[:0], size), data...)
		data = l.scratch
	}
	slot.Set(slices.Insert(data, at, l.entry...))
	l.head = l.slot.Value()
	if len(slot.Value())-first > pageBytes {
		l.split(page, slot)
	}
}

// split moves the first entries of a full page into new pages before it.
func (l *list) split(page int, slot state.Slot) {
	isHead := page == l.pages()
	entries, fill := slot.Value(), pageBytes/2
	if isHead {
		// Entries mostly arrive in order, so these pages need no room to spare.
		entries, fill = entries[refOffset(page):], pageBytes
	}
	head := append(l.scratch[:0], l.head[:refOffset(page)]...)
	for len(entries) > pageBytes {
		highest, _, size := entryAt(entries, 0)
		if size == len(entries) {
			break
		}
		for rank, _, next := entryAt(entries, size); next <= fill; rank, _, next = entryAt(entries, size) {
			highest, size = rank, next
		}
		id := uint32At(head[4:])
		putUint32(head, uint32At(head)+1)
		putUint32(head[4:], id+1)
		head = appendUint32(appendInt64(head, highest), id)
		l.pageKey = appendUint32(append(l.pageKey[:0], l.key...), id)
		l.store.Put(l.pageKey, entries[:size])
		entries = entries[size:]
	}
	if isHead {
		head = append(head, entries...)
	} else {
		head = append(head, l.head[refOffset(page):]...)
		slot.Set(entries)
	}
	l.scratch = head
	if l.setHead(head); refOffset(l.pages())+2*pageBytes > limits.StateValueBytes-maxStoredBytes {
		l.pipeline.fail(errListFull)
	}
}

// expiringList is a list whose ranks are times, and whose entries are removed some time
// after they pass a horizon. Each key is in the timeline once, at its next check.
type expiringList struct {
	*list
	checks  *timeline
	horizon int64
}

func (s *nodeScope) expiringList(store, checkStore uint32, horizon int64) expiringList {
	return expiringList{s.list(store), s.timeline(checkStore, horizon), horizon}
}

// editAt is edit for a key that is about to get an entry of the given time.
func (l expiringList) editAt(key []byte, time int64) {
	if !l.edit(key) {
		l.checks.add(time, key)
	}
}

// expire removes entries from before the horizon, and saves the timeline.
func (l expiringList) expire(now int64) {
	oldest := now - l.horizon
	l.checks.expire(oldest-1, l.store, func(_ int64, key []byte) {
		if !l.open(key) {
			return
		}
		if l.removeBefore(oldest); l.dropIfEmpty() {
			return
		}
		// A busy key is checked a few times within the horizon, not once for each entry.
		l.seek(oldest)
		l.next()
		l.checks.add(max(l.rank, oldest+l.horizon/8), key)
	})
	l.checks.save()
}
