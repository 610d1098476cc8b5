package state

import (
	"bytes"
	"runtime"
	"slices"
)

// A slot of the index has the low bits of a key's hash, and then the place of its record. Zero is a free slot.
const (
	offsetBits = 16
	placeBits  = 36
	placeMask  = 1<<placeBits - 1

	// A cache is evicted from at half of what its slots can tell apart, whatever the budget.
	maxCachedKeys   = 1 << (64 - placeBits - 1)
	maxCachedChunks = 1 << (placeBits - offsetBits - 1)
)

// cache is a store's committed entries that are in memory: a hash index over a log of records. Memory
// is given back a few chunks of the log at a time, so the cache is never copied whole.
//
// The task's goroutine reads keys and values and marks records as used without a lock. All else is under task.mu.
type cache struct {
	recordLog
	index []uint64
	keys  int
	// complete means that the disk has no key that is not here.
	complete bool
	// evicted, unless it is nil, has all the keys that only the disk has.
	evicted *keyFilter
}

func (c *cache) bytes() int64 {
	return c.held + int64(8*len(c.index)+2*(c.dirty[0]+c.dirty[1])) + c.evicted.bytes()
}

func (c *cache) oversized() bool { return c.keys > maxCachedKeys || len(c.order) > maxCachedChunks }

// diskMayHave reports whether a key that is not cached must be looked for on the disk.
func (c *cache) diskMayHave(hash uint32) bool {
	return !c.complete && (c.evicted == nil || c.evicted.mayHave(hash))
}

func slotOf(hash uint32, p place) uint64 { return uint64(hash)<<placeBits | uint64(p) }
func hasHash(slot uint64, hash uint32) bool {
	return (slot^uint64(hash)<<placeBits)>>placeBits == 0
}

// find returns a key's record and the position of its slot, or nil.
func (c *cache) find(key []byte, hash uint32) (r cached, position uint32) {
	if c.keys == 0 {
		return nil, 0
	}
	mask := uint32(len(c.index) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := c.index[i]
		if slot == 0 {
			return nil, 0
		}
		if hasHash(slot, hash) {
			if r := c.at(place(slot & placeMask)); bytes.Equal(r.key(), key) {
				return r, i
			}
		}
	}
}

func (c *cache) has(key []byte, hash uint32) bool {
	r, _ := c.find(key, hash)
	return r != nil
}

// warm is like table.warm.
func (c *cache) warm(hashes []uint32) {
	if c.keys == 0 {
		return
	}
	var slots [warmedKeys]uint64
	var sum byte
	mask := uint32(len(c.index) - 1)
	for group := range slices.Chunk(hashes, warmedKeys) {
		for i, hash := range group {
			slots[i] = c.index[hash&mask]
		}
		found := 0
		for i, hash := range group {
			slot := slots[i]
			for at := hash + 1; slot != 0 && !hasHash(slot, hash); at++ {
				slot = c.index[at&mask]
			}
			if slot != 0 {
				slots[found] = slot
				found++
			}
		}
		for _, slot := range slots[:found] {
			// It stays within the record, as a scan may be changing the flags of the next.
			r := c.at(place(slot & placeMask))
			sum += r[min(cacheLineBytes, r.size())-1]
		}
	}
	runtime.KeepAlive(sum)
}

// insert adds a key that is not cached. A nil value makes a tombstone.
func (c *cache) insert(key []byte, hash uint32, value []byte, flags cacheFlags) cached {
	if c.keys++; c.keys*4 > len(c.index)*3 {
		c.resize(max(2*len(c.index), minIndexSlots))
	}
	p := c.append(key, value, 0, flags)
	c.link(slotOf(hash, p))
	return c.at(p)
}

func (c *cache) link(slot uint64) {
	mask := uint32(len(c.index) - 1)
	i := uint32(slot>>placeBits) & mask
	for c.index[i] != 0 {
		i = (i + 1) & mask
	}
	c.index[i] = slot
}

// unlink frees a slot, and moves up those that were pushed past it.
func (c *cache) unlink(free uint32) {
	mask := uint32(len(c.index) - 1)
	for i := (free + 1) & mask; c.index[i] != 0; i = (i + 1) & mask {
		if home := uint32(c.index[i] >> placeBits); (i-home)&mask >= (i-free)&mask {
			c.index[free], free = c.index[i], i
		}
	}
	c.index[free] = 0
	c.keys--
}

func (c *cache) resize(slots int) {
	old := c.index
	c.index = make([]uint64, slots)
	for _, slot := range old {
		if slot != 0 {
			c.link(slot)
		}
	}
}

// load records what the disk has for a key that is not cached. Nil records that it has nothing.
func (c *cache) load(key []byte, hash uint32, value []byte) {
	if value == nil {
		c.insert(key, hash, nil, 0)
	} else {
		c.insert(key, hash, value, mayBeOnDisk)
	}
}

// apply records a committed write. A nil value deletes the key.
func (c *cache) apply(key []byte, hash uint32, value []byte) {
	r, position := c.find(key, hash)
	if r == nil {
		if c.diskMayHave(hash) {
			c.insert(key, hash, value, c.dirtyFlag()|mayBeOnDisk)
		} else if value != nil {
			c.insert(key, hash, value, c.dirtyFlag())
		}
		return
	}
	p := place(c.index[position] & placeMask)
	if value == nil && r.flags()&mayBeOnDisk == 0 {
		// The key came and went without reaching the disk, as most expiring state does.
		c.discard(p)
		c.unlink(position)
		return
	}
	c.index[position] = slotOf(hash, c.replace(p, value))
}

// applyAll records the writes of a committed transaction.
func (c *cache) applyAll(writes *table) {
	var group [warmedKeys]uint32
	for first := 0; first < len(writes.entries); first += warmedKeys {
		hashes := group[:min(warmedKeys, len(writes.entries)-first)]
		for i := range hashes {
			hashes[i] = writes.entries[first+i].hash
		}
		c.warm(hashes)
		for i, hash := range hashes {
			c.apply(writes.key(first+i), hash, writes.value(first+i))
		}
	}
}

// sparse reports whether the records that are no longer needed are worth a call of compact.
func (c *cache) sparse() bool {
	const slack = 512 << 10
	return 3*c.waste > c.held+slack
}

// compact frees the chunks of which much is waste.
func (c *cache) compact() {
	wasteful := func(id uint32) bool { return 4*c.chunks[id].waste >= cap(c.data[id]) }
	c.vacate(c.takeChunks(wasteful), func(cached) bool { return true })
}

// vacate frees chunks. The dirty records and those that keep accepts move to the end of the log, and the others are evicted.
func (c *cache) vacate(chunks []uint32, keep func(cached) bool) {
	var places []place
	var hashes []uint32
	for _, id := range chunks {
		places, hashes = places[:0], hashes[:0]
		for p, r := range c.records(id) {
			places, hashes = append(places, p), append(hashes, hashOf(r.key()))
		}
		c.warm(hashes)
		for i, p := range places {
			r, position := c.at(p), c.positionOf(hashes[i], p)
			switch {
			case r.dirty() || r.value() != nil && keep(r):
				c.index[position] = slotOf(hashes[i], c.move(p))
				continue
			case r.value() != nil:
				c.noteEvicted(hashes[i])
			}
			c.unlink(position)
		}
		c.free(id)
	}
	if slots := len(c.index); slots > minIndexSlots && c.keys*4 < slots {
		for slots > minIndexSlots && c.keys*4 < slots {
			slots /= 2
		}
		c.resize(slots)
	}
}

// positionOf returns the position of the slot of a record.
func (c *cache) positionOf(hash uint32, p place) uint32 {
	mask, slot := uint32(len(c.index)-1), slotOf(hash, p)
	i := hash & mask
	for c.index[i] != slot {
		i = (i + 1) & mask
	}
	return i
}

func (c *cache) noteEvicted(hash uint32) {
	if c.complete {
		c.complete, c.evicted = false, newKeyFilter(2*c.keys)
	}
	if c.evicted != nil && !c.evicted.add(hash, maxFilterRatio*c.held) {
		c.evicted = nil
	}
}
