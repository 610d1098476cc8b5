package operator

import "github.com/sluice-sql/sluice/worker/state"

// expiringList is a list whose ranks are times, and whose entries are removed some time
// after they pass a horizon. Each key has one timer, at its next check.
type expiringList struct {
	*state.List
	checks  *state.Timers
	horizon int64
	// removing, if set, is given each entry before it expires.
	removing func(value []byte)
}

func (s *nodeScope) expiringList(store, checkStore uint32, horizon int64) expiringList {
	return expiringList{s.store(store).List(), s.store(checkStore).Timers(horizon), horizon, nil}
}

// editAt is Edit for a key that is about to get an entry of the given time.
func (l expiringList) editAt(key []byte, time int64) {
	if !l.Edit(key) {
		l.checks.Add(time, key)
	}
}

// expire removes entries from before the horizon, and saves the timers.
func (l expiringList) expire(now int64) {
	oldest := now - l.horizon
	l.checks.Expire(oldest-1, l.Store(), func(_ int64, key []byte) {
		if !l.Open(key) {
			return
		}
		if l.removing != nil {
			for l.SeekFirst(); l.Next() && l.Rank() < oldest; {
				l.removing(l.Value())
			}
		}
		if l.RemoveBefore(oldest); l.DropIfEmpty() {
			return
		}
		// A busy key is checked a few times within the horizon, not once for each entry.
		l.SeekTo(oldest)
		l.Next()
		l.checks.Add(max(l.Rank(), oldest+l.horizon/8), key)
	})
	l.checks.Save()
}
