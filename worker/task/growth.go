package task

import (
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A source topic may gain partitions at any time. A fragment that only scans then gets more tasks. One that also
// reads a shuffle keeps its tasks and their state, and they share the new partitions out.

// scannedPartitions returns the partitions of a topic that one task of a fragment reads.
func scannedPartitions(topic *pb.Topic, fragment *pb.Fragment, task int32) (partitions []int32) {
	for partition := task; partition < topic.Partitions; partition += max(fragment.Partitions, 1) {
		partitions = append(partitions, partition)
	}
	return partitions
}

// appendMissingPartitions adds the start of the task's partition in each topic that has too few.
// Its readers then stop taking it for idle once the topic has grown.
func (t *Task) appendMissingPartitions(sources []*pb.SourceOffset) []*pb.SourceOffset {
	for _, node := range t.fragment.Nodes {
		if topic := node.GetScan().GetTopic(); topic != nil && t.cfg.Partition >= topic.Partitions {
			sources = append(sources, &pb.SourceOffset{Topic: topic.Name, Partition: t.cfg.Partition, Partitions: topic.Partitions})
		}
	}
	return sources
}

// sourceTopics lists the topics that a plan scans.
func sourceTopics(plan *pb.Plan) (topics []*pb.Topic) {
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			if topic := node.GetScan().GetTopic(); topic != nil {
				topics = append(topics, topic)
			}
		}
	}
	return topics
}

// grownTopic names a source that had partitions which the plan lacks when ends was taken, if there is one.
// Nobody reads those before the plan's next generation, and rows fetched since must not overtake their records.
func (m *merger) grownTopic(ends record.Ends) string {
	for _, topic := range m.topics {
		if ends[record.PartitionCount(topic.Name)] > int64(topic.Partitions) {
			return topic.Name
		}
	}
	return ""
}

// interleave merges the batches that two partitions give one Scan in a step, by Meta.Seq.
func (l *leaf) interleave(a, b *vector.Batch) *vector.Batch {
	if l.interleaved == nil {
		l.interleaved = newBatch(l.node)
	}
	out, rows := l.interleaved, len(a.Sel)+len(b.Sel)
	out.Reset(rows)
	out.Sel = vector.Sequence(out.Sel, rows)
	batches, rest := [2]*vector.Batch{a, b}, [2][]int32{a.Sel, b.Sel}
	for row := range rows {
		side := 0
		if len(rest[0]) == 0 || len(rest[1]) > 0 && b.Meta[rest[1][0]].Seq < a.Meta[rest[0][0]].Seq {
			side = 1
		}
		from, at := batches[side], int(rest[side][0])
		out.Meta[row], rest[side] = from.Meta[at], rest[side][1:]
		for c, column := range out.Columns {
			column.Set(row, from.Columns[c], at)
		}
	}
	return out
}
