package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/format"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Distribution says how a node's rows are spread over tasks.
type Distribution struct {
	Partitions int32
	// keys has, for each part of the key that decides a row's task, the columns that hold it.
	keys [][]ID
	// producer is the encoding that the topic's producers hashed. It is nil after a shuffle.
	producer *pb.Serde
}

// KeyedBy reports whether exactly these columns, in this order, decide a row's task.
func (d Distribution) KeyedBy(keys []Column) bool {
	return slices.EqualFunc(d.keys, keys, func(holders []ID, key Column) bool { return slices.Contains(holders, key.ID) })
}

// HashedBy reports whether a shuffle by these columns placed the rows.
func (d Distribution) HashedBy(keys []Column) bool { return d.producer == nil && d.KeyedBy(keys) }

// Groups reports whether rows that agree on these columns are in one task.
func (d Distribution) Groups(keys []Column) bool {
	for _, holders := range d.keys {
		if !slices.ContainsFunc(keys, func(key Column) bool { return slices.Contains(holders, key.ID) }) {
			return false
		}
	}
	return len(d.keys) > 0
}

// LinesUpWith reports whether both put equal keys in the same task. A topic may have been
// written with any partitioner, so it lines up only with one like it, and never with a shuffle.
func (d Distribution) LinesUpWith(other Distribution) bool {
	if d.Partitions != other.Partitions {
		return false
	}
	if d.producer == nil || other.producer == nil {
		return d.producer == other.producer
	}
	return sameBytes(d.producer, other.producer)
}

// sameBytes reports whether equal keys are written as equal bytes. Registry formats
// put a schema's id in the key, which differs between topics and over time.
func sameBytes(a, b *pb.Serde) bool {
	return a.Format == b.Format && !format.UsesRegistry(a.Format) && a.Delimiter == b.Delimiter &&
		a.Unwrapped == b.Unwrapped && a.ProtobufNulls == b.ProtobufNulls &&
		(len(a.Columns) == 1 || slices.EqualFunc(a.Columns, b.Columns, func(x, y *pb.Field) bool { return x.Name == y.Name }))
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
