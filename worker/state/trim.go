package state

// A store this small is not worth the disk reads that evicting it would cause.
const minEvictedBytes = 32 << 10

// Trim does a task's housekeeping: it saves a little to the disk when a save is due, and
// evicts when the worker is over its budget. Call it between steps, and now and then
// for an idle task. It costs next to nothing when there is nothing to do.
func (t *Task) Trim() {
	t.clock++
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.Err() != nil {
		return
	}
	t.fail(t.saveSome())
	for _, s := range t.allStores() {
		// Compaction renumbers the entries that a save in progress counts on.
		if s.unsaved == 0 && s.committed.sparse() {
			s.committed.compact()
		}
	}
	// The tasks that hold at least half the average give way, so small ones stay in memory.
	if used := t.charge(); used > t.db.budget && 2*t.charged*t.db.tasks.Load() >= used {
		t.shrink(func(s *Store) {
			if s.committed.bytes() > minEvictedBytes {
				s.committed.evictHalf(t.clock)
			}
		})
	}
}

// Evict saves all committed state to the disk and drops it from memory.
func (t *Task) Evict() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shrink(func(s *Store) { s.committed = cache{} })
}

func (t *Task) shrink(evict func(*Store)) {
	if err := t.saveAll(); err != nil {
		t.fail(err)
		return
	}
	for _, s := range t.allStores() {
		evict(s)
		if len(s.committing.entries) == 0 {
			s.committing = table{}
		}
	}
	t.charge()
}

// charge brings the task's part of the budget up to date and returns the worker's total.
func (t *Task) charge() int64 {
	var held int64
	for _, s := range t.allStores() {
		held += s.open.bytes() + s.committing.bytes() + s.committed.bytes()
	}
	grown := held - t.charged
	t.charged = held
	return t.db.used.Add(grown)
}
