package operator

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// In a table, the value of a row of orderedRows is
//
//	its arguments (a part), the columns that it passes on (a part), uvarint(place), uvarint(rank), its results
//
// The place is 0 for a row past the limit, which has nothing after that. For any other it is the row number if that
// is in the key, and else 1. The rank is the one that the limit is on, or 0: it shows that a row has moved, also if no
// result does. A row that has yet to be refreshed ends after the parts. No committed row is like that.
type overRow struct {
	columns, results []byte
	place            int64
	// identity is set once the row is listed as gone or come.
	identity []byte
}

// overRowAt also returns what follows the parts, which is empty if the row has yet to be refreshed.
func overRowAt(value []byte) (row overRow, outcome []byte) {
	_, rest := cutPart(value)
	row.columns, outcome = cutPart(rest)
	place, width := binary.Uvarint(outcome)
	_, rankWidth := binary.Uvarint(outcome[width:])
	row.place, row.results = int64(place), outcome[width+rankWidth:]
	return row, outcome
}

var pastLimit = []byte{0}

// change is a row that has come, gone or been replaced.
type change struct {
	// old is the value that the key had, which is empty if it had none.
	key, old []byte
	// alone is set if the row kept its place and its arguments, so that no other row's results depend on the change.
	alone bool
	// previous is the index of the partition's change before this one, or -1.
	previous int
}

// reach says which rows on one side of a change may have other results for it.
type reach struct {
	// Those within this many rows may, and with byValue those within this much of its value.
	rows, value int64
	byValue     bool
	// open says that all on that side may. If it is decisive, then past one that keeps its results the rest do too.
	open, decisive bool
}

// add takes a frame whose bound towards the change is unset if open. sign is that of the offsets in that direction.
func (r *reach) add(f *frame, open bool, sign int64) {
	if distance := max(sign*f.GetStart(), sign*f.GetEnd()); f.ByValue {
		r.value, r.byValue = max(r.value, distance), true
	} else {
		r.rows = max(r.rows, distance)
	}
	if whole := f.Start == nil && f.End == nil; open {
		r.open, r.decisive = true, r.decisive && (f.Decisive || whole)
	}
}

// refresher recomputes the rows around a partition's changes, as far as those reach, and puts out the ones that differ.
type refresher struct {
	*orderedRows
	before, after reach
	out           *output
	// computed is a batch in the layout of the output, whose one row takes the results.
	computed *vector.Batch
	// firstResult is the index of the first column that is a result.
	firstResult int

	// done is the bound before which all rows are up to date. limitReached says that the rows from there on are past the limit.
	done         []byte
	limitReached bool
	// gone and come have the rows that were put out and no longer hold, and those that now do.
	gone, come []overRow
	copies     vector.Arena

	current, next, bound, updated []byte
}

func newRefresher(s *nodeScope, spec *pb.Over) (*refresher, error) {
	r := &refresher{out: s.output(), computed: vector.NewBatch(s.columns), firstResult: len(spec.Columns)}
	if r.computed.Reset(1); spec.RowId {
		r.firstResult++
	}
	var err error
	if r.orderedRows, err = newOrderedRows(s, spec, r.computed); err != nil {
		return r, err
	}
	r.before.decisive, r.after.decisive = true, true
	for _, f := range r.frames {
		r.before.add(f, f.End == nil, 1)
		r.after.add(f, f.Start == nil, -1)
	}
	return r, nil
}

// refresh takes all the changes that the open partition has had since it was last refreshed, and reorders them.
func (r *refresher) refresh(changes []change) {
	for _, c := range changes {
		if old, _ := overRowAt(c.old); old.place > 0 {
			old.identity = identityOf(c.key)
			r.gone = append(r.gone, old)
		}
	}
	reaching := 0
	for i, c := range changes {
		if !c.alone {
			changes[i], changes[reaching] = changes[reaching], c
			reaching++
		}
	}
	slices.SortFunc(changes[:reaching], func(a, b change) int { return bytes.Compare(a.key, b.key) })
	r.done, r.limitReached = r.done[:0], false
	for rest := changes[:reaching]; len(rest) > 0; {
		rest = r.walk(rest)
	}
	for _, c := range changes[reaching:] {
		if value, ok := r.rows.Get(c.key); ok {
			if _, outcome := overRowAt(value); len(outcome) == 0 {
				r.limitReached = r.followsLimit(c.key)
				r.update(c.key, false)
			}
		}
	}
	r.putDifferences()
}

// followsLimit reports whether the row before a bound, which must be up to date, is past the limit.
func (r *refresher) followsLimit(bound []byte) bool {
	if r.spec.Limit == 0 || r.keepsOnlyBest() {
		return false
	}
	if r.rows.SeekTo(bound); !r.rows.Prev() {
		return false
	}
	_, outcome := overRowAt(r.rows.Value())
	return bytes.Equal(outcome, pastLimit)
}

// startBefore sets next to the bound from which rows may have other results for a change.
func (r *refresher) startBefore(key []byte) {
	if r.next = r.rowBound(r.next[:0], key, -r.before.rows); r.before.byValue {
		if r.bound = valueBound(r.bound[:0], key, -r.before.value, false); bytes.Compare(r.bound, r.next) < 0 {
			r.next, r.bound = r.bound, r.next
		}
	}
	if r.before.open {
		r.current = r.rowBound(r.current[:0], r.next, -1)
		if testable := len(r.current) > 0 && bytes.Compare(r.current, r.done) >= 0; !testable || !r.before.decisive || r.update(r.current, false) {
			r.next = r.next[:0]
		}
	}
	if bytes.Compare(r.next, r.done) < 0 {
		r.next = append(r.next[:0], r.done...)
	}
}

// walk updates the rows that the first of some sorted changes reaches, and so on for each that it meets. It returns the others.
func (r *refresher) walk(changes []change) []change {
	r.startBefore(changes[0].key)
	r.limitReached = r.limitReached || r.followsLimit(r.next)
	var passed []byte // the key of the last change that has been met
	var rowsLeft int64
	for follows := false; r.seek(r.next); {
		r.current = append(r.current[:0], r.rows.Key()...)
		key := r.current
		for ; len(changes) > 0 && bytes.Compare(changes[0].key, key) <= 0; changes = changes[1:] {
			passed, rowsLeft = changes[0].key, r.after.rows
		}
		near := passed == nil || bytes.Equal(passed, key)
		if !near {
			near, rowsLeft = rowsLeft > 0 || r.nearInValue(passed, key), rowsLeft-1
		}
		if !near && !r.after.open {
			r.done = append(r.done[:0], key...)
			return changes
		}
		changed := r.update(key, follows)
		if r.next, follows = append(append(r.next[:0], key...), 0), true; near || changed || !r.after.decisive {
			continue
		}
		// A peer of the change keeps its rank, though the rows after the peers do not.
		if isPeer := r.byPeers && !r.limitReached && bytes.Equal(orderOf(key), orderOf(passed)); isPeer {
			if len(r.spec.Frames) > 0 {
				continue
			}
			if len(changes) == 0 || !bytes.Equal(orderOf(key), orderOf(changes[0].key)) {
				r.next, follows = valueBound(r.next[:0], key, 0, true), false
				continue
			}
		}
		r.done = append(r.done[:0], r.next...)
		return changes
	}
	return nil
}

// nearInValue reports whether a frame of the row of a key may start at or before an earlier change.
func (r *refresher) nearInValue(change, key []byte) bool {
	if !r.after.byValue {
		return false
	}
	r.bound = valueBound(r.bound[:0], change, r.after.value, true)
	return bytes.Compare(key, r.bound) < 0
}

// update computes a row's results, and reports whether they differ from the stored ones. follows is as for rank.
func (r *refresher) update(key []byte, follows bool) (changed bool) {
	if r.counting != nil && !r.limitReached {
		r.rank(key, follows)
		r.limitReached = r.spec.Limit > 0 && r.ranks.of(r.spec.LimitBy) > r.spec.Limit
	}
	results := r.computed.Columns[r.firstResult:]
	if !r.limitReached {
		for _, column := range results {
			column.Reset(1)
		}
		r.results(key, results, 0)
	}
	value, _ := r.rows.Get(key)
	old, outcome := overRowAt(value)
	r.updated = append(r.updated[:0], value[:len(value)-len(outcome)]...)
	if r.limitReached {
		r.updated = append(r.updated, pastLimit...)
	} else {
		r.updated = rowcodec.Append(r.appendPlace(r.updated), results, 0)
	}
	if bytes.Equal(r.updated, value) {
		return false
	}
	if old.place > 0 {
		r.gone = append(r.gone, r.copyOf(key, value))
	}
	if !r.limitReached {
		r.come = append(r.come, r.copyOf(key, r.updated))
	}
	if r.limitReached && r.keepsOnlyBest() {
		r.rows.Remove()
		r.invalidate(key)
	} else {
		r.rows.PutHere(key, r.updated)
	}
	return true
}

// appendPlace appends the place and the rank of the row that was last ranked.
func (r *refresher) appendPlace(dst []byte) []byte {
	place, rank := int64(1), int64(0)
	if r.spec.ByPosition {
		place = r.ranks.rowNumber
	}
	if r.spec.Limit > 0 {
		rank = r.ranks.of(r.spec.LimitBy)
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(place)), uint64(rank))
}

func (r *refresher) copyOf(key, value []byte) overRow {
	row, _ := overRowAt(r.copies.Copy(value))
	if !r.spec.ByPosition {
		row.identity = r.copies.Copy(identityOf(key))
	}
	return row
}

// compareKeys orders rows by their keys in the output.
func (r *refresher) compareKeys(a, b overRow) int {
	if r.spec.ByPosition {
		return cmp.Compare(a.place, b.place)
	}
	return bytes.Compare(a.identity, b.identity)
}

// putDifferences puts out a change for each key in gone or come.
func (r *refresher) putDifferences() {
	slices.SortFunc(r.gone, r.compareKeys)
	slices.SortFunc(r.come, r.compareKeys)
	for gone, come := r.gone, r.come; len(gone)+len(come) > 0; {
		switch {
		case len(gone) == 0 || len(come) > 0 && r.compareKeys(come[0], gone[0]) < 0:
			r.putRow(come[0], 0)
			come = come[1:]
		case len(come) == 0 || r.compareKeys(gone[0], come[0]) < 0:
			r.putRow(gone[0], vector.Retract)
			r.putRow(gone[0], vector.Delete)
			gone = gone[1:]
		default:
			if !bytes.Equal(gone[0].columns, come[0].columns) || !bytes.Equal(gone[0].results, come[0].results) {
				r.putRow(gone[0], vector.Retract)
				r.putRow(come[0], 0)
			}
			gone, come = gone[1:], come[1:]
		}
	}
	r.gone, r.come = emptied(r.gone), emptied(r.come)
	r.copies.Reset()
}

func (r *refresher) putRow(row overRow, flags vector.Flags) {
	if flags == vector.Retract && !r.retracts() {
		return
	}
	at, columns := r.out.add(&r.cause, r.cause.Time, flags), r.out.batch.Columns
	r.out.decode(row.columns, columns[:r.firstResult], at)
	r.out.decode(row.results, columns[r.firstResult:], at)
}
