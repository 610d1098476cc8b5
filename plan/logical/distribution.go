package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
)

// Distribution says how a node's rows are spread over tasks. Only a shuffle places them by a key:
// the producers of a topic may use any partitioner, and spell one key in several ways.
type Distribution struct {
	// Partitions is the least number of tasks. All shuffles into a fragment hash over as many as the widest asks for.
	Partitions int32
	// keys has, for each part of the key that decides a row's task, the columns that hold it.
	keys [][]ID
}

// KeyedBy reports whether exactly these columns, in this order, decide a row's task.
func (d Distribution) KeyedBy(keys []Column) bool {
	return slices.EqualFunc(d.keys, keys, func(holders []ID, key Column) bool { return slices.Contains(holders, key.ID) })
}

// Groups reports whether rows that agree on these columns are in one task.
func (d Distribution) Groups(keys []Column) bool {
	for _, holders := range d.keys {
		if !slices.ContainsFunc(keys, func(key Column) bool { return slices.Contains(holders, key.ID) }) {
			return false
		}
	}
	return len(d.keys) > 0
}

// withKeys says that these columns hold the key that placed the rows.
func (d Distribution) withKeys(keys []Column) Distribution {
	d.keys = lists.Map(keys, func(key Column) []ID { return []ID{key.ID} })
	return d
}

// through follows the key into the outputs that pass it on.
func (d Distribution) through(outputs []Output) Distribution {
	parts := make([][]ID, len(d.keys))
	for i, holders := range d.keys {
		for _, output := range outputs {
			if id, ok := ColumnOf(output.Expr); ok && slices.Contains(holders, id) {
				parts[i] = append(parts[i], output.ID)
			}
		}
	}
	d.keys = parts
	return d
}
