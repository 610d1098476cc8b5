package aggregate

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

func byOffset(latest bool) []fn.Overload {
	skipsNulls := func(site *fn.Site, arg int) bool {
		setting, given := site.Int(arg)
		return !given || setting != 0
	}
	return []fn.Overload{
		fn.Aggregate("(value T, const ignore_nulls BOOLEAN?) T", func(site *fn.Site) (fn.Accumulator, error) {
			return &arrival{cell: cellOf(site.Result), latest: latest, skipNulls: skipsNulls(site, 1)}, nil
		}),
		fn.Aggregate("(value T, const k INT, const ignore_nulls BOOLEAN?) ARRAY<T>", func(site *fn.Site) (fn.Accumulator, error) {
			k, err := countSetting(site, 1)
			return &arrivals{k: k, latest: latest, skipNulls: skipsNulls(site, 2)}, err
		}),
	}
}

// arrival is the first or the last value to arrive.
type arrival struct {
	cell
	latest, skipNulls bool
}

func (a *arrival) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if a.skipNulls && args[0].IsNull(row) || !a.latest && !a.isEmpty(state) {
		return state, nil
	}
	return a.store(state, args[0], row)
}

func (a *arrival) Merge(state, later []byte) ([]byte, error) {
	if a.isEmpty(later) || !a.latest && !a.isEmpty(state) {
		return state, nil
	}
	return append(state[:0], later...), nil
}

// arrivals is the first or the last k values. Its list holds up to 2k, so that it is seldom cut.
type arrivals struct {
	noUndo
	listed
	k                 int
	latest, skipNulls bool
	entry             []byte
}

func (a *arrivals) Collection() fn.Collection {
	c := fn.Collection{Keeps: fn.KeepsFirst, Limit: int64(a.k), Shown: fn.AllEntries}
	if a.latest {
		c.Keeps = fn.KeepsLast
	}
	return c
}

func (a *arrivals) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	if a.skipNulls && args[0].IsNull(row) {
		return dst
	}
	return rowcodec.AppendValue(dst, args[0], row)
}

func (a *arrivals) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if a.entry = a.AppendEntry(a.entry[:0], args, row); len(a.entry) == 0 {
		return state, nil
	}
	return a.add(state, a.entry)
}

func (a *arrivals) add(l list, entry []byte) (list, error) {
	if n := l.len(); n >= a.k {
		if !a.latest {
			return l, nil
		}
		if n >= 2*a.k || n > a.k && !l.hasRoom(entry) {
			l = l.keep(func(i int) bool { return i >= n-a.k })
		}
	}
	if !l.hasRoom(entry) {
		return l, errStateFull
	}
	return l.push(entry), nil
}

func (a *arrivals) Merge(state, later []byte) ([]byte, error) {
	return addAll(state, list(later).entries(), a.add)
}

func (a *arrivals) Result(state []byte, out *vector.Vector, row int) error {
	return list(state).setArray(max(list(state).len()-a.k, 0), out, row)
}

func (a *arrival) WithSequence(sequence *int64) fn.Accumulator {
	return &sequenced{arrivals: arrivals{k: 1, latest: a.latest, skipNulls: a.skipNulls}, sequence: sequence, bare: true}
}

func (a *arrivals) WithSequence(sequence *int64) fn.Accumulator {
	return &sequenced{arrivals: *a, sequence: sequence}
}

// sequenced is arrivals with each value followed by its 8-byte sequence number.
type sequenced struct {
	arrivals
	sequence *int64
	// bare: the result is the one value, not an array.
	bare    bool
	own     list
	entries [][]byte
}

func (s *sequenced) Collection() fn.Collection {
	c := s.arrivals.Collection()
	if c.Numbered = true; s.bare {
		c.Keeps = fn.KeepsOne
	}
	return c
}

func (s *sequenced) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	entry := s.arrivals.AppendEntry(dst, args, row)
	if len(entry) == len(dst) {
		return dst
	}
	return binary.LittleEndian.AppendUint64(entry, uint64(*s.sequence))
}

func (s *sequenced) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if s.entry = s.AppendEntry(s.entry[:0], args, row); len(s.entry) == 0 {
		return state, nil
	}
	return s.add(state, s.entry)
}

func (s *sequenced) Merge(state, later []byte) ([]byte, error) {
	s.own, s.entries = append(s.own[:0], state...), s.entries[:0]
	for _, l := range [...]list{s.own, later} {
		for _, entry := range l.entries() {
			s.entries = append(s.entries, entry)
		}
	}
	number := func(entry []byte) int64 { return words(entry[len(entry)-8:]).int(0) }
	slices.SortFunc(s.entries, func(a, b []byte) int { return cmp.Compare(number(a), number(b)) })
	return addAll(state[:0], slices.All(s.entries), s.add)
}

func (s *sequenced) Result(state []byte, out *vector.Vector, row int) error {
	if !s.bare {
		return s.arrivals.Result(state, out, row)
	}
	out.Clear(row)
	for i, entry := range list(state).entries() {
		if i == list(state).len()-1 {
			_, err := rowcodec.DecodeValue(out.Arena.Copy(entry), out, row)
			return nullIf(err, out, row)
		}
	}
	return nil
}
