package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

// A store with no more than this on the disk is read whole when it opens, and then never asks the disk.
const preloadBytes = 1 << 20

// The versions of what stores hold. A task's state has the lowest that describes it, so that
// older workers can still run the tasks that use nothing new.
const (
	firstVersion = 1
	// CollectionsVersion added maps, sets, and lists with more than one level of pages.
	CollectionsVersion = 2
	// RefusedRowsVersion added the keys of the rows that a table's topic could not take.
	RefusedRowsVersion = 2

	// Version is the newest that this build reads.
	Version = CollectionsVersion
)

// OwnStore is the store that belongs to no node of the plan. It has the task's checkpoint, and what the task knows of its topic.
const OwnStore = 0

// Task is the state of one task: stores that commit together.
type Task struct {
	db     *DB
	name   string
	prefix []byte
	// stores only grows, and is replaced whole, so that it is read without the lock.
	stores atomic.Pointer[[]*Store]
	err    atomic.Pointer[error]

	// mu keeps readers of committed state apart from changes to it.
	mu     sync.RWMutex
	closed bool
	// onDisk says that the task had state on the disk when it was opened.
	onDisk bool

	version  uint32
	position Position
	saves    saveState
	// charged is this task's part of db.used.
	charged int64
	// held is the sum of the calls of Hold.
	held int64

	hashes   []uint32
	missing  [][]byte
	keyArena vector.Arena // under mu, as are diskKeys and writes
	diskKeys [][]byte
	writes   []Write
}

// Task opens a task's state, as the disk has it or else empty. A name is open once at a time.
func (db *DB) Task(name string) (*Task, error) {
	marker, found, err := readKey(db.disk, markerKey(name), nil)
	if err != nil {
		return nil, err
	}
	t := db.newTask(name)
	if position := decodePosition(marker); position.Offset > 0 {
		t.position, t.saves.saved, t.saves.marked, t.onDisk = position, position, true, true
	} else if found {
		// Values without a position are of unknown age: their tombstones may have left the changelog.
		if err := db.Remove(name); err != nil {
			return nil, err
		}
	}
	db.tasks.Add(1)
	return t, nil
}

func (db *DB) newTask(name string) *Task {
	t := &Task{db: db, name: name, prefix: taskPrefix(name), version: firstVersion}
	t.stores.Store(new([]*Store))
	return t
}

// Scratch returns an empty task that is only in memory, under no budget, and need not be closed.
func Scratch() *Task { return Open(NewMemoryDisk(), math.MaxInt64).newTask("scratch") }

// Store returns the store with the given id.
func (t *Task) Store(id uint32) *Store {
	if s := t.findStore(id); s != nil {
		return s
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.findStore(id); s != nil {
		return s
	}
	s := &Store{task: t, id: id, prefix: binary.AppendUvarint(slices.Clip(t.prefix), uint64(id))}
	s.committed.complete = !t.onDisk || t.closed || s.preload()
	stores := append(slices.Clip(t.allStores()), s)
	t.stores.Store(&stores)
	return s
}

func (t *Task) allStores() []*Store { return *t.stores.Load() }

func (t *Task) findStore(id uint32) *Store {
	for _, s := range t.allStores() {
		if s.id == id {
			return s
		}
	}
	return nil
}

// preload reports whether all that the disk has fitted.
func (s *Store) preload() bool {
	fits := true
	err := s.task.db.disk.Scan(s.prefix, PrefixEnd(s.prefix))(func(key, value []byte) bool {
		key = key[len(s.prefix):]
		s.committed.load(key, hashOf(key), nonNil(value))
		fits = s.committed.bytes() <= preloadBytes
		return fits
	})
	s.task.fail(err)
	return fits && err == nil
}

// Err returns the first error of the disk. Reads since then may have missed values,
// so the open transaction must not be committed: close the task and open it again.
func (t *Task) Err() error {
	if err := t.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (t *Task) fail(err error) {
	if err != nil {
		wrapped := fmt.Errorf("local state: %w", err)
		t.err.CompareAndSwap(nil, &wrapped)
	}
}

// Version returns the version that a reader of the state must know. It is for the caller to store.
func (t *Task) Version() uint32 { return t.version }

// RaiseVersion records that the state holds something of the given version.
func (t *Task) RaiseVersion(version uint32) { t.version = max(t.version, version) }

// Position returns how far the committed state has got. It is zero for a new task.
func (t *Task) Position() Position { return t.position }

// DirtyBytes returns the size of the open transaction.
func (t *Task) DirtyBytes() int64 {
	total := t.held
	for _, s := range t.allStores() {
		total += s.open.inUse()
	}
	return total
}

// Hold counts some more bytes, or fewer, that the caller keeps for the open transaction as part of its size.
func (t *Task) Hold(bytes int64) { t.held += bytes }

// Bytes returns the memory that the task held when it was last trimmed.
func (t *Task) Bytes() int64 { return t.charged }

// Freeze closes the open transaction and emits its changelog records; a nil value is a
// tombstone. The key lasts only for the call, the value until Commit or Abort, one of
// which must come before the next Freeze. Writes may go on meanwhile.
func (t *Task) Freeze(emit func(changelogKey, value []byte)) {
	var changelogKey []byte
	for _, s := range t.allStores() {
		s.open, s.committing = s.committing, s.open
		for id := range s.committing.entries {
			if id%warmedKeys == 0 {
				s.warmDeleted(s.committing.entries[id:min(id+warmedKeys, len(s.committing.entries))])
			}
			key, value := s.committing.key(id), s.committing.value(id)
			if value == nil && s.knownAbsent(key, s.committing.entries[id].hash) {
				continue
			}
			changelogKey = append(append(changelogKey[:0], s.prefix[len(t.prefix):]...), key...)
			emit(changelogKey, slices.Clip(value))
		}
	}
}

// warmDeleted makes knownAbsent quick for the tombstones among some entries.
func (s *Store) warmDeleted(entries []entry) {
	hashes := s.task.hashes[:0]
	for i := range entries {
		if entries[i].valueLen == deleted {
			hashes = append(hashes, entries[i].hash)
		}
	}
	s.task.hashes = hashes
	s.committed.warm(hashes)
}

func (s *Store) knownAbsent(key []byte, hash uint32) bool {
	if r, _ := s.committed.find(key, hash); r != nil {
		return r.value() == nil
	}
	return !s.committed.diskMayHave(hash)
}

// Commit records that Kafka has the frozen transaction, whose records end before nextOffset.
func (t *Task) Commit(nextOffset int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.allStores() {
		s.committed.applyAll(&s.committing)
		s.committing.reset()
	}
	t.position = Position{nextOffset, now}
}

// Abort forgets all that is not committed.
func (t *Task) Abort() {
	t.held = 0
	for _, s := range t.allStores() {
		s.open.reset()
		s.committing.reset()
	}
}

// Restore applies one committed changelog record. Nothing may be uncommitted.
func (t *Task) Restore(changelogKey, value []byte) {
	id, width := binary.Uvarint(changelogKey)
	if width <= 0 {
		t.fail(errors.New("a changelog record has no store id"))
		return
	}
	s := t.Store(uint32(id))
	t.mu.Lock()
	s.committed.apply(changelogKey[width:], hashOf(changelogKey[width:]), value)
	t.mu.Unlock()
}

// Restored records that the changelog has been applied up to nextOffset, and when the state last had all of it.
func (t *Task) Restored(nextOffset int64, caughtUp time.Time) {
	t.position = Position{nextOffset, caughtUp}
}

// Close saves the committed state to the disk and frees the task's memory.
func (t *Task) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	if t.Err() == nil {
		t.fail(t.saveAll())
	}
	t.release()
	return t.Err()
}

// Drop closes the task and deletes its state.
func (t *Task) Drop() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.release()
	}
	if !t.onDisk && !t.saves.marked && t.Err() == nil {
		return nil // The disk has nothing of it, and each deletion of a range slows later reads.
	}
	return t.db.Remove(t.name)
}

func (t *Task) release() {
	t.closed = true
	for _, s := range t.allStores() {
		s.open, s.committing, s.committed = table{}, table{}, cache{complete: true}
	}
	t.db.used.Add(-t.charged)
	t.db.tasks.Add(-1)
	t.charged = 0
}
