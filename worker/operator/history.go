package operator

import (
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a stream-table join's history, beside its registers:
//
//	3  key columns  a list, ranked by the time at which each version began: rowFollows and
//	                right_columns, or nothing for a delete
//	4  timers       one for each list, no later than when its first version ends
//
// A version ends where the next begins. A list's last version is a delete, or ends where the key's current row begins.
const (
	versionStore       = 3
	versionExpiryStore = 4

	rowFollows = 1

	lastDeleteRegister = 'd'
)

// version is a table's row for a stretch of time.
type version struct {
	time    int64
	columns []byte
}

// currentVersion reads what tableChange made.
func currentVersion(stored []byte) version { return version{int64At(stored), stored[int64Bytes:]} }

// history keeps the rows that a table has replaced or deleted, until stream time is a period past their end.
// The row as of a time is the last to arrive of those that are not later. So a change whose
// time goes back removes the versions from that time on, and ranks rise along a list.
type history struct {
	period   int64
	current  *state.Store
	versions *state.List
	expiry   *state.Timers
	now      register
	// lastDelete is the greatest time of a delete. From then on, a key with no current row has none.
	lastDelete register
	entry      []byte
}

// history returns nil if no versions are kept.
func (s *nodeScope) history(period int64, current *state.Store) *history {
	if period == 0 {
		return nil
	}
	return &history{
		period: period, current: current, versions: s.store(versionStore).List(), expiry: s.store(versionExpiryStore).Timers(period),
		now: s.register(streamTimeRegister), lastDelete: s.register(lastDeleteRegister),
	}
}

// horizon is the earliest time for which the table is known.
func (h *history) horizon() int64 { return h.now.value - h.period }

// record takes a change before it is made to the current rows.
func (h *history) record(key []byte, deletes bool, meta *vector.Meta) {
	time := meta.Effective()
	if h.now.advance(meta.StreamTime()); deletes {
		h.lastDelete.advance(time)
	}
	stored, replaces := h.current.Get(key)
	switch {
	case replaces && int64At(stored) < time:
		if !h.versions.Edit(key) {
			h.expiry.Add(max(time, h.horizon()+1), key)
		}
		old := currentVersion(stored)
		h.entry = append(append(h.entry[:0], rowFollows), old.columns...)
		h.versions.Insert(old.time, h.entry)
	case !replaces && time >= h.lastDelete.value, !h.versions.Open(key):
		return
	default:
		h.versions.Edit(key)
		if !h.removeFrom(time) {
			return // A delete would have no row to end.
		}
	}
	if deletes {
		h.versions.Insert(time, nil)
	}
}

// insert puts a version that came too late to be current in its place. Its value is what tableChange made.
// It is left out if nothing that is kept would end it, or if its time is taken or past the horizon.
func (h *history) insert(key, value []byte, time int64) {
	list, end := h.versions, time
	if stored, hasRow := h.current.Get(key); hasRow {
		end = int64At(stored)
	}
	if list.Open(key) {
		if list.SeekTo(time); list.Next() {
			end = list.Rank()
		}
	}
	if end <= time || time <= h.horizon() {
		return
	}
	if !list.Edit(key) {
		h.expiry.Add(end, key)
	}
	if h.entry = h.entry[:0]; value != nil {
		h.entry = append(append(h.entry, rowFollows), currentVersion(value).columns...)
	}
	list.Insert(time, h.entry)
}

// removeFrom removes the open list's versions from a time on, and reports whether the last that is left is a row.
func (h *history) removeFrom(time int64) bool {
	for h.versions.SeekLast(); h.versions.Prev(); h.versions.Remove() {
		if h.versions.Rank() < time {
			return len(h.versions.Value()) > 0
		}
	}
	return false
}

// settled reports whether a key's current row, or the lack of one if stored is nil, is what an event must see.
func (h *history) settled(stored []byte, event *vector.Meta) bool {
	h.now.advance(event.StreamTime())
	since := h.lastDelete.value
	if stored != nil {
		since = int64At(stored)
	}
	return since <= max(event.Time, h.horizon())
}

// find returns the row as of a time that is not settled, unless that had passed the TTL. Failing that, a key
// that has a current row gives the first one after the time: two producers' clocks may differ.
func (h *history) find(key, stored []byte, time, ttl int64) (row version, found bool) {
	list := h.versions
	if list.Open(key) {
		// Versions that ended before the horizon are passed over, so that it does not matter when they are removed.
		from := max(time, h.horizon())
		if list.SeekAfter(from); list.Prev() && len(list.Value()) > 0 {
			began := list.Rank()
			if alive(began, time, ttl) && (began <= time || stored != nil) {
				return version{began, list.Value()[1:]}, true
			}
		}
		for list.SeekAfter(from); stored != nil && list.Next(); {
			if len(list.Value()) > 0 {
				return version{list.Rank(), list.Value()[1:]}, true
			}
		}
	}
	if stored == nil {
		return version{}, false
	}
	return currentVersion(stored), true
}

// alive reports whether a row has not yet passed its table's TTL, if there is one.
func alive(began, time, ttl int64) bool { return ttl == 0 || time-began < ttl }

// expire takes a list's timer, and removes the versions that have ended by the horizon.
func (h *history) expire(_ int64, key []byte) {
	list, horizon := h.versions, h.horizon()
	list.Edit(key)
	stored, hasRow := h.current.Get(key)
	keepFrom, nextEnd := horizon+1, horizon+1
	if hasRow {
		nextEnd = max(nextEnd, int64At(stored))
	}
	if list.SeekAfter(horizon); list.Next() {
		nextEnd = list.Rank()
	}
	rowEnded := hasRow && int64At(stored) <= horizon
	if list.SeekAfter(horizon); !rowEnded && list.Prev() && len(list.Value()) > 0 {
		keepFrom = list.Rank()
	}
	if list.RemoveBefore(keepFrom); !list.DropIfEmpty() {
		h.expiry.Add(nextEnd, key)
	}
}

func (h *history) finish(phase phase) {
	if h == nil || phase != flushing {
		return
	}
	h.expiry.Expire(h.horizon(), h.versions.Store(), h.expire)
	h.expiry.Save()
	h.now.save()
	h.lastDelete.save()
}
