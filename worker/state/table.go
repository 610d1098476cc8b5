package state

import (
	"bytes"
	"hash/maphash"
	"runtime"
	"slices"
	"unsafe"
)

const (
	minChunkBytes = 512
	maxChunkBytes = 256 << 10
	minIndexSlots = 8

	// A smaller table stays in the CPU's cache without help.
	minWarmedBytes = 1 << 20
	warmedKeys     = 128
	cacheLineBytes = 64

	absent  = -1 // in place of an entry's number
	deleted = -1 // in place of a value's length

	entryBytes = int64(unsafe.Sizeof(entry{}))
)

var hashSeed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(hashSeed, key)) }

// table is an open-addressing hash table that holds no pointer for any key, so the
// garbage collector has nothing to trace. Entries are numbered in order of arrival
// and never removed: a deleted key stays as a tombstone.
type table struct {
	index   []uint64 // hash<<32 | entry number + 1; zero is free
	entries []entry
	chunks  [][]byte
	current int   // the chunk being filled
	held    int64 // the chunks' capacity
	handed  int64 // bytes handed out, including those of values that have since moved
}

// entry locates a key, which is directly followed by room for its value.
type entry struct {
	chunk, offset uint32
	keyLen        uint32
	valueLen      int32
	valueCap      uint32
	hash, mark    uint32
}

func (t *table) bytes() int64 {
	return t.held + int64(cap(t.entries))*entryBytes + int64(len(t.index))*8
}

func (t *table) inUse() int64 { return t.handed + int64(len(t.entries))*(entryBytes+8) }

func (t *table) key(id int) []byte {
	e := &t.entries[id]
	return t.chunks[e.chunk][e.offset : e.offset+e.keyLen : e.offset+e.keyLen]
}

// value returns nil for a tombstone, and never otherwise.
func (t *table) value(id int) []byte {
	e := &t.entries[id]
	if e.valueLen == deleted {
		return nil
	}
	start := e.offset + e.keyLen
	return t.chunks[e.chunk][start : start+uint32(e.valueLen) : start+e.valueCap]
}

func (t *table) find(key []byte, hash uint32) int {
	if len(t.entries) == 0 {
		return absent
	}
	mask := uint32(len(t.index) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := t.index[i]
		if slot == 0 {
			return absent
		}
		if id := int(uint32(slot)) - 1; uint32(slot>>32) == hash && bytes.Equal(t.key(id), key) {
			return id
		}
	}
}

func (t *table) worthWarming() bool { return t.inUse() >= minWarmedBytes/2 }

// warm brings what find will read for each of the hashes into the CPU's cache. One find waits for
// memory three times in a row; here the waits of many keys overlap.
func (t *table) warm(hashes []uint32) {
	if !t.worthWarming() {
		return
	}
	var slots [warmedKeys]uint64
	var places [warmedKeys]struct{ chunk, offset uint32 }
	var sum byte
	mask := uint32(len(t.index) - 1)
	for group := range slices.Chunk(hashes, warmedKeys) {
		for i, hash := range group {
			slots[i] = t.index[hash&mask]
		}
		found := 0
		for i, hash := range group {
			slot := slots[i]
			for at := hash + 1; slot != 0 && uint32(slot>>32) != hash; at++ {
				slot = t.index[at&mask]
			}
			if slot != 0 {
				slots[found] = slot
				found++
			}
		}
		for i, slot := range slots[:found] {
			e := &t.entries[uint32(slot)-1]
			places[i].chunk, places[i].offset = e.chunk, e.offset
		}
		for _, place := range places[:found] {
			if chunk := t.chunks[place.chunk]; int(place.offset) < len(chunk) {
				sum += chunk[place.offset]
			}
		}
	}
	runtime.KeepAlive(sum)
}

// add inserts a key that is not in the table. A nil value makes a tombstone.
func (t *table) add(key []byte, hash uint32, value []byte) int {
	id := len(t.entries)
	if (id+1)*4 > len(t.index)*3 {
		t.reserve(id + 1)
	}
	t.place(uint64(hash)<<32 | uint64(id+1))
	t.entries = append(t.entries, entry{valueLen: deleted, hash: hash})
	t.allocate(id, key, len(value))
	t.set(id, value)
	return id
}

func (t *table) place(slot uint64) {
	mask := uint32(len(t.index) - 1)
	i := uint32(slot>>32) & mask
	for t.index[i] != 0 {
		i = (i + 1) & mask
	}
	t.index[i] = slot
}

// reserve makes room for n entries. They double along with the index: append would copy them five times over.
func (t *table) reserve(n int) {
	slots := minIndexSlots
	for n*4 > slots*3 {
		slots *= 2
	}
	old := t.index
	t.index = make([]uint64, slots)
	for _, slot := range old {
		if slot != 0 {
			t.place(slot)
		}
	}
	t.entries = append(make([]entry, 0, slots/4*3), t.entries...)
}

// set replaces an entry's value, which may be a part of its present one. Nil deletes it.
func (t *table) set(id int, value []byte) {
	if value == nil {
		t.entries[id].valueLen = deleted
		return
	}
	t.makeRoom(id, len(value))
	t.entries[id].valueLen = int32(len(value))
	if room := t.value(id); len(value) > 0 && &room[0] != &value[0] {
		copy(room, value)
	}
}

// makeRoom moves the entry, without its value, if it cannot hold n bytes.
// A value that grew once is likely to grow again, so it gets room to spare.
func (t *table) makeRoom(id, n int) {
	if had := int(t.entries[id].valueCap); n > had {
		t.allocate(id, t.key(id), n+had/4)
	}
}

func (t *table) allocate(id int, key []byte, valueCap int) {
	need := len(key) + valueCap
	for t.current < len(t.chunks) && cap(t.chunks[t.current])-len(t.chunks[t.current]) < need {
		t.current++
	}
	if t.current == len(t.chunks) {
		size := max(need, int(min(t.held, maxChunkBytes)), minChunkBytes)
		t.chunks = append(t.chunks, make([]byte, 0, size))
		t.held += int64(size)
	}
	chunk := t.chunks[t.current]
	e := &t.entries[id]
	e.chunk, e.offset, e.keyLen, e.valueCap = uint32(t.current), uint32(len(chunk)), uint32(len(key)), uint32(valueCap)
	t.chunks[t.current] = append(chunk, key...)[:len(chunk)+need]
	t.handed += int64(need)
}

// reset empties the table, and keeps its memory unless most of that went unused.
func (t *table) reset() {
	const keptAnyway = 4 << 10
	if t.bytes() > 4*t.inUse()+keptAnyway {
		*t = table{}
		return
	}
	clear(t.index)
	for i, chunk := range t.chunks {
		t.chunks[i] = chunk[:0]
	}
	t.entries, t.current, t.handed = t.entries[:0], 0, 0
}
