package operator

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A long frame is added up from the stored totals of runs of rows, as a skip list is searched. So it takes time in
// proportion to the logarithm of its length, in whatever order the rows came, and needs no aggregate to undo a row.
//
// The hash of a row's sort key gives it a level, and each level has an eighth of the rows of the one below.
// A run starts at a row of its level or above, and ends before the next. The entries of totalStore's maps are
//
//	uvarint(frame), level (1 byte), the first sort key  the sort key after the run (a part), the total
//	uvarint(frame), 0                                   an empty part, the total of the rows that have been trimmed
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
)

func levelOf(key []byte) int { return min(bits.TrailingZeros64(xxh3.Hash(key))/levelBits, topLevel) }

type frame struct {
	*pb.Frame
	id           uint64
	accumulators *accumulators // nil if it only counts
	// long is set if it may have more than shortRows.
	long bool
	// sums has the total that is being added up at each level. The last is that of a whole stretch.
	sums [topLevel + 2]total
	// runKeys has the key of each level's in totalStore.
	runKeys [topLevel + 1][]byte
	// cached says that the last of sums is that of the rows between from and to, as they still are.
	cached   bool
	from, to []byte
}

type total struct {
	// peerGroups counts the rows that are the last of their peers.
	rows, peerGroups int64
	state            []byte
	// tooLarge is set if it or a run inside it cannot be stored.
	tooLarge bool
}

func (t *total) append(dst []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(t.rows)), uint64(t.peerGroups)), t.state...)
}

func totalAt(stored []byte) total {
	rows, first := binary.Uvarint(stored)
	groups, second := binary.Uvarint(stored[first:])
	return total{rows: int64(rows), peerGroups: int64(groups), state: stored[first+second:]}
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
	return &frame{Frame: spec, id: uint64(len(o.frames)), accumulators: a, long: !short}, nil
}

func (f *frame) clear(t *total) {
	if t.rows, t.peerGroups, t.tooLarge = 0, 0, false; f.accumulators != nil {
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
	if bytes.Compare(next, to) < 0 && o.seek(next) {
		o.adding = adding{next: append(o.adding.next[:0], o.rows.Key()...), atRow: true}
		o.addRun(f, topLevel+1, to)
	}
	f.cached, f.from, f.to = true, append(f.from[:0], from...), append(f.to[:0], to...)
	return sum
}

// adding is how far a total has got. Searches are most of its cost, so it notes which cursors need none.
type adding struct {
	// next is the key of the row to add next, or afterAll.
	next []byte
	// atRow says that the cursor of the rows is at that row, and afterRun that the one of the totals is at the run before it.
	atRow, afterRun bool
}

// addRun adds rows to a level's sum, up to a bound. It reports whether it stopped at the end of that level's run.
func (o *orderedRows) addRun(f *frame, level int, to []byte) (whole bool) {
	sum, usesRuns := &f.sums[level], f.long && o.rows.Len() > shortRows
	for first := true; !bytes.Equal(o.adding.next, afterAll); first = false {
		rowLevel := 0
		if usesRuns {
			rowLevel = levelOf(o.adding.next)
		}
		switch below := min(rowLevel, level-1); {
		case rowLevel >= level && !first:
			return true
		case bytes.Compare(o.adding.next, to) >= 0:
			return false
		case below > 0:
			o.addLowerRun(f, sum, below, to)
		default:
			o.addRow(f, sum)
		}
	}
	return false
}

func (o *orderedRows) addRow(f *frame, sum *total) {
	next := afterAll
	if o.adding.atRow || o.seek(o.adding.next) {
		if sum.rows++; f.accumulators != nil {
			o.decodeArguments(o.rows.Value())
			sum.keep(f.accumulators.add(sum.state, 0, 0, &o.cause))
		}
		more := o.rows.Next()
		if more {
			next = o.rows.Key()
		}
		if f == o.counting && (!more || !bytes.Equal(orderOf(o.adding.next), orderOf(next))) {
			sum.peerGroups++
		}
	}
	o.adding = adding{next: append(o.adding.next[:0], next...), atRow: true}
}

// addLowerRun adds the run that starts at the next row, or as much of it as lies before a bound.
func (o *orderedRows) addLowerRun(f *frame, sum *total, level int, to []byte) {
	f.runKeys[level] = f.appendRunKey(f.runKeys[level][:0], level, o.adding.next)
	key := f.runKeys[level]
	found := o.adding.afterRun && o.totals.Next() && bytes.Equal(o.totals.Key(), key)
	if !found {
		_, found = o.totals.Get(key)
	}
	if o.adding.afterRun = false; found {
		if end, run := cutPart(o.totals.Value()); bytes.Compare(end, to) <= 0 {
			o.merge(f, sum, totalAt(run))
			o.adding = adding{next: append(o.adding.next[:0], end...), afterRun: true}
			return
		}
	}
	run := &f.sums[level]
	f.clear(run)
	whole := o.addRun(f, level, to)
	if run.tooLarge = run.tooLarge || len(run.state) > maxTotalBytes; whole && !found && !run.tooLarge {
		o.entry = run.append(varint.AppendSized(o.entry[:0], o.adding.next))
		o.totals.Put(key, o.entry)
		o.adding.afterRun = false
	}
	sum.tooLarge = sum.tooLarge || run.tooLarge
	o.merge(f, sum, *run)
}

func (f *frame) appendRunKey(dst []byte, level int, first []byte) []byte {
	return append(append(binary.AppendUvarint(dst, f.id), byte(level)), first...)
}

func (o *orderedRows) runKey(f *frame, level int, first []byte) []byte {
	o.totalKey = f.appendRunKey(o.totalKey[:0], level, first)
	return o.totalKey
}

// invalidate deletes the runs that are wrong once the row of a key has come, gone or changed.
// A run is stored only while all those inside it are, so the first level that has none is the last to look at.
func (o *orderedRows) invalidate(key []byte) {
	for _, f := range o.frames {
		f.cached = false
		for level := 1; level <= topLevel && f.long && o.totals.Len() > 0 && o.deleteRunsAt(f, level, key); {
			level++
		}
	}
}

// deleteRunsAt deletes the run that a key is in or starts, and the one that ends at it. It reports whether there was any.
func (o *orderedRows) deleteRunsAt(f *frame, level int, key []byte) (deleted bool) {
	for at := o.runKey(f, level, key); o.totals.Floor(at) && bytes.HasPrefix(o.totals.Key(), at[:len(at)-len(key)]); {
		end, _ := cutPart(o.totals.Value())
		if bytes.Compare(end, key) < 0 {
			break
		}
		startsHere := bytes.Equal(o.totals.Key(), at)
		if o.totals.Remove(); !startsHere {
			return true
		}
		deleted = true
	}
	return deleted
}

// deleteRunsBefore deletes a frame's runs that start before a bound.
func (o *orderedRows) deleteRunsBefore(f *frame, bound []byte) {
	for level := 1; level <= topLevel && f.long; level++ {
		end := o.runKey(f, level, bound)
		start := end[:len(end)-len(bound)]
		for o.totals.SeekTo(start); o.totals.Next() && bytes.Compare(o.totals.Key(), end) < 0; o.totals.SeekTo(start) {
			o.totals.Remove()
		}
	}
}

// trim deletes the rows before a bound between peer groups, and keeps their totals for the frames that have no start.
func (o *orderedRows) trim(floor []byte) {
	if !o.rows.First() || bytes.Compare(o.rows.Key(), floor) >= 0 {
		return
	}
	for _, f := range o.frames {
		if f.Start == nil {
			sum := o.total(f, nil, floor)
			o.entry = sum.append(varint.AppendSized(o.entry[:0], ""))
			o.totals.Put(o.runKey(f, 0, nil), o.entry)
		}
		o.deleteRunsBefore(f, floor)
		f.cached = false
	}
	count := 0
	for o.rows.SeekFirst(); o.rows.Next() && bytes.Compare(o.rows.Key(), floor) < 0; {
		count++
	}
	o.rows.Clear(count)
	o.floor = append(o.floor[:0], floor...)
}
