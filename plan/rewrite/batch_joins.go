package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
)

// size is a guess at how many rows a node gives, from the kind of its sources alone.
type size int

const (
	few size = iota // a lookup, a LIMIT or a total
	filteredTable
	wholeTable
	filteredStream
	wholeStream
)

// planJoins has each join store the input that is likely to be the smaller. If the
// other is a stored table that it joins by key, only the keys that can match are read.
func planJoins(root *logical.Node, _ Options) *logical.Node {
	logical.Derive(root, func(n *logical.Node, inputs []size) size {
		switch op := n.Op.(type) {
		case *logical.Scan:
			return sizeOfScan(op)
		case *logical.Filter:
			if op.Condition != nil && (inputs[0] == wholeTable || inputs[0] == wholeStream) {
				return inputs[0] - 1
			}
		case *logical.Summarize:
			if op.Limit != nil || op.Groups != nil && len(op.Groups.Keys) == 0 {
				return few
			}
			if op.Groups != nil {
				return min(inputs[0], wholeTable)
			}
		case *logical.HashJoin:
			return planJoin(n, op, inputs)
		}
		return slices.Max(append(inputs, few))
	})
	return root
}

func sizeOfScan(scan *logical.Scan) size {
	switch {
	case !scan.Source.Table:
		return wholeStream
	case scan.Stored != nil && !scan.Stored.Scan:
		return few
	}
	return wholeTable
}

func planJoin(n *logical.Node, join *logical.HashJoin, sizes []size) size {
	if sizes[1] <= sizes[0] {
		join.Build = 1
	}
	// Of two inputs that may be alike, the one that can be looked up goes second.
	if sizes[0] == sizes[1] && lookupOf(n, join, 0) == nil && lookupOf(n, join, 1) != nil {
		join.Build = 0
	}
	if join.Lookup = lookupOf(n, join, 1-join.Build); join.Lookup != nil {
		return sizes[join.Build]
	}
	return max(sizes[0], sizes[1])
}

// lookupOf returns the part of the join key for each key column of the stored table
// that an input scans, or nil unless those parts decide which of its rows are needed.
func lookupOf(n *logical.Node, join *logical.HashJoin, input int) (parts []int32) {
	scan, ok := n.Inputs[input].SkipRowWise().Op.(*logical.Scan)
	if !ok || scan.Stored == nil || !scan.Stored.Scan || join.Preserves(input) {
		return nil
	}
	for _, column := range lookupColumns(scan) {
		part := slices.IndexFunc(join.Keys[input], func(key logical.Column) bool { return copies(n.Inputs[input], key.ID, column.ID) })
		if part < 0 {
			return nil
		}
		parts = append(parts, int32(part))
	}
	return parts
}

// copies reports whether a column of n has the values of one below its filters and projections.
func copies(n *logical.Node, column, original logical.ID) bool {
	for ; n.Op.RowWise(); n = n.Input() {
		if project, ok := n.Op.(*logical.Project); ok {
			var bare bool
			if column, bare = logical.ColumnOf(unwidened(project.Definitions()[column])); !bare {
				return false
			}
		}
	}
	return column == original
}

// keepOrder has the joins below an aggregate such as LATEST_BY_OFFSET leave a stream's rows in their order.
func keepOrder(root *logical.Node, _ Options) *logical.Node {
	enter := func(n *logical.Node, ordered bool) []bool {
		groups, _ := n.Op.(*logical.Aggregate)
		switch op := n.Op.(type) {
		case *logical.Summarize:
			groups, ordered = op.Groups, false
		case *logical.HashJoin:
			// Of two streams, the left one gives the order.
			if op.KeepsOrder = ordered; ordered && logical.HasEventTime(n.Input()) && op.Build == 0 {
				op.Build, op.Lookup = 1, nil
			}
		}
		if groups != nil {
			ordered = slices.ContainsFunc(groups.Calls, dependsOnOrder) && logical.HasEventTime(n.Input())
		}
		return slices.Repeat([]bool{ordered}, len(n.Inputs))
	}
	logical.Walk(root, false, enter, func(*logical.Node, bool, []struct{}) struct{} { return struct{}{} })
	return root
}
