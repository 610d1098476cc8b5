package vector

import "github.com/sluice-sql/sluice/internal/data/types"

// BatchRows is the usual number of rows in a batch: enough to spread the cost of a
// call, few enough that a batch's columns stay in the CPU's cache.
const BatchRows = 1024

// Flags say what kind of change a row is. None means an event or an upsert.
type Flags uint8

const (
	// Delete marks a null value: a table's tombstone. Only key columns and window bounds have values.
	Delete Flags = 1 << iota
	// Retract marks a table's earlier row, which the row after it replaces or deletes.
	Retract
	// NullKey marks a record whose key was null, as opposed to a key of NULL columns.
	NullKey
	// Future marks a row whose time is so far ahead of the clock that it moves no time at all.
	Future
	// Superseded marks a table's version that came after a later one. Only a join that keeps history is given these.
	Superseded
)

// Meta is what a row carries beside its columns.
type Meta struct {
	// Time is the record time in epoch milliseconds.
	Time int64
	// Ahead is zero unless Time was past the clock when the record was read: see Effective.
	Ahead int64
	// Headers are those of the record that caused the row. Sinks pass them on.
	Headers Headers
	// Scan (a plan node's id), Partition and Offset give the source record that caused the row.
	Offset    int64
	Partition int32
	// Seq orders the rows of one step across a task's inputs. It never falls within a batch.
	Seq   int32
	Scan  uint16
	Flags Flags
}

// Effective returns the time at which the row takes effect: its place in a merge, and the time of what it
// stores. That is its own time, but at most the clock's. For a Future row it is that of the records around it.
func (m *Meta) Effective() int64 { return m.Time - m.Ahead }

// StreamTime returns how far the row may move stream time.
func (m *Meta) StreamTime() int64 {
	if m.Flags&Future != 0 {
		return 0
	}
	return m.Effective()
}

// Batch is a set of rows. Every column has one row for each Meta; Sel lists the rows that count.
type Batch struct {
	Columns []*Vector
	Meta    []Meta
	// Sel is in ascending order. A filter shortens it and moves no data.
	Sel []int32
}

// NewBatch returns an empty batch that owns its columns.
func NewBatch(ts []*types.Type) *Batch { return &Batch{Columns: NewColumns(ts)} }

// Len returns the number of rows, selected or not.
func (b *Batch) Len() int { return len(b.Meta) }

// Reset leaves n NULL rows, none of them selected. Their Meta is undefined.
func (b *Batch) Reset(n int) {
	for _, column := range b.Columns {
		column.Reset(n)
	}
	b.Meta, b.Sel = resize(b.Meta, n), b.Sel[:0]
}

// Append adds a selected row of NULLs and returns its index.
func (b *Batch) Append(meta Meta) int {
	for _, column := range b.Columns {
		column.Grow(1)
	}
	row := len(b.Meta)
	b.Meta, b.Sel = append(b.Meta, meta), append(b.Sel, int32(row))
	return row
}

// Sequence returns the selection 0, 1, ..., n-1 in the memory of sel.
func Sequence(sel []int32, n int) []int32 {
	sel = resize(sel, n)
	for i := range sel {
		sel[i] = int32(i)
	}
	return sel
}

// Pick returns the columns at the given positions.
func Pick(columns []*Vector, positions []int32) []*Vector {
	picked := make([]*Vector, len(positions))
	for i, p := range positions {
		picked[i] = columns[p]
	}
	return picked
}
