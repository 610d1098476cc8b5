package batch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// A join stores each row of its build input under the join key and then its number among that key's rows (4 bytes):
//
//	1 if it has matched or else 0, how many rows the key has (4 bytes, only in row 0), its time (8 bytes), its columns
const (
	numberBytes = 4

	matchedAt = 0
	countAt   = 1
	timeAt    = countAt + numberBytes
	columnsAt = timeAt + 8
)

const (
	// fetchedRows is how many rows of one key are read from the disk at once.
	fetchedRows = 256
	// earlyPairs is how many pairs of a row that needs only one match are tried before a whole batch of them is.
	earlyPairs = 32
)

// joinSide is one input of a join.
type joinSide struct {
	step       uint32
	keys, kept []int32
	// preserved says that its unmatched rows are in the output, and out has its columns there.
	preserved bool
	out       []*vector.Vector
	// later, unless nil, takes the rows of the keys for which the store has no room.
	later *spill
}

// hashJoin runs a pb.HashJoin.
type hashJoin struct {
	*store
	run          *run
	spec         *pb.HashJoin
	rows         *state.Store
	build, probe joinSide
	condition    *expr.Program // nil if there is none
	lookup       *lookupKeys   // nil unless the probe input can be looked up
	emit         emitter

	// out has the pairs that are yet to be tried, and pairs says where each is from.
	out   *rowBuffer
	pairs []pair
	// heads has the key of row 0 for each selected row of the input's batch, or nil if the join key has a NULL.
	heads   [][]byte
	matched []bool
	tried   []int32
	arena   vector.Arena
	// empty says that the build input has had no row with a key.
	empty      bool
	key, value []byte
	fetched    [][]byte
}

// pair is a place in the probe batch's Sel, and the number of a stored row.
type pair struct {
	at     int
	number uint32
}

// padding is the number of a pair that stands for a probe row by itself, in case it finds no match.
const padding = math.MaxUint32

func (r *run) join(index uint32, spec *pb.HashJoin, emit emitter) error {
	j, err := r.newHashJoin(index, spec, emit)
	if err != nil {
		return err
	}
	build, probe := r.newSpill(j.build.step), r.newSpill(j.probe.step)
	defer build.close()
	defer probe.close()
	if !spec.KeepsOrder {
		j.build.later, j.probe.later = build, probe
	}
	if err := j.round(index, func() error { return r.rows(j.build.step, j.insert) }, j.readProbe); err != nil {
		return err
	}
	j.build.later, j.probe.later, j.lookup = nil, nil, nil
	for bucket := range buckets {
		if build.has(bucket) {
			err = j.round(index, func() error { return build.read(bucket, j.insert) }, func() error { return probe.read(bucket, j.match) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// round joins some of the rows, with a store of their own.
func (j *hashJoin) round(index uint32, build, probe func() error) (err error) {
	if j.store, err = j.run.openStore(index); err != nil {
		return err
	}
	j.rows = j.Store(state.OwnStore)
	if err = build(); err == nil {
		err = probe()
	}
	if err == nil && j.build.preserved {
		err = j.padUnmatched()
	}
	return cmp.Or(err, j.drop())
}

// readProbe reads no more of the probe input than can be in the output.
func (j *hashJoin) readProbe() error {
	switch keys, known := j.lookup.all(); {
	case (j.empty || known && len(keys) == 0) && !j.probe.preserved:
		return nil
	case known:
		return j.run.readStored(&pb.StoredRequest{Step: j.probe.step, Keys: keys}, j.run.untilCancelled(j.match))
	}
	return j.run.rows(j.probe.step, j.match)
}

func (r *run) newHashJoin(index uint32, spec *pb.HashJoin, emit emitter) (j *hashJoin, err error) {
	step, join := r.steps[index], spec.Join
	j = &hashJoin{run: r, spec: spec, emit: emit, out: newRowBuffer(step), empty: true}
	full, leftColumns := join.Kind == pb.JoinKind_JOIN_KIND_FULL, len(join.LeftColumns)
	sides := [2]joinSide{
		{step.Inputs[0], join.LeftKeys, join.LeftColumns, full || join.Kind == pb.JoinKind_JOIN_KIND_LEFT, j.out.Columns[:leftColumns], nil},
		{step.Inputs[1], join.RightKeys, join.RightColumns, full || join.Kind == pb.JoinKind_JOIN_KIND_RIGHT, j.out.Columns[leftColumns:], nil},
	}
	j.build, j.probe = sides[spec.Build], sides[1-spec.Build]
	if len(spec.Lookup) > 0 {
		j.lookup = newLookupKeys(spec.Lookup, r.steps[j.probe.step].GetStored())
	}
	if join.Condition != nil {
		if j.condition, err = expr.Compile(join.Condition, r.query.Plan.Settings.GetExpressions()); err != nil {
			return nil, err
		}
	}
	return j, nil
}

// load fills heads, and returns the batch's key columns.
func (j *hashJoin) load(side *joinSide, b *vector.Batch) []*vector.Vector {
	keys := vector.Pick(b.Columns, side.keys)
	j.heads, j.fetched = j.heads[:0], j.fetched[:0]
	j.arena.Reset()
	for _, row := range b.Sel {
		var head []byte
		if !slices.ContainsFunc(keys, func(v *vector.Vector) bool { return v.IsNull(int(row)) }) {
			j.key = binary.BigEndian.AppendUint32(rowcodec.Append(j.key[:0], keys, int(row)), 0)
			head = j.arena.Copy(j.key)
			j.fetched = append(j.fetched, head)
		}
		j.heads = append(j.heads, head)
	}
	j.rows.Prefetch(j.fetched)
	return keys
}

// numbered returns the key of one of the rows that share a head. It lasts until the next call.
func (j *hashJoin) numbered(head []byte, number uint32) []byte {
	j.key = binary.BigEndian.AppendUint32(append(j.key[:0], head[:len(head)-numberBytes]...), number)
	return j.key
}

// insert stores rows of the build input.
func (j *hashJoin) insert(b *vector.Batch) error {
	keys, kept := j.load(&j.build, b), vector.Pick(b.Columns, j.build.kept)
	for at, row := range b.Sel {
		if j.heads[at] == nil {
			if j.build.preserved {
				j.add(&j.build, b, row)
			}
			continue
		}
		j.empty = false
		if j.build.later != nil && j.full() && !j.stored(j.heads[at]) {
			j.lookup.add(keys, int(row))
			if err := j.build.later.add(hashOf(j.heads[at]), b, row); err != nil {
				return err
			}
			continue
		}
		var header [columnsAt]byte
		binary.BigEndian.PutUint32(header[countAt:], 1)
		binary.BigEndian.PutUint64(header[timeAt:], uint64(b.Meta[row].Time))
		j.value = rowcodec.Append(append(j.value[:0], header[:]...), kept, int(row))
		head, exists := j.rows.Edit(j.heads[at])
		if !exists {
			head.Set(j.value)
			j.lookup.add(keys, int(row))
			continue
		}
		if j.probesOnce() && j.condition == nil {
			continue // The first row of a key decides.
		}
		count := binary.BigEndian.Uint32(head.Value()[countAt:])
		binary.BigEndian.PutUint32(head.Value()[countAt:], count+1)
		j.rows.Put(j.numbered(j.heads[at], count), j.value)
	}
	return j.send()
}

// probesOnce and buildsOnce say which input's rows have only their first match in the output, if any do.
func (j *hashJoin) probesOnce() bool { return j.spec.FirstMatch && j.spec.Build == 1 }
func (j *hashJoin) buildsOnce() bool { return j.spec.FirstMatch && j.spec.Build == 0 }

func (j *hashJoin) stored(head []byte) bool {
	_, found := j.rows.Get(head)
	return found
}

// add starts an output row with the columns of an input's row.
func (j *hashJoin) add(side *joinSide, b *vector.Batch, row int32) int {
	added := j.out.Append(b.Meta[row])
	for i, column := range side.kept {
		side.out[i].Set(added, b.Columns[column], int(row))
	}
	return added
}

// match joins rows of the probe input.
func (j *hashJoin) match(b *vector.Batch) error {
	j.load(&j.probe, b)
	j.matched = append(j.matched[:0], make([]bool, len(b.Sel))...)
	for at, head := range j.heads {
		if head != nil && j.filled && j.build.later != nil && !j.stored(head) {
			if hash := hashOf(head); j.build.later.has(int(hash % buckets)) {
				if err := j.probe.later.add(hash, b, b.Sel[at]); err != nil {
					return err
				}
				continue
			}
		}
		if err := j.pairUp(b, at, head); err != nil {
			return err
		}
		if j.out.full() {
			if err := j.sendPairs(); err != nil {
				return err
			}
		}
		if j.probe.preserved && !j.matched[at] {
			j.add(&j.probe, b, b.Sel[at])
			j.pairs = append(j.pairs, pair{at, padding})
		}
	}
	return j.sendPairs()
}

// pairUp pairs one row with each stored row of its key.
func (j *hashJoin) pairUp(b *vector.Batch, at int, head []byte) error {
	if head == nil {
		return nil
	}
	stored, found := j.rows.Get(head)
	if !found {
		return nil
	}
	row, count := b.Sel[at], binary.BigEndian.Uint32(stored[countAt:])
	if j.buildsOnce() && j.condition == nil && stored[matchedAt] != 0 {
		return nil // All rows of the key have matched together.
	}
	for number := range count {
		fetches := number%fetchedRows == 1 && !j.rows.InMemory()
		// Sending lets a long run of rows that give nothing leave the cache, and finds an early match.
		if fetches || j.probesOnce() && number == earlyPairs {
			if err := j.sendPairs(); err != nil {
				return err
			}
		}
		if j.probesOnce() && j.matched[at] {
			break
		}
		if fetches {
			j.fetch(head, number, min(number+fetchedRows, count))
		}
		if number > 0 {
			if stored, found = j.rows.Get(j.numbered(head, number)); !found {
				return j.Err()
			}
		}
		time := int64(binary.BigEndian.Uint64(stored[timeAt:]))
		if !j.near(b.Meta[row].Time, time) || j.buildsOnce() && stored[matchedAt] != 0 {
			continue
		}
		added := j.add(&j.probe, b, row)
		j.out.Meta[added].Time = j.joinedTime(b.Meta[row].Time, time)
		j.pairs, j.matched[at] = append(j.pairs, pair{at, number}), j.matched[at] || j.condition == nil && !j.probesOnce()
		err := j.out.decode(stored[columnsAt:], j.build.out, added)
		if err == nil && j.out.full() {
			err = j.sendPairs()
		}
		if err != nil {
			return err
		}
	}
	return j.run.ctx.Err()
}

// joinedTime gives a pair the later of its times. A row that is only tested for a match keeps its own.
func (j *hashJoin) joinedTime(probe, stored int64) int64 {
	switch {
	case j.probesOnce():
		return probe
	case j.buildsOnce():
		return stored
	}
	return max(probe, stored)
}

func (j *hashJoin) fetch(head []byte, first, end uint32) {
	j.fetched, j.value = j.fetched[:0], slices.Grow(j.value[:0], fetchedRows*len(head))
	for number := first; number < end; number++ {
		j.value = append(j.value, j.numbered(head, number)...)
		j.fetched = append(j.fetched, j.value[len(j.value)-len(head):])
	}
	j.rows.Prefetch(j.fetched)
}

// near applies WITHIN.
func (j *hashJoin) near(probeTime, storedTime int64) bool {
	within, rightAhead := j.spec.Within, storedTime-probeTime
	if j.spec.Build == 0 {
		rightAhead = -rightAhead
	}
	return within == nil || -within.BeforeMs <= rightAhead && rightAhead <= within.AfterMs
}

// sendPairs sends the pairs that meet the condition and the probe rows that have none, in the order of the probe input.
func (j *hashJoin) sendPairs() error {
	out := j.out
	var holds *vector.Vector
	if j.condition != nil {
		j.tried = slices.DeleteFunc(append(j.tried[:0], out.Sel...), func(row int32) bool { return j.pairs[row].number == padding })
		var fatal error
		holds = j.condition.Eval(out.Columns, out.Len(), j.tried, func(row int, err error) {
			if j.run.cfg.Report(rowerror.Expression, out.Meta[row], err); errors.Is(err, function.ErrFatal) {
				fatal = err
			}
		})
		if fatal != nil {
			return fatal
		}
	}
	out.Sel = out.Sel[:0]
	for row, p := range j.pairs {
		switch {
		case p.number == padding && !j.matched[p.at]:
		case p.number != padding && (holds == nil || holds.IsTrue(row)) && j.noteMatch(p):
		default:
			continue
		}
		out.Sel = append(out.Sel, int32(row))
	}
	j.pairs = j.pairs[:0]
	return j.send()
}

// noteMatch reports whether a pair that has matched belongs in the output.
func (j *hashJoin) noteMatch(p pair) bool {
	probeMatched := j.matched[p.at]
	if j.matched[p.at] = true; !j.build.preserved && !j.buildsOnce() {
		return !probeMatched || !j.probesOnce()
	}
	key := j.numbered(j.heads[p.at], p.number)
	if stored, found := j.rows.Get(key); !found || stored[matchedAt] != 0 {
		return !j.buildsOnce()
	}
	slot, _ := j.rows.Edit(key)
	slot.Value()[matchedAt] = 1
	return true
}

// send empties the output. No stored value that was read lasts past it.
func (j *hashJoin) send() error {
	if j.needsCommit() {
		if err := j.commit(); err != nil {
			return err
		}
	}
	if err := j.run.trim(); err != nil {
		return err
	}
	return j.out.send(j.emit)
}

// padUnmatched sends the stored rows that nothing has matched.
func (j *hashJoin) padUnmatched() (err error) {
	if err := j.finish(); err != nil {
		return err
	}
	scanned := j.rows.EachCommitted(func(_, stored []byte) bool {
		if stored[matchedAt] == 0 {
			added := j.out.Append(vector.Meta{Time: int64(binary.BigEndian.Uint64(stored[timeAt:]))})
			if err = j.out.decode(stored[columnsAt:], j.build.out, added); err == nil && j.out.full() {
				err = j.out.send(j.emit)
			}
		}
		return err == nil
	})
	if err := cmp.Or(err, scanned); err != nil {
		return err
	}
	return j.out.send(j.emit)
}
