// Package state keeps tasks' keyed state: a write-back cache under one memory
// budget, over one Disk for the whole worker.
//
// A store has three layers. Writes go to the open layer. Task.Freeze turns it into
// the committing layer and hands its entries to the changelog, and Task.Commit folds
// that into the committed cache once Kafka has it. Only the committed cache is ever
// written to the disk or shown to pull queries, so neither is ever ahead of Kafka.
//
// A Task and its Stores belong to one goroutine at a time. Store.ReadCommitted, Store.ScanCommitted,
// Task.ReadCommitted, Task.Store and the DB's methods may be called from any.
//
// A store holds plain values, or one kind of collection under each of its keys: a List, a Map or a
// Set, of any size. Those are paged over plain values whose keys start with the collection's, so no
// key of a collection may be a prefix of another. A store may instead hold Timers.
//
// A changelog key is uvarint(store id) and then the store's key. The disk, in
// version 1 of its layout, holds:
//
//	0x00 "version"             uvarint(1)
//	0x01 task                  varint(next changelog offset) varint(last caught up, epoch ms)
//	0x02 task 0x00 changelog key   the value
//
// Values may be newer than the task's offset, never older: replaying the changelog
// from the offset makes the state exact.
package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	layoutVersion = 1

	versionKey   = "\x00version"
	markerPrefix = "\x01"
	valuePrefix  = "\x02"
)

// ErrClosed is returned by reads of a task that has been closed.
var ErrClosed = errors.New("the task's state is closed")

// DB is a worker's state.
type DB struct {
	disk   Disk
	budget atomic.Int64
	used   atomic.Int64
	tasks  atomic.Int64
	misses atomic.Int64
}

// Open returns the state on disk. The caches of all its tasks together stay near budgetBytes.
func Open(disk Disk, budgetBytes int64) *DB {
	db := &DB{disk: disk}
	db.SetBudget(budgetBytes)
	return db
}

// CheckLayout marks a new disk with this version's layout, and refuses a disk with another.
func CheckLayout(disk Disk) error {
	var stored []byte
	err := disk.Get([][]byte{[]byte(versionKey)}, func(_ int, value []byte) { stored = append(stored, value...) })
	if err != nil {
		return err
	}
	if stored == nil {
		return disk.Write([]Write{{Key: []byte(versionKey), Value: binary.AppendUvarint(nil, layoutVersion)}})
	}
	if version, _ := binary.Uvarint(stored); version != layoutVersion {
		return fmt.Errorf("the local state has layout version %d and this Sluice reads version %d: run a newer Sluice, or give this one an empty directory", version, layoutVersion)
	}
	return nil
}

// Budget returns the bytes that the caches may use.
func (db *DB) Budget() int64 { return db.budget.Load() }

// SetBudget changes them. Each task heeds that when it is next trimmed.
func (db *DB) SetBudget(bytes int64) { db.budget.Store(bytes) }

// Used returns the bytes that the caches held when each task was last trimmed.
func (db *DB) Used() int64 { return db.used.Load() }

// Misses returns how many keys the tasks have looked for on the disk.
func (db *DB) Misses() int64 { return db.misses.Load() }

// Position says how far a task's state has got.
type Position struct {
	// Offset is the next changelog offset to read.
	Offset int64
	// CaughtUp is when the state last had all of the changelog.
	CaughtUp time.Time
}

func (p Position) encode() []byte {
	return binary.AppendVarint(binary.AppendVarint(nil, p.Offset), p.CaughtUp.UnixMilli())
}

func decodePosition(b []byte) Position {
	offset, width := binary.Varint(b)
	caughtUp, _ := binary.Varint(b[max(width, 0):])
	return Position{offset, time.UnixMilli(caughtUp)}
}

// Stored lists the tasks that have state on the disk, by name.
func (db *DB) Stored() (map[string]Position, error) {
	stored := map[string]Position{}
	err := db.disk.Scan([]byte(markerPrefix), PrefixEnd([]byte(markerPrefix)))(func(key, value []byte) bool {
		stored[string(key[len(markerPrefix):])] = decodePosition(value)
		return true
	})
	return stored, err
}

// Remove deletes the state of a task that is not open.
func (db *DB) Remove(name string) error {
	// The marker goes last and is reset first, so an interrupted removal is found and repeated.
	marker := markerKey(name)
	if err := db.disk.Write([]Write{{Key: marker, Value: Position{}.encode()}}); err != nil {
		return err
	}
	prefix := taskPrefix(name)
	if err := db.disk.DeleteRange(prefix, PrefixEnd(prefix)); err != nil {
		return err
	}
	return db.disk.Write([]Write{{Key: marker}})
}

func markerKey(name string) []byte  { return []byte(markerPrefix + name) }
func taskPrefix(name string) []byte { return []byte(valuePrefix + name + "\x00") }

// PrefixEnd returns the least key that is greater than all keys with the prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return nil
}
