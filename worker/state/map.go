package state

import "bytes"

// A change anywhere in a map logs its page, so pages are small.
const mapPageBytes = 512

// Map keeps, for each key of a store, values under unique keys of their own, in the order of bytes.Compare.
// Open a key first. A map exists while it has entries. Get, Put and Delete move the cursor.
type Map struct {
	tree
	entryKey, value []byte
	// starts is for Back.
	starts []int
}

// Map returns a handle on the store's maps.
func (s *Store) Map() *Map {
	return &Map{tree: tree{store: s, format: keyed, headerBytes: countedHeaderBytes, pageBytes: mapPageBytes}}
}

// Len returns the number of entries.
func (m *Map) Len() int64 { return m.length() }

// Key returns the current entry's key, which lasts until the map changes.
func (m *Map) Key() []byte { return m.entryKey }

// Value returns the current entry's value, which lasts until the map changes.
func (m *Map) Value() []byte { return m.value }

// SeekTo puts the cursor before the first entry of the key or above.
func (m *Map) SeekTo(key []byte) {
	if m.path = m.path[:0]; !m.belongsInHead(key) {
		m.descend(key, false)
	}
	m.load()
	leaf, at, lead := m.leaf, m.end, leadOf(key)
	for at < len(leaf) {
		other, next := sizedAt(leaf, at)
		if leadOf(other) >= lead && bytes.Compare(other, key) >= 0 {
			break
		}
		_, at = sizedAt(leaf, next)
	}
	m.moveTo(at)
}

// belongsInHead spares the keys at the end of a map, where a stream's rows go, a pass over the whole index. It may miss some.
func (m *Map) belongsInHead(key []byte) bool {
	first := m.indexEnd()
	if first == m.headerBytes || first == len(m.head) {
		return first == m.headerBytes
	}
	lowest, _ := sizedAt(m.head, first)
	return bytes.Compare(key, lowest) >= 0
}

// AtEnd reports whether the cursor is sure to have no entry after it.
func (m *Map) AtEnd() bool { return m.inHead() && m.end == len(m.leaf) }

// Get moves to a key's entry and returns its value. If there is none, the cursor is where it would be.
func (m *Map) Get(key []byte) (value []byte, found bool) {
	if m.SeekTo(key); m.end < len(m.leaf) && m.read() && bytes.Equal(m.entryKey, key) {
		return m.value, true
	}
	m.end = m.start
	return nil, false
}

// Floor moves to the last entry of the key or below, and reports whether there is one.
func (m *Map) Floor(key []byte) bool {
	_, found := m.Get(key)
	return found || m.Prev()
}

// First moves to the first entry, and reports whether there is one.
func (m *Map) First() bool {
	m.SeekFirst()
	return m.Next()
}

// Last moves to the last entry, and reports whether there is one.
func (m *Map) Last() bool {
	m.SeekLast()
	return m.Prev()
}

// Next moves to the next entry, and reports whether there is one.
func (m *Map) Next() bool { return m.reachNext() && m.read() }

// Prev moves to the previous entry, and reports whether there is one.
func (m *Map) Prev() bool { return m.reachPrevious() && m.read() }

// Back is n calls of Prev, for n above 0. Entries can only be read forwards, so each of those would pass over its page again.
func (m *Map) Back(n int64) bool {
	for m.reachPreviousEnd() {
		m.starts = m.starts[:0]
		for leaf, at := m.leaf, m.first(); at < m.start; {
			m.starts = append(m.starts, at)
			_, at = sizedAt(leaf, at)
			_, at = sizedAt(leaf, at)
		}
		if n -= int64(len(m.starts)); n <= 0 {
			m.moveTo(m.starts[-n])
			return m.read()
		}
		m.moveTo(m.first())
	}
	return false
}

func (m *Map) read() bool {
	m.start = m.end
	m.entryKey, m.value, m.end = keyed.entryAt(m.leaf, m.start)
	return true
}

// Writable returns the current entry's value, to be changed in place.
func (m *Map) Writable() []byte {
	m.editLeaf()
	m.entryKey, m.value, _ = keyed.entryAt(m.leaf, m.start)
	return m.value
}

// Put sets a key's value, and reports whether the key is new. The cursor is lost.
func (m *Map) Put(key, value []byte) (added bool) {
	_, found := m.Get(key)
	m.PutHere(key, value)
	return !found
}

// PutHere is Put directly after a Get of the same key, and spares the second search.
func (m *Map) PutHere(key, value []byte) {
	if m.entry = keyed.appendEntry(m.entry[:0], key, value); m.start == m.end {
		m.addLength(1)
	}
	m.put()
}

// Delete removes a key, and reports whether it was there.
func (m *Map) Delete(key []byte) bool {
	_, found := m.Get(key)
	if found {
		m.Remove()
	}
	return found
}

// Remove deletes the current entry, and leaves the cursor where it was.
func (m *Map) Remove() {
	m.addLength(-1)
	m.cut()
	m.dropIfEmpty()
}

// Clear deletes up to most entries from the front, and reports whether the map is gone.
// The limit lets a large one go over several commits.
func (m *Map) Clear(most int) bool {
	m.addLength(-m.cutFirst(most, func([]byte) {}))
	return m.dropIfEmpty()
}
