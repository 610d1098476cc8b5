package operator

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

const (
	recentValueBits = 10
	// A trickle would not repay the memory, so a call only begins to remember after so many rows in one combining table.
	rowsBeforeRemembering = 4096
)

// recentValues remembers integers that a distinct aggregate has lately taken. Most rows repeat one,
// and finding that out here costs far less than in the group's state.
type recentValues struct {
	slots *[1 << recentValueBits]groupValue
}

type groupValue struct{ group, value uint64 }

// ignoresRepeats reports whether a value that a group has taken before changes nothing, and causes no error.
func ignoresRepeats(accumulator function.Accumulator) bool {
	collector, ok := accumulator.(function.Collector)
	if !ok {
		return false
	}
	rules := collector.Collection()
	return rules.Keeps == function.KeepsDistinct && !rules.Counted && rules.Limit == 0
}

// repeats notes that a group takes a row's value, and reports whether it is known to have done so before. No group has the number 0.
func (r *recentValues) repeats(group uint64, column *vector.Vector, row int) bool {
	if kind := column.Type.Kind; kind != types.KindBigInt && kind != types.KindInt || column.IsNull(row) {
		return false
	}
	if r.slots == nil {
		r.slots = new([1 << recentValueBits]groupValue)
	}
	const golden = 0x9e3779b97f4a7c15
	taken := groupValue{group, uint64(column.Ints[row])}
	slot := &r.slots[(taken.group<<32^taken.value)*golden>>(64-recentValueBits)]
	known := *slot == taken
	*slot = taken
	return known
}
