package operator

import (
	"cmp"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// ttlStore has a timer for each key, at the time that its row had when it was last looked at.
const ttlStore = 2

// expiry deletes a table's rows once stream time is a TTL past their last update.
// An update leaves the timers alone: a key that comes due too early is put back.
type expiry struct {
	ttl     int64
	now     register
	rows    *state.Store
	checks  *state.Timers
	updates *updates
	// removing, if set, is given each row before it is deleted.
	removing func(value []byte)
	// undated is the first stream time, if rows from the future came before there was one. It is awaited until then.
	undated register
}

const awaited = -1

// expiry returns nil if there is no TTL. The rows are in rowStore, and start with their time.
func (s *nodeScope) expiry(ttl int64, u *updates) *expiry {
	if ttl == 0 {
		return nil
	}
	return &expiry{ttl, s.register(streamTimeRegister), s.store(rowStore), s.store(ttlStore).Timers(ttl), u, nil, s.register(undatedRegister)}
}

// advance must come before a row is applied, so that a key which has expired starts afresh.
func (e *expiry) advance(cause *vector.Meta) {
	if e.now.advance(cause.StreamTime()); e.undated.value == awaited && e.now.value > 0 {
		e.undated.value = e.now.value
	}
	if limit := e.now.value - e.ttl; e.checks.Due(limit) {
		e.checks.Fire(limit, func(time int64, key []byte) { e.check(time, key, *cause) })
	}
}

func (e *expiry) check(time int64, key []byte, cause vector.Meta) {
	stored, ok := e.rows.Get(key)
	if !ok {
		return
	}
	if updated := cmp.Or(int64At(stored), e.undated.value); updated > time {
		// A row from the future may yet be replaced by one of the present.
		e.checks.Add(min(updated, e.now.value), key)
		return
	}
	slot, _ := e.rows.Edit(key)
	if e.updates.before(slot); e.removing != nil {
		e.removing(slot.Value())
	}
	slot.Delete()
	cause.Time, cause.Ahead, cause.Headers = time+e.ttl, 0, ""
	e.updates.after(slot, &cause)
}

// dateFuture has a stored group that a row from the future has changed last for a TTL from now.
// The time at which that row takes effect may be long past, or unknown.
func (e *expiry) dateFuture(group []byte) {
	if putInt64(group, max(int64At(group), e.now.value)); e.now.value == 0 {
		e.undated.value = awaited
	}
}

// watch takes a key that had no row until now. One that is already too old goes when stream time next moves.
func (e *expiry) watch(key []byte, time int64) {
	e.checks.Add(max(time, e.now.value-e.ttl+1), key)
}

func (e *expiry) finish(phase phase) {
	if e != nil && phase == flushing {
		e.checks.Save()
		e.now.save()
		e.undated.save()
	}
}
