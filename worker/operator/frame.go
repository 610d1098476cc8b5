package operator

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A long frame is added up from the stored totals of runs of rows, as a skip list is searched. So it takes time in
// proportion to the logarithm of its length, in whatever order the rows came, and needs no aggregate to undo a row.
//
// The hash of a row's sort key gives it a level, and each level has an eighth of the rows of the one below.
// A run starts at a row of its level or above, and ends before the next. The entries of totalStore's maps are
//
//	frame, level (1 byte each), the first sort key  the sort key after the run (a part), the total
//	frame, 0                                        an empty part, the total of the rows that have been trimmed
//
// A total is uvarint(rows), uvarint(peer groups) and the state of the accumulators. A run is stored when it
// is first added up, and deleted when a row comes or goes within it or at its end.
const (
	levelBits = 3
	topLevel  = 7
	// Up to this many rows are added one by one.
	shortRows = 32
	// A larger total is not stored, since each level would repeat the values that it collects.
	maxTotalBytes = 4 << 10

	runPrefixBytes = 2
)

func levelOf(key []byte) int { return min(bits.TrailingZeros64(xxh3.Hash(key))/levelBits, topLevel) }

type frame struct {
	*pb.Frame
	id           byte
	accumulators *accumulators // nil if it only counts
	// long is set if it may have more than shortRows.
	long bool
	// sums has the total that is being added up at each level. The last is that of a whole stretch.
	sums [topLevel + 2]total
	// cached says that the last of sums is that of the rows between from and to, as they still are.
	cached   bool
	from, to []byte
}

type total struct {
	// peerGroups counts the rows that are the last of their peers.
	rows, peerGroups int64
	state            []byte
}

func (t *total) append(dst []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(t.rows)), uint64(t.peerGroups)), t.state...)
}

func totalAt(stored []byte) total {
	rows, first := binary.Uvarint(stored)
	groups, second := binary.Uvarint(stored[first:])
	return total{int64(rows), int64(groups), stored[first+second:]}
}

func (o *orderedRows) newFrame(spec *pb.Frame, out *vector.Batch) (*frame, error) {
	// As before a shuffle, a state holds all its values and never has a row taken back.
	scope := *o.nodeScope
	scope.inputs = []*pb.Node{{Id: scope.inputs[0].Id}}
	a, err := newAccumulators(&scope, &pb.Aggregate{Calls: spec.Calls, Phase: pb.Aggregate_PHASE_PARTIAL})
	if err != nil {
		return nil, err
	}
	a.output = out
	a.load(o.decoded)
	short := !spec.ByValue && spec.Start != nil && spec.End != nil && *spec.End-*spec.Start < shortRows
	return &frame{Frame: spec, id: byte(len(o.frames)), accumulators: a, long: !short}, nil
}

func (f *frame) clear(t *total) {
	if t.rows, t.peerGroups = 0, 0; f.accumulators != nil {
		t.state = zeros(t.state, f.accumulators.initialBytes())
	}
}

// keep makes a state that the accumulators have returned the total's own.
func (t *total) keep(state []byte) {
	if moved(t.state, state) {
		t.state = append(t.state[:0], state...)
	}
}

func (o *orderedRows) merge(f *frame, t *total, later total) {
	if t.rows, t.peerGroups = t.rows+later.rows, t.peerGroups+later.peerGroups; f.accumulators != nil {
		t.keep(f.accumulators.merge(t.state, 0, later.state, &o.cause))
	}
}

// total adds up the rows between two bounds. If the frame has no start, that includes the trimmed ones.
// The result lasts until the frame's next.
func (o *orderedRows) total(f *frame, from, to []byte) *total {
	sum, next := &f.sums[topLevel+1], from
	if f.cached && bytes.Equal(from, f.from) && bytes.Compare(to, f.to) >= 0 && bytes.Compare(f.to, from) >= 0 {
		next = f.to
	} else if f.clear(sum); f.Start == nil && len(o.floor) > 0 {
		if stored, ok := o.totals.Get(o.runKey(f, 0, nil)); ok {
			_, trimmed := cutPart(stored)
			o.merge(f, sum, totalAt(trimmed))
		}
	}
	if bytes.Compare(next, to) < 0 {
		o.seek(next)
		o.addRun(f, topLevel+1, to)
	}
	f.cached, f.from, f.to = true, append(f.from[:0], from...), append(f.to[:0], to...)
	return sum
}

// addRun adds rows to a level's sum, from the cursor's up to a bound. It reports whether it stopped at the end of that level's run.
func (o *orderedRows) addRun(f *frame, level int, to []byte) (whole bool) {
	sum, usesRuns := &f.sums[level], f.long && o.rows.Len() > shortRows
	for first := true; o.more; first = false {
		key, rowLevel := o.rows.Key(), 0
		if usesRuns {
			rowLevel = levelOf(key)
		}
		switch below := min(rowLevel, level-1); {
		case rowLevel >= level && !first:
			return true
		case bytes.Compare(key, to) >= 0:
			return false
		case below > 0:
			o.addLowerRun(f, sum, below, key, to)
		default:
			o.addRow(f, sum, key)
		}
	}
	return false
}

func (o *orderedRows) addRow(f *frame, sum *total, key []byte) {
	if sum.rows++; f.accumulators != nil {
		o.decodeArguments(o.rows.Value())
		sum.keep(f.accumulators.add(sum.state, 0, 0, &o.cause))
	}
	if o.more = o.rows.Next(); f == o.counting && (!o.more || !bytes.Equal(orderOf(key), orderOf(o.rows.Key()))) {
		sum.peerGroups++
	}
}

// addLowerRun adds the run that starts at the cursor, or as much of it as lies before a bound.
func (o *orderedRows) addLowerRun(f *frame, sum *total, level int, key, to []byte) {
	stored, found := o.totals.Get(o.runKey(f, level, key))
	if found {
		if end, run := cutPart(stored); bytes.Compare(end, to) <= 0 {
			o.merge(f, sum, totalAt(run))
			o.seek(end)
			return
		}
	}
	run := &f.sums[level]
	f.clear(run)
	if o.addRun(f, level, to) && !found && len(run.state) <= maxTotalBytes {
		o.entry = run.append(appendPart(o.entry[:0], o.rows.Key()))
		o.totals.Put(o.runKey(f, level, key), o.entry)
	}
	o.merge(f, sum, *run)
}

func (o *orderedRows) runKey(f *frame, level int, first []byte) []byte {
	o.totalKey = append(append(o.totalKey[:0], f.id, byte(level)), first...)
	return o.totalKey
}

// eachLevel calls visit for each level of each frame that may have stored runs.
func (o *orderedRows) eachLevel(visit func(f *frame, level int)) {
	for _, f := range o.frames {
		f.cached = false
		for level := 1; level <= topLevel && f.long && o.totals.Len() > 0; level++ {
			visit(f, level)
		}
	}
}

// invalidate deletes the runs that are wrong once the row of a key has come, gone or changed.
func (o *orderedRows) invalidate(key []byte) {
	o.eachLevel(func(f *frame, level int) {
		// One may start at the key, and another end there.
		for at := o.runKey(f, level, key); o.totals.Floor(at) && bytes.HasPrefix(o.totals.Key(), at[:runPrefixBytes]); {
			if end, _ := cutPart(o.totals.Value()); bytes.Compare(end, key) < 0 {
				break
			}
			o.totals.Remove()
		}
	})
}

// trim deletes the rows before a bound between peer groups, and keeps their totals for the frames that have no start.
func (o *orderedRows) trim(floor []byte) {
	if !o.rows.First() || bytes.Compare(o.rows.Key(), floor) >= 0 {
		return
	}
	for _, f := range o.frames {
		if f.Start == nil {
			sum := o.total(f, nil, floor)
			o.entry = sum.append(appendPart(o.entry[:0], nil))
			o.totals.Put(o.runKey(f, 0, nil), o.entry)
		}
	}
	o.eachLevel(func(f *frame, level int) {
		end := o.runKey(f, level, floor)
		for o.totals.SeekTo(end[:runPrefixBytes]); o.totals.Next() && bytes.Compare(o.totals.Key(), end) < 0; o.totals.SeekTo(end[:runPrefixBytes]) {
			o.totals.Remove()
		}
	})
	count := 0
	for o.rows.SeekFirst(); o.rows.Next() && bytes.Compare(o.rows.Key(), floor) < 0; {
		count++
	}
	o.rows.Clear(count)
	o.floor = append(o.floor[:0], floor...)
}
