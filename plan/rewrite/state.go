package rewrite

import "github.com/sluice-sql/sluice/plan/logical"

// placeState decides which nodes keep a table's rows: to expire them, for pull queries, and for the
// filters and aggregates that must see the row which an update replaces. An aggregate's store serves
// both where there is one, and a query that needs neither gets no store.
func placeState(root *logical.Node, options Options) *logical.Node {
	root = logical.Transform(root, func(n *logical.Node) *logical.Node {
		if scan, ok := n.Op.(*logical.Scan); ok && scan.TTL > 0 {
			return n.Then(&logical.Materialize{Keys: scan.Keys, TTL: scan.TTL})
		}
		return n
	})
	if options.Queryable {
		origin(&root, true).Queryable = true
	}
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		switch op := n.Op.(type) {
		case *logical.Filter, *logical.Aggregate:
			if n.Input().Table {
				retract(origin(&n.Inputs[0], false))
			}
		case *logical.Join:
			if op.Method == logical.StreamTable {
				op.TTL = ttlOf(n.Inputs[1])
				logical.Transform(n.Inputs[1], func(n *logical.Node) *logical.Node {
					n.EveryUpdate = true
					return n
				})
			}
		}
		return n
	})
}

// origin returns the stateful node from which a table's rows come, adding a Materialize
// if there is none. A join can retract its rows but cannot answer pull queries.
func origin(at **logical.Node, queryable bool) *logical.Node {
	n := *at
	switch op := n.Op.(type) {
	case *logical.Aggregate, *logical.Materialize:
	case *logical.Scan:
		*at = n.Then(&logical.Materialize{Keys: op.Keys})
	case *logical.Join:
		if queryable {
			*at = n.Then(&logical.Materialize{Keys: op.Keys})
		}
	default:
		return origin(&n.Inputs[0], queryable)
	}
	return *at
}

func retract(n *logical.Node) {
	aggregate, ok := n.Op.(*logical.Aggregate)
	n.OldRows = !ok || !aggregate.EmitFinal // a final row replaces nothing
}

// ttlOf returns the TTL of the stored table whose rows n passes on, or zero.
func ttlOf(n *logical.Node) int64 {
	switch op := n.Op.(type) {
	case *logical.Materialize:
		return op.TTL
	case *logical.Filter, *logical.Project:
		return ttlOf(n.Input())
	}
	return 0
}
