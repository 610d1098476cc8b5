package state

import (
	"math"
	"slices"
	"time"
)

// A save bounds the changelog that a restart must replay. It costs about 2 µs a key,
// so it waits until the tail is old, or long and mostly rewrites of the same keys.
const (
	saveInterval      = time.Minute
	saveTailRecords   = 4 << 20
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
		dirty += int64(s.committed.dirty[s.committed.generation])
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
			s.committed.generation ^= 1
		}
	}
	allowance := writeEntries
	for _, s := range t.allStores() {
		c := &s.committed
		owed := c.generation ^ 1
		if c.dirty[owed] == 0 {
			continue
		}
		places := c.takeDirty(nil, owed, allowance)
		if err := s.save(places); err != nil || c.dirty[owed] > 0 {
			return err
		}
		allowance -= len(places)
	}
	return t.writeMarker(t.saves.target)
}

func (t *Task) saveAll() error {
	for _, s := range t.allStores() {
		if err := s.saveDirty(math.MaxInt); err != nil {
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

// saveDirty writes up to most dirty records. The caller holds task.mu.
func (s *Store) saveDirty(most int) error {
	if err := s.task.Err(); err != nil {
		return err // The records of a failed write are no longer listed.
	}
	var places []place
	for generation, count := range s.committed.dirty {
		if count > 0 {
			places = s.committed.takeDirty(places, generation, most)
		}
	}
	return s.save(places)
}

// save writes dirty records. The caller holds task.mu.
func (s *Store) save(places []place) error {
	if len(places) == 0 {
		return nil
	}
	t, c := s.task, &s.committed
	// RocksDB takes sorted keys twice as fast.
	c.sortByKey(places)
	for some := range slices.Chunk(places, writeEntries) {
		t.keyArena.Reset()
		t.writes = t.writes[:0]
		if !t.saves.marked {
			t.writes = append(t.writes, Write{markerKey(t.name), Position{}.encode()})
		}
		for _, p := range some {
			r := c.at(p)
			t.writes = append(t.writes, Write{s.diskKey(r.key()), r.value()})
		}
		err := t.db.disk.Write(t.writes)
		clear(t.writes)
		if err != nil {
			// A write that failed may still have reached the disk, so the flags can no longer be trusted.
			t.fail(err)
			return err
		}
		t.saves.marked = true
		for _, p := range some {
			c.markWritten(p)
		}
	}
	return nil
}
