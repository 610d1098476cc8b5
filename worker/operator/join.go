package operator

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The inputs of a join.
const (
	left = iota
	right
)

// sideStores are the stores of the left and the right rows.
var sideStores = [2]uint32{0, 2}

// pair is the encoded columns of a left and a right row. A missing side is nil.
type pair [2][]byte

func pairOf(side int, own, other []byte) (p pair) {
	p[side], p[1-side] = own, other
	return p
}

// joinOutput is an output with the columns of a join: the key, the left's and the right's.
type joinOutput struct {
	*output
	key   []*vector.Vector
	sides [2][]*vector.Vector
}

func newJoinOutput(out *output, keys, leftColumns int) joinOutput {
	columns := out.batch.Columns
	return joinOutput{out, columns[:keys], [2][]*vector.Vector{columns[keys:][:leftColumns], columns[keys+leftColumns:]}}
}

// put adds a row, or a delete if both sides are missing.
func (o *joinOutput) put(cause *vector.Meta, time int64, key []byte, rows pair) int {
	var flags vector.Flags
	if rows[left] == nil && rows[right] == nil {
		flags = vector.Delete
	}
	row := o.add(cause, time, flags)
	o.decode(key, o.key, row)
	for side, stored := range rows {
		if stored != nil {
			o.decode(stored, o.sides[side], row)
		}
	}
	return row
}

// join is what the joins on equal keys share.
type join struct {
	*nodeScope
	keys    [2]keyBatch
	columns [2]picker
	// outer says which sides keep their unmatched rows.
	outer [2]bool
	out   joinOutput
	// condition, if there is one, is tried on one pair at a time in trial.
	condition *evaluator
	trial     joinOutput
	value     []byte
}

func newJoin(s *nodeScope, spec *pb.Join) (j *join, err error) {
	j = &join{
		nodeScope: s,
		keys:      [2]keyBatch{keysAt(spec.GetLeftKeys()), keysAt(spec.GetRightKeys())},
		columns:   [2]picker{{positions: spec.GetLeftColumns()}, {positions: spec.GetRightColumns()}},
		outer:     outerSides(spec.GetKind()),
		out:       newJoinOutput(s.output(), len(spec.GetLeftKeys()), len(spec.GetLeftColumns())),
	}
	if spec.GetCondition() != nil {
		j.trial = newJoinOutput(s.output(), len(spec.LeftKeys), len(spec.LeftColumns))
		j.condition, err = s.evaluator(spec.Condition)
	}
	return j, err
}

// outerSides says which sides of a join keep their unmatched rows.
func outerSides(kind pb.JoinKind) [2]bool {
	full := kind == pb.JoinKind_JOIN_KIND_FULL
	return [2]bool{full || kind == pb.JoinKind_JOIN_KIND_LEFT, full || kind == pb.JoinKind_JOIN_KIND_RIGHT}
}

func (j *join) loadSide(side int, b *vector.Batch) {
	j.keys[side].load(b)
	j.columns[side].load(b)
}

func (j *join) holds(cause *vector.Meta, key []byte, rows pair) bool {
	if j.condition == nil {
		return true
	}
	j.trial.clear()
	row := j.trial.put(cause, cause.Time, key, rows)
	return j.condition.eval(0, j.trial.batch).IsTrue(row)
}

// tableChange reads a table's row: its time (8 bytes) and its columns, or nil for a delete.
// A row that is too large to store counts as a delete. A row that changes nothing is not ok.
func (s *nodeScope) tableChange(keys *keyBatch, columns *picker, b *vector.Batch, row int, buffer *[]byte) (value []byte, ok bool) {
	meta := &b.Meta[row]
	switch {
	case meta.Flags&vector.Retract != 0:
		return nil, false
	case keys.rejects(row):
		s.report(rowerror.NullKey, meta, errNullKey)
		return nil, false
	case meta.Flags&vector.Delete != 0:
		return nil, true
	}
	if *buffer = columns.encode(appendInt64((*buffer)[:0], meta.Effective()), row); !s.fits(len(*buffer), meta) {
		return nil, true
	}
	return *buffer, true
}

// streamTableJoin keeps the table in store 2: the key, to the time (8 bytes) and right_columns.
// Store 1 has the size of a broadcast table and the times of its history, which is in stores 3 and 4.
// Its output shares the stream's vectors, so only the table's columns are copied.
type streamTableJoin struct {
	*join
	table *state.Store
	view  vector.Batch
	ttl   int64
	// history is nil if events see only current rows.
	history *history
	missed  *recentMisses
	// broadcast names the table if this is a whole copy, which then has size bytes.
	broadcast string
	size      register
}

func newStreamTableJoin(s *nodeScope, spec *pb.StreamTableJoin) (*streamTableJoin, error) {
	j, err := newJoin(s, spec.GetJoin())
	op := &streamTableJoin{join: j, table: s.store(sideStores[right]), ttl: spec.TtlMs, broadcast: spec.BroadcastTable}
	op.history, op.missed = s.history(spec.HistoryMs, op.table), s.recentMisses(right, spec.GetJoin().GetRightKeys(), op.table)
	if op.broadcast != "" {
		op.size = s.register(bytesRegister)
	}
	return op, err
}

func (j *streamTableJoin) load(side int, b *vector.Batch) {
	if j.loadSide(side, b); side == left || j.broadcast != "" || j.history != nil {
		j.table.Prefetch(j.keys[side].keys)
	}
	if side == right {
		return
	}
	j.view.Columns = append(append(append(j.view.Columns[:0], j.keys[left].columns...), j.columns[left].columns...), j.out.sides[right]...)
	j.view.Meta = b.Meta
	j.clearView()
}

func (j *streamTableJoin) clearView() {
	j.out.clear()
	for _, column := range j.out.sides[right] {
		column.Grow(j.view.Len())
	}
	j.view.Sel = j.view.Sel[:0]
}

func (j *streamTableJoin) row(side int, b *vector.Batch, at int) {
	row, key := int(b.Sel[at]), j.keys[side].keys[at]
	if side == right {
		if value, ok := j.tableChange(&j.keys[right], &j.columns[right], b, row, &j.value); ok {
			if b.Meta[row].Flags&vector.Superseded != 0 {
				j.history.insert(key, value, b.Meta[row].Effective())
				return
			}
			if j.broadcast != "" {
				j.resize(key, value)
			}
			if j.history != nil {
				j.history.record(key, value == nil, &b.Meta[row])
			}
			j.table.Overwrite(key, value)
		}
		return
	}
	meta := &b.Meta[row]
	if meta.Flags&vector.Delete != 0 {
		j.report(rowerror.NullValue, meta, errNullValue)
		return
	}
	match, found := j.lookUp(key, meta)
	switch {
	case found && j.condition != nil:
		j.value = j.columns[left].encode(append(j.value[:0], 0), row)
		found = j.holds(meta, key, pair{j.value[1:], match.columns})
	case !found && !j.outer[left] && j.keys[left].hasNull(row):
		j.report(rowerror.NullKey, meta, errNullKey)
	case !found:
		j.stats.JoinMisses++
		j.missed.add(key, meta.Time)
	}
	if found {
		j.out.decode(match.columns, j.out.sides[right], row)
	}
	if found || j.outer[left] {
		j.view.Sel = append(j.view.Sel, int32(row))
	}
	if j.out.kept > maxOutputBytes {
		j.emit(&j.view)
		j.clearView()
	}
}

// lookUp returns the table's row for an event.
func (j *streamTableJoin) lookUp(key []byte, event *vector.Meta) (version, bool) {
	stored, found := j.table.Get(key)
	if j.history != nil && !j.history.settled(stored, event) {
		return j.history.find(key, stored, event.Time, j.ttl)
	}
	if !found {
		return version{}, false
	}
	row := currentVersion(stored)
	return row, alive(row.time, event.Effective(), j.ttl)
}

// resize counts a change to a broadcast table before it is made.
func (j *streamTableJoin) resize(key, value []byte) {
	if old, found := j.table.Get(key); found {
		j.size.value -= int64(len(key) + len(old))
	}
	if value != nil {
		j.size.value += int64(len(key) + len(value))
	}
	if j.size.value > limits.BroadcastBytes {
		j.pipeline.fail(fmt.Errorf("table %s is too large for BROADCAST: the columns that the query reads take more than the limit of %d MiB; "+
			"drop the query, and create it again with fewer of those columns or after CREATE OR REPLACE TABLE without BROADCAST", j.broadcast, limits.BroadcastBytes>>20))
	}
}

func (j *streamTableJoin) release(side int) {
	if side == left {
		j.emit(&j.view)
	}
}

func (j *streamTableJoin) finish(phase phase) {
	if j.history.finish(phase); phase == flushing {
		j.size.save()
	}
}

// tableTableJoin keeps the tables in stores 0 and 2: the key, to the time (8 bytes) and that side's columns.
type tableTableJoin struct {
	*join
	tables [2]*state.Store
	missed [2]*recentMisses
}

func newTableTableJoin(s *nodeScope, node *pb.TableTableJoin) (*tableTableJoin, error) {
	spec := node.GetJoin()
	if spec.GetKind() == pb.JoinKind_JOIN_KIND_FULL && spec.GetCondition() != nil {
		return nil, errors.New("a FULL join of tables cannot have a further condition: a key would have two rows")
	}
	j, err := newJoin(s, spec)
	if node.NullKeysInput != nil {
		// The other side stores no NULL key, so these rows find no match.
		j.keys[*node.NullKeysInput].allowsNull = true
	}
	op := &tableTableJoin{join: j}
	for side, store := range sideStores {
		op.tables[side] = s.store(store)
		op.missed[side] = s.recentMisses(side, j.keys[side].positions, op.tables[side])
	}
	return op, err
}

func (j *tableTableJoin) load(side int, b *vector.Batch) {
	j.loadSide(side, b)
	j.tables[1-side].Prefetch(j.keys[side].keys)
	j.tables[side].PrefetchWrites(j.keys[side].keys)
}

func (j *tableTableJoin) row(side int, b *vector.Batch, at int) {
	row, key := int(b.Sel[at]), j.keys[side].keys[at]
	value, ok := j.tableChange(&j.keys[side], &j.columns[side], b, row, &j.value)
	if !ok {
		return
	}
	meta := &b.Meta[row]
	time := meta.Time
	var rows pair
	other, found := j.tables[1-side].Get(key)
	changesResult := found || j.outer[side]
	if found {
		time, rows[1-side] = max(time, int64At(other)), other[int64Bytes:]
	}
	if value != nil {
		rows[side] = value[int64Bytes:]
	} else if !found && changesResult {
		_, changesResult = j.tables[side].Get(key)
	}
	if value != nil && !found {
		j.stats.JoinMisses++
		j.missed[1-side].add(key, meta.Time)
	}
	j.tables[side].Overwrite(key, value)
	if !changesResult {
		return
	}
	if value == nil || !found || !j.holds(meta, key, rows) {
		for s, kept := range j.outer {
			if !kept {
				rows[s] = nil
			}
		}
	}
	j.out.put(meta, time, key, rows)
}

func (j *tableTableJoin) release(int)  {}
func (j *tableTableJoin) finish(phase) { j.out.send() }
