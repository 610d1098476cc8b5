package operator

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a Materialize node:
//
//	0  key columns    time (8 bytes), layout id (4), the other columns
//	1  layout id      a pb.Type: a STRUCT of those columns, named by their ids
//	2  with a TTL or a window, the timers on which rows go
//	3  with an origin, see origins.go
//
// A row that an earlier version of the query stored is read by its own layout.
const (
	rowStore    = 0
	layoutStore = 1

	layoutIDBytes = 4
)

type materialize struct {
	*nodeScope
	store   *state.Store
	keys    keyBatch
	values  picker
	rows    *storedRows
	updates *updates
	expiry  *expiry          // nil without a TTL
	windows *windowRetention // nil without a window
	origins *origins         // nil if rows do not move
	current selection
	value   []byte
}

func newMaterialize(s *nodeScope, spec *pb.Materialize) (*materialize, error) {
	layouts := s.store(layoutStore)
	rows, err := newStoredRows(s, spec, layouts.Get)
	if err != nil {
		return nil, err
	}
	updates := s.updates(rows.out, rows.render)
	return &materialize{
		nodeScope: s, store: s.store(rowStore), keys: keysAt(spec.Keys), values: picker{positions: rows.positions},
		rows: rows, updates: updates, expiry: s.expiry(spec.TtlMs, updates), windows: s.windowRetention(spec), origins: s.origins(spec),
	}, nil
}

func (m *materialize) push(b *vector.Batch) {
	m.rows.saveLayout(m.nodeScope)
	b = m.current.without(b, vector.Retract)
	m.keys.load(b)
	m.values.load(b)
	if m.windows != nil {
		m.windows.watch(b, m.keys.keys)
	}
	if m.origins != nil {
		m.origins.load(b, m.keys.keys)
	}
	readsOld := m.updates.retracts || m.expiry != nil || m.origins != nil
	if readsOld {
		m.store.Prefetch(m.keys.keys)
	} else {
		m.store.PrefetchWrites(m.keys.keys)
	}
	// With nothing to merge or retract, the batch itself is the output.
	passes := !m.updates.merge && !readsOld
	for at, row := range b.Sel {
		meta, key := &b.Meta[row], m.keys.keys[at]
		var value []byte
		if meta.Flags&vector.Delete == 0 {
			m.value = m.values.encode(append(appendInt64(m.value[:0], meta.Time), m.rows.layoutID...), int(row))
			if m.fits(len(m.value), meta) {
				value = m.value
			} else if passes {
				// The row becomes a delete, so from here on the output differs from the input.
				m.emit(&vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: b.Sel[:at]})
				passes = false
			}
		}
		if m.origins != nil {
			var changes bool
			if value, changes = m.origins.resolve(key, value, int(row)); !changes {
				continue
			}
		}
		if readsOld {
			m.update(key, value, meta)
		} else if slot := m.store.Overwrite(key, value); !passes {
			m.updates.before(slot) // It has no use for the old value.
			m.updates.after(slot, meta)
		}
	}
	if passes {
		m.emit(b)
	}
}

func (m *materialize) update(key, value []byte, cause *vector.Meta) {
	if m.expiry != nil {
		m.expiry.advance(cause)
	}
	slot, exists := m.store.Edit(key)
	if m.expiry != nil && !exists && value != nil {
		m.expiry.watch(key, cause.Effective())
	}
	m.updates.before(slot)
	if value == nil {
		slot.Delete()
	} else {
		slot.Set(value)
	}
	m.updates.after(slot, cause)
}

func (m *materialize) finish(phase phase) {
	m.updates.finish(phase)
	m.expiry.finish(phase)
	m.windows.finish(phase)
}

// storedRows reads a Materialize node's rows.
type storedRows struct {
	out  *output
	keys []*vector.Vector
	// positions, fields and values give the columns that are not keys.
	positions        []int32
	fields           []types.Field
	values           []*vector.Vector
	layoutID, layout []byte
	getLayout        func(id []byte) ([]byte, bool)
	earlier          map[string]earlierLayout
	layoutSaved      bool
}

type earlierLayout struct {
	// columns has the output's vector for each stored column, or one of dropped.
	columns, dropped []*vector.Vector
}

func newStoredRows(s *nodeScope, spec *pb.Materialize, getLayout func(id []byte) ([]byte, bool)) (*storedRows, error) {
	r := &storedRows{out: s.output(), getLayout: getLayout, earlier: map[string]earlierLayout{}}
	for i, t := range s.columns {
		if slices.Contains(spec.Keys, int32(i)) {
			continue
		}
		id := i
		if i < len(spec.ColumnIds) {
			id = int(spec.ColumnIds[i])
		}
		r.positions, r.fields = append(r.positions, int32(i)), append(r.fields, types.Field{Name: strconv.Itoa(id), Type: t})
	}
	r.keys, r.values = vector.Pick(r.out.batch.Columns, spec.Keys), vector.Pick(r.out.batch.Columns, r.positions)
	var err error
	r.layout, err = proto.MarshalOptions{Deterministic: true}.Marshal(types.Struct(r.fields...).Proto())
	r.layoutID = appendUint32(nil, int(crc32.ChecksumIEEE(r.layout)))
	return r, err
}

// saveLayout must come before rows are stored. It waits for them, so that an idle query writes nothing.
func (r *storedRows) saveLayout(s *nodeScope) {
	if !r.layoutSaved {
		s.store(layoutStore).Put(r.layoutID, r.layout)
		r.layoutSaved = true
	}
}

func (r *storedRows) render(key, value []byte, row int) {
	r.out.decode(key, r.keys, row)
	if value == nil {
		return
	}
	id, stored := value[int64Bytes:][:layoutIDBytes], value[int64Bytes+layoutIDBytes:]
	if uint32At(id) == uint32At(r.layoutID) {
		r.out.decode(stored, r.values, row)
		return
	}
	layout, err := r.earlierLayout(id)
	if err != nil {
		r.out.pipeline.fail(err)
		return
	}
	for _, column := range layout.dropped {
		column.Reset(row + 1)
	}
	r.out.decode(stored, layout.columns, row)
}

func (r *storedRows) earlierLayout(id []byte) (earlierLayout, error) {
	layout, ok := r.earlier[string(id)]
	if ok {
		return layout, nil
	}
	var described pb.Type
	if stored, ok := r.getLayout(id); !ok || proto.Unmarshal(stored, &described) != nil {
		return layout, fmt.Errorf("reading state: the row layout %x is missing", id)
	}
	for _, field := range types.FromProto(&described).Fields {
		at := slices.IndexFunc(r.fields, func(f types.Field) bool { return f.Name == field.Name && f.Type.StoredLike(field.Type) })
		if at >= 0 {
			layout.columns = append(layout.columns, r.values[at])
			continue
		}
		dropped := vector.New(field.Type)
		layout.columns, layout.dropped = append(layout.columns, dropped), append(layout.dropped, dropped)
	}
	r.earlier[string(id)] = layout
	return layout, nil
}

// A table join that must retract keeps its result, as a Materialize node would, from this store on.
const joinResultStores = 6

// retractingJoin is a table join whose changes pass through a store of its result.
type retractingJoin struct {
	merging
	result *materialize
}

func (r retractingJoin) finish(phase phase) {
	r.merging.finish(phase)
	r.result.finish(phase)
}

// withOldRows builds a table join, whose first columns are its key, and makes it retract if the node says so.
func withOldRows(s *nodeScope, keys int, newJoin func(*nodeScope) (merging, error)) (merging, error) {
	if !s.node.WithOldRows {
		return newJoin(s)
	}
	resultScope, joinScope := *s, *s
	resultScope.firstStore += joinResultStores
	result, err := newMaterialize(&resultScope, &pb.Materialize{Keys: firstColumns(keys)})
	if err != nil {
		return nil, err
	}
	resultScope.inputs, resultScope.taking = []*pb.Node{s.node}, make([]inputBatch, 1)
	joinScope.emit = func(b *vector.Batch) {
		resultScope.taking[0].Batch = b
		result.push(b)
	}
	join, err := newJoin(&joinScope)
	return retractingJoin{join, result}, err
}
