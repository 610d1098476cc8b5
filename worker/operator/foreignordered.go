package operator

import (
	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// A foreign-key join that a stream looks up has no cycle: its rows go from foreignKeySubscribe through
// foreignKeyRight to foreignKeyResolve, and each task merges them by time. Every version of a left row
// is a subscription of its own, whose message has the whole row in place of the left key:
//
//	uvarint(the key's length), the key, and unless the row is deleted its time (8 bytes) and left_columns

// foreignKeySubscribe keeps in store 0, for each left key, its subscription (8 bytes) and its foreign key.
// Store 1 has the task's last version number.
type foreignKeySubscribe struct {
	*nodeScope
	store             *state.Store
	lastVersion       register
	keys, foreignKeys keyBatch
	columns           picker
	requests          *output
	leftRow, value    []byte
}

func newForeignKeySubscribe(s *nodeScope, spec *pb.ForeignKeySubscribe) *foreignKeySubscribe {
	return &foreignKeySubscribe{
		nodeScope: s, store: s.store(rowStore), lastVersion: s.register(versionRegister), requests: s.output(),
		keys: keysAt(spec.LeftKeys), foreignKeys: keysAt(spec.ForeignKeys), columns: picker{positions: spec.LeftColumns},
	}
}

func (j *foreignKeySubscribe) push(b *vector.Batch) {
	j.keys.load(b)
	j.foreignKeys.load(b)
	j.columns.load(b)
	j.store.Prefetch(j.keys.keys)
	for at, row := range b.Sel {
		if meta := &b.Meta[row]; meta.Flags&vector.Retract == 0 {
			j.ask(j.keys.keys[at], j.foreignKeys.keys[at], int(row), meta)
		}
	}
}

func (j *foreignKeySubscribe) ask(key, foreignKey []byte, row int, meta *vector.Meta) {
	j.leftRow = varint.AppendSized(j.leftRow[:0], key)
	keyEnd := len(j.leftRow)
	deleted := meta.Flags&vector.Delete != 0
	if !deleted {
		j.leftRow = j.columns.encode(appendInt64(j.leftRow, meta.Effective()), row)
		deleted = !j.fits(len(j.leftRow)+len(foreignKey), meta)
	}
	j.lastVersion.value++
	partition, version := int64(j.pipeline.cfg.Partition), j.lastVersion.value
	if stored, ok := j.store.Get(key); ok {
		cancel := message{flags: unsubscribe, partition: partition, subscription: int64At(stored)}
		if deleted {
			// The answer carries the delete.
			cancel.version, cancel.leftKey = version, j.leftRow[:keyEnd]
		}
		cancel.send(j.requests, meta, stored[int64Bytes:])
	}
	if deleted {
		j.store.Delete(key)
		return
	}
	request := message{partition: partition, subscription: version, version: version, leftKey: j.leftRow}
	if !j.foreignKeys.hasNull(row) {
		request.flags = subscribe
	}
	request.send(j.requests, meta, foreignKey)
	j.value = append(appendInt64(j.value[:0], version), foreignKey...)
	j.store.Put(key, j.value)
}

func (j *foreignKeySubscribe) finish(phase phase) {
	if j.requests.send(); phase == flushing {
		j.lastVersion.save()
	}
}

// resolution is what became of a left key's newest version.
type resolution byte

const (
	resolvedToNothing resolution = iota
	resolvedToRow
	resolvedToDelete
)

// foreignKeyResolve keeps in store 0, for each left key, its newest version that was answered (8 bytes) and a
// resolution. That tells stale responses, which may follow newer ones of the same time from another task.
// Store 1 has stream time, and store 2 the timers on which deleted keys are forgotten.
type foreignKeyResolve struct {
	*nodeScope
	outer   bool
	store   *state.Store
	forgets *state.Timers
	now     register
	out     joinOutput
	value   []byte
}

func newForeignKeyResolve(s *nodeScope, spec *pb.ForeignKeyResolve) *foreignKeyResolve {
	rightColumns := len(s.inputs[0].Columns) - responseRight
	return &foreignKeyResolve{
		nodeScope: s, outer: spec.Kind == pb.JoinKind_JOIN_KIND_LEFT, store: s.store(rowStore),
		forgets: s.store(forgetStore).Timers(deleteMemory), now: s.register(streamTimeRegister),
		out: newJoinOutput(s.output(), int(spec.Keys), len(s.columns)-int(spec.Keys)-rightColumns),
	}
}

func (j *foreignKeyResolve) load(int, *vector.Batch) {}
func (j *foreignKeyResolve) release(int)             { j.out.send() }

func (j *foreignKeyResolve) row(_ int, b *vector.Batch, at int) {
	row := int(b.Sel[at])
	m, err := parseMessage(b.Columns[responseMessage].Texts[row])
	size, end := varint.Uint(m.leftKey, 0)
	key, end := varint.Bytes(m.leftKey, end, size)
	if err != nil || end > len(m.leftKey) {
		j.pipeline.fail(errBadMessage)
		return
	}
	meta, leftRow, version := &b.Meta[row], m.leftKey[end:], max(m.version, m.subscription)
	stored, known := j.store.Get(key)
	if known && version < int64At(stored) {
		return
	}
	j.now.advance(meta.StreamTime())
	matched, result := m.flags&rightExists != 0, resolvedToNothing
	switch {
	case len(leftRow) == 0:
		result = resolvedToDelete
		j.forgets.Add(j.now.value, key)
	case matched || j.outer:
		result = resolvedToRow
		joined := j.out.put(meta, max(meta.Time, int64At(leftRow)), key, pair{left: leftRow[int64Bytes:]})
		for c, column := range j.out.sides[right] {
			column.Set(joined, b.Columns[responseRight+c], row)
		}
	}
	if result != resolvedToRow && known && resolution(stored[int64Bytes]) == resolvedToRow {
		j.out.put(meta, meta.Time, key, pair{})
	}
	if m.version != 0 && !matched && result != resolvedToDelete {
		j.stats.JoinMisses++
	}
	j.value = append(appendInt64(j.value[:0], version), byte(result))
	j.store.Put(key, j.value)
}

func (j *foreignKeyResolve) finish(phase phase) {
	if phase != flushing {
		return
	}
	j.forgets.Expire(j.now.value-deleteMemory, j.store, func(_ int64, key []byte) {
		if stored, ok := j.store.Get(key); ok && resolution(stored[int64Bytes]) == resolvedToDelete {
			j.store.Delete(key)
		}
	})
	j.forgets.Save()
	j.now.save()
}
