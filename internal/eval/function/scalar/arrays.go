package scalar

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

func arrayFunctions() []fn.Function {
	const twoArrays = "(first ARRAY<T>, second ARRAY<T>) ARRAY<T>"
	return []fn.Function{
		entry("ARRAY_LENGTH", "The number of elements.", fn.Sig("(array ARRAY<T>) INT", func(c *fn.Call) {
			for _, row := range c.Sel {
				c.Out.SetInt(int(row), int64(c.Args[0].Spans[row].Len()))
			}
		})),
		entry("ARRAY_CONTAINS", "Whether an element equals the value. NULL finds a NULL element, and a NULL array holds nothing.",
			fn.Sig("(array ARRAY<T>, value T) BOOLEAN", fn.Rows(arrayContains)).WithNulls()),
		entry("ARRAY_CONCAT", "The elements of one array and then those of the other. It is NULL only if both are.",
			fn.Sig(twoArrays, fn.Rows(arrayConcat)).WithNulls()),
		entry("ARRAY_DISTINCT", "The elements without repeats, in the order in which they first appear.",
			withScratch("(array ARRAY<T>) ARRAY<T>", arrayUnion)),
		entry("ARRAY_UNION", "The elements that are in either array, without repeats.", withScratch(twoArrays, arrayUnion)),
		entry("ARRAY_INTERSECT", "The elements of the first array that the second has too, without repeats.", withScratch(twoArrays, sift(true))),
		entry("ARRAY_EXCEPT", "The elements of the first array that the second lacks, without repeats.", withScratch(twoArrays, sift(false))),
		entry("ARRAY_REMOVE", "The array without the elements that equal the value. NULL removes the NULL elements.",
			fn.Sig("(array ARRAY<T>, value T) ARRAY<T>", fn.Rows(arrayRemove)).WithNulls()),
		entry("ARRAY_MAX", "The largest element that is not NULL.", extremeElement(1)),
		entry("ARRAY_MIN", "The smallest element that is not NULL.", extremeElement(-1)),
		entry("ARRAY_SORT", "The elements in order, with NULLs last. The direction is 'ASC' (the default), 'ASCENDING', 'DESC' or 'DESCENDING'; "+
			"any other gives NULL.",
			perSite("(array ARRAY<T>, direction STRING?) ARRAY<T>", arraySort).Typed(needsOrder)),
		entry("ARRAY_JOIN", "Booleans, numbers or strings as one text, with a separator (by default a comma) between them. "+
			"A NULL element is written as null, and a NULL separator is empty.",
			fn.Sig("(array ARRAY<T>, separator STRING?) STRING", fn.AppendRows(arrayJoin)).WithNulls().Typed(needsPlainText)),
		entry("SLICE", "The elements from one position to another, both included. A NULL position means that end of the array, "+
			"and one outside the array gives NULL.",
			fn.Sig("(array ARRAY<T>, from INT, to INT) ARRAY<T>", fn.Rows(slice)).WithNulls()),
		entry("GENERATE_SERIES", "The numbers from one to another, both included. The step is 1 or -1 unless it is given; "+
			"one that does not lead toward the end fails.",
			fn.Sig("(from INT, to INT, step INT?) ARRAY<INT>", fn.Rows(series)),
			fn.Sig("(from BIGINT, to BIGINT, step INT?) ARRAY<BIGINT>", fn.Rows(series))),
	}
}

func needsOrder(s *fn.Site) (*types.Type, error) {
	if element := s.Args[0].Type.Elem; element.IsNested() {
		return nil, fmt.Errorf("elements of type %s have no order", element)
	}
	return s.Result, nil
}

func needsPlainText(s *fn.Site) (*types.Type, error) {
	if element := s.Args[0].Type.Elem; element.Kind > types.KindString {
		return nil, fmt.Errorf("the elements must be booleans, numbers or strings, not %s", element)
	}
	return s.Result, nil
}

func arrayContains(c *fn.Call, row int) error {
	at, end := elementsOf(c.Args[0], row)
	for at < end && !equal(c.Args[0].Children[0], at, c.Args[1], row) {
		at++
	}
	c.Out.SetBool(row, at < end)
	return nil
}

// setRange sets the rows from first on to a range of another vector's rows, and returns the row after them.
func setRange(dst *vector.Vector, first int, src *vector.Vector, start, end int) int {
	for i := start; i < end; i++ {
		dst.Set(first+i-start, src, i)
	}
	return first + end - start
}

func arrayConcat(c *fn.Call, row int) error {
	a, b := c.Args[0], c.Args[1]
	if a.IsNull(row) && b.IsNull(row) {
		return nil
	}
	aStart, aEnd := elementsOf(a, row)
	bStart, bEnd := elementsOf(b, row)
	n := aEnd - aStart + bEnd - bStart
	if n > limits.GeneratedElements {
		return fn.ErrTooMany
	}
	next := setRange(c.Out.Children[0], c.Out.SetElements(row, n), a.Children[0], aStart, aEnd)
	setRange(c.Out.Children[0], next, b.Children[0], bStart, bEnd)
	return nil
}

// addElements puts an array's elements in a set.
func (s *valueSet) addElements(array *vector.Vector, row int) {
	for at, end := elementsOf(array, row); at < end; at++ {
		s.add(array.Children[0], at)
	}
}

// store sets an ARRAY row to the members.
func (s *valueSet) store(out *vector.Vector, row int) error {
	if len(s.members) > limits.GeneratedElements {
		return fn.ErrTooMany
	}
	first := out.SetElements(row, len(s.members))
	for i, m := range s.members {
		out.Children[0].Set(first+i, m.v, m.row)
	}
	return nil
}

func arrayUnion(seen *valueSet, c *fn.Call, row int) error {
	seen.reset()
	for _, array := range c.Args {
		seen.addElements(array, row)
	}
	return seen.store(c.Out, row)
}

// sift keeps the elements of the first array that the second has, or those that it lacks.
func sift(shared bool) func(*[2]valueSet, *fn.Call, int) error {
	return func(sets *[2]valueSet, c *fn.Call, row int) error {
		kept, other, elements := &sets[0], &sets[1], c.Args[0].Children[0]
		kept.reset()
		other.reset()
		other.addElements(c.Args[1], row)
		for at, end := elementsOf(c.Args[0], row); at < end; at++ {
			if other.has(elements, at) == shared {
				kept.add(elements, at)
			}
		}
		return kept.store(c.Out, row)
	}
}

func arrayRemove(c *fn.Call, row int) error {
	if c.Args[0].IsNull(row) {
		return nil
	}
	kept, elements := newList(c.Out, row), c.Args[0].Children[0]
	for at, end := elementsOf(c.Args[0], row); at < end; at++ {
		if !equal(elements, at, c.Args[1], row) {
			kept.addValue(elements, at)
		}
	}
	return kept.finish()
}

// extremeElement picks the greatest element for direction 1, and the least for -1.
func extremeElement(direction int) fn.Overload {
	return fn.Sig("(array ARRAY<T>) T", fn.Rows(func(c *fn.Call, row int) error {
		elements, best := c.Args[0].Children[0], -1
		for at, end := elementsOf(c.Args[0], row); at < end; at++ {
			if !elements.IsNull(at) && (best < 0 || direction*sqlvalue.Compare(elements, at, elements, best) > 0) {
				best = at
			}
		}
		if best >= 0 {
			c.Out.Set(row, elements, best)
		}
		return nil
	})).Typed(needsOrder)
}

// sortedRows returns the child rows of an ARRAY by element or of a MAP by key, NULLs last, in the memory of rows.
func sortedRows(rows []int32, v *vector.Vector, row, direction int) []int32 {
	rows = rows[:0]
	by, span := v.Children[0], v.Spans[row]
	for at := span.Start; at < span.End; at++ {
		if !by.IsNull(int(at)) {
			rows = append(rows, at)
		}
	}
	if by.Layout() == vector.LayoutInts && by.Type.Kind != types.KindDecimal {
		slices.SortFunc(rows, func(i, j int32) int { return direction * cmp.Compare(by.Ints[i], by.Ints[j]) })
	} else {
		slices.SortFunc(rows, func(i, j int32) int { return direction * sqlvalue.Compare(by, int(i), by, int(j)) })
	}
	for at := span.Start; len(rows) < span.Len(); at++ {
		if by.IsNull(int(at)) {
			rows = append(rows, at)
		}
	}
	return rows
}

var sortDirections = map[string]int{"asc": 1, "ascending": 1, "desc": -1, "descending": -1}

func arraySort() fn.Kernel {
	directionOf, ascending := keyword(sortDirections, func(string) error { return fn.ErrNull }), []byte("asc")
	var rows []int32
	return fn.Rows(func(c *fn.Call, row int) error {
		direction, err := directionOf(textOr(c, 1, row, ascending))
		if err == nil {
			rows = sortedRows(rows, c.Args[0], row, direction)
			c.Out.Children[0].Gather(c.Out.SetElements(row, len(rows)), c.Args[0].Children[0], rows)
		}
		return err
	})
}

var comma = []byte(",")

func arrayJoin(dst []byte, c *fn.Call, row int) ([]byte, error) {
	if c.Args[0].IsNull(row) {
		return nil, fn.ErrNull
	}
	separator := textOr(c, 1, row, comma)
	if len(c.Args) > 1 && c.Args[1].IsNull(row) {
		separator = nil
	}
	var before []byte
	for at, end := elementsOf(c.Args[0], row); at < end && len(dst) <= limits.GeneratedBytes; at++ {
		dst, before = sqlvalue.AppendText(append(dst, before...), c.Args[0].Children[0], at), separator
	}
	return dst, nil
}

func slice(c *fn.Call, row int) error {
	start, end := elementsOf(c.Args[0], row)
	from, to := intOr(c, 1, row, 1)-1, intOr(c, 2, row, end-start)
	if !c.Args[0].IsNull(row) && from >= 0 && from <= to && to <= end-start {
		setRange(c.Out.Children[0], c.Out.SetElements(row, to-from), c.Args[0].Children[0], start+from, start+to)
	}
	return nil
}

func series(c *fn.Call, row int) error {
	from, to := c.Args[0].Ints[row], c.Args[1].Ints[row]
	toward := cmp.Compare(to, from)
	step := int64(intOr(c, 2, row, cmp.Or(toward, 1)))
	if step == 0 || int64(toward)*step < 0 {
		return fmt.Errorf("a step of %d does not lead from %d to %d", step, from, to)
	}
	steps := uint64(max(from, to)-min(from, to)) / uint64(max(step, -step))
	if steps >= limits.GeneratedElements {
		return fn.ErrTooMany
	}
	first := c.Out.SetElements(row, int(steps)+1)
	for i := range int(steps) + 1 {
		c.Out.Children[0].SetInt(first+i, from+int64(i)*step)
	}
	return nil
}
