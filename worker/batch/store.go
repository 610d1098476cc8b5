package batch

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/worker/state"
)

const (
	// A store commits when its changes take this share of the worker's budget, or maxDirtyBytes. Only then can they go to the disk.
	dirtyShare    = 32
	maxDirtyBytes = 4 << 20
	// A store that holds this share of the budget takes no new keys. Their rows wait in a spill.
	fullShare = 4
)

// store is the temporary state of one step.
type store struct {
	*state.Task
	run *run
	// busy says that its step is emitting rows straight from it, so it must not be trimmed.
	busy bool
	// filled says that it has been full. It then counts as full for good, since a key's rows must all go one way.
	filled bool
}

func (r *run) openStore(step uint32) (*store, error) {
	task, err := r.cfg.State.Task(fmt.Sprintf("%s/%d", r.query.Uid, step))
	if err != nil {
		return nil, err
	}
	s := &store{Task: task, run: r}
	r.stores = append(r.stores, s)
	return s, nil
}

func (s *store) needsCommit() bool {
	return s.DirtyBytes() > min(s.run.cfg.State.Budget()/dirtyShare, maxDirtyBytes)
}

// full reports whether more keys would soon have to go to the disk.
func (s *store) full() bool {
	db := s.run.cfg.State
	// When the worker is short of memory, a smaller store is full too.
	s.filled = s.filled || s.Bytes() > db.Budget()/fullShare || s.Bytes() > db.Budget()/dirtyShare && db.Used() > db.Budget()
	return s.filled
}

func (s *store) commit() error {
	var written int64
	s.Freeze(func(key, value []byte) { written += int64(len(key) + len(value)) })
	// There is no changelog, so the position never moves and no save comes due.
	s.Commit(0, time.Time{})
	return s.run.charge(written)
}

// charge counts bytes that may have gone to the disk.
func (r *run) charge(bytes int64) error {
	if r.written += bytes; r.written > r.cfg.StateBytes {
		return fmt.Errorf("the query's temporary state is past the limit of %d MiB: select fewer columns, add a narrower WHERE, "+
			"or store a part of it with CREATE TABLE ... AS SELECT", r.cfg.StateBytes>>20)
	}
	return nil
}

// trim keeps all of the query's stores within the budget: those of the steps that wait would otherwise crowd out the busy one.
// No value that was read from any of them lasts past it.
func (r *run) trim() error {
	for _, s := range r.stores {
		if !s.busy {
			s.Trim()
		}
		if err := s.Err(); err != nil {
			return err
		}
	}
	return nil
}

// finish commits the store for the last time.
func (s *store) finish() error {
	if err := s.commit(); err != nil {
		return err
	}
	err := s.run.trim()
	s.busy = true
	return err
}

func (s *store) drop() error {
	s.run.stores = slices.DeleteFunc(s.run.stores, func(other *store) bool { return other == s })
	return s.Drop()
}

func (r *run) dropStores() (err error) {
	for len(r.stores) > 0 {
		err = errors.Join(err, r.stores[0].drop())
	}
	return err
}
