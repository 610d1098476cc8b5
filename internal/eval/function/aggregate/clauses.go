package aggregate

import (
	"iter"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// New prepares a call with its DISTINCT, ORDER BY and FILTER. The site has only the function's own arguments.
func New(site *fn.Site, call *pb.AggregateCall) (fn.Accumulator, error) {
	a, err := site.Accumulator()
	if err != nil {
		return nil, err
	}
	switch s, isSorted := a.(*sorted); {
	case len(call.Order) > 0:
		order := ranking{tuple: tupleOf(site), first: len(site.Args), order: call.Order}
		a = &sorted{bag: bag{counted: true}, ranking: order, replay: replayInto(site, a), distinct: call.Distinct}
	case isSorted:
		s.distinct = s.distinct || call.Distinct
	case call.Distinct:
		a = &unique{bag: bag{counted: site.Exact}, replay: replayInto(site, a)}
	}
	if call.Filtered {
		a = filtered{a}
	}
	return a, nil
}

// filtered takes the rows whose last argument is true.
type filtered struct{ fn.Accumulator }

func (f filtered) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if last := len(args) - 1; args[last].IsTrue(row) {
		return f.Accumulator.Add(state, args[:last], row)
	}
	return state, nil
}

func (f filtered) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if last := len(args) - 1; args[last].IsTrue(row) {
		return f.Accumulator.Remove(state, args[:last], row)
	}
	return state, nil
}

// tuple encodes a row's arguments, so that equal ones have equal bytes. It leaves out the constants after the first.
type tuple struct {
	varying []int
	// args has one row, which decode fills. decoded are its columns at varying.
	args, decoded []*vector.Vector
}

func tupleOf(site *fn.Site) (t tuple) {
	for i, arg := range site.Args {
		column := arg.Constant
		if column == nil || i == 0 {
			column = vector.New(arg.Type)
			t.varying, t.decoded = append(t.varying, i), append(t.decoded, column)
		}
		t.args = append(t.args, column)
	}
	return t
}

func (t *tuple) append(dst []byte, args []*vector.Vector, row int) []byte {
	for _, i := range t.varying {
		dst = sqlvalue.AppendKey(dst, args[i], row)
	}
	return dst
}

func (t *tuple) decode(encoded []byte) error {
	for _, column := range t.decoded {
		column.Reset(1)
	}
	_, err := rowcodec.Decode(encoded, t.decoded, 0)
	return err
}

// replay gives stored tuples to the function's own accumulator.
type replay struct {
	inner        fn.Accumulator
	tuple        tuple
	state, entry []byte
}

func replayInto(site *fn.Site, inner fn.Accumulator) replay {
	return replay{inner: inner, tuple: tupleOf(site)}
}

// started returns the inner accumulator's initial state in place of an empty one.
func (r *replay) started(state []byte) []byte {
	if size := r.inner.Size(); len(state) < size {
		return append(state, make([]byte, size)...)
	}
	return state
}

func (r *replay) take(state, encoded []byte, undo bool) ([]byte, error) {
	if err := r.tuple.decode(encoded); err != nil {
		return state, err
	}
	if undo {
		return r.inner.Remove(r.started(state), r.tuple.args, 0)
	}
	return r.inner.Add(r.started(state), r.tuple.args, 0)
}

// added sets the result for the tuples, taken one by one.
func (r *replay) added(tuples iter.Seq[[]byte], out *vector.Vector, row int) (err error) {
	r.state = r.started(r.state[:0])
	for encoded := range tuples {
		if r.state, err = r.take(r.state, encoded, false); err != nil {
			return nullIf(err, out, row)
		}
	}
	return r.inner.Result(r.state, out, row)
}

// listed is added for tuples that the result shows all of. They may be more than a state can hold.
func (r *replay) listed(tuples iter.Seq[[]byte], out *vector.Vector, row int) (err error) {
	inner, ok := r.inner.(fn.Collector)
	if !ok {
		return r.added(tuples, out, row)
	}
	r.state = inner.Pack(r.state, func(yield func([]byte, int64) bool) {
		for encoded := range tuples {
			if err = r.tuple.decode(encoded); err != nil {
				return
			}
			if r.entry = inner.AppendEntry(r.entry[:0], r.tuple.args, 0); len(r.entry) > 0 && !yield(r.entry, 1) {
				return
			}
		}
	})
	if err != nil {
		return nullIf(err, out, row)
	}
	return inner.Result(r.state, out, row)
}

// unique applies DISTINCT to any function. Its state is a bag of tuples, and its summary the state of that function.
type unique struct {
	bag
	replay replay
}

// listsAll reports whether the function's own state would repeat every tuple.
func (u *unique) listsAll() bool {
	inner, ok := u.replay.inner.(fn.Collector)
	return ok && (inner.Collection().Limit == 0 || inner.Collection().Keeps == fn.KeepsDistinct)
}

func (u *unique) Collection() fn.Collection {
	if u.listsAll() {
		return u.collection(fn.AllEntries)
	}
	return u.collection(fn.Folded)
}

func (u *unique) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	return u.replay.tuple.append(dst, args, row)
}

func (u *unique) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	u.key = u.AppendEntry(u.key[:0], args, row)
	return u.add(state, u.key, 1)
}

func (u *unique) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	u.key = u.AppendEntry(u.key[:0], args, row)
	return u.remove(state, u.key)
}

func (u *unique) Result(state []byte, out *vector.Vector, row int) error {
	tuples := func(yield func([]byte) bool) {
		for encoded := range u.Entries(state) {
			if !yield(encoded) {
				return
			}
		}
	}
	if u.listsAll() {
		return u.replay.listed(tuples, out, row)
	}
	return u.replay.added(tuples, out, row)
}

func (u *unique) Fold(summary, entry []byte, undo bool) ([]byte, error) {
	return u.replay.take(summary, entry, undo)
}

func (u *unique) FoldedResult(summary []byte, out *vector.Vector, row int) error {
	return u.replay.inner.Result(summary, out, row)
}
