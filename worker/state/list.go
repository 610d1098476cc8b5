package state

import "math"

// Lists mostly grow at their end, where a large page costs the changelog little.
const listPageBytes = 2048

// List keeps, for each key of a store, values in order of a rank such as their time. Values of
// equal rank stay in order of arrival. It is a cursor: Open a key, seek, and call Next or Prev.
type List struct {
	tree
	rank  int64
	value []byte
}

// List returns a handle on the store's lists.
func (s *Store) List() *List {
	return &List{tree: tree{store: s, format: ranked, headerBytes: commonHeaderBytes, pageBytes: listPageBytes}}
}

// Edit is Open for a list that is about to change. A key that has none gets an empty one.
func (l *List) Edit(key []byte) (existed bool) {
	l.key, l.editing = key, false
	if existed = l.edit(); hasVersion1Index(l.head) {
		l.upgradeIndex()
	}
	return existed
}

// Slot returns the entry of the key that Edit opened, for its Key and its Mark.
func (l *List) Slot() Slot { return l.slot }

// Rank returns the current entry's rank.
func (l *List) Rank() int64 { return l.rank }

// Value returns the current entry's value, which lasts until the list changes.
func (l *List) Value() []byte { return l.value }

// SeekTo puts the cursor before the first entry of the rank or above.
func (l *List) SeekTo(rank int64) {
	l.findLeaf(rank, true)
	if l.load(); rank > math.MinInt64 {
		l.moveTo(l.offsetAfter(rank - 1))
	}
}

// SeekAfter puts the cursor after the last entry of the rank or below.
func (l *List) SeekAfter(rank int64) {
	l.findLeaf(rank, false)
	l.load()
	l.moveTo(l.offsetAfter(rank))
}

func (l *List) findLeaf(rank int64, orEqual bool) {
	if l.path = l.path[:0]; l.indexEnd() > l.headerBytes {
		var key [rankBytes]byte
		putInt64(key[:], rank)
		l.descend(key[:], orEqual)
	}
}

// offsetAfter returns where the cursor's leaf has its next entry above a rank.
func (l *List) offsetAfter(rank int64) int {
	leaf, at := l.leaf, l.end
	for at < len(leaf) && int64At(leaf[at:]) <= rank {
		// Sessions spend a third of their time in this loop, and most lengths take one byte.
		if size := int(leaf[at+rankBytes]); size < 0x80 {
			at += rankBytes + 1 + size
		} else {
			_, at = sizedAt(leaf, at+rankBytes)
		}
	}
	return at
}

// Next moves to the next entry, and reports whether there is one.
func (l *List) Next() bool { return (l.end < len(l.leaf) || l.reachNext()) && l.read() }

// Prev moves to the previous entry, and reports whether there is one.
func (l *List) Prev() bool { return l.reachPrevious() && l.read() }

func (l *List) read() bool {
	l.start = l.end
	l.rank = int64At(l.leaf[l.start:])
	l.value, l.end = sizedAt(l.leaf, l.start+rankBytes)
	return true
}

// Writable returns the current entry's value, to be changed in place.
func (l *List) Writable() []byte {
	l.editLeaf()
	l.value, _ = sizedAt(l.leaf, l.start+rankBytes)
	return l.value
}

// CanRaise reports whether the current entry is the last, and lies where Raise can change it.
func (l *List) CanRaise() bool { return l.inHead() && l.end == len(l.leaf) }

// Raise gives a higher rank to the current entry, for which CanRaise must hold.
func (l *List) Raise(rank int64) {
	l.Writable()
	l.rank = rank
	putInt64(l.leaf[l.start:], rank)
}

// Insert adds an entry after those of its rank. The cursor is lost.
func (l *List) Insert(rank int64, value []byte) {
	l.entry = AppendRanked(l.entry[:0], rank, value)
	l.SeekAfter(rank)
	l.put()
}

// InsertOnward is Insert for a rank that no entry before the cursor is above. It searches on from the cursor where it can.
func (l *List) InsertOnward(rank int64, value []byte) {
	l.entry = AppendRanked(l.entry[:0], rank, value)
	wasInHead := l.inHead()
	if l.findLeaf(rank, false); wasInHead && l.inHead() {
		l.moveTo(l.start)
	} else {
		l.load()
	}
	l.moveTo(l.offsetAfter(rank))
	l.put()
}

// Remove deletes the current entry, and leaves the cursor where it was.
func (l *List) Remove() { l.cut() }

// RemoveBefore deletes the entries below a rank. It does not read the pages that hold no others.
func (l *List) RemoveBefore(rank int64) {
	l.findLeaf(rank, true)
	kept := l.leafID()
	l.path = l.path[:0]
	for l.descendFrom(0); !l.inHead() && l.leafID() != kept; {
		l.dropLeaf()
	}
	l.SeekTo(rank)
	if l.start = l.first(); l.start < l.end {
		l.cut()
	}
}

func (l *List) leafID() int {
	if l.inHead() {
		return -1
	}
	return l.path[len(l.path)-1].page
}

// DropIfEmpty deletes a list that has no entries, and reports whether it did. Until then the key has a list.
func (l *List) DropIfEmpty() bool { return l.dropIfEmpty() }

// Clear deletes up to most entries, and reports whether the list is gone.
func (l *List) Clear(most int) bool {
	l.cutFirst(most, func([]byte) {})
	return l.dropIfEmpty()
}

// ListHasPages reports whether the value of a list's own key is only a part of the list.
func ListHasPages(head []byte) bool { return uint32At(head)&indexLength > 0 }

// EachListEntry visits the entries in one stored value, as ScanCommitted gives it.
// The suffix is what follows the list's key in the stored key. Pages come in no order.
func EachListEntry(suffix, stored []byte, visit func(rank int64, value []byte)) {
	switch {
	case len(suffix) == pageIDBytes:
		EachRanked(stored, visit)
	case len(suffix) > 0: // An inner page has no entries.
	case hasVersion1Index(stored):
		EachRanked(stored[version1IndexEnd(stored):], visit)
	default:
		EachRanked(stored[commonHeaderBytes+uint32At(stored)&indexLength:], visit)
	}
}
