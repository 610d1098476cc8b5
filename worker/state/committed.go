package state

import (
	"cmp"
	"math"
	"runtime"
	"slices"
)

// ReadCommitted appends a key's committed value to dst. Any goroutine may call it.
func (s *Store) ReadCommitted(key, dst []byte) (value []byte, found bool, err error) {
	t := s.task
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.closed {
		return dst, false, ErrClosed
	}
	value, err = s.committedValue(key)
	return append(dst, value...), value != nil, err
}

// Collection is a List, a Map or a Set.
type Collection interface{ base() *tree }

// Lookup returns a key's plain value, or nil.
type Lookup func(s *Store, key []byte) []byte

// ReadCommitted calls read, in which the Lookup, and Open and all that only reads on the given collections, see the state as of one commit.
// Any goroutine may call it, with handles of its own. The task waits for read, so copy a bounded part and seek again for more.
func (t *Task) ReadCommitted(read func(Lookup), collections ...Collection) (err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.closed {
		return ErrClosed
	}
	for _, c := range collections {
		c.base().committed, c.base().readErr = true, nil
	}
	defer func() {
		for _, c := range collections {
			c.base().committed, err = false, cmp.Or(err, c.base().readErr)
		}
	}()
	read(func(s *Store, key []byte) []byte {
		value, readErr := s.committedValue(key)
		err = cmp.Or(err, readErr)
		return value
	})
	return err
}

// committedValue returns nil for a key that has none. The value lasts while the caller holds task.mu.
func (s *Store) committedValue(key []byte) ([]byte, error) {
	hash := hashOf(key)
	if r, _ := s.committed.find(key, hash); r != nil {
		return r.value(), nil
	}
	if !s.committed.diskMayHave(hash) {
		return nil, nil
	}
	value, found, err := readKey(s.task.db.disk, slices.Concat(s.prefix, key), nil)
	if !found {
		return nil, err
	}
	return nonNil(value), err
}

func readKey(disk Disk, key, dst []byte) (value []byte, found bool, err error) {
	err = disk.Get([][]byte{key}, func(_ int, stored []byte) { dst, found = append(dst, stored...), true })
	return dst, found, err
}

// ScanCommitted visits a snapshot of the committed keys in [from, to), in order, until
// visit returns false. A nil to is no bound. The slices last only for the call. Any
// goroutine may call it, and a slow visitor does not hold the task up.
func (s *Store) ScanCommitted(from, to []byte, visit func(key, value []byte) bool) error {
	snapshot, err := s.snapshot(from, to)
	if err != nil {
		return err
	}
	return snapshot(func(key, value []byte) bool { return visit(key[len(s.prefix):], value) })
}

// EachCommitted is ScanCommitted for all keys, in any order, which spares a store that is in memory the disk.
// It is for the task's own goroutine, and the task must not change or be trimmed meanwhile.
func (s *Store) EachCommitted(visit func(key, value []byte) bool) error {
	if !s.committed.complete {
		return s.ScanCommitted(nil, nil, visit)
	}
	for _, id := range s.committed.order {
		for _, r := range s.committed.records(id) {
			if value := r.value(); value != nil && !visit(r.key(), value) {
				return nil
			}
		}
	}
	return nil
}

// snapshot brings the disk up to date, since only the disk is ordered.
func (s *Store) snapshot(from, to []byte) (Snapshot, error) {
	t := s.task
	t.mu.Lock()
	defer t.mu.Unlock()
	// A long list goes in steps, between which lookups and commits have their turn.
	for steps := (s.committed.dirty[0] + s.committed.dirty[1]) / writeEntries; steps > 0 && !t.closed; steps-- {
		if err := s.saveDirty(writeEntries); err != nil {
			return nil, err
		}
		t.mu.Unlock()
		runtime.Gosched()
		t.mu.Lock()
	}
	if t.closed {
		return nil, ErrClosed
	}
	if err := s.saveDirty(math.MaxInt); err != nil {
		return nil, err
	}
	end := PrefixEnd(s.prefix)
	if to != nil {
		end = slices.Concat(s.prefix, to)
	}
	return t.db.disk.Scan(slices.Concat(s.prefix, from), end), nil
}
