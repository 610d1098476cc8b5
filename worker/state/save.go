package state

import (
	"slices"
	"time"
)

// A save bounds the changelog that a restart must replay. It costs about 2 µs a key,
// so it waits until the tail is old, or long and mostly rewrites of the same keys.
const (
	saveInterval      = time.Minute
	saveTailRecords   = 1 << 20
	saveRecordsPerKey = 4

	// Entries in one write to the disk, which is also the most that a Trim spends on a save.
	writeEntries = 2048
)

// saveState tracks the writing of committed state to the disk.
type saveState struct {
	// saved is the position that the disk has; target, the one that the save in progress will give it.
	saved, target Position
	inProgress    bool
	// marked says that the disk has a marker for the task, without which its values would never be found and removed.
	marked bool
}

func (t *Task) saveDue() bool {
	tail := t.position.Offset - t.saves.saved.Offset
	if tail == 0 {
		return false
	}
	if t.saves.saved.CaughtUp.IsZero() {
		t.saves.saved.CaughtUp = t.position.CaughtUp
	}
	var dirty int64
	for _, s := range t.allStores() {
		dirty += int64(len(s.committed.dirty))
	}
	return tail >= max(saveTailRecords, saveRecordsPerKey*dirty) ||
		t.position.CaughtUp.Sub(t.saves.saved.CaughtUp) >= saveInterval
}

// saveSome takes one short step of a save, so that no commit waits long for the disk.
func (t *Task) saveSome() error {
	if !t.saves.inProgress {
		if !t.saveDue() {
			return nil
		}
		t.saves.inProgress, t.saves.target = true, t.position
		for _, s := range t.allStores() {
			s.unsaved = len(s.committed.dirty)
		}
	}
	allowance := writeEntries
	for _, s := range t.allStores() {
		n := min(s.unsaved, allowance)
		if err := s.writeDirty(n); err != nil || s.unsaved > 0 {
			return err
		}
		allowance -= n
	}
	return t.writeMarker(t.saves.target)
}

func (t *Task) saveAll() error {
	for _, s := range t.allStores() {
		if err := s.writeDirty(len(s.committed.dirty)); err != nil {
			return err
		}
	}
	if t.position == t.saves.saved {
		return nil
	}
	return t.writeMarker(t.position)
}

func (t *Task) writeMarker(position Position) error {
	if err := t.db.disk.Write([]Write{{markerKey(t.name), position.encode()}}); err != nil {
		return err
	}
	t.saves = saveState{saved: position, marked: true}
	return nil
}

// writeDirty writes the n oldest dirty entries. The caller holds task.mu.
func (s *Store) writeDirty(n int) error {
	if n == 0 {
		return nil
	}
	t, c := s.task, &s.committed
	ids := c.dirty[:n]
	// RocksDB takes sorted keys twice as fast.
	c.sortByKey(ids)
	for chunk := range slices.Chunk(ids, writeEntries) {
		t.keyArena.Reset()
		t.writes = t.writes[:0]
		if !t.saves.marked {
			t.writes = append(t.writes, Write{markerKey(t.name), Position{}.encode()})
		}
		for _, id := range chunk {
			if c.needsWrite(int(id)) {
				t.writes = append(t.writes, Write{s.diskKey(c.key(int(id))), c.value(int(id))})
			}
		}
		err := t.db.disk.Write(t.writes)
		clear(t.writes)
		if err != nil {
			// A write that failed may still have reached the disk, so the flags can no longer be trusted.
			t.fail(err)
			return err
		}
		t.saves.marked = true
	}
	for _, id := range ids {
		c.markWritten(int(id))
	}
	c.dirty, s.unsaved = c.dirty[n:], max(s.unsaved-n, 0)
	return nil
}
