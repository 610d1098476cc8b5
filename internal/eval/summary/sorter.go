package summary

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/tempfile"
)

const (
	// spanBytes is what a record costs beside its own bytes.
	spanBytes = 24
	// pruneSlack spreads the cost of sorting for a small limit over this many records.
	pruneSlack     = 1024
	runBufferBytes = 16 << 10
)

var errSpillFull = fmt.Errorf("the rows to sort or group are past the limit of %d GiB: add a LIMIT or a narrower WHERE", limits.PullSpillBytes>>30)

// visitor takes a record, which lasts only for the call.
type visitor func(key, payload []byte) error

// buffer sorts records by key in memory, and keeps only the first few if there is a limit. Equal keys keep their order.
type buffer struct {
	data, spare []byte
	spans       []span
	// limit is negative if there is none. Once it is reached, no key from cutoff on can be among the first.
	limit  int64
	cutoff []byte
}

type span struct{ start, keyEnd, end int }

func (b *buffer) key(s span) []byte { return b.data[s.start:s.keyEnd] }
func (b *buffer) bytes() int        { return len(b.data) + len(b.spans)*spanBytes }

func (b *buffer) wants(key []byte) bool {
	return b.limit != 0 && (b.cutoff == nil || bytes.Compare(key, b.cutoff) < 0)
}

func (b *buffer) add(key, payload []byte) {
	if !b.wants(key) {
		return
	}
	start := len(b.data)
	b.data = append(append(b.data, key...), payload...)
	b.spans = append(b.spans, span{start, start + len(key), len(b.data)})
	if b.limit < 0 || int64(len(b.spans)-pruneSlack)/2 < b.limit {
		return
	}
	b.sort()
	kept := b.spare[:0]
	for i, s := range b.spans {
		moved := s.start - len(kept)
		kept, b.spans[i] = append(kept, b.data[s.start:s.end]...), span{s.start - moved, s.keyEnd - moved, s.end - moved}
	}
	b.data, b.spare = kept, b.data
}

func (b *buffer) sort() {
	slices.SortFunc(b.spans, func(x, y span) int { return cmp.Or(bytes.Compare(b.key(x), b.key(y)), x.start-y.start) })
	if b.limit > 0 && int64(len(b.spans)) >= b.limit {
		b.spans = b.spans[:b.limit]
		b.cutoff = append(b.cutoff[:0], b.key(b.spans[b.limit-1])...)
	}
}

// drain visits the records in order, and forgets them.
func (b *buffer) drain(visit visitor) error {
	b.sort()
	for _, s := range b.spans {
		if err := visit(b.key(s), b.data[s.keyEnd:s.end]); err != nil {
			return err
		}
	}
	b.data, b.spans = b.data[:0], b.spans[:0]
	return nil
}

// sorter is a buffer that moves to a temporary file when it is full. The file has sorted runs
// of records, each the lengths of its key and payload (4 bytes each) and then those.
type sorter struct {
	buffer
	budget int
	file   *os.File
	// ends has where each run ends.
	ends []int64
	size int64
}

func (s *sorter) add(key, payload []byte) error {
	if s.buffer.add(key, payload); s.bytes() < s.budget {
		return nil
	}
	return s.spill()
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = tempfile.New("sluice-sort-"); err != nil {
			return fmt.Errorf("making room to sort: %w", err)
		}
	}
	w := bufio.NewWriterSize(s.file, runBufferBytes)
	var record []byte
	err = s.buffer.drain(func(key, payload []byte) error {
		record = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(record[:0], uint32(len(key))), uint32(len(payload)))
		record = append(append(record, key...), payload...)
		if s.size += int64(len(record)); s.size > limits.PullSpillBytes {
			return errSpillFull
		}
		_, err := w.Write(record)
		return err
	})
	s.ends = append(s.ends, s.size)
	return cmp.Or(err, w.Flush())
}

// drain visits all records in order. With a limit, it may visit more than that.
func (s *sorter) drain(visit visitor) error {
	if s.file == nil {
		return s.buffer.drain(visit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.buffer = buffer{}
	var open runs
	start := int64(0)
	for i, end := range s.ends {
		r := &run{number: i, from: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), runBufferBytes)}
		if end > start {
			if err := r.next(); err != nil {
				return err
			}
			open = append(open, r)
		}
		start = end
	}
	for heap.Init(&open); len(open) > 0; {
		if err := visit(open[0].key, open[0].payload); err != nil {
			return err
		}
		switch err := open[0].next(); {
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		case err != nil:
			return err
		default:
			heap.Fix(&open, 0)
		}
	}
	return nil
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed any more.
	}
}

// run reads one sorted part of the file.
type run struct {
	number               int
	from                 *bufio.Reader
	lengths              [8]byte
	record, key, payload []byte
}

func (r *run) next() error {
	if _, err := io.ReadFull(r.from, r.lengths[:]); err != nil {
		return err
	}
	keyBytes := int(binary.BigEndian.Uint32(r.lengths[:]))
	size := keyBytes + int(binary.BigEndian.Uint32(r.lengths[4:]))
	r.record = slices.Grow(r.record[:0], size)[:size]
	r.key, r.payload = r.record[:keyBytes], r.record[keyBytes:]
	_, err := io.ReadFull(r.from, r.record)
	return err
}

type runs []*run

func (h runs) Len() int      { return len(h) }
func (h runs) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runs) Push(r any)   { *h = append(*h, r.(*run)) }

func (h runs) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[i].number-h[j].number) < 0
}

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
