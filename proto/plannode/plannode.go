// Package plannode describes the operators of a compiled plan, once, for the planner,
// the coordinator and the workers. Package logical does so for a query that is still being planned.
//
// Check refuses a node whose operator this version does not know. Of gives such a node
// the zero Properties, which equal none of the constants here. Both are safe for concurrent use.
package plannode

import (
	"errors"
	"fmt"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Properties are what code that does not run a node needs to know of it.
type Properties struct {
	Role        Role
	State       State
	Order       Order
	Replacement Replacement
	// inputColumn is InputColumn for this operator.
	inputColumn func(n *pb.Node, column int32) int32
	// stores lists what a stateful node keeps, and what bounds it.
	stores func(n *pb.Node) []Store
}

// Role says where a node stands in its fragment, and how its output follows from its input.
type Role uint8

// The roles.
const (
	Leaf    Role = iota + 1 // brings rows into the fragment
	RowWise                 // puts out one batch for each that it takes, with at most one row for each
	Inner                   // any other node between a leaf and an end
	End                     // takes rows out of the fragment
)

// State says whether a node remembers anything across a commit.
type State uint8

// The kinds of state.
const (
	Stateless State = iota + 1
	Stateful        // owns the stores from Node.first_store on
)

// Order says what a node asks of the order in which its task merges its inputs.
type Order uint8

// The demands on order.
const (
	NeedsOrder   Order = iota + 1 // rows must come by time
	FollowsOrder                  // needs no more order than the fragment's other nodes do
	AnyOrder                      // gives the same result in any order
)

// Replacement says what CREATE OR REPLACE must keep of a node. Package upgrade has a check for each.
type Replacement uint8

// What a replacement keeps. With any but KeepNothing, the node must stay in its place.
const (
	KeepNothing   Replacement = iota + 1 // it may come, go or change, since nothing stored refers to it
	KeepPlace                            // it stores no rows
	KeepShuffle                          // the layout of the rows on their way
	KeepTable                            // the TTL, and the columns that filters test
	KeepAggregate                        // the keys, the calls and the window
	KeepJoin                             // the kind, the keys and the stored rows
	KeepOver                             // the order, the functions and the stored columns
	KeepRows                             // all of its rows, as they are
)

// Of returns a node's properties. The literals name no fields, so that one which omits a property does not compile.
func Of(n *pb.Node) Properties {
	switch op := n.GetOperator().(type) {
	case *pb.Node_Scan:
		return Properties{Leaf, Stateless, NeedsOrder, KeepPlace, noColumn, noStores}
	case *pb.Node_ShuffleRead:
		return Properties{Leaf, Stateless, FollowsOrder, KeepShuffle, noColumn, noStores}
	case *pb.Node_Filter:
		return Properties{RowWise, Stateless, FollowsOrder, KeepNothing, sameColumn, noStores}
	case *pb.Node_Project:
		return Properties{RowWise, Stateless, FollowsOrder, KeepNothing, projectedColumn, noStores}
	case *pb.Node_Explode:
		return Properties{Inner, Stateless, NeedsOrder, KeepNothing, noColumn, noStores}
	case *pb.Node_Union:
		return Properties{Inner, Stateless, NeedsOrder, KeepPlace, unionColumn, noStores}
	case *pb.Node_Changes:
		return Properties{Inner, Stateless, NeedsOrder, KeepPlace, changedColumn, noStores}
	case *pb.Node_Latest:
		return Properties{Inner, Stateful, NeedsOrder, KeepPlace, sameColumn, latestStores}
	case *pb.Node_Materialize:
		return Properties{Inner, Stateful, FollowsOrder, KeepTable, sameColumn, materializeStores}
	case *pb.Node_Aggregate:
		state, order := Stateful, NeedsOrder
		if phase := op.Aggregate.GetPhase(); phase == pb.Aggregate_PHASE_PARTIAL {
			state = Stateless
		} else if phase == pb.Aggregate_PHASE_FINAL && op.Aggregate.Window == nil {
			order = AnyOrder
		}
		return Properties{Inner, state, order, KeepAggregate, groupKeyColumn, aggregateStores}
	case *pb.Node_Over:
		return Properties{Inner, Stateful, NeedsOrder, KeepOver, passedColumn, overStores}
	case *pb.Node_StreamTableJoin:
		return Properties{Inner, Stateful, NeedsOrder, KeepJoin, streamColumn, streamTableStores}
	case *pb.Node_StreamStreamJoin:
		return Properties{Inner, Stateful, NeedsOrder, KeepJoin, joinKeyColumn, streamStreamStores}
	case *pb.Node_TableTableJoin:
		return Properties{Inner, Stateful, NeedsOrder, KeepJoin, joinKeyColumn, bothTables}
	case *pb.Node_GeneralJoin:
		return Properties{Inner, Stateful, NeedsOrder, KeepJoin, generalColumn, generalJoinStores}
	case *pb.Node_ForeignKeyLeft:
		return Properties{Inner, Stateful, NeedsOrder, KeepJoin, leftKeyColumn, leftRows}
	case *pb.Node_ForeignKeyRight:
		return Properties{Inner, Stateful, NeedsOrder, KeepJoin, noColumn, foreignKeyRightStores}
	case *pb.Node_ForeignKeySubscribe, *pb.Node_ForeignKeyResolve:
		return Properties{Inner, Stateful, NeedsOrder, KeepRows, noColumn, leftKeys}
	case *pb.Node_ShuffleWrite:
		return Properties{End, Stateless, NeedsOrder, KeepShuffle, noColumn, noStores}
	case *pb.Node_Sink, *pb.Node_Deliver:
		return Properties{End, Stateless, FollowsOrder, KeepPlace, noColumn, noStores}
	}
	return Properties{}
}

// ErrUnknownOperator is the error for a node that a newer version planned.
var ErrUnknownOperator = errors.New("this version of Sluice does not know the operator")

// Check refuses fragments with a node that Of cannot describe.
func Check(fragments ...*pb.Fragment) error {
	for _, fragment := range fragments {
		for _, n := range fragment.GetNodes() {
			if Of(n).Role == 0 {
				return fmt.Errorf("node %d: %w", n.GetId(), ErrUnknownOperator)
			}
		}
	}
	return nil
}
