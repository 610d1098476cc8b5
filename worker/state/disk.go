package state

import (
	"maps"
	"slices"
	"sync"
)

// Disk is an ordered key-value store, safe for concurrent use. After a crash it holds
// a prefix of its writes. The slices that it passes to callbacks last only for the call.
type Disk interface {
	// Get calls found with the index and value of each key that exists.
	Get(keys [][]byte, found func(i int, value []byte)) error
	// Write applies the writes atomically.
	Write(writes []Write) error
	// Scan takes a snapshot of the keys in [from, to). The result must be called exactly once.
	Scan(from, to []byte) Snapshot
	// DeleteRange removes the keys in [from, to).
	DeleteRange(from, to []byte) error
}

// Write sets a key, or deletes it if Value is nil.
type Write struct{ Key, Value []byte }

// Snapshot visits its entries in key order until visit returns false.
type Snapshot func(visit func(key, value []byte) bool) error

// MemoryDisk is a Disk for state that need not outlive the process.
type MemoryDisk struct {
	mu     sync.RWMutex
	values map[string][]byte
}

// NewMemoryDisk returns an empty MemoryDisk.
func NewMemoryDisk() *MemoryDisk { return &MemoryDisk{values: map[string][]byte{}} }

// Get implements Disk.
func (d *MemoryDisk) Get(keys [][]byte, found func(int, []byte)) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for i, key := range keys {
		if value, ok := d.values[string(key)]; ok {
			found(i, value)
		}
	}
	return nil
}

// Write implements Disk.
func (d *MemoryDisk) Write(writes []Write) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range writes {
		if w.Value == nil {
			delete(d.values, string(w.Key))
		} else {
			d.values[string(w.Key)] = slices.Clone(w.Value)
		}
	}
	return nil
}

// Scan implements Disk.
func (d *MemoryDisk) Scan(from, to []byte) Snapshot {
	d.mu.RLock()
	defer d.mu.RUnlock()
	snapshot := map[string][]byte{}
	for key, value := range d.values {
		if within(key, from, to) {
			snapshot[key] = value
		}
	}
	return func(visit func(key, value []byte) bool) error {
		for _, key := range slices.Sorted(maps.Keys(snapshot)) {
			if !visit([]byte(key), snapshot[key]) {
				break
			}
		}
		return nil
	}
}

// DeleteRange implements Disk.
func (d *MemoryDisk) DeleteRange(from, to []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.values, func(key string, _ []byte) bool { return within(key, from, to) })
	return nil
}

func within(key string, from, to []byte) bool { return key >= string(from) && key < string(to) }
