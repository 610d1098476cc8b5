package operator

import (
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// windowRetention has a Materialize node forget the windows that the aggregation before it has forgotten.
// Like that, it emits no delete.
type windowRetention struct {
	windowing
	// bound is the column from which retention counts: a window's start, or a session's end.
	bound int32
	// clock is the aggregation's store of registers, which is flushed before this node is.
	clock  *state.Store
	rows   *state.Store
	timers *state.Timers
	// now is set if the node keeps that clock itself.
	now *register
}

// windowRetention returns nil if the rows are not windows.
func (s *nodeScope) windowRetention(spec *pb.Materialize) *windowRetention {
	if spec.Window == nil {
		return nil
	}
	bounds := spec.Keys[len(spec.Keys)-2:]
	windows, bound := newWindowing(spec.Window), bounds[0]
	if isSession(spec.Window) {
		windows.retention, bound = plus(windows.retention, 1), bounds[1]
	}
	origin := s.pipeline.windowOrigin(s.node)
	clock := s.pipeline.cfg.State.Store(origin.FirstStore + registerStore)
	w := &windowRetention{windows, bound, clock, s.store(rowStore), s.store(expiryStore).Timers(windows.retention), nil}
	if origin == s.node {
		w.now = new(s.register(streamTimeRegister))
	}
	return w
}

// windowOrigin returns the node by whose stream time a Materialize node forgets windows: an aggregation, an Over, or the
// Latest of a windowed table. Behind a join or a shuffle that is itself.
func (p *Pipeline) windowOrigin(table *pb.Node) *pb.Node {
	for n := table; len(n.Inputs) == 1; n = p.Node(n.Inputs[0].Node) {
		if n.GetAggregate() != nil || n.GetLatest() != nil || n.GetOver() != nil {
			return n
		}
	}
	return table
}

// watch takes a batch and its keys before they are stored.
func (w *windowRetention) watch(b *vector.Batch, keys [][]byte) {
	w.rows.Prefetch(keys)
	for at, row := range b.Sel {
		if w.now != nil {
			// An old window's row may have the time of a table's row that it was joined with.
			w.now.advance(min(b.Columns[w.bound].Ints[row], b.Meta[row].StreamTime()))
		}
		if _, exists := w.rows.Get(keys[at]); !exists && b.Meta[row].Flags&vector.Delete == 0 {
			w.timers.Add(b.Columns[w.bound].Ints[row], keys[at])
		}
	}
}

func (w *windowRetention) finish(phase phase) {
	if w == nil || phase != flushing {
		return
	}
	if w.now != nil {
		w.now.save()
	}
	if now, ok := w.clock.Get([]byte{streamTimeRegister}); ok {
		w.timers.Expire(w.lastForgotten(int64At(now)), nil, func(_ int64, key []byte) { w.rows.Delete(key) })
	}
	w.timers.Save()
}

// Forgotten returns a time such that the plan's table has forgotten the windows which end before it. It is
// not ok unless the table's rows are windows that it forgets. Call it after Flush.
func (p *Pipeline) Forgotten() (end int64, ok bool) {
	n := p.Node(p.cfg.Plan.GetMaterialization().GetNode())
	var windows windowing
	switch {
	case n.GetMaterialize().GetWindow() != nil:
		n, windows = p.windowOrigin(n), newWindowing(n.GetMaterialize().Window)
	case n.GetAggregate().GetWindow() != nil:
		windows = aggregateWindowing(p.cfg.Plan, n)
	default:
		return 0, false
	}
	now, ok := p.cfg.State.Store(n.FirstStore + registerStore).Get([]byte{streamTimeRegister})
	if !ok {
		return 0, false
	}
	return windows.lastForgotten(int64At(now)), true
}
