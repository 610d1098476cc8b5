package sqltest

import (
	"math/rand/v2"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A Placement stands in for a topic's producers: it chooses a record's partition.
type Placement func(topic *pb.Topic, r record.Record, random *rand.Rand) int32

// ByKey places a record as Kafka's Java producer does: by the hash of its key, or anywhere if it has none.
func ByKey(topic *pb.Topic, r record.Record, random *rand.Rand) int32 {
	if r.Key == nil {
		return Anywhere(topic, r, random)
	}
	if topic.Window != nil {
		// A key that is too short for a window is skipped wherever it goes.
		r.Key, _, _, _ = format.SplitWindow(r.Key, topic.Window)
	}
	return format.Partition(r.Key, topic.Partitions)
}

// Anywhere places a record at random, whatever its key.
func Anywhere(topic *pb.Topic, _ record.Record, random *rand.Rand) int32 {
	return random.Int32N(topic.Partitions)
}
