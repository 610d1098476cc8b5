package logical

import "slices"

// HasEventTime reports whether n's rows in a pull query are a stream's events, each with its time.
func HasEventTime(n *Node) bool {
	switch op := n.Op.(type) {
	case *Scan:
		return !op.Source.Table
	case *Changes:
		return true
	case *Aggregate, *Summarize:
		return false
	case *HashJoin:
		// A row that only a table gives has none.
		left, right := HasEventTime(n.Inputs[0]), HasEventTime(n.Inputs[1]) && !op.FirstMatch
		return left && (right || !op.Preserves(1)) || right && !op.Preserves(0)
	}
	return len(n.Inputs) > 0 && !slices.ContainsFunc(n.Inputs, func(input *Node) bool { return !HasEventTime(input) })
}
