package operator

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// windowRetention has a Materialize node forget the windows that the aggregation before it has forgotten.
// Like that, it emits no delete.
type windowRetention struct {
	retention int64
	// bound is the column from which retention counts: a window's start, or a session's end.
	bound int32
	// clock is the aggregation's store of registers, which is flushed before this node is.
	clock  *state.Store
	rows   *state.Store
	timers *state.Timers
}

// windowRetention returns nil if the rows are not windows.
func (s *nodeScope) windowRetention(spec *pb.Materialize) *windowRetention {
	if spec.Window == nil {
		return nil
	}
	bounds := spec.Keys[len(spec.Keys)-2:]
	retention, bound := newWindowing(spec.Window).retention, bounds[0]
	if isSession(spec.Window) {
		retention, bound = plus(retention, 1), bounds[1]
	}
	aggregate := s.node
	for aggregate.GetAggregate() == nil {
		input := aggregate.Inputs[0].Node
		aggregate = s.pipeline.nodes[slices.IndexFunc(s.pipeline.nodes, func(n *pb.Node) bool { return n.Id == input })]
	}
	clock := s.pipeline.cfg.State.Store(aggregate.FirstStore + registerStore)
	return &windowRetention{retention, bound, clock, s.store(rowStore), s.store(expiryStore).Timers(retention)}
}

// watch takes a batch and its keys before they are stored.
func (w *windowRetention) watch(b *vector.Batch, keys [][]byte) {
	w.rows.Prefetch(keys)
	for at, row := range b.Sel {
		if _, exists := w.rows.Get(keys[at]); !exists && b.Meta[row].Flags&vector.Delete == 0 {
			w.timers.Add(b.Columns[w.bound].Ints[row], keys[at])
		}
	}
}

func (w *windowRetention) finish(phase phase) {
	if w == nil || phase != flushing {
		return
	}
	if now, ok := w.clock.Get([]byte{streamTimeRegister}); ok {
		w.timers.Expire(int64At(now)-w.retention, nil, func(_ int64, key []byte) { w.rows.Delete(key) })
	}
	w.timers.Save()
}
