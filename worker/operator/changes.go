package operator

import (
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var insertText, updateText, deleteText = []byte("INSERT"), []byte("UPDATE"), []byte("DELETE")

// changes makes one event of each new row or delete and the retraction, if any, before it in its batch.
type changes struct {
	*nodeScope
	spec *pb.Changes
	// out shares its text with the input, so it is sent before push returns.
	out *output
}

func newChanges(s *nodeScope, spec *pb.Changes) *changes { return &changes{s, spec, s.output()} }

func (c *changes) finish(phase) {}

func (c *changes) push(b *vector.Batch) {
	const none = -1
	old := none
	for _, selected := range b.Sel {
		row, meta := int(selected), &b.Meta[selected]
		deleted := meta.Flags&vector.Delete != 0
		switch {
		case meta.Flags&vector.Retract != 0:
			old = row
			continue
		case deleted && old != none:
			c.put(b, meta, deleteText, old, old)
		case deleted: // There was no row to delete.
		case old != none:
			c.put(b, meta, updateText, row, old)
		default:
			c.put(b, meta, insertText, row, none)
		}
		old = none
	}
	c.out.send()
}

// put adds an event from rows of b. previous is negative if there is none.
func (c *changes) put(b *vector.Batch, meta *vector.Meta, kind []byte, current, previous int) {
	row, columns := c.out.add(meta, meta.Time, 0), c.out.batch.Columns
	for i, from := range c.spec.Current {
		columns[i].Set(row, b.Columns[from], current)
	}
	for i := 0; previous >= 0 && i < len(c.spec.Previous); i++ {
		columns[len(c.spec.Current)+i].Set(row, b.Columns[c.spec.Previous[i]], previous)
	}
	columns[len(columns)-2].SetText(row, kind)
	columns[len(columns)-1].SetInt(row, meta.Time)
}
