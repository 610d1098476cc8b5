package rewrite

import (
	"fmt"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// placeState decides which nodes keep a table's rows: to expire them, for pull queries, and for the
// operators that must see the row which an update replaces. An aggregate's store serves
// both where there is one, and a query that needs neither gets no store.
func placeState(root *logical.Node, options Options) *logical.Node {
	root = logical.Transform(root, func(n *logical.Node) *logical.Node {
		if table, ok := n.Op.(*logical.Latest); ok && table.TTL > 0 {
			return n.Then(&logical.Materialize{Keys: table.Keys, TTL: table.TTL})
		}
		return n
	})
	if options.Queryable {
		origin(&root, true).Queryable = true
	}
	root = logical.Transform(root, func(n *logical.Node) *logical.Node {
		for i, input := range n.Inputs {
			if input.Table {
				provideUpdates(&n.Inputs[i], n.Op.Updates(i))
			}
		}
		if join, ok := n.Op.(*logical.Join); ok && join.Method == logical.StreamTable {
			if table, ok := n.Inputs[1].SkipRowWise().Op.(*logical.Materialize); ok {
				join.TTL = table.TTL
			}
		}
		return n
	})
	if options.EveryUpdate {
		provideUpdates(&root, logical.EveryUpdate)
	}
	return root
}

// provideUpdates has a table give the changes that its consumer must see.
func provideUpdates(table **logical.Node, updates logical.Updates) {
	if updates&logical.OldRows != 0 {
		n := origin(table, false)
		n.OldRows = n.Op.Retractions() == logical.Retracts
	}
	if updates&logical.EveryUpdate != 0 {
		logical.Each(*table, func(n *logical.Node) {
			n.EveryUpdate = true
		})
	}
}

// origin returns the stateful node from which a table's rows come. It adds a Materialize
// where they come from a node that cannot retract them or, if queryable is set, answer pull queries.
func origin(at **logical.Node, queryable bool) *logical.Node {
	for (*at).Op.Retractions() == logical.PassesRetractions {
		at = &(*at).Inputs[0]
	}
	n := *at
	if n.Op.Retractions() == logical.CannotRetract || queryable && n.Op.State() != logical.StoresOutput {
		key := n.Key()
		if len(key) == 0 {
			panic(fmt.Sprintf("rewrite: %T gives a table with no key to store it by", n.Op))
		}
		*at = n.Then(&logical.Materialize{Keys: key, Window: windowOf(n)})
	}
	return *at
}

// windowOf returns the window of the aggregation whose rows n gives, or nil.
func windowOf(n *logical.Node) *pb.Window {
	switch op := n.SkipRowWise().Op.(type) {
	case *logical.Aggregate:
		return op.Window
	case *logical.Join:
		if op.General != nil {
			return op.General.Window
		}
	case *logical.Materialize:
		return op.Window
	case *logical.Latest:
		return op.Window
	case *logical.Over:
		return op.Window
	}
	return nil
}
