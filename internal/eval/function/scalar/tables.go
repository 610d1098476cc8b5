package scalar

import (
	"math/bits"

	"github.com/sluice-sql/sluice/internal/base/limits"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

func tableFunctions() []fn.Function {
	functions := []fn.Function{
		entry("EXPLODE", "One row for each element.", fn.Sig("(array ARRAY<T>) ARRAY<T>", identity)),
		entry("CUBE_EXPLODE", "One row for each way to replace some of the elements by NULL, from all of them to none.",
			fn.Sig("(array ARRAY<T>) ARRAY<ARRAY<T>>", fn.Rows(cube))),
	}
	for i := range functions {
		functions[i].Kind = fn.KindTable
	}
	return functions
}

// cube counts in binary over the elements that are not NULL, so no combination comes twice.
func cube(c *fn.Call, row int) error {
	elements, arrays := c.Args[0].Children[0], c.Out.Children[0]
	start, end := elementsOf(c.Args[0], row)
	present := 0
	for at := start; at < end; at++ {
		if !elements.IsNull(at) {
			present++
		}
	}
	if present > bits.Len(limits.GeneratedElements) || (end-start)<<present > limits.GeneratedElements {
		return fn.ErrTooMany
	}
	firstArray := c.Out.SetElements(row, 1<<present)
	for combination := range 1 << present {
		first, bit := arrays.SetElements(firstArray+combination, end-start), present
		for at := start; at < end; at++ {
			if elements.IsNull(at) {
				continue
			}
			if bit--; combination>>bit&1 != 0 {
				arrays.Children[0].Set(first+at-start, elements, at)
			}
		}
	}
	return nil
}
