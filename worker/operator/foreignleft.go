package operator

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

const (
	// A key that changes faster than it is answered skips its oldest versions past these bounds.
	maxVersions      = 256
	maxVersionsBytes = 256 << 10

	// The columns of a response.
	responsePartition = 0
	responseMessage   = 1
	responseRight     = 2
)

// leftVersion is one state of a left row.
type leftVersion struct {
	number int64
	// replaces says that a result may have been emitted before, which a miss must delete.
	replaces bool
	deleted  bool
	// awaited marks an unanswered version that has taken the place of earlier ones with its subscription.
	// It ignores changes on the right until its answer, which will have them all.
	awaited      bool
	subscription int64
	time         int64
	columns      []byte
}

// leftRow is what store 0 has for a left key: an entry whose payload is the newest
// version's foreign key, then an entry for each version, from the last that was
// answered on. A version's rank is its number, and its payload is
//
//	flags (1 byte: 1 replaces, 2 deleted, 4 awaited), uvarint(subscription), time (8 bytes), left_columns
//
// Store 1 has the task's last version number.
type leftRow struct {
	foreignKey []byte
	versions   []leftVersion
	payload    []byte
}

const (
	versionReplaces = 1 << iota
	versionDeleted
	versionAwaited
)

func (r *leftRow) decode(stored []byte) {
	r.foreignKey, r.versions = nil, r.versions[:0]
	if stored == nil {
		return
	}
	_, foreignKey, at := state.RankedAt(stored, 0)
	r.foreignKey = foreignKey
	state.EachRanked(stored[at:], func(number int64, b []byte) {
		subscription, width := binary.Uvarint(b[1:])
		rest := b[1+width:]
		r.versions = append(r.versions, leftVersion{
			number, b[0]&versionReplaces != 0, b[0]&versionDeleted != 0, b[0]&versionAwaited != 0,
			int64(subscription), int64At(rest), rest[int64Bytes:],
		})
	})
}

// append encodes the row without its versions before first.
func (r *leftRow) append(dst []byte, first int) []byte {
	dst = state.AppendRanked(dst, 0, r.foreignKey)
	for _, v := range r.versions[first:] {
		var flags byte
		if v.replaces {
			flags |= versionReplaces
		}
		if v.deleted {
			flags |= versionDeleted
		}
		if v.awaited {
			flags |= versionAwaited
		}
		r.payload = binary.AppendUvarint(append(r.payload[:0], flags), uint64(v.subscription))
		r.payload = append(appendInt64(r.payload, v.time), v.columns...)
		dst = state.AppendRanked(dst, v.number, r.payload)
	}
	return dst
}

type foreignKeyLeft struct {
	*nodeScope
	outer       bool
	store       *state.Store
	lastVersion register
	keys        keyBatch
	foreignKeys keyBatch
	columns     picker
	requests    *output
	out         joinOutput
	responses   []message
	leftKeys    [][]byte
	stored      leftRow
	change      []byte
	value       []byte
}

func newForeignKeyLeft(s *nodeScope, spec *pb.ForeignKeyLeft, requests emitter) *foreignKeyLeft {
	requestTypes := append(pickTypes(columnTypes(s.inputs[left]), spec.ForeignKeys), types.Bytes)
	return &foreignKeyLeft{
		nodeScope: s, outer: spec.Kind == pb.JoinKind_JOIN_KIND_LEFT, store: s.store(rowStore), lastVersion: s.register(versionRegister),
		keys: keysAt(spec.LeftKeys), foreignKeys: keysAt(spec.ForeignKeys), columns: picker{positions: spec.LeftColumns},
		requests: s.outputOf(requestTypes, requests), out: newJoinOutput(s.output(), len(spec.LeftKeys), len(spec.LeftColumns)),
	}
}

func (j *foreignKeyLeft) load(input int, b *vector.Batch) {
	if input == left {
		j.keys.load(b)
		j.foreignKeys.load(b)
		j.columns.load(b)
		j.store.Prefetch(j.keys.keys)
		return
	}
	j.responses, j.leftKeys = j.responses[:0], j.leftKeys[:0]
	for _, row := range b.Sel {
		m, err := parseMessage(b.Columns[responseMessage].Texts[row])
		j.pipeline.fail(err)
		j.responses, j.leftKeys = append(j.responses, m), append(j.leftKeys, m.leftKey)
	}
	j.store.Prefetch(j.leftKeys)
}

func (j *foreignKeyLeft) row(input int, b *vector.Batch, at int) {
	if input == left {
		j.ask(b, at)
	} else {
		j.resolve(b, int(b.Sel[at]), &j.responses[at])
	}
}

// ask stores a change to the left table as a new version, and sends its requests.
func (j *foreignKeyLeft) ask(b *vector.Batch, at int) {
	row, key, foreignKey := int(b.Sel[at]), j.keys.keys[at], j.foreignKeys.keys[at]
	meta := &b.Meta[row]
	if meta.Flags&vector.Retract != 0 {
		return
	}
	next := leftVersion{number: j.lastVersion.value + 1, deleted: meta.Flags&vector.Delete != 0, time: meta.Effective()}
	if !next.deleted {
		if j.change = j.columns.encode(j.change[:0], row); j.fits(len(j.change)+len(foreignKey), meta) {
			next.columns = j.change
		} else {
			next.deleted = true
		}
	}
	slot, _ := j.store.Edit(key)
	j.stored.decode(slot.Value())
	previous := leftVersion{deleted: true}
	if n := len(j.stored.versions); n > 0 {
		previous = j.stored.versions[n-1]
	}
	if next.deleted && previous.deleted {
		return
	}
	j.lastVersion.advance(next.number)
	next.replaces = !previous.deleted

	request := message{partition: int64(j.pipeline.cfg.Partition), subscription: previous.subscription, version: next.number, leftKey: key}
	switch {
	case next.deleted:
		request.flags, foreignKey = unsubscribe, j.stored.foreignKey
	case previous.subscription != 0 && bytes.Equal(foreignKey, j.stored.foreignKey):
		next.subscription = previous.subscription
	default:
		if previous.subscription != 0 {
			cancel := message{unsubscribe, request.partition, previous.subscription, 0, key}
			cancel.send(j.requests, meta, j.stored.foreignKey)
		}
		if !j.foreignKeys.hasNull(row) {
			request.flags, next.subscription = subscribe, next.number
		}
		request.subscription = next.subscription
	}
	request.send(j.requests, meta, foreignKey)

	j.stored.foreignKey, j.stored.versions = foreignKey, append(j.stored.versions, next)
	j.value = j.stored.append(j.value[:0], j.skipVersions())
	slot.Set(j.value)
}

// skipVersions returns how many of the oldest versions to give up: all but the newest if updates may be merged.
func (j *foreignKeyLeft) skipVersions() int {
	versions := j.stored.versions
	first := len(versions) - 1
	if !j.mergesUpdates() {
		for size := 0; first > 0 && len(versions)-first < maxVersions; first-- {
			if size += len(versions[first-1].columns); size > maxVersionsBytes {
				break
			}
		}
	}
	if v := &versions[first]; first > 0 {
		v.replaces, v.awaited = true, v.subscription != 0 && v.subscription != v.number
	}
	return first
}

// resolve joins a response with the version that it answers, unless that is gone.
func (j *foreignKeyLeft) resolve(b *vector.Batch, row int, m *message) {
	stored, _ := j.store.Get(m.leftKey)
	j.stored.decode(stored)
	answers := m.version != 0
	at := slices.IndexFunc(j.stored.versions, func(v leftVersion) bool {
		return v.number == m.version || !answers && v.subscription == m.subscription
	})
	if at < 0 || !answers && j.stored.versions[at].awaited {
		return
	}
	v, meta := &j.stored.versions[at], &b.Meta[row]
	time := max(meta.Time, v.time)
	matched := m.flags&rightExists != 0
	if answers && !matched && !v.deleted {
		j.stats.JoinMisses++
	}
	switch {
	case !v.deleted && (matched || j.outer):
		joined := j.out.put(meta, time, m.leftKey, pair{left: v.columns})
		for c, column := range j.out.sides[right] {
			column.Set(joined, b.Columns[responseRight+c], row)
		}
	case v.replaces || at > 0 || !answers:
		j.out.put(meta, time, m.leftKey, pair{})
	}
	if v.deleted {
		at++
	}
	switch {
	case at == len(j.stored.versions):
		j.store.Delete(m.leftKey)
	case at > 0 || v.awaited:
		v.awaited = false
		j.value = j.stored.append(j.value[:0], at)
		j.store.Put(m.leftKey, j.value)
	}
}

func (j *foreignKeyLeft) release(input int) {
	if input != left {
		j.out.send()
	}
}

func (j *foreignKeyLeft) finish(phase phase) {
	if j.requests.send(); phase == flushing {
		j.lastVersion.save()
	}
}
