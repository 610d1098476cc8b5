package plannode

import (
	"iter"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// All gives the nodes of a plan, fragment by fragment. The plan may be nil.
func All(plan *pb.Plan) iter.Seq[*pb.Node] {
	return func(yield func(*pb.Node) bool) {
		for _, fragment := range plan.GetFragments() {
			for _, node := range fragment.Nodes {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// Where returns the nodes of a plan that meet a condition, in the order of All.
func Where(plan *pb.Plan, holds func(*pb.Node) bool) (nodes []*pb.Node) {
	for node := range All(plan) {
		if holds(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Any reports whether a node of a plan meets a condition.
func Any(plan *pb.Plan, holds func(*pb.Node) bool) bool { return len(Where(plan, holds)) > 0 }

// Scans returns the nodes that read a plan's sources.
func Scans(plan *pb.Plan) []*pb.Node {
	return Where(plan, func(n *pb.Node) bool { return n.GetScan() != nil })
}
