package operator

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// largeGroups lets a TableReader read groups whose results are in collections. A scan may be some commits
// behind those, so such a group is read again, together with them.
type largeGroups struct {
	reader *TableReader
	rows   *groupRows
}

// read calls visit with the task's committed state standing still.
func (l largeGroups) read(visit func(state.Lookup), more ...state.Collection) {
	r, c := l.reader, &l.rows.accumulators.collections.reading
	*c = newCursors(r.task, r.node.FirstStore)
	r.result.fail(r.task.ReadCommitted(visit, append(more, c.set, c.list, c.ordered)...))
}

func (l largeGroups) store() *state.Store {
	return l.reader.task.Store(l.reader.node.FirstStore + rowStore)
}

// group returns a stored group in a form that can be rendered, or nil if it has since gone.
func (l largeGroups) group(key, value []byte) (current []byte) {
	a := l.rows.accumulators
	if !a.readsCollections(value[int64Bytes:]) {
		return value
	}
	store := l.store()
	l.read(func(lookup state.Lookup) {
		if stored := lookup(store, key); stored != nil {
			current = slices.Clone(a.selfContained(stored, int64Bytes))
		}
	})
	l.reader.unmarked += len(current)
	return current
}

// sessions adds the wanted sessions of a key, from an end on. It copies a bounded part at a time, since the task waits meanwhile.
func (l largeGroups) sessions(key []byte, from int64, wanted func(end int64, session []byte) bool) {
	list := l.store().List()
	for more := true; more && !l.reader.done(); {
		var part []byte
		visited := 0
		l.read(func(state.Lookup) {
			list.Open(key)
			list.SeekTo(from)
			for more = list.Next(); more && len(part)+visited < markBytes; more = list.Next() {
				if from, visited = list.Rank()+1, visited+entryBytes; wanted(list.Rank(), list.Value()) {
					part = state.AppendRanked(part, list.Rank(), l.rows.accumulators.selfContained(list.Value(), sessionState))
				}
			}
		}, list)
		if l.reader.done() {
			return
		}
		l.reader.unmarked += len(part)
		state.EachRanked(part, func(end int64, session []byte) { l.rows.putSession(&vector.Meta{}, 0, key, end, session) })
	}
}
