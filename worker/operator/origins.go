package operator

import (
	"bytes"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// displacedStore has, for a key of a Materialize node with an origin, a map from an origin to its stored row.
const displacedStore = 3

// origins puts in order the changes to a row that moves between tasks upstream. The task that it leaves sends a
// delete and the one that it enters sends the row, and those may arrive either way round. So a delete counts only for the
// row of its own origin, and a row that another origin's displaces is kept until one of the two is deleted.
//
// A stored row ends with its origin's columns and their length (4 bytes).
type origins struct {
	columns        picker
	rows           *state.Store
	displaced      *state.Map
	origin, stored []byte
}

// origins returns nil if the rows do not move.
func (s *nodeScope) origins(spec *pb.Materialize) *origins {
	if len(spec.Origin) == 0 {
		return nil
	}
	return &origins{columns: picker{positions: spec.Origin}, rows: s.store(rowStore), displaced: s.store(displacedStore).Map()}
}

func (o *origins) load(b *vector.Batch, keys [][]byte) {
	o.columns.load(b)
	o.displaced.Store().Prefetch(keys)
}

func originOf(stored []byte) []byte {
	end := len(stored) - 4
	return stored[end-uint32At(stored[end:]) : end]
}

// resolve takes the new value of a batch's row, or nil for a delete. It returns the same for the table, unless that does not change.
func (o *origins) resolve(key, value []byte, row int) (_ []byte, changes bool) {
	o.origin = o.columns.encode(o.origin[:0], row)
	current, exists := o.rows.Get(key)
	own := exists && bytes.Equal(originOf(current), o.origin)
	if o.displaced.Open(key) {
		o.displaced.Delete(o.origin)
	}
	if value != nil {
		if exists && !own {
			o.displaced.Open(key)
			o.displaced.Put(originOf(current), current)
		}
		o.stored = appendUint32(append(append(o.stored[:0], value...), o.origin...), len(o.origin))
		return o.stored, true
	}
	if !own || !o.displaced.Open(key) {
		return nil, own
	}
	o.displaced.First()
	o.stored = append(o.stored[:0], o.displaced.Value()...)
	o.displaced.Remove()
	return o.stored, true
}
