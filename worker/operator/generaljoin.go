package operator

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a GeneralJoin node:
//
//	0, 2  each table's rows: for each join key, a map from a row's own key to a joinRow
//	1     stream time, and the cursor of generalbacklog.go
//	3     the changes that wait behind a large fan-out: see generalbacklog.go
//	4     the right table's earlier rows, if the left input is a stream: see generalevents.go
//	5     the timers on which windows and earlier rows go: their store (1 byte), the
//	      length of the join key (4), the join key, and their key in its map
//	6     the join keys whose windows have gone: see forgotten.go
const (
	earlierRowStore = 4
	joinTimerStore  = 5
	forgottenStore  = 6
)

var errWindowLeftJoin = errors.New("the row's window is older than the join's retention")

// joinRow is a stored row: its time (8 bytes), how many rows it matches (4), and its columns after its own key.
// The matches are kept up only under a further condition. Without one, a row matches the whole of the other map.
type joinRow []byte

const joinRowHeaderBytes = int64Bytes + 4

func (r joinRow) time() int64      { return int64At(r) }
func (r joinRow) matches() int     { return uint32At(r[int64Bytes:]) }
func (r joinRow) setMatches(n int) { putUint32(r[int64Bytes:], n) }
func (r joinRow) columns() []byte  { return r[joinRowHeaderBytes:] }

// sideRow is one side of a result. It has no row if that side is padded.
type sideRow struct {
	key []byte
	row joinRow
}

// joinChange is an event, or a change to a table's row.
type joinChange struct {
	side    int
	joinKey []byte
	// sideRow has no row if the change is a delete.
	sideRow
	// unmatchable is set if the join key has a NULL.
	unmatchable bool
	cause       *vector.Meta
	// windowEnd is set on a side whose windows expire.
	windowEnd int64
}

// joinSide is one input of a general join.
type joinSide struct {
	*pb.JoinSide
	joinKeys    keyBatch
	key, values picker
	rows        *state.Map
	// missed has the join keys that the other side has not found here.
	missed *recentMisses
	// outer says that its unmatched rows are kept.
	outer bool
}

// generalJoin joins inputs that may have many rows for a join key. One change costs a pass over the other side's
// rows for that key, or with a mark and no further condition, only over those whose mark changes.
type generalJoin struct {
	*nodeScope
	spec  *pb.GeneralJoin
	sides [2]joinSide
	// events is set if the left input is a stream.
	events bool
	out    joinOutput
	// condition, if there is one, is tried on one pair at a time in trial.
	condition *evaluator
	trial     joinOutput

	earlier   *state.Map
	timers    *state.Timers // nil if nothing expires
	now       streamTime
	backlog   *joinBacklog
	forgotten *state.Store
	// spent is the part of fanOutBytes that this step has used.
	spent int

	change                                        joinChange
	key, value, old, entry, earlierKey, hashedKey []byte
}

func newGeneralJoin(s *nodeScope, spec *pb.GeneralJoin) (j *generalJoin, err error) {
	join := spec.GetJoin()
	j = &generalJoin{
		nodeScope: s, spec: spec, events: !s.node.Table, earlier: s.store(earlierRowStore).Map(),
		out: newJoinOutput(s.output(), len(join.GetLeftKeys()), len(join.GetLeftColumns())),
		now: s.streamTime(streamTimeRegister, seenRegister), backlog: s.joinBacklog(), forgotten: s.store(forgottenStore),
	}
	outer := outerSides(join.GetKind())
	newSide := func(side int, own *pb.JoinSide, joinKeys, columns []int32) joinSide {
		return joinSide{
			JoinSide: own, joinKeys: keysAt(joinKeys), rows: s.store(sideStores[side]).Map(), outer: outer[side],
			missed: s.recentMisses(side, joinKeys, s.store(sideStores[side])),
			key:    picker{positions: columns[:own.GetKeyColumns()]}, values: picker{positions: columns[own.GetKeyColumns():]},
		}
	}
	j.sides[left] = newSide(left, spec.Left, join.GetLeftKeys(), join.GetLeftColumns())
	j.sides[right] = newSide(right, spec.Right, join.GetRightKeys(), join.GetRightColumns())
	if spec.RetentionMs > 0 {
		j.timers = s.store(joinTimerStore).Timers(spec.RetentionMs)
	}
	if join.GetCondition() != nil {
		j.trial = newJoinOutput(s.output(), len(join.LeftKeys), len(join.LeftColumns))
		j.condition, err = s.evaluator(join.Condition)
	}
	return j, err
}

func (j *generalJoin) load(side int, b *vector.Batch) {
	s := &j.sides[side]
	s.joinKeys.load(b)
	s.key.load(b)
	s.values.load(b)
	j.now.load()
	if j.sides[right].rows.Store().Prefetch(s.joinKeys.keys); !j.events {
		j.sides[left].rows.Store().Prefetch(s.joinKeys.keys)
	}
}

func (j *generalJoin) row(side int, b *vector.Batch, at int) {
	c := j.read(side, b, at)
	if c == nil {
		return
	}
	if j.backlog.waiting {
		j.backlog.add(c)
		return
	}
	if cursor := (fanOutCursor{}); !j.apply(c, &cursor) {
		j.backlog.add(c)
		j.backlog.saveCursor(&cursor)
	}
}

// read returns what the row b.Sel[at] changes, or nil.
func (j *generalJoin) read(side int, b *vector.Batch, at int) *joinChange {
	s, row := &j.sides[side], int(b.Sel[at])
	meta, c := &b.Meta[row], &j.change
	j.key = s.key.encode(j.key[:0], row)
	*c = joinChange{side: side, joinKey: s.joinKeys.keys[at], sideRow: sideRow{key: j.key}, unmatchable: s.joinKeys.hasNull(row), cause: meta}
	if s.WindowEnd != nil {
		c.windowEnd = b.Columns[*s.WindowEnd].Ints[row]
	}
	isEvent := j.events && side == left
	switch {
	case isEvent && meta.Flags&vector.Delete != 0:
		j.report(rowerror.NullValue, meta, errNullValue)
		return nil
	case c.unmatchable && !s.outer:
		if isEvent {
			j.report(rowerror.NullKey, meta, errNullKey)
		}
		return nil
	case meta.Flags&vector.Retract != 0:
		if !s.Moves || j.staysPut(s, b, at) {
			return nil
		}
	case meta.Flags&vector.Delete != 0:
		if s.Moves {
			return nil // It has no join key. Its retraction has removed the row.
		}
	default:
		j.value = s.values.encode(appendUint32(appendInt64(j.value[:0], meta.Effective()), 0), row)
		if j.fits(len(j.key)+len(j.value), meta) {
			c.row = j.value
		} else if isEvent {
			return nil
		}
	}
	return c
}

// staysPut reports whether a retraction is followed by the same row under the same join key, which makes the two one update.
func (j *generalJoin) staysPut(s *joinSide, b *vector.Batch, at int) bool {
	if at+1 == len(b.Sel) || !bytes.Equal(s.joinKeys.keys[at], s.joinKeys.keys[at+1]) {
		return false
	}
	next := int(b.Sel[at+1])
	if j.events && b.Meta[next].Effective() != b.Meta[b.Sel[at]].Effective() {
		return false // The row was with another task in between, and an event of that time must miss it.
	}
	j.entry = s.key.encode(j.entry[:0], next)
	return b.Meta[next].Flags&(vector.Retract|vector.Delete) == 0 && bytes.Equal(j.entry, j.key)
}

// apply goes on with a change from a cursor, and reports whether the step's budget was enough to finish it.
func (j *generalJoin) apply(c *joinChange, cursor *fanOutCursor) (done bool) {
	if !cursor.started && !j.passTime(c) {
		return true
	}
	if cursor.started = true; j.events && c.side == left {
		return j.lookUp(c, cursor)
	}
	rows := j.sides[c.side].rows
	rows.Open(c.joinKey)
	old := sideRow{key: c.key}
	if stored, found := rows.Get(c.key); found {
		j.old = append(j.old[:0], stored...)
		old.row = j.old
	}
	if old.row == nil && c.row == nil {
		return true
	}
	// Under a TTL, even a row that is written again as it was starts a new life.
	if old.row != nil && c.row != nil && bytes.Equal(old.row.columns(), c.row.columns()) && j.spec.TtlMs == 0 {
		return true
	}
	// The row is stored last, so that a fan-out which goes on later still finds the old one.
	if j.events {
		j.keepEarlier(c, old.row)
	} else if !j.updateResults(c, old, cursor) {
		return false
	}
	j.reportForgotten(c, old)
	if c.row == nil {
		rows.Remove()
		return true
	}
	c.row.setMatches(cursor.matches)
	rows.PutHere(c.key, c.row)
	if old.row == nil && j.sides[c.side].WindowEnd != nil {
		j.expireAt(c.windowEnd, sideStores[c.side], c.joinKey, c.key)
	}
	return true
}

// passTime lets a change move stream time, and reports whether the join still has the change's window.
func (j *generalJoin) passTime(c *joinChange) bool {
	windowed := j.sides[c.side].WindowEnd != nil
	if j.timers == nil || !windowed && !j.events {
		return true
	}
	clock := *c.cause
	if windowed && clock.Effective() > c.windowEnd {
		// An old window's row may have the time of a table's row that it was joined with.
		clock.Time, clock.Ahead = c.windowEnd, 0
	}
	j.now.observe(&clock)
	if j.expire(); windowed && c.windowEnd < j.horizon() {
		j.report(rowerror.Late, c.cause, errWindowLeftJoin)
		return false
	}
	return true
}

// horizon returns the time before which windows and earlier rows have gone.
func (j *generalJoin) horizon() int64 { return j.now.value - j.spec.RetentionMs }

func (j *generalJoin) expireAt(time int64, store uint32, joinKey, key []byte) {
	j.entry = append(append(appendUint32(append(j.entry[:0], byte(store)), len(joinKey)), joinKey...), key...)
	j.timers.Add(time, j.entry)
}

// expire emits no deletes: the results of a window are forgotten with it.
func (j *generalJoin) expire() {
	if !j.timers.Due(j.horizon() - 1) {
		return
	}
	j.timers.Fire(j.horizon()-1, func(_ int64, entry []byte) {
		keys, joinKeyBytes := entry[1+4:], uint32At(entry[1:])
		joinKey, key := keys[:joinKeyBytes], keys[joinKeyBytes:]
		side, rows := slices.Index(sideStores[:], uint32(entry[0])), j.earlier
		if side >= 0 {
			rows = j.sides[side].rows
		}
		if rows.Open(joinKey) && rows.Delete(key) && side >= 0 {
			j.noteForgotten(side, joinKey)
		}
	})
}

// afford charges the step for one more row of a fan-out. If the budget is spent, the cursor gets that row's key.
func (j *generalJoin) afford(c *joinChange, rows *state.Map, cursor *fanOutCursor) bool {
	if j.spent >= fanOutBytes {
		cursor.next = append(cursor.next[:0], rows.Key()...)
		return false
	}
	j.spent += responseBytes + len(c.key) + len(c.row) + len(rows.Key()) + len(rows.Value())
	return true
}

// holds tries the further condition on a row of the change's side and one of the other.
func (j *generalJoin) holds(c *joinChange, cause *vector.Meta, own, other sideRow) bool {
	if own.row == nil || j.condition == nil {
		return own.row != nil
	}
	j.trial.clear()
	row := j.trial.add(cause, cause.Time, cause.Flags&vector.Retract)
	j.fill(&j.trial, row, c.joinKey, sidesOf(c.side, own, other), true)
	return j.condition.eval(0, j.trial.batch).IsTrue(row)
}

func sidesOf(side int, own, other sideRow) (sides [2]sideRow) {
	sides[side], sides[1-side] = own, other
	return sides
}

// fill decodes the keys of a result into a row of an output, and its other columns if withValues is set.
func (j *generalJoin) fill(o *joinOutput, row int, joinKey []byte, sides [2]sideRow, withValues bool) {
	o.decode(joinKey, o.key, row)
	for side, from := range sides {
		if from.row == nil {
			continue
		}
		keys, values := len(j.sides[side].key.positions), len(j.sides[side].values.positions)
		if o.decode(from.key, o.sides[side][:keys], row); withValues {
			o.decode(from.row.columns(), o.sides[side][keys:][:values], row)
		}
	}
}

// put adds a row to the output. matched is its mark, if the join has one.
func (j *generalJoin) put(c *joinChange, time int64, flags vector.Flags, sides [2]sideRow, matched bool) {
	row, withValues := j.out.add(c.cause, time, flags), flags&vector.Delete == 0
	if j.fill(&j.out, row, c.joinKey, sides, withValues); j.spec.Mark && withValues {
		j.out.batch.Columns[len(j.columns)-1].SetBool(row, matched)
	}
}

func (j *generalJoin) release(int) {}

func (j *generalJoin) finish(phase phase) {
	if phase == resuming {
		j.pipeline.fail(j.backlog.resume(j.apply))
	}
	j.out.send()
	if j.spent = 0; j.timers == nil {
		return
	}
	if !j.backlog.waiting && j.now.catchUp() {
		j.expire()
	}
	if phase == flushing {
		j.timers.Save()
		j.now.save()
	}
}
