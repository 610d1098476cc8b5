package operator

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// withoutKeyless goes before a ShuffleWrite. It leaves out a stream's rows which the join or aggregation
// after the shuffle would refuse for a null key or value, since only here can a dead letter hold their records.
func (b *builder) withoutKeyless(write *pb.Node, emit emitter) emitter {
	plan, spec := b.pipeline.cfg.Plan, write.GetShuffleWrite()
	if plan == nil || write.Table {
		return emit
	}
	needsValue, needsKey := needsOf(consumerOf(plan, spec.Shuffle))
	if !needsValue {
		return emit
	}
	s, keys := b.scope(write, emit, false), keysAt(spec.Keys)
	var live, keyed selection
	return func(batch *vector.Batch) {
		s.taking[0].Batch = batch
		if batch = live.withoutNullValues(s, batch); needsKey {
			batch = keyed.withoutNullKeys(s, batch, &keys)
		}
		emit(batch)
	}
}

// consumerOf returns the node that takes a shuffle's rows, past any projections, and as which of its inputs.
func consumerOf(plan *pb.Plan, shuffle uint32) (consumer *pb.Node, input int) {
	var from uint32
	for _, n := range plan.Fragments[plan.Shuffles[shuffle].ToFragment].Nodes {
		input = slices.IndexFunc(n.Inputs, func(p *pb.Port) bool { return p.Node == from })
		switch read := n.GetShuffleRead(); {
		case read != nil && read.Shuffle == shuffle, input >= 0 && n.GetProject() != nil:
			from = n.Id
		case input >= 0:
			return n, input
		}
	}
	return nil, 0
}

// needsOf says whether a node leaves out the rows of a stream that have no value, and those that have no key.
func needsOf(n *pb.Node, input int) (value, key bool) {
	if a := n.GetAggregate(); a != nil {
		// A partial aggregate has seen to both.
		return a.Phase != pb.Aggregate_PHASE_FINAL, !a.NullKeys
	}
	if o := n.GetOver(); o != nil {
		return true, !o.NullKeys
	}
	join := plannode.Join(n)
	return join != nil, !outerSides(join.GetKind())[input]
}
