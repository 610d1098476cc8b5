package operator

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// orderedRows is one partition of an Over node at a time, and computes the results of any of its rows.
// A row's value starts with a part that holds the arguments of the calls. The rest is its owner's.
//
// A bound is bytes that lie between sort keys. A stretch of rows is from one bound up to, but without, another.
type orderedRows struct {
	*nodeScope
	spec         *pb.Over
	rows, totals *state.Map
	partition    []byte
	// floor is the bound before which a stream's rows have been trimmed, and only their totals are known.
	floor []byte

	frames []*frame
	// counting is a frame without calls, for the ranks. It is nil if there are none, and else the last of frames.
	counting *frame
	// byPeers is set if any rank is one that peers share.
	byPeers bool
	ranks   ranks

	arguments picker
	// decoded has one row in the layout of the input, of which only arguments are filled.
	decoded         *vector.Batch
	decodedColumns  []*vector.Vector
	cause           vector.Meta
	adding          adding
	from, to, entry []byte
	totalKey        []byte
}

// ranks are those of the row that was last ranked.
type ranks struct {
	rowNumber, rank, dense int64
	order                  []byte
}

func (r *ranks) of(ranking pb.Ranking) int64 {
	switch ranking {
	case pb.Ranking_RANKING_RANK:
		return r.rank
	case pb.Ranking_RANKING_DENSE_RANK:
		return r.dense
	default:
		return r.rowNumber
	}
}

// newOrderedRows takes the batch, in the layout of the node's output, that results will fill.
func newOrderedRows(s *nodeScope, spec *pb.Over, out *vector.Batch) (*orderedRows, error) {
	o := &orderedRows{nodeScope: s, spec: spec, rows: s.store(orderedStore).Map(), totals: s.store(totalStore).Map()}
	o.decoded = vector.NewBatch(columnTypes(s.inputs[0]))
	o.decoded.Append(vector.Meta{})
	for _, planned := range spec.Frames {
		f, err := o.newFrame(planned, out)
		if err != nil {
			return nil, err
		}
		o.frames = append(o.frames, f)
		for _, call := range planned.Calls {
			o.readsArguments(call)
		}
	}
	o.decodedColumns = vector.Pick(o.decoded.Columns, o.arguments.positions)
	if rankings := append(slices.Clone(spec.Rankings), spec.LimitBy); len(spec.Rankings) > 0 || spec.Limit > 0 {
		short := spec.LimitBy == pb.Ranking_RANKING_ROW_NUMBER && spec.Limit <= shortRows
		o.counting = &frame{Frame: &pb.Frame{End: new(int64(0)), Decisive: true}, id: uint64(len(o.frames)), long: !short}
		o.frames = append(o.frames, o.counting)
		o.byPeers = slices.Contains(rankings, pb.Ranking_RANKING_RANK) || slices.Contains(rankings, pb.Ranking_RANKING_DENSE_RANK)
	}
	return o, nil
}

func (o *orderedRows) readsArguments(call *pb.AggregateCall) {
	for _, argument := range call.Arguments {
		expr.Walk(argument, func(e *pb.Expr) bool {
			if e.Op == pb.Expr_OP_COLUMN && !slices.Contains(o.arguments.positions, e.Index) {
				o.arguments.positions = append(o.arguments.positions, e.Index)
			}
			return true
		})
	}
}

// open moves to a partition, and reports whether it has rows.
func (o *orderedRows) open(partition []byte) bool {
	o.partition = append(o.partition[:0], partition...)
	for _, f := range o.frames {
		f.cached = false
	}
	if slices.ContainsFunc(o.frames, func(f *frame) bool { return f.long }) {
		o.totals.Open(o.partition)
	}
	return o.rows.Open(o.partition)
}

// forget deletes the open partition.
func (o *orderedRows) forget() {
	o.rows.Clear(math.MaxInt)
	if o.totals.Open(o.partition) {
		o.totals.Clear(math.MaxInt)
	}
}

// appendArguments starts the value of a row of the batch that arguments has loaded.
func (o *orderedRows) appendArguments(dst []byte, row int) []byte {
	o.entry = o.arguments.encode(o.entry[:0], row)
	return varint.AppendSized(dst, o.entry)
}

func (o *orderedRows) decodeArguments(value []byte) {
	for _, column := range o.decodedColumns {
		column.Reset(1)
	}
	arguments, _ := cutPart(value)
	if _, err := rowcodec.Decode(arguments, o.decodedColumns, 0); err != nil {
		o.pipeline.fail(fmt.Errorf("reading state: %w", err))
	}
}

// seek moves to the first row at or after a bound, and reports whether there is one.
func (o *orderedRows) seek(bound []byte) bool {
	o.rows.SeekTo(bound)
	return o.rows.Next()
}

// rowBound returns the bound before the row that is so many after a key's own, or before it if negative.
func (o *orderedRows) rowBound(dst, key []byte, offset int64) []byte {
	switch offset {
	case 0:
		return append(dst, key...)
	case 1:
		return append(append(dst, key...), 0)
	}
	if o.rows.SeekTo(key); offset < 0 && !o.rows.Back(-offset) {
		return dst
	}
	for left := offset; left >= 0; left-- {
		if !o.rows.Next() {
			return append(dst, afterAll...)
		}
	}
	return append(dst, o.rows.Key()...)
}

// valueBound returns the bound before, or after, the rows whose value is so much further on in the order than a key's.
// With an offset, the order is one integer. Nothing but NULL is near NULL.
func valueBound(dst, key []byte, offset int64, after bool) []byte {
	const hasValue = 1 + int64Bytes
	if order := orderOf(key); offset == 0 || len(order) != hasValue {
		dst = append(dst, order...)
	} else {
		value := binary.BigEndian.Uint64(order[1:])
		moved := value + uint64(offset)
		if offset < 0 && moved > value {
			moved, after = 0, false
		} else if offset > 0 && moved < value {
			moved, after = math.MaxUint64, true
		}
		dst = binary.BigEndian.AppendUint64(append(dst, order[0]), moved)
	}
	if after {
		dst = append(dst, afterAll...)
	}
	return dst
}

// locate sets from and to to the bounds of a row's frame.
func (o *orderedRows) locate(f *frame, key []byte) {
	o.from, o.to = o.from[:0], o.to[:0]
	switch {
	case f.Start == nil:
	case f.ByValue:
		o.from = valueBound(o.from, key, *f.Start, false)
	default:
		o.from = o.rowBound(o.from, key, *f.Start)
	}
	switch {
	case f.End == nil:
		o.to = append(o.to, afterAll...)
	case f.ByValue:
		o.to = valueBound(o.to, key, *f.End, true)
	default:
		o.to = o.rowBound(o.to, key, *f.End+1)
	}
}

// rank sets ranks for a row. follows says that it is the one after the row that was last ranked.
func (o *orderedRows) rank(key []byte, follows bool) {
	r, order := &o.ranks, orderOf(key)
	if follows {
		if r.rowNumber++; !bytes.Equal(order, r.order) {
			r.rank, r.dense = r.rowNumber, r.dense+1
		}
	} else {
		if o.byPeers {
			before := o.total(o.counting, nil, order)
			r.rank, r.dense = before.rows+1, before.peerGroups+1
		}
		r.rowNumber = o.total(o.counting, nil, key).rows + 1
	}
	r.order = append(r.order[:0], order...)
}

// keepsOnlyBest reports whether the rows past the limit need not be stored, as no row ever leaves to make room for them.
func (o *orderedRows) keepsOnlyBest() bool {
	return o.spec.Limit > 0 && (o.spec.OfStream || o.spec.FinalInput)
}

// ranksTooLow reports whether a row is sure to be past the limit in a partition that has that many rows.
func (o *orderedRows) ranksTooLow(key []byte) bool {
	switch o.rows.Last(); {
	case o.spec.LimitBy == pb.Ranking_RANKING_ROW_NUMBER:
		return bytes.Compare(key, o.rows.Key()) > 0
	case bytes.Compare(orderOf(key), orderOf(o.rows.Key())) <= 0:
		return false
	}
	return o.spec.LimitBy == pb.Ranking_RANKING_RANK || o.spec.Limit == 1
}

// results sets one row of columns, which has one for each ranking and call, once rank has been called if there are ranks.
// It returns about how many bytes that took, and whether all are known. Those that need trimmed rows stay NULL.
func (o *orderedRows) results(key []byte, columns []*vector.Vector, row int) (size int, known bool) {
	if known = len(o.spec.Rankings) == 0 || bytes.Compare(key, o.floor) >= 0; known {
		for i, ranking := range o.spec.Rankings {
			columns[i].SetInt(row, o.ranks.of(ranking))
		}
	}
	columns = columns[len(o.spec.Rankings):]
	for _, f := range o.frames[:len(o.spec.Frames)] {
		if o.locate(f, key); bytes.Compare(o.earliestNeeded(f), o.floor) >= 0 {
			size += f.accumulators.results(o.total(f, o.from, o.to).state, columns, row, &o.cause)
		} else {
			known = false
		}
		columns = columns[len(f.Calls):]
	}
	return size, known
}

// earliestNeeded returns the bound from which a frame that has been located needs the rows themselves, and not just their total.
func (o *orderedRows) earliestNeeded(f *frame) []byte {
	if f.Start == nil {
		return o.to
	}
	return o.from
}
