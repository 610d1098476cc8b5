package aggregate

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ranking makes entries whose bytes are in the order of some arguments:
//
//	the sort key, the tuple, the length of the sort key (4 bytes)
//
// The tuple settles ties, so the order does not depend on how rows arrive.
type ranking struct {
	tuple tuple
	// order has one key for each argument from first on.
	first int
	order []*pb.SortKey
	// skipsNulls leaves out the rows whose first key is NULL.
	skipsNulls bool
}

// rankingBy orders rows by one of the function's own arguments.
func rankingBy(site *fn.Site, arg int, descending bool) ranking {
	return ranking{tuple: tupleOf(site), first: arg, order: []*pb.SortKey{{Descending: descending}}, skipsNulls: true}
}

func (r *ranking) appendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	if r.skipsNulls && args[r.first].IsNull(row) {
		return dst
	}
	start := len(dst)
	for i, key := range r.order {
		dst = sqlvalue.AppendInOrder(dst, args[r.first+i], row, key)
	}
	keyBytes := len(dst) - start
	return binary.LittleEndian.AppendUint32(r.tuple.append(dst, args, row), uint32(keyBytes))
}

func tupleIn(entry []byte) []byte {
	end := len(entry) - 4
	return entry[field(entry[end:], 0):end]
}

// sorted gives a function its rows in order. That is a call with ORDER BY, or one such as TOPK that
// must find its next best row over a table. Its state is a counted bag of a ranking's entries.
type sorted struct {
	bag
	ranking ranking
	replay  replay
	// leading, unless it is 0, is how many of the first rows the function needs.
	leading  int64
	distinct bool
	entries  []countedEntry
}

type countedEntry struct {
	entry []byte
	rows  int64
}

func (s *sorted) Collection() fn.Collection {
	return fn.Collection{Keeps: fn.KeepsSorted, Shown: fn.AllEntries, Leading: s.leading, Distinct: s.distinct}
}

func (s *sorted) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	return s.ranking.appendEntry(dst, args, row)
}

func (s *sorted) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if s.key = s.AppendEntry(s.key[:0], args, row); len(s.key) == 0 {
		return state, nil
	}
	return s.add(state, s.key, 1)
}

func (s *sorted) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	s.key = s.AppendEntry(s.key[:0], args, row)
	return s.remove(state, s.key)
}

func (s *sorted) Result(state []byte, out *vector.Vector, row int) error {
	s.entries = s.entries[:0]
	for entry, rows := range s.Entries(state) {
		if s.distinct {
			rows = 1
		}
		s.entries = append(s.entries, countedEntry{entry, rows})
	}
	ascending := func(a, b countedEntry) int { return bytes.Compare(a.entry, b.entry) }
	if s.leading == 1 && len(s.entries) > 0 {
		s.entries[0] = slices.MinFunc(s.entries, ascending)
	} else {
		slices.SortFunc(s.entries, ascending)
	}
	return s.replay.listed(s.leadingTuples, out, row)
}

func (s *sorted) leadingTuples(yield func([]byte) bool) {
	left := s.leading
	if left == 0 {
		left = math.MaxInt64
	}
	for _, e := range s.entries {
		for range min(e.rows, left) {
			if left--; !yield(tupleIn(e.entry)) {
				return
			}
		}
	}
}

// best is MIN_BY or MAX_BY over a stream. Its state is the first of a ranking's entries.
type best struct {
	noUndo
	growing
	ranking ranking
	entry   []byte
}

func newBest(largest bool) func(*fn.Site) (fn.Accumulator, error) {
	return func(site *fn.Site) (fn.Accumulator, error) {
		order := rankingBy(site, 1, largest)
		order.tuple.varying = order.tuple.varying[:1] // The sort key stands for the second argument.
		if !site.Exact {
			return &best{ranking: order}, nil
		}
		first := replayInto(site, &arrival{cell: cellOf(site.Result)})
		first.tuple.decoded = first.tuple.decoded[:1]
		return &sorted{bag: bag{counted: true}, ranking: order, replay: first, leading: 1}, nil
	}
}

func (b *best) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	b.entry = b.ranking.appendEntry(b.entry[:0], args, row)
	return b.Merge(state, b.entry)
}

func (b *best) Merge(state, later []byte) ([]byte, error) {
	switch {
	case len(later) == 0 || len(state) > 0 && bytes.Compare(state, later) <= 0:
		return state, nil
	case len(later) > maxStateBytes:
		return state, errStateFull
	}
	return append(state[:0], later...), nil
}

func (*best) Result(state []byte, out *vector.Vector, row int) error {
	if out.Clear(row); len(state) == 0 {
		return nil
	}
	_, err := rowcodec.DecodeValue(out.Arena.Copy(tupleIn(state)), out, row)
	return nullIf(err, out, row)
}
