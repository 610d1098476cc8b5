package operator

import (
	"bytes"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// bestRow keeps the first row of each of a stream's partitions as a table. It has the stores of a Materialize node,
// so pull queries read them too. After a row's columns come its sort key and the length of that (4 bytes).
type bestRow struct {
	*nodeScope
	store       *state.Store
	keys        keyBatch
	values      picker
	sortKeys    sortKeys
	rows        *storedRows
	updates     *updates
	live, keyed selection
	// ranks is the encoded result of the ranking functions, each of which is 1.
	ranks          []byte
	sortKey, value []byte
}

const sortKeyLengthBytes = 4

func newBestRow(s *nodeScope, spec *pb.Over) (*bestRow, error) {
	rows, err := newStoredRows(s, plannode.StoredRows(s.node), s.store(layoutStore).Get)
	if err != nil {
		return nil, err
	}
	o := &bestRow{
		nodeScope: s, store: s.store(rowStore), keys: keysAt(spec.Partition), rows: rows, updates: s.updates(rows.out, rows.render),
		sortKeys: sortKeys{nodeScope: s, spec: spec, arrivals: s.register(sequenceRegister)},
	}
	o.keys.allowsNull = spec.NullKeys
	one := vector.New(types.BigInt)
	one.Reset(1)
	one.SetInt(0, 1)
	for _, position := range rows.positions {
		if int(position) < len(spec.Columns) {
			o.values.positions = append(o.values.positions, spec.Columns[position])
		} else {
			o.ranks = rowcodec.AppendValue(o.ranks, one, 0)
		}
	}
	return o, nil
}

// cutSortKey splits a stored value into its row, without the time, and its sort key.
func cutSortKey(value []byte) (row, sortKey []byte) {
	end := len(value) - sortKeyLengthBytes
	start := end - uint32At(value[end:])
	return value[int64Bytes:start], value[start:end]
}

func (o *bestRow) push(b *vector.Batch) {
	o.rows.saveLayout(o.nodeScope)
	b = o.keyed.withoutNullKeys(o.nodeScope, o.live.withoutNullValues(o.nodeScope, b), &o.keys)
	o.keys.load(b)
	o.values.load(b)
	o.store.Prefetch(o.keys.keys)
	for at, row := range b.Sel {
		var ok bool
		if o.sortKey, ok = o.sortKeys.append(o.sortKey[:0], b, int(row)); ok {
			o.offer(o.keys.keys[at], int(row), &b.Meta[row])
		}
	}
}

// offer stores the row that has o.sortKey, if it comes before its partition's.
func (o *bestRow) offer(key []byte, row int, meta *vector.Meta) {
	var oldRow, oldSortKey []byte
	old, exists := o.store.Get(key)
	if exists {
		if oldRow, oldSortKey = cutSortKey(old); bytes.Compare(o.sortKey, oldSortKey) > 0 {
			return
		}
	}
	o.value = append(o.values.encode(append(appendInt64(o.value[:0], meta.Time), o.rows.layoutID...), row), o.ranks...)
	sameColumns := exists && bytes.Equal(o.value[int64Bytes:], oldRow)
	if o.value = appendUint32(append(o.value, o.sortKey...), len(o.sortKey)); !o.fits(len(o.value), meta) {
		return
	}
	if sameColumns {
		putInt64(o.value, int64At(old)) // Nothing is put out, so the row keeps the time that its topic has.
		o.store.Put(key, o.value)
		return
	}
	slot, _ := o.store.Edit(key)
	o.updates.before(slot)
	slot.Set(o.value)
	o.updates.after(slot, meta)
}

func (o *bestRow) finish(phase phase) {
	if o.updates.finish(phase); phase == flushing {
		o.sortKeys.arrivals.save()
	}
}
