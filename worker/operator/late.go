package operator

import (
	"errors"
	"math"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A row of accumulators cannot be taken apart again, so the partial phase combines only rows that the final
// phase is sure to find on time. Any other goes alone, and its columns follow its accumulators. Each late
// record is thus reported by itself, with its content.

var errSomeWindowsClosed = errors.New("the record arrived after the grace period of some of its windows, and counts in the others")

// closedForReaders returns the start at and below which the final phase may have closed windows.
func (p *partial) closedForReaders() int64 {
	readersTime := p.pipeline.cfg.ReadersTime
	if !p.windowed || readersTime == nil || p.node.GetAggregate().GetPhase() != pb.Aggregate_PHASE_PARTIAL {
		return math.MinInt64
	}
	return p.lastClosed(max(readersTime(), 0))
}

// mayBeLate reports whether all the windows of a time start at or below closed.
func (p *partial) mayBeLate(time, closed int64) bool {
	if p.Ended(time) >= closed {
		return false
	}
	_, last := p.Covering(time)
	return last <= closed
}

func (p *partial) putAlone(b *vector.Batch, row int, key []byte) {
	meta := &b.Meta[row]
	p.state = zeros(p.state, p.accumulators.initialBytes())
	p.state = rowcodec.Append(append(p.state[:0], p.accumulators.add(p.state, 0, row, meta)...), b.Columns, row)
	p.put(meta, meta.Time, key, p.state)
}

// reportLate reports a row of the input that has missed all its windows, or only some.
func (g *grouping) reportLate(meta *vector.Meta, all bool) {
	if !all {
		g.report(rowerror.MissedWindow, meta, errSomeWindowsClosed)
		return
	}
	row := g.inputRow(meta)
	if g.accumulators.final && row.Columns != nil {
		row = g.rowBeforePartial(row)
	}
	g.reject(rowerror.Late, meta, errWindowClosed, row)
}

// rowBeforePartial returns the row that putAlone has sent in a row of accumulators, or else that row.
func (g *grouping) rowBeforePartial(row Row) Row {
	state, end := row.Columns[len(row.Columns)-1].Texts[row.Index], g.accumulators.fixedBytes
	for range g.accumulators.growing {
		_, end = growingAt(state, end)
	}
	node := partialInput(g.pipeline.cfg.Plan, g.inputs[0].GetShuffleRead())
	if end == len(state) || node == nil {
		return row
	}
	original := vector.NewBatch(columnTypes(node))
	original.Reset(1)
	if _, err := rowcodec.Decode(state[end:], original.Columns, 0); err != nil {
		return row
	}
	return Row{node.Id, original.Columns, 0}
}

// partialInput returns the input of the partial phase that writes a shuffle, or nil.
func partialInput(plan *pb.Plan, read *pb.ShuffleRead) *pb.Node {
	if plan == nil || read == nil {
		return nil
	}
	byID := map[uint32]*pb.Node{}
	for _, n := range plan.Fragments[plan.Shuffles[read.Shuffle].FromFragment].Nodes {
		if byID[n.Id] = n; n.GetShuffleWrite() != nil && n.GetShuffleWrite().Shuffle == read.Shuffle {
			return byID[byID[n.Inputs[0].Node].Inputs[0].Node]
		}
	}
	return nil
}
