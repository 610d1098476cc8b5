package function

import (
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// elementBytes is what a Budget counts for an element, besides its text.
const elementBytes = 16

var (
	errRowTooLarge = fmt.Errorf("the expression builds more than the limit of %d bytes for one row", limits.ExpressionBytes)
	errRowTooSlow  = fmt.Errorf("the expression's regular expressions ran longer than the limit of %v for one row", limits.ExpressionRegexTime)
)

// Budget counts what one evaluation of an expression has built, and its time in slow searches.
// What a row adds does not depend on the other rows, so a batch that stays within the limits
// of one row has no row that passes them. A kernel stops once the budget is spent, and the
// evaluator discards its results. The zero value is a full budget.
type Budget struct {
	bytes int
	slow  time.Duration
}

// Spent reports whether a limit has been passed.
func (b *Budget) Spent() bool {
	return b.bytes > limits.ExpressionBytes || b.slow > limits.ExpressionRegexTime
}

// Err names the limit that a spent budget has passed.
func (b *Budget) Err() error {
	if b.bytes > limits.ExpressionBytes {
		return errRowTooLarge
	}
	return errRowTooSlow
}

// AddTime counts the time of a search.
func (b *Budget) AddTime(d time.Duration) { b.slow += d }

// AddValue counts a value at the size of a copy, although it may be a view. It reports whether the budget still holds.
func (b *Budget) AddValue(v *vector.Vector, row int) bool {
	b.addRange(v, row, row+1)
	return !b.Spent()
}

// AddRows is AddValue for each of the selected rows.
func (b *Budget) AddRows(v *vector.Vector, sel []int32) bool {
	for _, row := range sel {
		if !b.AddValue(v, int(row)) {
			break
		}
	}
	return !b.Spent()
}

func (b *Budget) addRange(v *vector.Vector, start, end int) {
	b.bytes += elementBytes * (end - start)
	if v.Layout() == vector.LayoutInts || v.Layout() == vector.LayoutFloats {
		return
	}
	for i := start; i < end && b.bytes <= limits.ExpressionBytes; i++ {
		switch {
		case v.IsNull(i):
		case v.Layout() == vector.LayoutTexts:
			b.bytes += len(v.Texts[i])
		default:
			from, to := i, i+1
			if v.Layout() == vector.LayoutSpans {
				from, to = int(v.Spans[i].Start), int(v.Spans[i].End)
			}
			for _, child := range v.Children {
				b.addRange(child, from, to)
			}
		}
	}
}
