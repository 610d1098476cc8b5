package operator

import (
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// lastVersions merges a source table's updates before they cross the shuffle to its Latest node. Of a key's
// rows in one partition it keeps the two that decide what that node does: the last, and the one with the greatest time.
type lastVersions struct {
	combining
	out     *output
	keys    picker
	columns picker
	held    []heldVersion
	// arrivals numbers the rows.
	arrivals   int
	key, value []byte
}

// heldVersion is a row whose columns are in the slot, which has its index + 1 as its mark.
type heldVersion struct {
	slot state.Slot
	meta vector.Meta
	// arrival is zero once a later row has made it needless.
	arrival int
	// follower is the index + 1 of the key's last row, if that has had an earlier time than this one.
	follower int
}

// MergesSources reports whether a plan skips versions of the rows of a table that it reads.
func MergesSources(plan *pb.Plan) bool {
	return slices.ContainsFunc(plan.Shuffles, func(s *pb.Shuffle) bool { return mergingLatest(plan, s.Id) != nil })
}

// mergingLatest returns the Latest node that reads a shuffle, if the result needs only each key's last version.
// Every version moves the time by which rows expire, and a query with an ON_ERROR of its own must meet them all.
func mergingLatest(plan *pb.Plan, shuffle uint32) *pb.Latest {
	settings := plan.GetSettings()
	if plan.GetMaterialization() == nil || !settings.GetMergeUpdates() || settings.GetFailOnError() || settings.GetDeadLetters() != nil {
		return nil
	}
	nodes := plan.Fragments[plan.Shuffles[shuffle].ToFragment].Nodes
	read := slices.IndexFunc(nodes, func(n *pb.Node) bool { return n.GetShuffleRead() != nil && n.GetShuffleRead().Shuffle == shuffle })
	var readers []*pb.Node
	for _, n := range nodes {
		if read >= 0 && slices.ContainsFunc(n.Inputs, func(p *pb.Port) bool { return p.Node == nodes[read].Id }) {
			readers = append(readers, n)
		}
	}
	if len(readers) != 1 || readers[0].EveryUpdate {
		return nil
	}
	if latest := readers[0].GetLatest(); latest.GetTtlMs() == 0 && latest.GetWindowRetentionMs() == 0 {
		return latest
	}
	return nil
}

// lastVersions returns nil unless the rows of a ShuffleWrite may be merged.
func (b *builder) lastVersions(write *pb.Node, emit emitter) *lastVersions {
	spec := write.GetShuffleWrite()
	if spec == nil {
		return nil
	}
	latest := mergingLatest(b.pipeline.cfg.Plan, spec.Shuffle)
	if latest == nil {
		return nil
	}
	s := b.scope(write, emit, false)
	columns := columnTypes(s.inputs[0])
	return &lastVersions{
		combining: newCombining(s), out: s.outputOf(columns, emit),
		keys: picker{positions: latest.Keys}, columns: picker{positions: firstColumns(len(columns))},
	}
}

func (l *lastVersions) push(b *vector.Batch) {
	// A row that is ahead of the clock has two times, and so is merged with none.
	ahead := func(row int32) bool { return b.Meta[row].Ahead != 0 || b.Meta[row].Flags&vector.Future != 0 }
	if l.bypass > 0 || slices.ContainsFunc(b.Sel, ahead) {
		l.bypass = max(l.bypass-len(b.Sel), 0)
		l.empty()
		l.out.emit(b)
		return
	}
	l.keys.load(b)
	l.columns.load(b)
	for _, row := range b.Sel {
		l.hold(int(row), &b.Meta[row])
	}
	if l.taken += len(b.Sel); l.full(len(l.held)) {
		l.empty()
	}
}

func (l *lastVersions) hold(row int, meta *vector.Meta) {
	l.key = l.keys.encode(appendUint32(l.key[:0], int(meta.Partition)), row)
	at := l.indexOf(l.key)
	switch greatest := &l.held[at]; {
	case greatest.arrival > 0 && meta.Time < greatest.meta.Time:
		follower := l.indexOf(append(l.key, 0))
		l.held[at].follower, at = follower+1, follower
	case greatest.follower > 0:
		l.held[greatest.follower-1].arrival, greatest.follower = 0, 0
	}
	l.arrivals++
	l.value = l.columns.encode(l.value[:0], row)
	version := &l.held[at]
	version.slot.Set(l.value)
	version.meta, version.arrival = *meta, l.arrivals
}

func (l *lastVersions) indexOf(key []byte) int {
	slot, _ := l.table.Edit(key)
	if slot.Mark() == 0 {
		l.held = append(l.held, heldVersion{slot: slot})
		slot.SetMark(uint32(len(l.held)))
	}
	return int(slot.Mark() - 1)
}

// empty sends the rows in the order in which they came.
func (l *lastVersions) empty() {
	if len(l.held) == 0 {
		return
	}
	order := vector.Sequence(nil, len(l.held))
	order = slices.DeleteFunc(order, func(at int32) bool { return l.held[at].arrival == 0 })
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(l.held[a].arrival, l.held[b].arrival) })
	for _, at := range order {
		version := &l.held[at]
		l.out.decode(version.slot.Value(), l.out.batch.Columns, l.out.add(&version.meta, version.meta.Time, version.meta.Flags))
	}
	l.out.send()
	l.held = emptied(l.held)
	l.emptied(len(order))
}

func (l *lastVersions) finish(phase phase) {
	if phase == flushing {
		l.empty()
	}
}
