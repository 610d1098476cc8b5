package operator

import (
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// Store 0 has a list of each key's sessions, ranked by their ends. The payload of one is
//
//	1 if it has been emitted as it stands or else 0, its start (8 bytes), its accumulators
const (
	sessionEmitted = 0
	sessionStart   = 1
	sessionState   = sessionStart + int64Bytes
)

func isSession(w *pb.Window) bool {
	return w.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION
}

type sessions struct {
	*grouping
	// A session closes a lifetime after its end.
	gap, lifetime int64
	list          expiringList
	streamTime    streamTime
	// closing has each new session's time and key. A session that has since grown is put back for later.
	closing            *state.Timers
	deadlines          *deadlines // nil without EMIT FINAL
	emitsFinal, merges bool
	rows               *groupRows
	// changed lists the keys with sessions to emit at the commit. A list's mark is its index + 1.
	changed []changedSessions
	merged  []byte
}

type changedSessions struct {
	update
	// from is at most the lowest of their ends.
	from int64
}

func newSessions(s *nodeScope, spec *pb.Aggregate) (*sessions, error) {
	g, err := newGrouping(s, spec)
	if err != nil {
		return nil, err
	}
	g.accumulators.sequence = s.register(sequenceRegister)
	w := aggregateWindowing(s.pipeline.cfg.Plan, s.node)
	op := &sessions{
		grouping: g, gap: spec.Window.SizeMs, lifetime: w.lifetime, list: s.expiringList(rowStore, expiryStore, w.retention), streamTime: s.streamTime(streamTimeRegister, seenRegister),
		closing: s.store(closingStore).Timers(w.lifetime), emitsFinal: spec.EmitFinal, merges: s.mergesUpdates(),
		rows: newGroupRows(s, spec, g.accumulators),
	}
	if g.accumulators.collects {
		op.list.removing = func(session []byte) { g.accumulators.discard(session[sessionState:]) }
	}
	if op.emitsFinal {
		op.deadlines = s.holds(deadlines{timers: op.closing, delay: plus(w.lifetime, 1), streamTime: &op.streamTime.value})
	}
	return op, nil
}

func (s *sessions) push(b *vector.Batch) {
	b = s.load(b)
	s.streamTime.load()
	if s.list.Store().Prefetch(s.keys.keys); s.accumulators.looksUpMembers() {
		s.fetchMembers(b)
	}
	for at, row := range b.Sel {
		meta := &b.Meta[row]
		s.streamTime.observe(meta)
		s.accumulators.sequence.value++
		s.accumulators.group = s.keys.keys[at]
		firstOpen := s.streamTime.value - s.lifetime
		s.add(s.keys.keys[at], int(row), meta, firstOpen)
		if s.closing.Due(firstOpen - 1) {
			s.close(firstOpen-1, meta)
		}
	}
}

// fetchMembers expects each row to join the first session that it may reach.
func (s *sessions) fetchMembers(b *vector.Batch) {
	for at, row := range b.Sel {
		s.list.Open(s.keys.keys[at])
		if s.list.SeekTo(b.Meta[row].Time - s.gap); s.list.Next() {
			s.accumulators.want(s.list.Value()[sessionState:], int(row))
		}
	}
	s.accumulators.collections.fetch()
}

// add merges a row with the open sessions that it reaches: those that end at firstOpen or later.
func (s *sessions) add(key []byte, row int, meta *vector.Meta, firstOpen int64) {
	list, time := s.list, meta.Time
	from, reach := max(time-s.gap, firstOpen), plus(time, s.gap)
	reaches := func() bool { return list.Next() && int64At(list.Value()[sessionStart:]) <= reach }
	if time < firstOpen {
		exists := list.Open(key)
		if exists {
			list.SeekTo(from)
		}
		if !exists || !reaches() {
			s.report(rowerror.Late, meta, errWindowClosed)
			return
		}
	}
	list.editAt(key, time)
	start, end := time, time
	s.merged = s.merged[:0]
	for list.SeekTo(from); reaches(); list.Remove() {
		start, end = min(start, int64At(list.Value()[sessionStart:])), max(end, list.Rank())
		if list.Value()[sessionEmitted] != 0 {
			s.withdraw(meta, start == end)
		}
		switch {
		case len(s.merged) > 0:
			s.keep(s.accumulators.merge(s.merged, sessionState, list.Value()[sessionState:], meta))
		case list.CanRaise():
			s.extendLast(start, end, row, meta)
			return
		default:
			s.merged = append(s.merged, list.Value()...)
		}
	}
	if len(s.merged) == 0 {
		if s.merged = zeros(s.merged, sessionState+s.accumulators.initialBytes()); s.emitsFinal {
			s.closing.Add(time, key)
		}
	}
	list.InsertOnward(end, s.update(s.merged, start, end, row, meta))
}

// extendLast is the usual case, in which a row joins only the key's latest session. That is changed where it lies.
func (s *sessions) extendLast(start, end int64, row int, meta *vector.Meta) {
	session := s.list.Writable()
	updated := s.update(session, start, end, row, meta)
	if !moved(session, updated) {
		s.list.Raise(end)
		return
	}
	s.list.Remove()
	s.list.InsertOnward(end, updated)
}

// update adds a row to a session, and emits the result when that is due. The session may move if it grows.
func (s *sessions) update(session []byte, start, end int64, row int, meta *vector.Meta) []byte {
	session = s.accumulators.add(session, sessionState, row, meta)
	putInt64(session[sessionStart:], start)
	switch session[sessionEmitted] = 0; {
	case s.emitsFinal:
	case s.merges:
		s.noteChange(end, meta)
	default:
		session[sessionEmitted] = 1
		s.put(meta, 0, s.list.OpenKey(), end, session)
	}
	return session
}

// keep takes back the merged session, which may have moved into the accumulators' buffer.
func (s *sessions) keep(merged []byte) {
	if moved(s.merged, merged) {
		s.merged = append(s.merged[:0], merged...)
	}
}

// withdraw takes back the session at the cursor. One that is a single instant, and stays so, is only updated.
func (s *sessions) withdraw(cause *vector.Meta, sameInstant bool) {
	list, updated := s.list, sameInstant && !s.merges
	if s.retracts() {
		s.put(cause, vector.Retract, list.OpenKey(), list.Rank(), list.Value())
	}
	if !updated {
		s.put(cause, vector.Delete, list.OpenKey(), list.Rank(), list.Value())
	}
}

func (s *sessions) noteChange(end int64, cause *vector.Meta) {
	slot := s.list.Slot()
	if slot.Mark() == 0 {
		s.changed = append(s.changed, changedSessions{update{slot: slot}, end})
		slot.SetMark(uint32(len(s.changed)))
	}
	c := &s.changed[slot.Mark()-1]
	c.cause, c.from = *cause, min(c.from, end)
}

// emitCurrent emits the session at the cursor, unless that has been done.
func (s *sessions) emitCurrent(cause *vector.Meta) {
	if list := s.list; list.Value()[sessionEmitted] == 0 {
		list.Writable()[sessionEmitted] = 1
		s.put(cause, 0, list.OpenKey(), list.Rank(), list.Value())
	}
}

// close emits the final results of the sessions that end at last or before.
func (s *sessions) close(last int64, cause *vector.Meta) {
	list := s.list
	s.closing.Fire(last, func(time int64, key []byte) {
		if !list.Open(key) {
			return
		}
		switch list.SeekTo(time); {
		case !list.Next():
		case list.Rank() == time:
			s.emitCurrent(cause)
		default:
			s.closing.Add(list.Rank(), key)
		}
	})
}

func (s *sessions) timeOut(streamTime int64, cause *vector.Meta) {
	s.streamTime.advance(streamTime)
	s.close(streamTime-s.lifetime-1, cause)
}

func (s *sessions) finish(phase phase) {
	if s.streamTime.catchUp() {
		s.close(s.streamTime.value-s.lifetime-1, &endOfStep)
	}
	s.deadlines.timeOut(phase, s.timeOut)
	if phase == flushing {
		for i := range s.changed {
			c := &s.changed[i]
			c.cause.Seq = 0
			c.slot.SetMark(0)
			s.list.Edit(c.slot.Key())
			for s.list.SeekTo(c.from); s.list.Next(); {
				s.emitCurrent(&c.cause)
			}
		}
		s.changed = emptied(s.changed)
		s.list.expire(s.streamTime.value)
		s.accumulators.collections.sweep()
		s.closing.Save()
		s.streamTime.save()
		s.accumulators.sequence.save()
	}
	s.rows.out.send()
}

// put emits a session, whose end may be ahead of the clock.
func (s *sessions) put(cause *vector.Meta, flags vector.Flags, key []byte, end int64, session []byte) {
	s.rows.out.limitTime(s.rows.putSession(cause, flags, key, end, session), s.streamTime.latest())
}

// putSession adds a stored session, stamped with its end.
func (r *groupRows) putSession(cause *vector.Meta, flags vector.Flags, key []byte, end int64, session []byte) int {
	row := r.out.add(cause, end, flags)
	r.out.decode(key, r.keys, row)
	if r.setBounds(row, int64At(session[sessionStart:]), end); flags != vector.Delete {
		r.setResults(row, session[sessionState:])
	}
	return row
}
