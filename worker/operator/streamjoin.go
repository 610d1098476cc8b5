package operator

import (
	"errors"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a stream-stream join:
//
//	0, 2  each side's rows: lists by key and time of a flag byte and the side's columns
//	1     each side's newest time, and how far an idle timeout or the rows of other tasks have moved time on
//	3, 4  the timers on which those lists expire
//	5     timers for the rows that wait to be padded: the side (1 byte) and the key
const (
	paddingStore = 5

	// awaitsMatch flags a row that will be padded if nothing matches it in time.
	awaitsMatch = 1
)

var (
	sideExpiryStores = [2]uint32{3, 4}

	errLateForJoin = errors.New("the record is older than the join's window and grace period, so later records cannot match it")
)

type streamStreamJoin struct {
	*join
	rows   [2]expiringList
	newest [2]streamTime
	// reach is how far after a side's row its matches may be.
	reach    [2]int64
	grace    int64
	hasGrace bool
	padding  *state.Timers
	entry    []byte
	// windowStart is the column that has the times of the right rows, if they are windows. window is then a row's Meta.
	windowStart *int32
	window      vector.Meta
	// now is the latest of newest and timedOut.
	now       int64
	timedOut  register
	deadlines *deadlines // nil if no row waits to be padded
}

func newStreamStreamJoin(s *nodeScope, spec *pb.StreamStreamJoin) (*streamStreamJoin, error) {
	base, err := newJoin(s, spec.GetJoin())
	j := &streamStreamJoin{
		join: base, reach: [2]int64{spec.AfterMs, spec.BeforeMs}, grace: spec.GetGraceMs(), hasGrace: spec.GraceMs != nil,
		windowStart: spec.RightWindowStart,
		newest:      [2]streamTime{s.streamTime(leftTimeRegister, leftSeenRegister), s.streamTime(rightTimeRegister, rightSeenRegister)},
	}
	retention := plannode.JoinRetention(spec)
	for side := range j.rows {
		j.rows[side] = s.expiringList(sideStores[side], sideExpiryStores[side], retention)
	}
	j.padding, j.timedOut = s.store(paddingStore).Timers(retention), s.register(timedOutRegister)
	j.now = max(j.newest[left].value, j.newest[right].value, j.timedOut.value)
	if err == nil && j.hasGrace && j.outer != [2]bool{} {
		lead := plus(max(spec.BeforeMs, spec.AfterMs), j.grace)
		j.deadlines = s.holds(deadlines{timers: j.padding, delay: 1, lead: lead, streamTime: &j.now, follows: true})
	}
	return j, err
}

func (j *streamStreamJoin) load(side int, b *vector.Batch) {
	j.loadSide(side, b)
	j.newest[side].load()
	for _, rows := range j.rows {
		rows.Store().Prefetch(j.keys[side].keys)
	}
}

func (j *streamStreamJoin) row(side int, b *vector.Batch, at int) {
	row, key := int(b.Sel[at]), j.keys[side].keys[at]
	meta := &b.Meta[row]
	if side == right && j.windowStart != nil {
		j.window = *meta
		j.window.Time = b.Columns[*j.windowStart].Ints[row]
		j.window.Ahead = max(j.window.Time-meta.Effective(), 0)
		meta = &j.window
	}
	if meta.Flags&vector.Delete != 0 {
		j.report(rowerror.NullValue, meta, errNullValue)
		return
	}
	j.value = j.columns[side].encode(append(j.value[:0], 0), row)
	alone := pairOf(side, j.value[1:], nil)
	if j.keys[side].hasNull(row) {
		if j.outer[side] {
			j.out.put(meta, meta.Time, key, alone)
		} else {
			j.report(rowerror.NullKey, meta, errNullKey)
		}
		return
	}
	j.newest[side].observe(meta)
	if j.now = max(j.now, j.newest[side].value); j.padding.Due(j.now - 1) {
		j.pad(meta)
	}
	matched := j.probe(side, key, meta)
	unmatched := !matched && j.outer[side]
	stored := j.keeps(side, meta, matched || unmatched)
	if deadline := plus(plus(meta.Time, j.reach[side]), j.grace); unmatched && stored && j.hasGrace && deadline >= j.now {
		j.value[0] = awaitsMatch
		j.entry = append(append(j.entry[:0], byte(side)), key...)
		j.padding.Add(deadline, j.entry)
	} else if unmatched {
		j.out.put(meta, meta.Time, key, alone)
	}
	if stored {
		j.rows[side].editAt(key, meta.Time)
		j.rows[side].Insert(meta.Time, j.value)
	}
}

// oldest returns the time of the oldest row that a side remembers.
func (j *streamStreamJoin) oldest(side int) int64 { return j.newest[side].value - j.rows[side].horizon }

// keeps reports whether the row in j.value is to be stored, and reports it if not. One that gives a result is not left out.
func (j *streamStreamJoin) keeps(side int, meta *vector.Meta, givesResult bool) bool {
	if meta.Time < j.oldest(side) {
		reason := rowerror.Late
		if givesResult {
			reason = rowerror.MissedWindow
		}
		j.report(reason, meta, errLateForJoin)
		return false
	}
	return j.fits(len(j.value), meta)
}

// probe joins the row in j.value with the other side's rows, and reports whether any matched.
func (j *streamStreamJoin) probe(side int, key []byte, meta *vector.Meta) (matched bool) {
	others := j.rows[1-side]
	if !others.Open(key) {
		return false
	}
	others.SeekTo(max(meta.Time-j.reach[1-side], j.oldest(1-side)))
	for last := plus(meta.Time, j.reach[side]); others.Next() && others.Rank() <= last; {
		rows := pairOf(side, j.value[1:], others.Value()[1:])
		if !j.holds(meta, key, rows) {
			continue
		}
		matched = true
		joined := j.out.put(meta, max(meta.Time, others.Rank()), key, rows)
		j.out.limitTime(joined, max(meta.Effective(), j.newest[1-side].latest()))
		if others.Value()[0] == awaitsMatch {
			others.Writable()[0] = 0
		}
	}
	return matched
}

// pad emits the rows that can no longer be matched. Each deadline fires once, so their flags may stay.
func (j *streamStreamJoin) pad(cause *vector.Meta) {
	j.padding.Fire(j.now-1, func(deadline int64, entry []byte) {
		side, key := int(entry[0]), entry[1:]
		rows, time := j.rows[side], deadline-j.grace-j.reach[side]
		if !rows.Open(key) {
			return
		}
		for rows.SeekTo(time); rows.Next() && rows.Rank() == time; {
			if rows.Value()[0] == awaitsMatch {
				j.out.put(cause, time, key, pairOf(side, rows.Value()[1:], nil))
			}
		}
	})
}

func (j *streamStreamJoin) release(int) {}

func (j *streamStreamJoin) timeOut(streamTime int64, cause *vector.Meta) {
	j.timedOut.advance(streamTime)
	j.now = max(j.now, streamTime)
	j.pad(cause)
}

// catchUp ends a step. A task whose own keys are quiet follows the time of the others: until
// it pads its rows, they hold back the windows and joins of every task that reads it.
func (j *streamStreamJoin) catchUp() {
	for side := range j.newest {
		j.newest[side].catchUp()
		j.now = max(j.now, j.newest[side].value)
	}
	if j.deadlines == nil {
		return
	}
	if reached := min(j.pipeline.reached, j.upstream.heldTime()); reached > j.now {
		j.now = reached
		j.timedOut.advance(reached)
	}
	j.pad(&endOfStep)
}

func (j *streamStreamJoin) finish(phase phase) {
	j.catchUp()
	j.deadlines.timeOut(phase, j.timeOut)
	if j.out.send(); phase != flushing {
		return
	}
	for side := range j.rows {
		j.rows[side].expire(j.newest[side].value)
		j.newest[side].save()
	}
	j.padding.Save()
	j.timedOut.save()
}
