package operator

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The stores of an Over node other than a bestRow, which but for the registers and the timers are keyed by partition:
//
//	0  when it last changed: see deduplicate, streamOver and tableOver
//	1  stream times, and the number of a stream's rows that have come
//	2  the timers on which it is trimmed or forgotten
//	3  with a grace period, the rows that wait: see reorder
//	4  a map of its rows, by sort key: see orderedRows
//	5  a map of the totals of runs of those rows: see frame
//	6  over a stream, the totals so far: see runningTotals
const (
	partitionStore      = 0
	partitionTimerStore = 2
	waitingStore        = 3
	orderedStore        = 4
	totalStore          = 5
	runningStore        = 6
)

func newOver(s *nodeScope, spec *pb.Over) (unary, error) {
	switch {
	case spec.AtEnd:
		return newFinalOver(s, spec)
	case spec.BestRow:
		return newBestRow(s, spec)
	case s.node.Table:
		return newTableOver(s, spec)
	case spec.Limit > 0:
		return withGrace(s, spec, newDeduplicate(s, spec)), nil
	}
	op, err := newStreamOver(s, spec)
	return withGrace(s, spec, op), err
}

// A row's sort key gives its place in its partition:
//
//	the values of ORDER BY, what orders peers, the length of the first part (2 bytes)
//
// The second part starts with a byte below 0xFF. So the first part alone is a bound before all of the row's peers,
// and followed by 0xFF one after them.
const orderLengthBytes = 2

// afterAll is a bound after every sort key, as an empty one is before.
var afterAll = []byte{0xFF}

func orderOf(key []byte) []byte {
	return key[:binary.BigEndian.Uint16(key[len(key)-orderLengthBytes:])]
}

func identityOf(key []byte) []byte { return key[len(orderOf(key)) : len(key)-orderLengthBytes] }

// sortKeys encodes the sort keys of an Over node's input.
type sortKeys struct {
	*nodeScope
	spec *pb.Over
	// arrivals numbers a stream's rows, of which one record can make several.
	arrivals register
	// byArrival orders peers by that number alone, and not first by their times and positions.
	byArrival bool
}

var ascending = &pb.SortKey{}

// append is encode for a row that is to be stored. It returns false, and reports the row, if its key is too long.
func (k *sortKeys) append(dst []byte, b *vector.Batch, row int) ([]byte, bool) {
	key := k.encode(dst, b, row)
	size := len(key) - len(dst)
	if size > limits.OverKeyBytes {
		k.report(rowerror.Unwritable, &b.Meta[row], fmt.Errorf("the values by which OVER orders the row have %d bytes, and the limit is %d", size, limits.OverKeyBytes))
	}
	return key, size <= limits.OverKeyBytes
}

func (k *sortKeys) encode(dst []byte, b *vector.Batch, row int) []byte {
	start, meta := len(dst), &b.Meta[row]
	for _, key := range k.spec.Order {
		dst = sqlvalue.AppendInOrder(dst, b.Columns[key.Value.Index], row, key)
	}
	order := len(dst) - start
	if k.spec.OfStream {
		dst = k.appendArrival(append(dst, 0), meta)
	}
	for _, position := range k.spec.Identity {
		if column := b.Columns[position]; column.Type.IsNested() {
			dst = rowcodec.AppendValue(append(dst, 0), column, row)
		} else {
			dst = sqlvalue.AppendInOrder(dst, column, row, ascending)
		}
	}
	return binary.BigEndian.AppendUint16(dst, uint16(order))
}

func (k *sortKeys) appendArrival(dst []byte, meta *vector.Meta) []byte {
	start := len(dst)
	if !k.byArrival {
		dst = appendSortable(appendSortable(appendSortable(dst, meta.Time), meta.Offset-NoRecord), int64(meta.Partition))
	}
	k.arrivals.value++
	dst = appendSortable(dst, k.arrivals.value)
	for at := start; k.spec.LatestFirst && at < len(dst); at++ {
		dst[at] = ^dst[at]
	}
	return dst
}

// appendSortable encodes a number that is not negative as its length and its bytes, which sort as the numbers do.
func appendSortable(dst []byte, n int64) []byte {
	length := (bits.Len64(uint64(n)) + 7) / 8
	var full [int64Bytes]byte
	putInt64(full[:], n)
	return append(append(dst, byte(length)), full[int64Bytes-length:]...)
}

// passing is the output of an Over node that gives a stream: a view of its input's columns, and the results beside them.
type passing struct {
	positions []int32
	results   []*vector.Vector
	batch     vector.Batch
}

func newPassing(s *nodeScope, spec *pb.Over) *passing {
	p := &passing{positions: spec.Columns, results: vector.NewColumns(s.columns[len(spec.Columns):])}
	p.batch.Columns = append(make([]*vector.Vector, len(spec.Columns)), p.results...)
	return p
}

// reset makes it a view of b with no rows selected.
func (p *passing) reset(b *vector.Batch) {
	for i, position := range p.positions {
		p.batch.Columns[i] = b.Columns[position]
	}
	for _, column := range p.results {
		column.Reset(b.Len())
	}
	p.batch.Meta, p.batch.Sel = b.Meta, p.batch.Sel[:0]
}
