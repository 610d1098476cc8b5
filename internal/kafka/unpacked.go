package kafka

import (
	"bytes"
	"slices"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// unpacked is the records of some batches. The cursors of a partition that come to the same batches
// share it, for as long as any of them has it as its last read.
type unpacked struct {
	*unpacker
	batches []batch
	// from is the offset before which records were left out.
	from int64
	// The fetcher's lock guards readers.
	readers int
}

// The caller of each method below holds the fetcher's lock.

// findUnpacked returns what another cursor has made of the first batches in the queue, and their number.
func (c *Cursor) findUnpacked() (*unpacked, int) {
	// A header has the offsets and the checksum, so a log that was rewritten in between does not pass for the same.
	same := func(a, b batch) bool { return bytes.Equal(a.data[:recordsAt], b.data[:recordsAt]) }
	for _, u := range c.fetcher.unpacked[c.cfg.Partition] {
		first := slices.IndexFunc(u.batches, func(b batch) bool { return b.firstOffset() == c.queue[0].firstOffset() })
		if n := len(u.batches) - first; first >= 0 && u.from <= c.next && n <= len(c.queue) && slices.EqualFunc(u.batches[first:], c.queue[:n], same) {
			return u, n
		}
	}
	return nil, 0
}

// offer lets other cursors find what this one has unpacked.
func (c *Cursor) offer() {
	c.fetcher.unpacked[c.cfg.Partition] = append(c.fetcher.unpacked[c.cfg.Partition], c.last)
}

// release ends the use of the last read. The last reader gives its buffers to others.
func (c *Cursor) release() {
	u, offered := c.last, c.fetcher.unpacked
	if c.last = nil; u == nil {
		return
	}
	if u.readers--; u.readers > 0 {
		return
	}
	if rest := slices.DeleteFunc(offered[c.cfg.Partition], func(other *unpacked) bool { return other == u }); len(rest) > 0 {
		offered[c.cfg.Partition] = rest
	} else {
		delete(offered, c.cfg.Partition)
	}
	u.release()
	releaseAll(u.batches)
}

// since returns the records from an offset on.
func (u *unpacked) since(offset int64) []record.Record {
	first, _ := record.Search(u.records, offset)
	return slices.Clip(u.records[first:])
}
