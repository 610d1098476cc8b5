package plannode

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// SinkOf returns the fragment that writes a plan's topic and its Sink, or nil for both.
func SinkOf(plan *pb.Plan) (*pb.Fragment, *pb.Node) {
	for _, fragment := range plan.GetFragments() {
		if sink := Sink(fragment); sink != nil {
			return fragment, sink
		}
	}
	return nil, nil
}

// EventPath returns the nodes whose rows can each bring out a record of the stream that a plan writes. That leaves
// out the tables in which they are only looked up. It is empty if the plan writes no stream.
func EventPath(plan *pb.Plan) []*pb.Node {
	_, sink := SinkOf(plan)
	if sink == nil || sink.Table {
		return nil
	}
	return withEventInputs(plan, []*pb.Node{sink})
}

// withEventInputs extends a path by the nodes from which its events come.
func withEventInputs(plan *pb.Plan, path []*pb.Node) []*pb.Node {
	nodes := map[uint32]*pb.Node{}
	for _, fragment := range plan.Fragments {
		for _, n := range fragment.Nodes {
			nodes[n.Id] = n
		}
	}
	for i := 0; i < len(path); i++ {
		var inputs []*pb.Node
		for _, port := range path[i].Inputs {
			inputs = append(inputs, nodes[port.Node])
		}
		if read := path[i].GetShuffleRead(); read != nil {
			inputs = append(inputs, shuffleWrite(plan, read.Shuffle))
		} else if LooksUp(path[i]) {
			inputs = inputs[:1]
		}
		for _, input := range inputs {
			if !slices.Contains(path, input) {
				path = append(path, input)
			}
		}
	}
	return path
}

// RemembersEvents reports whether a record of the stream that a plan writes can depend on earlier records of its EventPath.
func RemembersEvents(plan *pb.Plan) bool { return len(RememberedPath(plan)) > 0 }

// RememberedPath returns the part of the EventPath up to the last nodes that keep events.
func RememberedPath(plan *pb.Plan) []*pb.Node {
	return withEventInputs(plan, slices.DeleteFunc(EventPath(plan), func(n *pb.Node) bool { return Of(n).State != Stateful || LooksUp(n) }))
}
