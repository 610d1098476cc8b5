package operator

import (
	"errors"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/window"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a windowed Aggregate node:
//
//	0  the groups: see timeWindows and sessions
//	1  stream time; how far an idle timeout has moved it, or for sessions the number of rows taken
//	2  the timers on which groups expire
//	3  with EMIT FINAL, the timers on which they close
//	5 to 7  see collections.go
const (
	expiryStore  = 2
	closingStore = 3
)

var errWindowClosed = errors.New("the record arrived after its window's grace period")

// windowing says when windows close and when they are forgotten. Time windows are known by their starts.
type windowing struct {
	window.Assigner
	grace int64
	// lifetime is how long after its start a window closes, and retention how long it is kept. Windows
	// that follow a calendar may close sooner or later: go by lastClosed and lastForgotten.
	lifetime, retention int64
}

func newWindowing(w *pb.Window) windowing {
	lifetime := plus(w.SizeMs, w.GraceMs)
	return windowing{window.New(w), w.GraceMs, lifetime, max(w.RetentionMs, lifetime)}
}

// aggregateWindowing is newWindowing for an aggregation in a plan, which may be nil. Version 1 by default kept
// no window once EMIT FINAL had closed it, which would leave pull queries nothing. Such a table gets today's default.
func aggregateWindowing(plan *pb.Plan, aggregate *pb.Node) windowing {
	spec := aggregate.GetAggregate()
	w := newWindowing(spec.Window)
	if plan.GetVersion() == 1 && plan.Materialization.GetNode() == aggregate.Id && spec.EmitFinal && w.retention == w.lifetime {
		w.retention = plannode.FinalRetention(spec.Window.SizeMs, w.lifetime)
	}
	return w
}

// lastClosed returns the start at and below which windows are closed.
func (w *windowing) lastClosed(streamTime int64) int64 { return w.Ended(streamTime - w.grace) }

// closesAt returns the stream time at which a window closes.
func (w *windowing) closesAt(start int64) int64 { return plus(w.End(start), w.grace) }

// lastForgotten returns the start at and below which windows are closed and past their retention.
func (w *windowing) lastForgotten(streamTime int64) int64 {
	return min(streamTime-w.retention, w.lastClosed(streamTime))
}

// timeWindows keeps a group for each key and window: the key and the window's start (8 bytes).
// The entries of its timers are the window's start and that same stored key.
type timeWindows struct {
	*grouping
	windowing
	groups          *state.Store
	streamTime      streamTime
	timedOut        register
	expiry, closing *state.Timers
	deadlines       *deadlines // nil without EMIT FINAL
	emitsFinal      bool
	rows            *groupRows
	updates         *updates
	key             []byte
	wanted          [][]byte
	wantedArena     vector.Arena
}

func newTimeWindows(s *nodeScope, spec *pb.Aggregate) (*timeWindows, error) {
	g, err := newGrouping(s, spec)
	if err != nil {
		return nil, err
	}
	w := &timeWindows{
		grouping: g, windowing: aggregateWindowing(s.pipeline.cfg.Plan, s.node), groups: s.store(rowStore),
		streamTime: s.streamTime(streamTimeRegister, seenRegister), emitsFinal: spec.EmitFinal, rows: newGroupRows(s, spec, g.accumulators),
	}
	w.expiry, w.closing = s.store(expiryStore).Timers(w.retention), s.store(closingStore).Timers(w.lifetime)
	w.updates = w.rows.updates(s)
	if w.emitsFinal {
		w.timedOut = s.register(timedOutRegister)
		w.deadlines = s.holds(deadlines{timers: w.closing, dueAt: w.closesAt, streamTime: &w.streamTime.value})
	}
	return w, nil
}

func (w *timeWindows) push(b *vector.Batch) {
	b = w.load(b)
	w.streamTime.load()
	if !w.groups.Small() {
		w.prefetch(b)
	}
	if w.accumulators.looksUpMembers() {
		w.eachGroup(b, func(row int32) { w.wantMembers(w.groups, w.key, row) })
		w.accumulators.collections.fetch()
	}
	for at, row := range b.Sel {
		meta := &b.Meta[row]
		w.accumulators.group = w.keys.keys[at]
		w.streamTime.observe(meta)
		closed := w.lastClosed(w.streamTime.value)
		first, last := w.Covering(meta.Time)
		// The partial phase has reported the rows that missed only some of their windows, but knows of no timeout.
		if last <= closed || first <= closed && (!w.accumulators.final || first <= w.lastClosed(w.timedOut.value)) {
			w.reportLate(meta, last <= closed)
		}
		for start := first; ; start = w.Next(start) {
			if start > closed {
				w.key = appendInt64(append(w.key[:0], w.keys.keys[at]...), start)
				w.add(start, int(row), meta)
			}
			if start >= last {
				break
			}
		}
		if w.closing.Due(closed) {
			w.close(closed, meta)
		}
	}
}

func (w *timeWindows) prefetch(b *vector.Batch) {
	w.wanted = w.wanted[:0]
	w.wantedArena.Reset()
	w.eachGroup(b, func(int32) { w.wanted = append(w.wanted, w.wantedArena.Copy(w.key)) })
	w.groups.Prefetch(w.wanted)
}

// eachGroup sets w.key to each group of each row in turn, for as many as are worth fetching ahead.
func (w *timeWindows) eachGroup(b *vector.Batch, visit func(row int32)) {
	left := 16 * vector.BatchRows
	for at, row := range b.Sel {
		first, last := w.Covering(b.Meta[row].Time)
		for start := first; start <= last && left > 0; start, left = w.Next(start), left-1 {
			w.key = appendInt64(append(w.key[:0], w.keys.keys[at]...), start)
			visit(row)
		}
	}
}

// remove deletes a group.
func (w *timeWindows) remove(key []byte) {
	if w.accumulators.collections.inUse() {
		if value, ok := w.groups.Get(key); ok {
			w.discardGroup(value)
		}
	}
	w.groups.Delete(key)
}

// add puts a row in the group of w.key.
func (w *timeWindows) add(start int64, row int, meta *vector.Meta) {
	slot, exists := w.groups.Edit(w.key)
	if w.emitsFinal {
		if w.accumulate(slot, row, meta); !exists {
			w.closing.Add(start, w.key)
		}
		return
	}
	if !exists {
		w.expiry.Add(start, w.key)
	}
	w.updates.before(slot)
	w.accumulate(slot, row, meta)
	w.updates.after(slot, meta)
}

// close emits the final results of the windows up to a start.
func (w *timeWindows) close(last int64, cause *vector.Meta) {
	w.closing.Fire(last, func(start int64, key []byte) {
		if value, ok := w.groups.Get(key); ok {
			w.updates.put(key, nil, value, cause)
		}
		if w.retention > w.lifetime {
			w.expiry.Add(start, key)
		} else {
			w.remove(key)
		}
	})
}

func (w *timeWindows) timeOut(streamTime int64, cause *vector.Meta) {
	w.streamTime.advance(streamTime)
	w.timedOut.advance(streamTime)
	w.close(w.lastClosed(streamTime), cause)
}

func (w *timeWindows) finish(phase phase) {
	if w.streamTime.catchUp() {
		w.close(w.lastClosed(w.streamTime.value), &endOfStep)
	}
	w.deadlines.timeOut(phase, w.timeOut)
	if w.updates.finish(phase); phase != flushing {
		return
	}
	var readsGroups *state.Store
	if w.accumulators.collections.inUse() {
		readsGroups = w.groups
	}
	w.expiry.Expire(w.lastForgotten(w.streamTime.value), readsGroups, func(_ int64, key []byte) { w.remove(key) })
	w.accumulators.collections.sweep()
	w.expiry.Save()
	w.closing.Save()
	w.streamTime.save()
	w.timedOut.save()
}
