package plannode

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Store is one part of a node's state, as its user thinks of it.
type Store struct {
	// Holds names its entries in the plural, such as "groups".
	Holds string
	Bound Bound
	// Amount is the milliseconds or the rows of a Bound that has any.
	Amount int64
	// Input is the node's input for AsInput.
	Input int
}

// Bound says what keeps a store from growing for ever.
type Bound uint8

// The bounds.
const (
	Unbounded   Bound = iota + 1 // it grows with every record
	ByKeys                       // it has an entry for each key, which stays until the key is deleted
	ByRows                       // it has at most Amount rows for each partition of OVER
	ByRetention                  // a window goes after Amount
	ByTTL                        // an entry goes Amount after its last update
	ByWithin                     // a row goes after Amount, when no other can match it
	ByHistory                    // a version goes Amount after it was replaced
	ByFrame                      // a row goes after Amount, when no frame of OVER has it
	AsInput                      // it follows the rows of a table. Stores makes this ByTTL or ByKeys
)

// Stores returns the stores of one of a plan's nodes. A stateless node has none.
func Stores(plan *pb.Plan, n *pb.Node) []Store {
	if Of(n).State != Stateful {
		return nil
	}
	stores := Of(n).stores(n)
	for i, store := range stores {
		if store.Bound == AsInput {
			stores[i] = keyed(store.Holds, rowTTL(plan, Input(plan, n, store.Input)))
		}
	}
	return stores
}

// rowTTL returns the time after which a table's rows are deleted, or zero if they may stay.
func rowTTL(plan *pb.Plan, table *pb.Node) int64 {
	for table != nil && Of(table).State == Stateless {
		table = Input(plan, table, 0)
	}
	// The halves of a foreign-key join read each other, so joins are not followed.
	if len(table.GetInputs()) != 1 {
		return 0
	}
	if stores := Stores(plan, table); len(stores) > 0 && stores[0].Bound == ByTTL {
		return stores[0].Amount
	}
	return 0
}

// Input returns the node that gives one of n's inputs, or nil. That of a ShuffleRead is its ShuffleWrite.
func Input(plan *pb.Plan, n *pb.Node, input int) *pb.Node {
	for _, fragment := range plan.GetFragments() {
		for _, from := range fragment.Nodes {
			read, write := n.GetShuffleRead(), from.GetShuffleWrite()
			shuffles := read != nil && write != nil && read.Shuffle == write.Shuffle
			if shuffles || input < len(n.Inputs) && n.Inputs[input].Node == from.Id {
				return from
			}
		}
	}
	return nil
}

// keyed returns a store with an entry for each key. ttl is zero if there is none.
func keyed(holds string, ttl int64) Store {
	if ttl > 0 {
		return Store{Holds: holds, Bound: ByTTL, Amount: ttl}
	}
	return Store{Holds: holds, Bound: ByKeys}
}

func windows(w *pb.Window) Store {
	return Store{Holds: "windows", Bound: ByRetention, Amount: max(w.RetentionMs, w.SizeMs+w.GraceMs)}
}

func noStores(*pb.Node) []Store { return nil }

func latestStores(n *pb.Node) []Store {
	if retention := n.GetLatest().GetWindowRetentionMs(); retention > 0 {
		return []Store{{Holds: "versions", Bound: ByRetention, Amount: retention}}
	}
	return []Store{keyed("versions", n.GetLatest().TtlMs)}
}

func materializeStores(n *pb.Node) []Store {
	switch m := n.GetMaterialize(); {
	case m.Window != nil:
		return []Store{windows(m.Window)}
	case m.TtlMs > 0:
		return []Store{keyed("rows", m.TtlMs)}
	}
	return []Store{{Holds: "rows", Bound: AsInput}}
}

func aggregateStores(n *pb.Node) []Store {
	a := n.GetAggregate()
	if a.Window != nil {
		return []Store{windows(a.Window)}
	}
	return []Store{keyed("groups", a.TtlMs)}
}

func streamTableStores(n *pb.Node) []Store {
	stores := []Store{{Holds: "table rows", Bound: AsInput, Input: 1}}
	if history := n.GetStreamTableJoin().HistoryMs; history > 0 {
		stores = append(stores, Store{Holds: "earlier versions", Bound: ByHistory, Amount: history})
	}
	return stores
}

func streamStreamStores(n *pb.Node) []Store {
	return []Store{{Holds: "rows of both sides", Bound: ByWithin, Amount: JoinRetention(n.GetStreamStreamJoin())}}
}

func leftRows(*pb.Node) []Store { return []Store{{Holds: "left rows", Bound: AsInput}} }

func bothTables(n *pb.Node) []Store {
	return append(leftRows(n), Store{Holds: "right rows", Bound: AsInput, Input: 1})
}

func generalJoinStores(n *pb.Node) []Store {
	join, stores := n.GetGeneralJoin(), bothTables(n)
	for i, side := range []*pb.JoinSide{join.GetLeft(), join.GetRight()} {
		if side != nil && side.WindowEnd != nil {
			stores[i].Bound, stores[i].Amount = ByRetention, join.RetentionMs
		}
	}
	if n.Table {
		return stores
	}
	stores = []Store{{Holds: "table rows", Bound: AsInput, Input: 1}}
	if join.GetRetentionMs() > 0 {
		stores = append(stores, Store{Holds: "earlier versions", Bound: ByHistory, Amount: join.RetentionMs})
	}
	return stores
}

func foreignKeyRightStores(*pb.Node) []Store {
	return []Store{keyed("left keys", 0), {Holds: "right rows", Bound: AsInput, Input: 1}}
}

func leftKeys(*pb.Node) []Store { return []Store{keyed("left keys", 0)} }
