package aggregate

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// top is TOPK or TOPKDISTINCT. Its list gathers up to 2k rows and is then cut to the best k, which
// costs O(log k) a row. The note is the offset of the kth, which a new row must beat; or 0.
type top struct {
	noUndo
	listed
	k, columns int
	distinct   bool

	entry   []byte
	values  *vector.Vector // the sort values of entries
	pair    *vector.Vector // a new row's sort value and the kth's
	entries [][]byte
	order   []int
	best    list
}

func newTop(distinct bool) func(*fn.Site) (fn.Accumulator, error) {
	return func(site *fn.Site) (fn.Accumulator, error) {
		columns, sortType := len(site.Args)-1, site.Args[0].Type
		k, err := countSetting(site, columns)
		t := &top{k: k, columns: columns, distinct: distinct, values: vector.New(sortType), pair: vector.New(sortType)}
		if t.pair.Grow(2); site.Exact {
			// When one of the best leaves, any other row may be next.
			return &sorted{bag: bag{counted: true}, ranking: rankingBy(site, 0, true), replay: replayInto(site, t), leading: int64(k), distinct: distinct}, err
		}
		return t, err
	}
}

func topRowsType(site *fn.Site) (*types.Type, error) {
	fields := []types.Field{{Name: "sort_col", Type: site.Args[0].Type}}
	for i, arg := range site.Args[1 : len(site.Args)-1] {
		fields = append(fields, types.Field{Name: "col" + strconv.Itoa(i), Type: arg.Type})
	}
	return types.Array(types.Struct(fields...)), nil
}

func (t *top) Collection() fn.Collection {
	return fn.Collection{Keeps: fn.KeepsLargest, Limit: int64(t.k), Shown: fn.AllEntries, SortType: t.values.Type, Distinct: t.distinct}
}

func (t *top) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	if args[0].IsNull(row) {
		return dst
	}
	return rowcodec.Append(dst, args[:t.columns], row)
}

func (t *top) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if t.entry = t.AppendEntry(t.entry[:0], args, row); len(t.entry) == 0 {
		return state, nil
	}
	return t.add(state, t.entry)
}

func (t *top) add(l list, entry []byte) (list, error) {
	if l.len() >= 2*t.k || l.len() > t.k && !l.hasRoom(entry) {
		if err := t.choose(l); err != nil {
			return l, err
		}
		l = append(l[:0], t.best...)
	}
	if offset := field(l, listNote); offset > 0 {
		kth, _ := entryAt(l, offset)
		_, newErr := rowcodec.DecodeValue(entry, t.pair, 0)
		_, kthErr := rowcodec.DecodeValue(kth, t.pair, 1)
		if err := cmp.Or(newErr, kthErr); err != nil || sqlvalue.Compare(t.pair, 0, t.pair, 1) <= 0 {
			return l, err
		}
	}
	if !l.hasRoom(entry) {
		return l, errStateFull
	}
	return l.push(entry), nil
}

// choose sets t.best to the best k entries of l, in descending order.
func (t *top) choose(l list) error {
	t.values.Reset(l.len())
	t.entries, t.order, t.best = t.entries[:0], t.order[:0], t.best[:0]
	for i, entry := range l.entries() {
		if _, err := rowcodec.DecodeValue(entry, t.values, i); err != nil {
			return err
		}
		t.entries, t.order = append(t.entries, entry), append(t.order, i)
	}
	descending := func(i, j int) int { return sqlvalue.Compare(t.values, j, t.values, i) }
	slices.SortFunc(t.order, func(i, j int) int { return cmp.Or(descending(i, j), i-j) })
	if t.distinct {
		t.order = slices.CompactFunc(t.order, func(i, j int) bool { return descending(i, j) == 0 })
	}
	for _, i := range t.order {
		offset := max(len(t.best), listHeaderBytes)
		if t.best = t.best.push(t.entries[i]); t.best.len() == t.k {
			setField(t.best, listNote, offset)
			break
		}
	}
	return nil
}

func (t *top) Merge(state, later []byte) ([]byte, error) {
	return addAll(state, list(later).entries(), t.add)
}

func (t *top) Result(state []byte, out *vector.Vector, row int) error {
	if err := t.choose(state); err != nil {
		return nullIf(err, out, row)
	}
	if t.columns == 1 {
		return t.best.setArray(0, out, row)
	}
	first, rows := out.SetElements(row, t.best.len()), out.Children[0]
	for i, entry := range t.best.entries() {
		if err := decodeCopy(entry, out, rows.Children, first+i); err != nil {
			return nullIf(err, out, row)
		}
		rows.SetValid(first + i)
	}
	return nil
}
