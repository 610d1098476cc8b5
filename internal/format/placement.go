package format

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// HasKafkaPartition reports whether KafkaPartition takes values of a type.
func HasKafkaPartition(t *types.Type) bool {
	return t.Kind == types.KindInt || t.Kind == types.KindBigInt || t.Kind == types.KindString
}

// KafkaPartition returns where Kafka's Java producer puts a value that is a key in the KAFKA format. NULL goes to partition 0.
func KafkaPartition(v *vector.Vector, row int, partitions int32) int32 {
	var key [8]byte
	switch {
	case v.IsNull(row):
		return 0
	case v.Type.Kind == types.KindString:
		return Partition(v.Texts[row], partitions)
	case v.Type.Kind == types.KindInt:
		return Partition(binary.BigEndian.AppendUint32(key[:0], uint32(v.Ints[row])), partitions)
	default:
		return Partition(binary.BigEndian.AppendUint64(key[:0], uint64(v.Ints[row])), partitions)
	}
}
