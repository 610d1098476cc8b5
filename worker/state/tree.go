package state

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
)

const (
	// The header that all heads share. A collection may add fields of its own, up to maxHeaderBytes.
	commonHeaderBytes = 8
	maxHeaderBytes    = 24
	nextPageOffset    = 4

	// Flags in the first 4 bytes of a head, above the length of its index.
	hasIndex    = 1 << 24
	reusesPages = 1 << 25
	indexLength = hasIndex - 1

	pageIDBytes = 4
	// A reference ends with the length of its value, the height and the page id.
	refValueBytes  = 1 + 1 + pageIDBytes
	rankedRefBytes = rankBytes + refValueBytes
)

// emptyHead stands in for the head of a key that has no collection. It is never written.
var emptyHead [maxHeaderBytes]byte

// tree is the B+tree under List, Map and Set. Its nodes are values of a Store:
//
//	key                     the head: flags (1 byte), length of the index (3), next page id (4),
//	                        the collection's own fields, the index, and then the last entries
//	key, page id (4 bytes)  a leaf: entries
//	key, page id (4), 0x00  an inner page: references
//
// So a small collection is one value, and appending to a large one seldom changes more than its head.
//
// A reference is an entry whose value is its child's height (1 byte, 0 for a leaf) and page id. Its
// key is a bound: keys in the child are below it, and those in later children are not. Ranks may
// repeat, so they may also equal it. The bound of an inner page's last reference is its parent's,
// whatever it says itself. The index in the head has references of every height, the highest first.
//
// Pages are not merged. One is removed when its last entry is.
type tree struct {
	store       *Store
	format      entryFormat
	headerBytes int
	// pageBytes trades the bytes that a commit logs for a change against the number of pages.
	pageBytes int

	// committed is set inside Task.ReadCommitted, and readErr is the first error of the disk there.
	committed bool
	readErr   error

	key  []byte
	head []byte
	// slot is the head's, if editing is set.
	slot    Slot
	editing bool

	// path leads to the cursor's leaf. It is empty if the cursor is among the head's own entries.
	path []ref
	// leaf is that page, or the head. The current entry is leaf[start:end], which is empty between entries.
	leaf       []byte
	start, end int

	pageKey, entry, refs []byte
}

// ref is a reference to a page, and where its parent has it.
type ref struct {
	start, end int
	height     byte
	page       int
}

// Open moves to a key, and reports whether it has a collection. The key must stay as it is while it is open.
// Open it again after the task has been frozen, committed or trimmed. Seek before using the cursor.
func (t *tree) Open(key []byte) bool {
	t.key, t.editing = key, false
	if t.head = t.get(key); t.head == nil {
		t.head = emptyHead[:t.headerBytes]
		return false
	}
	if hasVersion1Index(t.head) {
		t.upgradeIndex()
	}
	return true
}

// OpenKey returns the key that is open.
func (t *tree) OpenKey() []byte { return t.key }

// Store returns the store that holds the collections. Prefetching a key there fetches its collection's head.
func (t *tree) Store() *Store { return t.store }

func (t *tree) base() *tree { return t }

// get returns nil for a key that has no value, or if the disk fails.
func (t *tree) get(key []byte) []byte {
	if !t.committed {
		value, _ := t.store.Get(key)
		return value
	}
	value, err := t.store.committedValue(key)
	if t.readErr == nil {
		t.readErr = err
	}
	return value
}

func (t *tree) indexEnd() int { return t.headerBytes + uint32At(t.head)&indexLength }
func (t *tree) index() []byte { return t.head[t.headerBytes:t.indexEnd()] }
func (t *tree) inHead() bool  { return len(t.path) == 0 }
func (t *tree) empty() bool   { return len(t.head) == t.headerBytes }

// first returns the offset of the leaf's first entry.
func (t *tree) first() int {
	if t.inHead() {
		return t.indexEnd()
	}
	return 0
}

func (t *tree) keyOf(r ref) []byte {
	t.pageKey = appendUint32(append(t.pageKey[:0], t.key...), r.page)
	if r.height > 0 {
		t.pageKey = append(t.pageKey, 0)
	}
	return t.pageKey
}

// lastKey returns the key of the page at the end of the path.
func (t *tree) lastKey() []byte { return t.keyOf(t.path[len(t.path)-1]) }

// node returns the references of the inner page at the end of the path, or else the head's.
func (t *tree) node() []byte {
	if t.inHead() {
		return t.index()
	}
	return t.get(t.lastKey())
}

// push follows the reference at an offset, and reports whether it leads to a leaf.
func (t *tree) push(refs []byte, at int) bool {
	_, value, next := t.format.entryAt(refs, at)
	t.path = append(t.path, ref{at, next, value[0], uint32At(value[1:])})
	return value[0] == 0
}

func (t *tree) pop() ref {
	last := t.path[len(t.path)-1]
	t.path = t.path[:len(t.path)-1]
	return last
}

// load puts the cursor before the first entry of the leaf that the path leads to.
func (t *tree) load() {
	if t.leaf = t.head; !t.inHead() {
		t.leaf = t.get(t.lastKey())
	}
	t.moveTo(t.first())
}

func (t *tree) moveTo(offset int) { t.start, t.end = offset, offset }

// descend makes the path lead to the first leaf whose bound is above key, or with orEqual at least key.
func (t *tree) descend(key []byte, orEqual bool) {
	t.path = t.path[:0]
	for refs := t.index(); len(refs) > 0; refs = t.node() {
		at, found := t.search(refs, key, orEqual)
		if !found && t.inHead() || t.push(refs, at) {
			return
		}
	}
}

// search returns the offset of the first reference that descend may follow, or else of the last.
func (t *tree) search(refs, key []byte, orEqual bool) (at int, found bool) {
	covers := func(order int) bool { return order > 0 || order == 0 && orEqual }
	if t.format == ranked {
		coversAt := func(i int) bool { return covers(cmp.Compare(int64At(refs[i*rankedRefBytes:]), int64At(key))) }
		i := sort.Search(len(refs)/rankedRefBytes-1, coversAt)
		return i * rankedRefBytes, coversAt(i)
	}
	for lead := leadOf(key); ; {
		bound, end := sizedAt(refs, at)
		found = leadOf(bound) >= lead && covers(bytes.Compare(bound, key))
		if found || end+refValueBytes == len(refs) {
			return at, found
		}
		at = end + refValueBytes
	}
}

// descendFrom makes the path lead to the first leaf from an offset of node on. After the last come the head's entries.
func (t *tree) descendFrom(at int) {
	for {
		switch refs := t.node(); {
		case at < len(refs):
			if t.push(refs, at) {
				return
			}
			at = 0
		case t.inHead():
			return
		default:
			at = t.pop().end
		}
	}
}

// descendBefore makes the path lead to the last leaf before an offset of node, and reports whether there is one.
func (t *tree) descendBefore(end int) bool {
	for {
		refs := t.node()
		switch end = min(end, len(refs)); {
		case end > 0:
			if t.push(refs, t.format.startOfLast(refs, 0, end)) {
				return true
			}
			end = math.MaxInt
		case t.inHead():
			return false
		default:
			end = t.pop().start
		}
	}
}

// SeekFirst puts the cursor before the first entry.
func (t *tree) SeekFirst() {
	t.path = t.path[:0]
	t.descendFrom(0)
	t.load()
}

// SeekLast puts the cursor after the last entry.
func (t *tree) SeekLast() {
	t.path, t.leaf = t.path[:0], t.head
	t.moveTo(len(t.head))
}

// reachNext makes end the offset of the next entry, and reports whether there is one.
func (t *tree) reachNext() bool {
	for t.end == len(t.leaf) {
		if t.inHead() {
			t.start = t.end
			return false
		}
		t.descendFrom(t.pop().end)
		t.load()
	}
	return true
}

// reachPrevious makes end the offset of the previous entry, and reports whether there is one.
func (t *tree) reachPrevious() bool {
	if !t.reachPreviousEnd() {
		return false
	}
	t.moveTo(t.format.startOfLast(t.leaf, t.first(), t.start))
	return true
}

// reachPreviousEnd makes start the offset at which the previous entry ends, and reports whether there is one.
func (t *tree) reachPreviousEnd() bool {
	for t.start == t.first() {
		end := math.MaxInt
		if !t.inHead() {
			end = t.pop().start
		}
		if !t.descendBefore(end) {
			t.SeekFirst()
			return false
		}
		t.load()
		t.moveTo(len(t.leaf))
	}
	return true
}

// Version 1 had only lists, and one level of pages. A head began with the number of pages (4 bytes), and its index had
// each page's highest rank (8) and id (4). The pages, and a head that has none, are the same in both versions.
const version1RefBytes = rankBytes + pageIDBytes

func hasVersion1Index(head []byte) bool { return uint32At(head) > 0 && uint32At(head) < hasIndex }

func version1IndexEnd(head []byte) int { return commonHeaderBytes + uint32At(head)*version1RefBytes }

// upgradeIndex rewrites a head of version 1.
func (t *tree) upgradeIndex() {
	old, end := t.head, version1IndexEnd(t.head)
	head := slices.Clone(old[:commonHeaderBytes])
	for r := range slices.Chunk(old[commonHeaderBytes:end], version1RefBytes) {
		head = t.appendRef(head, r[:rankBytes], ref{page: uint32At(r[rankBytes:])})
	}
	putUint32(head, hasIndex|(len(head)-commonHeaderBytes))
	head = append(head, old[end:]...)
	if t.committed {
		t.head = head
		return
	}
	t.edit()
	t.slot.Set(head)
	t.head = t.slot.Value()
	t.store.task.RaiseVersion(CollectionsVersion)
	t.foldIndex()
}
