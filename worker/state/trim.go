package state

const (
	// A store this small is not worth the disk reads that evicting from it would cause.
	minEvictedBytes = 32 << 10
	// One eviction goes through an eighth of a cache, and at most this much.
	maxEvictedBytes = 4 << 20
)

// Trim does a task's housekeeping: it saves a little to the disk when a save is due, and
// evicts when the worker is over its budget. Call it between steps, and now and then
// for an idle task. It costs next to nothing when there is nothing to do.
func (t *Task) Trim() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.Err() != nil {
		return
	}
	t.fail(t.saveSome())
	for _, s := range t.allStores() {
		if s.committed.sparse() {
			s.committed.compact()
		}
		for s.committed.oversized() && t.Err() == nil {
			s.evict()
		}
	}
	for t.mustGiveWay() && t.Err() == nil && t.shrink() {
	}
}

// mustGiveWay reports whether the worker is over its budget and the task holds at least half the average, so small ones stay in memory.
func (t *Task) mustGiveWay() bool {
	used := t.charge()
	return used > t.db.Budget() && 2*t.charged*t.db.tasks.Load() >= used
}

// shrink takes a step towards less memory, and reports whether there was one to take.
func (t *Task) shrink() bool {
	var largest *Store
	var most int64
	for _, s := range t.allStores() {
		if size := s.committed.held; size > max(most, minEvictedBytes) {
			largest, most = s, size
		}
	}
	for _, s := range t.allStores() {
		for _, layer := range [...]*table{&s.open, &s.committing} {
			if len(layer.entries) == 0 && layer.bytes() > most {
				*layer = table{}
				return true
			}
		}
		if s.committed.evicted.bytes() > max(maxFilterRatio*most, minEvictedBytes) {
			s.committed.evicted = nil
			return true
		}
	}
	if largest != nil {
		largest.evict()
	}
	return largest != nil
}

// evict frees the oldest chunks of the cache. Their records that were used of late stay, and the others go to the disk.
func (s *Store) evict() {
	c := &s.committed
	oldest := c.oldest(min(c.held/8, maxEvictedBytes))
	var unwritten []place
	for _, id := range oldest {
		for p, r := range c.records(id) {
			if r.dirty() && !c.recent(r) {
				unwritten = append(unwritten, p)
			}
		}
	}
	if s.save(unwritten) != nil {
		return
	}
	left := len(oldest)
	c.vacate(c.takeChunks(func(uint32) bool { left--; return left >= 0 }), c.recent)
}

// Evict saves all committed state to the disk and drops it from memory.
func (t *Task) Evict() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fail(t.saveAll()); t.Err() != nil {
		return
	}
	for _, s := range t.allStores() {
		if s.committed = (cache{}); len(s.committing.entries) == 0 {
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
