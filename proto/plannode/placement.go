package plannode

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// TrustsPlacement reports whether a plan is right only while each key stays in one partition of its sources.
// Version 1 kept state by source partition, and took the versions of a table's row as they came.
func TrustsPlacement(plan *pb.Plan) bool {
	scansTable := func(n *pb.Node) bool { return n.GetScan() != nil && n.Table }
	return plan.GetVersion() < 2 && slices.ContainsFunc(plan.GetFragments(), func(f *pb.Fragment) bool {
		return f.DependsOnPartitioning || slices.ContainsFunc(f.Nodes, scansTable)
	})
}

// ReadsShuffle reports whether rows are sent to a fragment's tasks, whose number then never changes.
func ReadsShuffle(fragment *pb.Fragment) bool {
	return slices.ContainsFunc(fragment.GetNodes(), func(n *pb.Node) bool { return n.GetShuffleRead() != nil })
}

// ScannedTopic returns the topic that a fragment begins with, if it begins with one.
func ScannedTopic(fragment *pb.Fragment) string {
	if len(fragment.Nodes) == 0 {
		return ""
	}
	return fragment.Nodes[0].GetScan().GetTopic().GetName()
}

// SetByParallelism reports whether a statement's PARALLELISM gives the number of a fragment's tasks. A broadcast
// does not count: it shares no rows out, so tasks beyond the stream's partitions would hold the table for nothing.
func SetByParallelism(plan *pb.Plan, fragment *pb.Fragment) bool {
	return plan.GetSettings().GetParallelism() > 0 && slices.ContainsFunc(plan.Shuffles, func(s *pb.Shuffle) bool {
		return s.ToFragment == fragment.Id && !s.Broadcast
	})
}
