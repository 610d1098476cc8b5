package operator

import (
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// finalOver computes OVER for an input that ends. It only stores rows until then, and puts each out once, with
// its own time. So its work and its memory do not grow with a partition, as those of keeping results up to date can.
//
// A row's value is its arguments (a part), its time (8 bytes) and the columns that it passes on. partitionStore has
// each partition under its number (8 bytes). The state is temporary: no other operator ever carries on from it.
type finalOver struct {
	*orderedRows
	keys       keyBatch
	sortKeys   sortKeys
	columns    picker
	partitions *state.Store
	out        *output

	// done of the count partitions have been put out, and the next one's rows up to the bound next.
	count, done int64
	next        []byte
	// summed says that the totals of that partition's long runs of rows are stored.
	summed     bool
	key, value []byte
}

func newFinalOver(s *nodeScope, spec *pb.Over) (f *finalOver, err error) {
	f = &finalOver{
		keys: keysAt(spec.Partition), sortKeys: sortKeys{nodeScope: s, spec: spec}, columns: picker{positions: spec.Columns},
		partitions: s.store(partitionStore), out: s.output(),
	}
	s.pipeline.unfinished = append(s.pipeline.unfinished, func() bool { return s.pipeline.inputEnded && f.done < f.count })
	f.orderedRows, err = newOrderedRows(s, spec, f.out.batch)
	return f, err
}

func (f *finalOver) push(b *vector.Batch) {
	f.keys.load(b)
	f.arguments.load(b)
	f.columns.load(b)
	f.rows.Store().Prefetch(f.keys.keys)
	for at, row := range b.Sel {
		var ok bool
		if f.key, ok = f.sortKeys.append(f.key[:0], b, int(row)); !ok {
			continue
		}
		if !f.open(f.keys.keys[at]) {
			f.partitions.Put(appendInt64(f.value[:0], f.count), f.partition)
			f.count++
		}
		full := f.spec.Limit > 0 && f.rows.Len() >= f.spec.Limit
		if full && f.ranksTooLow(f.key) {
			continue
		}
		f.value = f.columns.encode(appendInt64(f.appendArguments(f.value[:0], int(row)), b.Meta[row].Time), int(row))
		if !f.fits(len(f.key)+len(f.value), &b.Meta[row]) {
			continue
		}
		if f.rows.Put(f.key, f.value); full && f.spec.LimitBy == pb.Ranking_RANKING_ROW_NUMBER && f.rows.Last() {
			f.rows.Remove()
		}
	}
}

// finish puts out one batch of rows for each Resume.
func (f *finalOver) finish(phase phase) {
	for left := vector.BatchRows; phase == resuming && left > 0 && f.done < f.count; {
		partition, _ := f.partitions.Get(appendInt64(f.value[:0], f.done))
		f.open(partition)
		if !f.summed && len(f.spec.Frames) > 0 && f.rows.Len() > vector.BatchRows {
			f.sumSome()
			break
		}
		for more := true; more && left > 0; left-- {
			if more = f.putNext(); !more {
				f.done, f.next, f.summed = f.done+1, f.next[:0], false
			}
		}
	}
	f.out.send()
}

// sumSome stores the totals of some more of a large partition. A frame that has all of it would otherwise read it into memory at once.
func (f *finalOver) sumSome() {
	f.key = f.rowBound(f.key[:0], f.next, vector.BatchRows)
	for _, frame := range f.frames[:len(f.spec.Frames)] {
		if frame.End == nil {
			f.total(frame, nil, f.key)
		}
	}
	if f.next = append(f.next[:0], f.key...); !f.seek(f.next) {
		f.next, f.summed = f.next[:0], true
	}
}

// putNext puts out the open partition's next row, and reports whether there was one within the limit.
func (f *finalOver) putNext() bool {
	if !f.seek(f.next) {
		return false
	}
	f.key = append(f.key[:0], f.rows.Key()...)
	_, stored := cutPart(f.rows.Value())
	f.value = append(f.value[:0], stored...)
	if f.counting != nil {
		if len(f.next) == 0 {
			f.ranks = ranks{rowNumber: 1, rank: 1, dense: 1, order: append(f.ranks.order[:0], orderOf(f.key)...)}
		} else {
			f.rank(f.key, true)
		}
		if f.spec.Limit > 0 && f.ranks.of(f.spec.LimitBy) > f.spec.Limit {
			return false
		}
	}
	row, columns := f.out.add(&vector.Meta{}, int64At(f.value), 0), f.out.batch.Columns
	f.out.decode(f.value[int64Bytes:], columns[:len(f.spec.Columns)], row)
	size, _ := f.results(f.key, columns[len(f.spec.Columns):], row)
	f.out.kept += size
	f.next = append(append(f.next[:0], f.key...), 0)
	return true
}
