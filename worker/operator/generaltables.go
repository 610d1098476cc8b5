package operator

import "github.com/sluice-sql/sluice/internal/data/vector"

// The functions here turn a change to one of a general join's two tables into changes to its result.
//
// A row's padded result and its first pair may have one key further on. So whichever goes is deleted before the other is added.

// updateResults emits what a change does to the results. It reports whether it has got through the other side's rows.
func (j *generalJoin) updateResults(c *joinChange, old sideRow, cursor *fanOutCursor) (done bool) {
	others := j.sides[1-c.side].rows
	meets := !c.unmatchable && others.Open(c.joinKey)
	matched := old.row != nil && meets && (j.condition == nil || old.row.matches() > 0)
	switch {
	case !meets:
	case j.spec.Mark && j.condition == nil && !j.flipsMarks(c, old):
		cursor.matches = int(others.Len())
	case !j.fanOut(c, old, matched, cursor):
		return false
	}
	if c.row != nil && cursor.matches == 0 {
		j.stats.JoinMisses++
		j.sides[1-c.side].missed.add(c.joinKey, c.cause.Time)
	}
	if !j.sides[c.side].outer {
		return true
	}
	before, after := joinResult{sidesOf(c.side, old, sideRow{}), matched}, joinResult{sidesOf(c.side, c.sideRow, sideRow{}), cursor.matches > 0}
	if j.spec.Mark {
		j.replace(c, before, after)
	} else if cursor.matches == 0 {
		j.replace(c, before.when(!matched), after)
	}
	return true
}

// flipsMarks reports whether a change adds the first right row of its join key, or removes the last.
func (j *generalJoin) flipsMarks(c *joinChange, old sideRow) bool {
	rows := j.sides[right].rows
	return c.side == right && (rows.Len() == 0 || old.row != nil && c.row == nil && rows.Len() == 1)
}

// fanOut takes the other side's rows in turn. matched says whether the old row had a match.
func (j *generalJoin) fanOut(c *joinChange, old sideRow, matched bool, cursor *fanOutCursor) (done bool) {
	own, other := &j.sides[c.side], &j.sides[1-c.side]
	// Errors of the condition on the old row were reported when it was new.
	retraction := *c.cause
	retraction.Flags |= vector.Retract
	for other.rows.SeekTo(cursor.next); other.rows.Next(); {
		if !j.afford(c, other.rows, cursor) {
			return false
		}
		row := sideRow{other.rows.Key(), other.rows.Value()}
		was, is := j.holds(c, &retraction, old, row), j.holds(c, c.cause, c.sideRow, row)
		if is {
			if cursor.matches++; cursor.matches == 1 && own.outer && !matched && !j.spec.Mark {
				j.replace(c, joinResult{sides: sidesOf(c.side, old, sideRow{})}, joinResult{})
			}
		}
		// The other row's matches before and after the change.
		had := int(own.rows.Len())
		if j.condition != nil {
			had = row.row.matches()
		}
		has := had
		if is && !was {
			has++
		} else if was && !is {
			has--
		}
		alone := joinResult{sides: sidesOf(c.side, sideRow{}, row)}
		gains, loses := other.outer && had == 0 && has > 0, other.outer && had > 0 && has == 0
		if !j.spec.Mark {
			j.replace(c, alone.when(gains), joinResult{})
			j.replace(c, joinResult{sides: sidesOf(c.side, old, row)}.when(was), joinResult{sides: sidesOf(c.side, c.sideRow, row)}.when(is))
			j.replace(c, joinResult{}, alone.when(loses))
		} else if gains || loses {
			j.replace(c, joinResult{alone.sides, loses}, joinResult{alone.sides, gains})
		}
		if other.outer && j.condition != nil && has != had {
			joinRow(other.rows.Writable()).setMatches(has)
		}
	}
	return true
}

// joinResult is a row of the result, or none if both sides are missing.
type joinResult struct {
	sides [2]sideRow
	mark  bool
}

func (r *joinResult) exists() bool { return r.sides[left].row != nil || r.sides[right].row != nil }

// when returns r if the condition holds, and else no result.
func (r joinResult) when(condition bool) joinResult {
	if condition {
		return r
	}
	return joinResult{}
}

// replace emits the change from one result to another of the same key. Either may be missing.
func (j *generalJoin) replace(c *joinChange, before, after joinResult) {
	if !before.exists() && !after.exists() {
		return
	}
	time := c.cause.Time
	for _, other := range [...]joinRow{before.sides[1-c.side].row, after.sides[1-c.side].row} {
		if other != nil {
			time = max(time, other.time())
		}
	}
	if before.exists() && j.retracts() {
		j.put(c, time, vector.Retract, before.sides, before.mark)
	}
	if after.exists() {
		j.put(c, time, 0, after.sides, after.mark)
	} else {
		j.put(c, time, vector.Delete, before.sides, false)
	}
}
