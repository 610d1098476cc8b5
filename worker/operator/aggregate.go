package operator

import (
	"bytes"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/window"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

func newAggregate(s *nodeScope, spec *pb.Aggregate) (unary, error) {
	if err := window.Check(spec.Window); err != nil {
		return nil, err
	}
	switch {
	case spec.Phase == pb.Aggregate_PHASE_PARTIAL:
		return newPartial(s, spec, s.output())
	case spec.Distinct:
		return newDistinct(s, spec)
	case spec.Window == nil:
		return newUnwindowed(s, spec)
	case isSession(spec.Window):
		return newSessions(s, spec)
	case usesPanes(s, spec):
		return newPanes(s, spec)
	}
	return newTimeWindows(s, spec)
}

// grouping is the input side of every aggregation.
type grouping struct {
	*nodeScope
	accumulators *accumulators
	keys         keyBatch
	live, keyed  selection
}

func newGrouping(s *nodeScope, spec *pb.Aggregate) (*grouping, error) {
	accumulators, err := newAccumulators(s, spec)
	g := &grouping{nodeScope: s, accumulators: accumulators, keys: keysAt(spec.Keys)}
	g.keys.allowsNull = spec.NullKeys
	return g, err
}

// load returns the rows of b that belong to a group, with their keys and arguments made ready.
func (g *grouping) load(b *vector.Batch) *vector.Batch {
	if g.inputs[0].Table {
		// The retraction before a delete does its work.
		b = g.live.without(b, vector.Delete)
	} else {
		b = g.live.withoutNullValues(g.nodeScope, b)
	}
	b = g.keyed.withoutNullKeys(g.nodeScope, b, &g.keys)
	g.keys.load(b)
	g.accumulators.load(b)
	return b
}

// accumulate adds a row to a stored group: its latest effective time (8 bytes) and its accumulators.
func (g *grouping) accumulate(slot state.Slot, row int, meta *vector.Meta) {
	value := slot.Value()
	if value == nil {
		value = slot.Resize(int64Bytes + g.accumulators.initialBytes())
	}
	if time := meta.Effective(); time > int64At(value) {
		putInt64(value, time)
	}
	if grown := g.accumulators.add(value, int64Bytes, row, meta); moved(value, grown) {
		slot.Set(grown)
	}
}

// wantMembers is accumulators.want for the group that accumulate stored under a key, if there is one.
func (g *grouping) wantMembers(groups *state.Store, key []byte, row int32) {
	if value, ok := groups.Get(key); ok {
		g.accumulators.want(value[int64Bytes:], int(row))
	}
}

// discardGroup is accumulators.discard for a group that accumulate stored.
func (g *grouping) discardGroup(value []byte) { g.accumulators.discard(value[int64Bytes:]) }

// groupRows is the output side of every aggregation.
type groupRows struct {
	out          *output
	accumulators *accumulators
	// bounds is empty if there is no window.
	keys, bounds, results []*vector.Vector
	windows               window.Assigner
}

func newGroupRows(s *nodeScope, spec *pb.Aggregate, accumulators *accumulators) *groupRows {
	out := s.output()
	accumulators.output = out.batch
	columns := out.batch.Columns
	keys, results := len(spec.Keys), len(columns)-len(spec.Calls)
	return &groupRows{out, accumulators, columns[:keys], columns[keys:results], columns[results:], window.New(spec.Window)}
}

// render reads a group that accumulate stored. With a window, the key ends with its start.
func (r *groupRows) render(key, value []byte, row int) {
	if suffix := r.out.decode(key, r.keys, row); len(suffix) == int64Bytes {
		start := int64At(suffix)
		r.setBounds(row, start, r.windows.End(start))
	}
	if value != nil {
		r.setResults(row, value[int64Bytes:])
	}
}

func (r *groupRows) setBounds(row int, start, end int64) {
	r.bounds[0].SetInt(row, start)
	r.bounds[1].SetInt(row, end)
}

func (r *groupRows) setResults(row int, state []byte) {
	r.out.kept += r.accumulators.results(state, r.results, row, &r.out.batch.Meta[row])
}

// updates returns what emits the changes to the groups that accumulate stores.
func (r *groupRows) updates(s *nodeScope) *updates {
	u := s.updates(r.out, r.render)
	if r.accumulators.collects {
		u.selfContained = func(value []byte) []byte { return r.accumulators.selfContained(value, int64Bytes) }
	}
	return u
}

// unwindowed keeps its groups in store 0, by their keys.
type unwindowed struct {
	*grouping
	groups  *state.Store
	updates *updates
	expiry  *expiry // nil without a TTL
}

func newUnwindowed(s *nodeScope, spec *pb.Aggregate) (*unwindowed, error) {
	g, err := newGrouping(s, spec)
	if err != nil {
		return nil, err
	}
	updates := newGroupRows(s, spec, g.accumulators).updates(s)
	expiry := s.expiry(spec.TtlMs, updates)
	if expiry != nil {
		expiry.removing = g.discardGroup
	} else {
		g.accumulators.keepGroupsForEver()
	}
	return &unwindowed{g, s.store(rowStore), updates, expiry}, nil
}

func (u *unwindowed) push(b *vector.Batch) {
	b = u.load(b)
	keys := u.keys.keys
	if u.groups.Prefetch(keys); u.accumulators.looksUpMembers() {
		for at, row := range b.Sel {
			u.wantMembers(u.groups, keys[at], row)
		}
		u.accumulators.collections.fetch()
	}
	for at := 0; at < len(b.Sel); at++ {
		meta := &b.Meta[b.Sel[at]]
		if u.expiry != nil {
			u.expiry.advance(meta)
		}
		slot, exists := u.groups.Edit(keys[at])
		if u.expiry != nil && !exists {
			u.expiry.watch(keys[at], meta.Effective())
		}
		retraction := meta.Flags&vector.Retract != 0
		if retraction && !exists {
			continue
		}
		u.updates.before(slot)
		u.accumulators.group = keys[at]
		u.accumulate(slot, int(b.Sel[at]), meta)
		// A table's row that stays in its group makes one update, not two.
		if retraction && at+1 < len(b.Sel) && replaces(&b.Meta[b.Sel[at+1]], meta) && bytes.Equal(keys[at], keys[at+1]) {
			at++
			meta = &b.Meta[b.Sel[at]]
			u.accumulate(slot, int(b.Sel[at]), meta)
		}
		if u.expiry != nil && meta.Flags&vector.Future != 0 {
			u.expiry.dateFuture(slot.Value())
		}
		u.updates.after(slot, meta)
	}
}

// replaces reports whether the row after a retraction is the other half of the same change.
func replaces(next, retraction *vector.Meta) bool {
	return next.Flags&vector.Retract == 0 &&
		next.Offset == retraction.Offset && next.Partition == retraction.Partition && next.Scan == retraction.Scan
}

func (u *unwindowed) finish(phase phase) {
	u.updates.finish(phase)
	if u.expiry.finish(phase); phase == flushing {
		u.accumulators.collections.sweep()
	}
}
