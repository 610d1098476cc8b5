package operator

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// maxOutputBytes ends a batch of large rows before it has vector.BatchRows of them.
const maxOutputBytes = 2 << 20

// output builds an operator's batches row by row, and sends each as it fills.
type output struct {
	batch    *vector.Batch
	pipeline *Pipeline
	emit     emitter
	arena    vector.Arena
	kept     int
}

func (s *nodeScope) output() *output { return s.outputOf(s.columns, s.emit) }

func (s *nodeScope) outputOf(columns []*types.Type, emit emitter) *output {
	return &output{batch: vector.NewBatch(columns), pipeline: s.pipeline, emit: emit}
}

// add starts a row of NULLs. A retraction stays in the same batch as the row after it.
func (o *output) add(meta *vector.Meta, time int64, flags vector.Flags) int {
	b := o.batch
	row := len(b.Sel)
	if (row >= vector.BatchRows-1 || o.kept > maxOutputBytes) && b.Meta[row-1].Flags&vector.Retract == 0 {
		o.send()
		row = 0
	}
	if row == len(b.Meta) {
		// Growing by more than a row spreads the cost over the columns. Spare rows stay unselected.
		more := max(row, 1)
		for _, column := range b.Columns {
			column.Grow(more)
		}
		b.Meta = slices.Grow(b.Meta, more)[:row+more]
	}
	b.Meta[row] = *meta
	if added := &b.Meta[row]; time == meta.Time {
		added.Flags = flags | meta.Flags&vector.Future
	} else {
		added.Time, added.Ahead, added.Flags = time, 0, flags
	}
	b.Sel = append(b.Sel, int32(row))
	return row
}

// limitTime keeps a row whose time comes from a stored record, which may be ahead of the clock, from taking effect after latest.
func (o *output) limitTime(row int, latest int64) {
	if meta := &o.batch.Meta[row]; meta.Ahead == 0 && meta.Time > latest {
		meta.Ahead = meta.Time - latest
	}
}

// keep returns a copy that lasts as long as the row that was last added.
func (o *output) keep(stored []byte) []byte {
	o.kept += len(stored)
	return o.arena.Copy(stored)
}

// decode fills some of a row's columns from a copy of stored, and returns the bytes after them.
func (o *output) decode(stored []byte, columns []*vector.Vector, row int) []byte {
	rest, err := rowcodec.Decode(o.keep(stored), columns, row)
	if err != nil {
		o.pipeline.fail(fmt.Errorf("reading state: %w", err))
	}
	return rest
}

func (o *output) send() {
	if len(o.batch.Sel) > 0 {
		o.emit(o.batch)
		o.clear()
	}
}

func (o *output) clear() {
	o.batch.Reset(0)
	o.arena.Reset()
	o.kept = 0
}

// picker encodes some of a batch's columns.
type picker struct {
	positions []int32
	columns   []*vector.Vector
}

func (p *picker) load(b *vector.Batch) {
	p.columns = p.columns[:0]
	for _, position := range p.positions {
		p.columns = append(p.columns, b.Columns[position])
	}
}

func (p *picker) encode(dst []byte, row int) []byte { return rowcodec.Append(dst, p.columns, row) }

func (p *picker) hasNull(row int) bool {
	for _, column := range p.columns {
		if column.IsNull(row) {
			return true
		}
	}
	return false
}

// keyBatch holds the encoded key of each selected row of a batch.
type keyBatch struct {
	picker
	// keys is parallel to the batch's Sel.
	keys   [][]byte
	buffer []byte
	// allowsNull makes NULL a key like any other.
	allowsNull bool
}

// rejects reports whether a row has no key.
func (k *keyBatch) rejects(row int) bool { return !k.allowsNull && k.hasNull(row) }

func keysAt(positions []int32) keyBatch { return keyBatch{picker: picker{positions: positions}} }

func (k *keyBatch) load(b *vector.Batch) {
	k.picker.load(b)
	k.keys, k.buffer = k.keys[:0], k.buffer[:0]
	for _, row := range b.Sel {
		// If the buffer moves, the earlier keys stay good in the old one.
		start := len(k.buffer)
		k.buffer = k.encode(k.buffer, int(row))
		k.keys = append(k.keys, slices.Clip(k.buffer[start:]))
	}
}

func firstColumns(n int) []int32 { return vector.Sequence(nil, n) }

func pickTypes(all []*types.Type, positions []int32) []*types.Type {
	picked := make([]*types.Type, len(positions))
	for i, position := range positions {
		picked[i] = all[position]
	}
	return picked
}
