package sqltest

import (
	"math/rand/v2"
	"slices"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A Placement stands in for a topic's producers: it chooses a record's partition.
type Placement func(topic *pb.Topic, r record.Record) int32

// arbitrary returns a placement that varies all that a query's result must not depend on. Records go anywhere, but
// for those of a table whose times do not say which version of a row is the latest: only their offsets can.
func (h *history) arbitrary(random *rand.Rand) Placement {
	type topicKey struct{ topic, key string }
	byOffset, chosen := h.tablesWithoutOrder(), map[topicKey]int32{}
	return func(topic *pb.Topic, r record.Record) int32 {
		key := topicKey{topic.Name, string(r.Key)}
		if _, placed := chosen[key]; !placed || !byOffset[topic.Name] {
			chosen[key] = random.Int32N(topic.Partitions)
		}
		return chosen[key] % topic.Partitions
	}
}

// tablesWithoutOrder marks the topics of the tables whose times do not rise, or come from a column.
func (h *history) tablesWithoutOrder() map[string]bool {
	tables, marked, last := map[string]bool{}, map[string]bool{}, map[string]int64{}
	for _, v := range h.events {
		for node := range plannode.All(v.def.GetPlan()) {
			if scan := node.GetScan(); scan != nil && node.Table {
				tables[scan.Topic.Name] = true
				marked[scan.Topic.Name] = marked[scan.Topic.Name] || scan.Timestamp != nil
			}
		}
		for _, d := range append(slices.Clip(v.backlog), v.input) {
			for _, r := range d.records {
				before, seen := last[d.topic]
				marked[d.topic] = marked[d.topic] || tables[d.topic] && seen && r.Time <= before
				last[d.topic] = r.Time
			}
		}
	}
	return marked
}
