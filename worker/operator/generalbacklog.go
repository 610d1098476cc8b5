package operator

import (
	"encoding/binary"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// joinBacklog has the change whose fan-out a general join could not finish in one step, and those that came after it.
// The task takes no more input until they are done, and may commit meanwhile. They are one list in backlogStore, each
//
//	the side (1 byte), whether it is unmatchable (1), the cause's flags (1), then 8 bytes each for the window's end
//	and the cause's time, ahead, offset, partition and scan, then with a uvarint length before each the cause's
//	headers, the join key, the row's own key and the joinRow, which is empty for a delete
//
// The first one's cursor is a register: its matches (4 bytes), whether it is in the earlier rows (1), and the next key.
type joinBacklog struct {
	changes   *state.List
	registers *state.Store
	waiting   bool
	entry     []byte
}

var fanOutCursorKey = []byte{'f'}

// fanOutCursor says how far a change has got through the rows that it meets.
type fanOutCursor struct {
	started bool
	// next is the key of the first row that is left.
	next    []byte
	matches int
	// inEarlier is set once an event has met the table's current rows.
	inEarlier bool
}

func (s *nodeScope) joinBacklog() *joinBacklog {
	b := &joinBacklog{changes: s.store(backlogStore).List(), registers: s.store(registerStore)}
	b.waiting = b.changes.Open(backlogKey)
	s.pipeline.unfinished = append(s.pipeline.unfinished, func() bool { return b.waiting })
	s.pipeline.backlogs = append(s.pipeline.backlogs, b)
	return b
}

func byteOf(flag bool) byte {
	if flag {
		return 1
	}
	return 0
}

func (b *joinBacklog) add(c *joinChange) {
	cause := c.cause
	b.entry = append(b.entry[:0], byte(c.side), byteOf(c.unmatchable), byte(cause.Flags))
	for _, n := range [...]int64{c.windowEnd, cause.Time, cause.Ahead, cause.Offset, int64(cause.Partition), int64(cause.Scan)} {
		b.entry = appendInt64(b.entry, n)
	}
	for _, part := range [...][]byte{[]byte(cause.Headers), c.joinKey, c.key, c.row} {
		b.entry = varint.AppendSized(b.entry, part)
	}
	b.changes.Edit(backlogKey)
	b.changes.Insert(0, b.entry)
	b.waiting = true
}

// parseJoinChange fills c and its cause, which then point into entry.
func parseJoinChange(entry []byte, c *joinChange) error {
	const flagBytes, numbers = 3, 6
	number := func(i int) int64 { return int64At(entry[flagBytes+i*int64Bytes:]) }
	var parts [4][]byte
	rest := entry[flagBytes+numbers*int64Bytes:]
	for i := range parts {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size > uint64(len(rest)-width) {
			return fmt.Errorf("reading state: %w", rowcodec.ErrCorrupt)
		}
		parts[i], rest = rest[width:][:size], rest[width:][size:]
	}
	*c.cause = vector.Meta{
		Flags: vector.Flags(entry[2]), Time: number(1), Ahead: number(2), Offset: number(3),
		Partition: int32(number(4)), Scan: uint16(number(5)), Headers: vector.Headers(parts[0]),
	}
	*c = joinChange{side: int(entry[0]), unmatchable: entry[1] != 0, windowEnd: number(0), joinKey: parts[1], cause: c.cause}
	if c.key = parts[2]; len(parts[3]) > 0 {
		c.row = parts[3]
	}
	return nil
}

func (b *joinBacklog) saveCursor(cursor *fanOutCursor) {
	b.registers.Put(fanOutCursorKey, append(append(appendUint32(nil, cursor.matches), byteOf(cursor.inEarlier)), cursor.next...))
}

func (b *joinBacklog) takeCursor() fanOutCursor {
	stored, _ := b.registers.Get(fanOutCursorKey)
	cursor := fanOutCursor{started: true, matches: uint32At(stored), inEarlier: stored[4] != 0, next: append([]byte(nil), stored[5:]...)}
	b.registers.Delete(fanOutCursorKey)
	return cursor
}

// resume gives the changes to apply in order, until that cannot finish one.
func (b *joinBacklog) resume(apply func(*joinChange, *fanOutCursor) (done bool)) error {
	if !b.waiting {
		return nil
	}
	c, cursor := joinChange{cause: new(vector.Meta)}, b.takeCursor()
	b.changes.Open(backlogKey)
	for b.changes.SeekFirst(); b.changes.Next(); b.changes.Remove() {
		b.entry = append(b.entry[:0], b.changes.Value()...)
		if err := parseJoinChange(b.entry, &c); err != nil {
			return err
		}
		if !apply(&c, &cursor) {
			b.saveCursor(&cursor)
			return nil
		}
		cursor = fanOutCursor{}
	}
	b.changes.DropIfEmpty()
	b.waiting = false
	return nil
}

// BacklogTime returns the time of the first row that waits for Resume in a join, or Never. Readers must not go past it.
func (p *Pipeline) BacklogTime() int64 {
	earliest := int64(Never)
	for _, b := range p.backlogs {
		if !b.waiting {
			continue
		}
		c := joinChange{cause: new(vector.Meta)}
		b.changes.Open(backlogKey)
		if b.changes.SeekFirst(); b.changes.Next() && parseJoinChange(b.changes.Value(), &c) == nil {
			earliest = min(earliest, c.cause.Effective())
		}
	}
	return earliest
}
