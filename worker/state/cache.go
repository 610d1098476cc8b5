package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// cache is a store's committed entries that are in memory. An entry's mark is when it was last used.
type cache struct {
	table
	flags []cacheFlags
	// dirty lists, oldest first, the entries that were changed since they were written to the disk.
	dirty []int32
	// live is the size of the entries that are not tombstones.
	live int64
	// unavoidable is the rest that the last compaction had to keep: tombstones for the disk's keys.
	unavoidable int64
	// complete means that the disk has no key that is not here.
	complete bool
}

type cacheFlags uint8

const (
	isDirty cacheFlags = 1 << iota
	mayBeOnDisk
)

func (c *cache) bytes() int64 { return c.table.bytes() + int64(cap(c.flags)+4*cap(c.dirty)) }

func (c *cache) liveBytes(id int) int64 {
	e := &c.entries[id]
	if e.valueLen == deleted {
		return 0
	}
	return int64(e.keyLen) + int64(e.valueLen) + entryBytes + 8
}

func (c *cache) insert(key []byte, hash uint32, value []byte, flags cacheFlags, mark uint32) int {
	id := c.add(key, hash, value)
	c.entries[id].mark = mark
	c.flags = append(c.flags, flags)
	c.live += c.liveBytes(id)
	if flags&isDirty != 0 {
		c.dirty = append(c.dirty, int32(id))
	}
	return id
}

// load records what the disk has for a key that is not cached. Nil records that it has nothing.
func (c *cache) load(key []byte, hash uint32, value []byte, now uint32) int {
	if value == nil {
		return c.insert(key, hash, nil, 0, now)
	}
	return c.insert(key, hash, value, mayBeOnDisk, now)
}

// apply records a committed write. A nil value deletes the key.
func (c *cache) apply(key []byte, hash uint32, value []byte, now uint32) {
	id := c.find(key, hash)
	switch {
	case id != absent:
		c.live -= c.liveBytes(id)
		c.set(id, value)
		c.live += c.liveBytes(id)
		c.entries[id].mark = now
		if c.flags[id]&isDirty == 0 {
			c.flags[id] |= isDirty
			c.dirty = append(c.dirty, int32(id))
		}
	case !c.complete:
		c.insert(key, hash, value, isDirty|mayBeOnDisk, now)
	case value != nil:
		c.insert(key, hash, value, isDirty, now)
	}
}

// applyAll records the writes of a committed transaction.
func (c *cache) applyAll(writes *table, now uint32) {
	var group [warmedKeys]uint32
	for first := 0; first < len(writes.entries); first += warmedKeys {
		hashes := group[:min(warmedKeys, len(writes.entries)-first)]
		for i := range hashes {
			hashes[i] = hashOf(writes.key(first + i))
		}
		c.warm(hashes)
		for i, hash := range hashes {
			c.apply(writes.key(first+i), hash, writes.value(first+i), now)
		}
	}
}

// sortByKey orders entries. It mostly compares numbers, made of the first bytes in which their keys differ.
func (c *cache) sortByKey(ids []int32) {
	common := c.key(int(ids[0]))
	for _, id := range ids {
		for key := c.key(int(id)); !bytes.HasPrefix(key, common); {
			common = common[:min(len(common)-1, len(key))]
		}
	}
	type ranked struct {
		lead uint64
		id   int32
	}
	order := make([]ranked, len(ids))
	for i, id := range ids {
		var lead [8]byte
		copy(lead[:], c.key(int(id))[len(common):])
		order[i] = ranked{binary.BigEndian.Uint64(lead[:]), id}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.lead != b.lead {
			return cmp.Compare(a.lead, b.lead)
		}
		return bytes.Compare(c.key(int(a.id)), c.key(int(b.id)))
	})
	for i := range order {
		ids[i] = order[i].id
	}
}

// needsWrite is false for a key that came and went without reaching the disk, as most expiring state does.
func (c *cache) needsWrite(id int) bool {
	return c.flags[id]&isDirty != 0 && (c.entries[id].valueLen != deleted || c.flags[id]&mayBeOnDisk != 0)
}

func (c *cache) markWritten(id int) {
	c.flags[id] = mayBeOnDisk
	if c.entries[id].valueLen == deleted {
		c.flags[id] = 0
	}
}

// rebuild copies the entries that keep accepts into new memory.
func (c *cache) rebuild(keep func(id int) bool) {
	var kept []int32
	for id := range c.entries {
		if keep(id) {
			kept = append(kept, int32(id))
		}
	}
	fresh := cache{complete: c.complete}
	fresh.reserve(len(kept))
	for _, id := range kept {
		key := c.key(int(id))
		fresh.insert(key, hashOf(key), c.value(int(id)), c.flags[id], c.entries[id].mark)
	}
	*c = fresh
}

// sparse reports whether deleted and moved values take up most of the cache.
func (c *cache) sparse() bool {
	const slack = 1 << 20
	return c.inUse() > 2*(c.live+c.unavoidable)+slack
}

func (c *cache) compact() {
	c.rebuild(func(id int) bool { return c.entries[id].valueLen != deleted || c.needsWrite(id) })
	c.unavoidable = c.inUse() - c.live
}

// evictHalf drops the less recently used half of a cache that has nothing dirty.
func (c *cache) evictHalf(now uint32) {
	const samples = 256
	var ages []uint32
	for id := 0; id < len(c.entries); id += len(c.entries)/samples + 1 {
		ages = append(ages, now-c.entries[id].mark)
	}
	if len(ages) == 0 {
		return
	}
	slices.Sort(ages)
	median := ages[len(ages)/2]
	c.complete = false
	c.rebuild(func(id int) bool {
		age := now - c.entries[id].mark
		return c.entries[id].valueLen != deleted && (age < median || age == median && id%2 == 1)
	})
}
