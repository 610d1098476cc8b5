package state

import "slices"

// Store is one keyed store of a task. Keys and values are copied in. A slice that it
// returns lasts until that key is next written, or the task is next frozen, committed or trimmed.
type Store struct {
	task *Task
	id   uint32
	// prefix turns a key into its disk key. The part after the task's own turns it into its changelog key.
	prefix []byte

	open, committing table
	committed        cache // changed only under task.mu
}

// InMemory reports whether no read needs the disk.
func (s *Store) InMemory() bool { return s.committed.complete }

// Small reports whether Prefetch has nothing to do for a full batch, as the store is in memory and stays in the CPU's cache.
func (s *Store) Small() bool {
	return s.committed.complete && s.open.inUse()+s.committed.held < minWarmedBytes
}

// Get returns a key's value, which the caller must not change.
func (s *Store) Get(key []byte) ([]byte, bool) {
	hash := hashOf(key)
	var value []byte
	if id := s.open.find(key, hash); id != absent {
		value = s.open.value(id)
	} else {
		value = s.below(key, hash)
	}
	return slices.Clip(value), value != nil
}

// below returns a key's value from before the open transaction, or nil.
func (s *Store) below(key []byte, hash uint32) []byte {
	if id := s.committing.find(key, hash); id != absent {
		return s.committing.value(id)
	}
	r, _ := s.committed.find(key, hash)
	if r == nil && s.committed.diskMayHave(hash) {
		s.fetch([][]byte{key})
		r, _ = s.committed.find(key, hash)
	}
	if r == nil {
		return nil
	}
	s.committed.use(r)
	return r.value()
}

// Prefetch makes the keys quick to read, and gets those that are not in memory from the disk, in one call. Keys may repeat.
func (s *Store) Prefetch(keys [][]byte) {
	// So few keys come from a trickle, between whose steps even a small store leaves the CPU's cache.
	const trickleKeys = 64
	if s.Small() && len(keys) > trickleKeys {
		return
	}
	hashes := s.task.hashAll(keys)
	s.open.warm(hashes)
	s.committing.warm(hashes)
	s.committed.warm(hashes)
	if s.committed.complete {
		return
	}
	missing := s.task.missing[:0]
	for i, key := range keys {
		hash := hashes[i]
		if s.open.find(key, hash) == absent && !s.committed.has(key, hash) && s.committing.find(key, hash) == absent && s.committed.diskMayHave(hash) {
			missing = append(missing, key)
		}
	}
	if s.task.missing = missing; len(missing) > 0 {
		s.fetch(missing)
	}
}

// PrefetchWrites is Prefetch for keys that will be written and not read.
func (s *Store) PrefetchWrites(keys [][]byte) {
	if s.open.worthWarming() {
		s.open.warm(s.task.hashAll(keys))
	}
}

func (t *Task) hashAll(keys [][]byte) []uint32 {
	t.hashes = t.hashes[:0]
	for _, key := range keys {
		t.hashes = append(t.hashes, hashOf(key))
	}
	return t.hashes
}

// fetch caches what the disk has for the keys, and that it has nothing for the rest.
func (s *Store) fetch(keys [][]byte) {
	t := s.task
	t.mu.Lock()
	defer t.mu.Unlock()
	t.db.misses.Add(int64(len(keys)))
	t.keyArena.Reset()
	t.diskKeys = t.diskKeys[:0]
	for _, key := range keys {
		t.diskKeys = append(t.diskKeys, s.diskKey(key))
	}
	load := func(key, value []byte) {
		if hash := hashOf(key); !s.committed.has(key, hash) {
			s.committed.load(key, hash, value)
		}
	}
	if err := t.db.disk.Get(t.diskKeys, func(i int, value []byte) { load(keys[i], nonNil(value)) }); err != nil {
		t.fail(err)
		return
	}
	for _, key := range keys {
		load(key, nil)
	}
}

// diskKey builds the key in the task's arena. The caller holds task.mu.
func (s *Store) diskKey(key []byte) []byte {
	arena := &s.task.keyArena
	return arena.Keep(append(append(arena.Tail(len(s.prefix)+len(key)), s.prefix...), key...))
}

// Put sets a key's value.
func (s *Store) Put(key, value []byte) { s.Overwrite(key, nonNil(value)) }

// Delete removes a key.
func (s *Store) Delete(key []byte) { s.Overwrite(key, nil) }

// Overwrite is Put, or Delete for a nil value, and returns the key's entry. Unlike Edit it does not read the old value.
func (s *Store) Overwrite(key, value []byte) Slot {
	hash := hashOf(key)
	id := s.open.find(key, hash)
	if id == absent {
		return Slot{&s.open, s.open.add(key, hash, value)}
	}
	s.open.set(id, value)
	return Slot{&s.open, id}
}

func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// Edit returns the key's entry in the open transaction, and whether the key has a value.
// The entry goes to the changelog whether or not it is then changed.
func (s *Store) Edit(key []byte) (Slot, bool) {
	hash := hashOf(key)
	id := s.open.find(key, hash)
	if id == absent {
		id = s.open.add(key, hash, s.below(key, hash))
	}
	slot := Slot{&s.open, id}
	return slot, slot.Exists()
}

// Slot is a key's entry in the open transaction. It lasts until the task is frozen.
type Slot struct {
	table *table
	id    int
}

// Key returns the entry's key.
func (s Slot) Key() []byte { return s.table.key(s.id) }

// Exists reports whether the key has a value.
func (s Slot) Exists() bool { return s.table.entries[s.id].valueLen != deleted }

// Value returns the value, or nil if there is none. It may be changed in place;
// after appending to it, pass the result to Set.
func (s Slot) Value() []byte { return s.table.value(s.id) }

// Set replaces the value.
func (s Slot) Set(value []byte) { s.table.set(s.id, nonNil(value)) }

// Resize cuts the value to n bytes or pads it with zeros, and returns it.
func (s Slot) Resize(n int) []byte {
	old := s.Value()
	s.table.makeRoom(s.id, n)
	s.table.entries[s.id].valueLen = int32(n)
	value := s.Value()
	clear(value[copy(value, old):])
	return value
}

// Delete removes the key.
func (s Slot) Delete() { s.table.set(s.id, nil) }

// Mark returns the number that SetMark gave the entry in this transaction, or zero.
func (s Slot) Mark() uint32 { return s.table.entries[s.id].mark }

// SetMark attaches a number to the entry until the task is frozen. It is not stored.
func (s Slot) SetMark(mark uint32) { s.table.entries[s.id].mark = mark }
