// Package lambda holds the functions that take a lambda. Each runs the lambda's body over the
// elements of a whole batch at once.
package lambda

import (
	"errors"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

var (
	errDuplicateKey = errors.New("two entries of the new map have the same key")
	errNullValue    = errors.New("an entry of the new map has a NULL value")
)

// Functions returns the entries.
func Functions() []fn.Function {
	return fn.Category("Lambdas",
		fn.Function{
			Name:        "TRANSFORM",
			Description: "Applies a lambda to each element of an array, or one lambda each to make the keys and the values of a map. A repeated key or a NULL value in the new map is an error.",
			Overloads: []fn.Overload{
				fn.SigAt("(array ARRAY<T>, element (T) => U) ARRAY<U>", newTransform),
				fn.SigAt("(map MAP<K, V>, key (K, V) => T, value (K, V) => U) MAP<T, U>", newTransform),
			},
		},
		fn.Function{
			Name:        "FILTER",
			Description: "The elements of an array, or the entries of a map, for which the lambda is true. Keeping a NULL value of a map is an error.",
			Overloads: []fn.Overload{
				fn.SigAt("(array ARRAY<T>, keep (T) => BOOLEAN) ARRAY<T>", newFilter),
				fn.SigAt("(map MAP<K, V>, keep (K, V) => BOOLEAN) MAP<K, V>", newFilter),
			},
		},
		fn.Function{
			Name:        "REDUCE",
			Description: "Folds an array or a map into one value, starting from initial. A NULL collection gives initial, and a NULL initial gives NULL.",
			Overloads: []fn.Overload{
				fn.SigAt("(array ARRAY<T>, initial U, step (U, T) => U) U", newReduce).WithNulls(),
				fn.SigAt("(map MAP<K, V>, initial U, step (U, K, V) => U) U", newReduce).WithNulls(),
			},
		},
	)
}

// elements holds the members of the selected collections side by side, as a lambda's parameters.
type elements struct {
	columns []*vector.Vector
	rows    []int32 // the collection that each belongs to
	sources []int32
}

func newElements(site *fn.Site) *elements {
	return &elements{columns: vector.NewColumns(site.Args[0].Type.Children())}
}

func (e *elements) load(c *fn.Call) {
	e.rows, e.sources = e.rows[:0], e.sources[:0]
	for _, row := range c.Sel {
		span := c.Args[0].Spans[row]
		for i := span.Start; i < span.End; i++ {
			e.rows, e.sources = append(e.rows, row), append(e.sources, i)
		}
	}
	e.gather(c.Args[0])
}

func (e *elements) gather(collection *vector.Vector) {
	for i, column := range e.columns {
		column.Reset(len(e.sources))
		column.Gather(0, collection.Children[i], e.sources)
	}
}

func newTransform(site *fn.Site) (fn.Kernel, error) {
	e := newElements(site)
	var all []int32
	var key []byte
	return func(c *fn.Call) {
		e.load(c)
		all = vector.Sequence(all, len(e.rows))
		for i, child := range c.Out.Children {
			child.Gather(child.Grow(len(all)), c.Lambdas[i](e.columns, e.rows), all)
		}
		start := 0
		for _, row := range c.Sel {
			end := start + c.Args[0].Spans[row].Len()
			c.Out.SetSpan(int(row), start, end)
			if len(c.Out.Children) == 2 {
				seen := make(map[string]bool, end-start)
				for i := start; i < end; i++ {
					key = sqlvalue.AppendKey(key[:0], c.Out.Children[0], i)
					seen[string(key)] = true
				}
				if len(seen) < end-start {
					c.Fail(int(row), errDuplicateKey)
				}
				refuseNullValues(c, int(row))
			}
			start = end
		}
	}, nil
}

func refuseNullValues(c *fn.Call, row int) {
	span := c.Out.Spans[row]
	for i := span.Start; i < span.End; i++ {
		if c.Out.Children[1].IsNull(int(i)) {
			c.Fail(row, errNullValue)
			return
		}
	}
}

func newFilter(site *fn.Site) (fn.Kernel, error) {
	e := newElements(site)
	var kept []int32
	return func(c *fn.Call) {
		e.load(c)
		keep := c.Lambdas[0](e.columns, e.rows)
		kept = kept[:0]
		next := 0
		for _, row := range c.Sel {
			start := len(kept)
			for ; next < len(e.rows) && e.rows[next] == row; next++ {
				if keep.IsTrue(next) {
					kept = append(kept, e.sources[next])
				}
			}
			c.Out.SetSpan(int(row), start, len(kept))
		}
		for i, child := range c.Out.Children {
			child.Gather(child.Grow(len(kept)), c.Args[0].Children[i], kept)
		}
		if len(c.Out.Children) == 2 {
			for _, row := range c.Sel {
				refuseNullValues(c, int(row))
			}
		}
	}, nil
}

// newReduce folds all the rows in step: round n takes the nth element of each collection that has one.
func newReduce(site *fn.Site) (fn.Kernel, error) {
	e := newElements(site)
	// A round's result may be a view of its input, so the two take turns.
	state, spare := vector.New(site.Result), vector.New(site.Result)
	params := append([]*vector.Vector{nil}, e.columns...)
	var rows, order []int32
	var ordered []int32 // a map's entries, in the order in which they fold
	starts := vector.New(site.Args[0].Type)
	return func(c *fn.Call) {
		collection, previous := c.Args[0], c.Args[1]
		starts.Reset(c.Out.Len())
		rows, ordered = rows[:0], ordered[:0]
		for _, row := range c.Sel {
			switch i := int(row); {
			case previous.IsNull(i):
			case collection.IsNull(i):
				c.Out.Set(i, previous, i)
			default:
				order = foldOrder(order, collection, i)
				starts.SetSpan(i, len(ordered), len(ordered)+len(order))
				rows, ordered = append(rows, row), append(ordered, order...)
			}
		}
		for round := 0; len(rows) > 0; round++ {
			state, spare = spare, state
			state.Reset(0)
			e.rows, e.sources = e.rows[:0], e.sources[:0]
			for from, row := range rows {
				if round == 0 {
					from = int(row)
				}
				if span := starts.Spans[row]; round < span.Len() {
					state.Copy(state.Grow(1), previous, from)
					e.rows, e.sources = append(e.rows, row), append(e.sources, ordered[int(span.Start)+round])
				} else {
					c.Out.Copy(int(row), previous, from)
				}
			}
			e.gather(collection)
			params[0], rows = state, append(rows[:0], e.rows...)
			previous = c.Lambdas[0](params, rows)
		}
	}, nil
}

func foldOrder(order []int32, collection *vector.Vector, row int) []int32 {
	if len(collection.Children) == 2 {
		return sqlvalue.MapOrder(order, collection, row)
	}
	order = order[:0]
	for i := collection.Spans[row].Start; i < collection.Spans[row].End; i++ {
		order = append(order, i)
	}
	return order
}
