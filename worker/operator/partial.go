package operator

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// partialGroupBytes bounds a state that crosses the shuffle.
const partialGroupBytes = 256 << 10

// partial combines the rows of a group, or of a group's pane, into one row of accumulators,
// whose time is the latest of theirs. A pane is a stretch of time in which all rows share
// their windows. The table is emptied before any row that closes a window, so the final
// phase finds each row as early or late as it would have found it alone.
type partial struct {
	*grouping
	combining
	out    *output
	groups []update
	// distinct is set if only the first row of a group counts.
	distinct bool
	// sentGroups counts all that have left the table, and rows those that have gone into it since.
	sentGroups uint64
	rows       int

	windowed bool
	windowing
	nextClose int64
	// streamTime is never stored.
	streamTime streamTime

	key, state []byte
}

func newPartial(s *nodeScope, spec *pb.Aggregate, out *output) (*partial, error) {
	g, err := newGrouping(s, spec)
	if err != nil {
		return nil, err
	}
	p := &partial{grouping: g, out: out, combining: newCombining(s), distinct: spec.Distinct, windowed: spec.Window != nil}
	if s.node.EveryUpdate {
		// A query that was created later joins a stream with this one's table.
		p.bypass = math.MaxInt
	}
	if p.windowed {
		p.windowing = newWindowing(spec.Window)
		p.streamTime.upstream = s.upstream
	}
	return p, nil
}

func (p *partial) push(b *vector.Batch) {
	if b = p.load(b); p.windowed {
		p.streamTime.load()
	}
	closedForReaders := p.closedForReaders()
	for at, row := range b.Sel {
		meta, key := &b.Meta[row], p.keys.keys[at]
		if p.windowed && !p.onTime(meta) {
			continue
		}
		p.accumulators.group = key
		if p.windowed && p.mayBeLate(meta.Time, closedForReaders) {
			p.putAlone(b, int(row), key)
			continue
		}
		// A row that is ahead of the clock has two times, and so goes alone.
		if p.bypass > 0 || p.windowed && meta.Ahead != 0 {
			p.bypass = max(p.bypass-1, 0)
			p.state = zeros(p.state, p.accumulators.initialBytes())
			p.put(meta, meta.Time, key, p.accumulators.add(p.state, 0, int(row), meta))
			continue
		}
		if p.windowed {
			p.key = appendInt64(append(p.key[:0], key...), p.Pane(meta.Time))
			key = p.key
		}
		slot, exists := p.table.Edit(key)
		if !exists {
			p.groups = append(p.groups, update{slot: slot})
			slot.SetMark(uint32(len(p.groups)))
		}
		if p.taken++; exists && p.distinct {
			continue
		}
		p.groups[slot.Mark()-1].cause = *meta
		if p.rows++; p.rows > rowsBeforeRemembering {
			p.accumulators.groupNumber = p.sentGroups + uint64(slot.Mark())
		}
		p.accumulate(slot, int(row), meta)
		p.accumulators.groupNumber = 0
		if len(p.accumulators.growing) > 0 && len(slot.Value()) > partialGroupBytes {
			p.empty(meta.Seq)
		}
	}
	if len(b.Sel) > 0 && p.full(len(p.groups)) {
		p.empty(b.Meta[b.Sel[len(b.Sel)-1]].Seq)
	}
}

func zeros(b []byte, n int) []byte {
	b = slices.Grow(b[:0], n)[:n]
	clear(b)
	return b
}

// onTime advances stream time, and reports whether any of the row's windows is open.
func (p *partial) onTime(meta *vector.Meta) bool {
	if p.streamTime.observe(meta); p.streamTime.value >= p.nextClose {
		p.passClose(meta.Seq)
	}
	closed := p.lastClosed(p.streamTime.value)
	if p.Ended(meta.Time) >= closed {
		return true
	}
	first, last := p.Covering(meta.Time)
	if first <= closed {
		p.reportLate(meta, last <= closed)
	}
	return last > closed
}

// passClose empties the table when stream time closes a window, and finds when it will close the next.
func (p *partial) passClose(seq int32) {
	p.empty(seq)
	p.nextClose = p.closesAt(0)
	if closed := p.lastClosed(p.streamTime.value); closed >= 0 {
		_, last := p.Covering(closed)
		p.nextClose = p.closesAt(p.Next(last))
	}
}

func (p *partial) put(cause *vector.Meta, time int64, key, state []byte) {
	row, columns := p.out.add(cause, time, 0), p.out.batch.Columns
	p.out.decode(key, columns[:len(columns)-1], row)
	columns[len(columns)-1].SetText(row, p.out.keep(state))
}

// empty sends the table's groups in order of arrival.
func (p *partial) empty(seq int32) {
	if len(p.groups) == 0 {
		return
	}
	for i := range p.groups {
		g := &p.groups[i]
		g.cause.Seq = seq
		value := g.slot.Value()
		p.put(&g.cause, int64At(value), g.slot.Key(), value[int64Bytes:])
	}
	p.sentGroups, p.rows = p.sentGroups+uint64(len(p.groups)), 0
	p.emptied(len(p.groups))
	p.groups = emptied(p.groups)
}

func (p *partial) finish(phase phase) {
	if p.streamTime.catchUp() && p.streamTime.value >= p.nextClose {
		p.passClose(endOfStep.Seq)
	}
	if phase == flushing {
		p.empty(0)
	}
	p.out.send()
}

// panes is a hopping aggregation that adds each row to one pane, and
// each pane to its windows only once for many rows.
type panes struct {
	*partial
	windows *timeWindows
}

func usesPanes(s *nodeScope, spec *pb.Aggregate) bool {
	w := newWindowing(spec.Window)
	return w.Overlaps() && w.lifetime < math.MaxInt64 && spec.Phase == pb.Aggregate_PHASE_UNSPECIFIED && s.mergesUpdates() &&
		!slices.ContainsFunc(spec.Calls, func(c *pb.AggregateCall) bool { return !expr.OrderFree(c) })
}

func newPanes(s *nodeScope, spec *pb.Aggregate) (*panes, error) {
	windows, err := newTimeWindows(s, &pb.Aggregate{
		Keys: firstColumns(len(spec.Keys)), Calls: spec.Calls, Window: spec.Window, EmitFinal: spec.EmitFinal, Phase: pb.Aggregate_PHASE_FINAL,
		NullKeys: spec.NullKeys,
	})
	if err != nil {
		return nil, err
	}
	paneColumns := append(slices.Clone(s.columns[:len(spec.Keys)]), types.Bytes)
	partialSpec := proto.CloneOf(spec)
	partialSpec.Phase = pb.Aggregate_PHASE_PARTIAL
	p, err := newPartial(s, partialSpec, s.outputOf(paneColumns, windows.push))
	if err != nil {
		return nil, err
	}
	p.streamTime.value = windows.streamTime.value
	return &panes{p, windows}, nil
}

func (p *panes) finish(phase phase) {
	if phase == timingOut || p.windows.deadlines.due(phase) {
		p.empty(0)
	}
	p.partial.finish(phase)
	p.windows.finish(phase)
	p.streamTime.advance(p.windows.streamTime.value)
}
