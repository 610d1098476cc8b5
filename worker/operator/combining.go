package operator

import "github.com/sluice-sql/sluice/worker/state"

const (
	// combinedBytes bounds the table, and so each state that it sends, well under a record's limit.
	combinedBytes = 4 << 20
	// heldRowBytes is about what an operator keeps for an entry beside the table.
	heldRowBytes = 96

	// After judgedRows rows, a table that kept more than three in four is left unused for bypassedRows rows.
	judgedRows   = 32 << 10
	bypassedRows = 32 * judgedRows
)

// combining is a table in which rows with equal keys become one before they cross a shuffle.
type combining struct {
	// scratch lends its hash table. It is never committed.
	scratch *state.Task
	table   *state.Store
	// owner, unless nil, counts the table's size as part of its transaction, which bounds those of all tasks together.
	owner *state.Task
	size  int64
	// taken and sent count the rows that have gone in and come out, and bypass those that are still to go past.
	taken, sent, bypass int
}

func newCombining(s *nodeScope) combining {
	scratch := state.Scratch()
	return combining{scratch: scratch, table: scratch.Store(0), owner: s.pipeline.cfg.State}
}

// full reports whether the table must be emptied.
func (c *combining) full(entries int) bool {
	c.resize(c.scratch.DirtyBytes() + int64(entries)*heldRowBytes)
	return c.size > combinedBytes
}

func (c *combining) resize(size int64) {
	if c.owner != nil {
		c.owner.Hold(size - c.size)
	}
	c.size = size
}

// emptied clears the table, once its rows have been sent.
func (c *combining) emptied(rows int) {
	if c.sent += rows; c.taken >= judgedRows {
		if 4*c.sent > 3*c.taken {
			c.bypass = bypassedRows
		}
		c.taken, c.sent = 0, 0
	}
	c.scratch.Abort()
	c.resize(0)
}
