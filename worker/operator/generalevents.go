package operator

import (
	"math"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// A general join gives each event of a stream the right table's rows as of the event's time. A row holds from its own
// time until that of the change which replaces or deletes it. It then moves to earlierRowStore, which has for each
// join key a map from that end (8 bytes) and the row's own key to the joinRow. An event that is in order reads none of those.

// keepEarlier keeps the row that a change ends, if there is one and the join has a history.
func (j *generalJoin) keepEarlier(c *joinChange, old joinRow) {
	if old == nil || j.timers == nil {
		return
	}
	end := c.cause.Effective()
	if end <= old.time() {
		// The last version to arrive is current even if its time goes back. The versions before it keep their periods.
		if c.row != nil {
			putInt64(c.row, old.time())
		}
		return
	}
	if end >= j.horizon() {
		j.earlierKey = append(appendInt64(j.earlierKey[:0], end), c.key...)
		j.earlier.Open(c.joinKey)
		j.earlier.Put(j.earlierKey, old)
		j.expireAt(end, earlierRowStore, c.joinKey, j.earlierKey)
	}
}

// lookUp joins an event with the table, and reports whether it has got through the rows.
func (j *generalJoin) lookUp(event *joinChange, cursor *fanOutCursor) (done bool) {
	asOf := int64(math.MaxInt64)
	if j.timers != nil {
		asOf = max(event.cause.Time, j.horizon())
	}
	if !event.unmatchable && !cursor.inEarlier {
		if !j.meet(event, j.sides[right].rows, 0, asOf, cursor) {
			return false
		}
		if j.timers != nil {
			j.earlierKey = appendInt64(j.earlierKey[:0], plus(asOf, 1))
			cursor.inEarlier, cursor.next = true, j.earlierKey
		}
	}
	if cursor.inEarlier && !j.meet(event, j.earlier, int64Bytes, asOf, cursor) {
		return false
	}
	if cursor.matches == 0 {
		j.stats.JoinMisses++
		j.sides[right].missed.add(event.joinKey, event.cause.Time)
	}
	if j.spec.Mark || cursor.matches == 0 && j.sides[left].outer {
		j.put(event, event.cause.Time, event.cause.Flags&vector.NullKey, sidesOf(left, event.sideRow, sideRow{}), cursor.matches > 0)
	}
	return true
}

// meet pairs an event with those rows of a map that had begun at a time. Their own keys follow a prefix of some bytes.
func (j *generalJoin) meet(event *joinChange, rows *state.Map, prefix int, asOf int64, cursor *fanOutCursor) (done bool) {
	if !rows.Open(event.joinKey) {
		return true
	}
	// One match settles a mark.
	for rows.SeekTo(cursor.next); (!j.spec.Mark || cursor.matches == 0) && rows.Next(); {
		if !j.afford(event, rows, cursor) {
			return false
		}
		row := sideRow{rows.Key()[prefix:], rows.Value()}
		began := row.row.time()
		if began > asOf || !alive(began, event.cause.Effective(), j.spec.TtlMs) || !j.holds(event, event.cause, event.sideRow, row) {
			continue
		}
		if cursor.matches++; !j.spec.Mark {
			j.put(event, event.cause.Time, event.cause.Flags&vector.NullKey, sidesOf(left, event.sideRow, row), true)
		}
	}
	return true
}
