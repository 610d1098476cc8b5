package state

import (
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

const (
	// innerBytes bounds an inner page, and the references of one height in a head.
	innerBytes = 512
	// Page ids stay below this, which leaves the keys that go on with 0xFF to Set.
	pageIDLimit = 0xFF << 24
)

var errHeadTooLarge = fmt.Errorf("the entries stored under one key are so long that their index is past the limit of %d bytes", limits.StateValueBytes)

// edit makes the head changeable, and creates it if the key has none.
func (t *tree) edit() (existed bool) {
	if t.editing {
		return true
	}
	if t.slot, existed = t.store.Edit(t.key); !existed {
		t.slot.Resize(t.headerBytes)
	}
	t.head, t.editing = t.slot.Value(), true
	return existed
}

// editLeaf makes the cursor's leaf changeable, and returns its slot.
func (t *tree) editLeaf() Slot {
	if t.inHead() {
		t.edit()
		t.leaf = t.head
		return t.slot
	}
	slot, _ := t.store.Edit(t.lastKey())
	t.leaf = slot.Value()
	return slot
}

// splice replaces a part of a slot's value with bytes that are not in it, and returns the value.
func splice(slot Slot, start, end int, with []byte) []byte {
	value := slot.Value()
	had := len(value)
	size := had - (end - start) + len(with)
	if size > had {
		value = slot.Resize(size)
	}
	copy(value[start+len(with):], value[end:had])
	copy(value[start:], with)
	slot.Set(value[:size])
	return slot.Value()
}

func (t *tree) spliceLeaf(start, end int, with []byte) {
	if t.leaf = splice(t.editLeaf(), start, end, with); t.inHead() {
		t.head = t.leaf
	}
}

// spliceNode replaces some of node's references.
func (t *tree) spliceNode(start, end int, with []byte) {
	if !t.inHead() {
		slot, _ := t.store.Edit(t.lastKey())
		splice(slot, start, end, with)
		return
	}
	t.edit()
	t.head = splice(t.slot, t.headerBytes+start, t.headerBytes+end, with)
	putUint32(t.head, (uint32At(t.head)+len(with)-(end-start))|hasIndex)
}

// put stores t.entry in place of the current entry, or else where the cursor is. The cursor is lost.
func (t *tree) put() {
	if t.spliceLeaf(t.start, t.end, t.entry); len(t.leaf)-t.first() > t.pageBytes {
		t.split()
	}
}

// split moves the first entries of a full leaf into new pages before it, and does the same for each parent that this fills.
func (t *tree) split() {
	t.edit()
	t.store.task.RaiseVersion(CollectionsVersion)
	if t.inHead() {
		// Entries that go to the head mostly arrive in order, so these pages need no room to spare.
		first := t.indexEnd()
		moved := t.spill(t.head[first:], 0, t.pageBytes, t.pageBytes)
		t.spliceLeaf(first, first+moved, nil)
		t.spliceNode(first-t.headerBytes, first-t.headerBytes, t.refs)
	}
	for limit := t.pageBytes; !t.inHead(); limit = innerBytes {
		slot, _ := t.store.Edit(t.lastKey())
		page := t.pop()
		moved := t.spill(slot.Value(), page.height, limit, limit/2)
		if moved == 0 {
			return
		}
		splice(slot, 0, moved, nil)
		t.spliceNode(page.start, page.start, t.refs)
	}
	t.foldIndex()
}

// foldIndex moves references from the head into inner pages, wherever it has too many of one height.
func (t *tree) foldIndex() {
	t.path = t.path[:0]
	for start := 0; start < len(t.index()); {
		index := t.index()
		_, first, end := t.format.entryAt(index, start)
		for end < len(index) {
			_, other, next := t.format.entryAt(index, end)
			if other[0] != first[0] {
				break
			}
			end = next
		}
		if moved := t.spill(index[start:end], first[0]+1, innerBytes, innerBytes); moved > 0 {
			t.spliceNode(start, start+moved, t.refs)
			end = 0
		}
		start = end
	}
	if len(t.index()) > limits.StateValueBytes {
		t.store.task.fail(errHeadTooLarge)
	}
}

// spill copies entries from the front into new pages of about fill bytes, until limit bytes are left.
// It returns the bytes that it copied, and leaves the references to those pages in t.refs.
func (t *tree) spill(entries []byte, height byte, limit, fill int) (moved int) {
	// An inner page gets and leaves two references at least, so that the tree stays shallow however long they are.
	least := min(int(height)+1, 2)
	for t.refs = t.refs[:0]; len(entries)-moved > limit; {
		rest := entries[moved:]
		var bound []byte
		size := 0
		for n := 0; size < len(rest); n++ {
			key, _, next := t.format.entryAt(rest, size)
			if n >= least && next > fill {
				break
			}
			bound, size = key, next
		}
		if size == len(rest) {
			break
		}
		following, _, next := t.format.entryAt(rest, size)
		if height > 0 && next == len(rest) {
			break
		}
		if height == 0 && t.format == keyed {
			bound = shortestAbove(bound, following)
		}
		page := t.newPage(height)
		t.store.Put(t.keyOf(page), rest[:size])
		t.refs = t.appendRef(t.refs, bound, page)
		moved += size
	}
	return moved
}

// shortestAbove returns the shortest prefix of high that is above low.
func shortestAbove(low, high []byte) []byte {
	n := 0
	for n < len(low) && low[n] == high[n] {
		n++
	}
	return high[:n+1]
}

func (t *tree) appendRef(dst, bound []byte, r ref) []byte {
	value := [1 + pageIDBytes]byte{r.height}
	putUint32(value[1:], r.page)
	return t.format.appendEntry(dst, bound, value[:])
}

// newPage takes the next page id. Once they have run out it starts again, and passes over those in use.
func (t *tree) newPage(height byte) ref {
	for {
		page := ref{height: height, page: uint32At(t.head[nextPageOffset:])}
		if page.page >= pageIDLimit {
			page.page = 0
			putUint32(t.head, uint32At(t.head)|reusesPages)
		}
		putUint32(t.head[nextPageOffset:], page.page+1)
		if uint32At(t.head)&reusesPages == 0 || t.get(t.keyOf(page)) == nil {
			return page
		}
	}
}

// cut removes the leaf's entries from start to end, and leaves the cursor where they were.
func (t *tree) cut() {
	if !t.inHead() && t.end-t.start == len(t.leaf) {
		t.dropLeaf()
		t.load()
		return
	}
	t.spliceLeaf(t.start, t.end, nil)
	t.end = t.start
}

// dropLeaf removes the page that the path leads to, and the parents that have no other. The path then leads to the next leaf.
func (t *tree) dropLeaf() {
	for {
		t.store.Delete(t.lastKey())
		page := t.pop()
		if t.inHead() || page.end-page.start < len(t.node()) {
			t.spliceNode(page.start, page.end, nil)
			t.descendFrom(page.start)
			return
		}
	}
}

// dropIfEmpty deletes a head that has no entries, and reports whether it did.
func (t *tree) dropIfEmpty() bool {
	if !t.empty() {
		return false
	}
	t.store.Delete(t.key)
	t.head, t.editing = emptyHead[:t.headerBytes], false
	t.SeekLast()
	return true
}

// cutFirst removes up to most entries from the front, gives removed the value of each, and returns how many there were.
func (t *tree) cutFirst(most int, removed func(value []byte)) (count int) {
	for t.SeekFirst(); count < most && t.reachNext(); t.cut() {
		for ; count < most && t.end < len(t.leaf); count++ {
			var value []byte
			_, value, t.end = t.format.entryAt(t.leaf, t.end)
			removed(value)
		}
	}
	return count
}

// The first field that Map and Set add to the header is the number of entries (8 bytes).
const (
	lengthOffset       = commonHeaderBytes
	countedHeaderBytes = lengthOffset + 8
)

func (t *tree) length() int64 { return int64At(t.head[lengthOffset:]) }

func (t *tree) addLength(delta int) {
	if delta == 0 {
		return
	}
	// The head may move into the open transaction, and the cursor must follow it.
	if t.edit(); t.inHead() {
		t.leaf = t.head
	}
	t.store.task.RaiseVersion(CollectionsVersion)
	putInt64(t.head[lengthOffset:], t.length()+int64(delta))
}
