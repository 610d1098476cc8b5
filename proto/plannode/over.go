package plannode

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// passedColumn follows the columns that an Over node passes on. A lookup gives no window bounds, so they place no row.
func passedColumn(n *pb.Node, column int32) int32 {
	o := n.GetOver()
	from := at(o.GetColumns(), column)
	if o.GetWindow() != nil && slices.Contains(o.Partition[len(o.Partition)-2:], from) {
		return Unknown
	}
	return from
}

func overStores(n *pb.Node) []Store {
	o := n.GetOver()
	var stores []Store
	switch ofStream := o.GetOfStream(); {
	case o.GetBestRow():
	case o.GetWindow() != nil:
		stores = append(stores, windows(o.Window))
	case !ofStream:
		stores = append(stores, Store{Holds: "rows in order", Bound: AsInput})
	case !n.Table && o.Limit == 0:
		stores = append(stores, Store{Holds: "recent rows", Bound: ByFrame, Amount: o.HistoryMs + longestRange(o)})
	case n.Table && o.LimitBy == pb.Ranking_RANKING_ROW_NUMBER:
		stores = append(stores, Store{Holds: "rows in order", Bound: ByRows, Amount: o.Limit})
	case n.Table && o.Limit > 0:
		stores = append(stores, keyed("best rows and their ties", o.TtlMs))
	case n.Table && o.TtlMs == 0:
		stores = append(stores, Store{Holds: "rows in order", Bound: Unbounded})
	}
	if o.GetOfStream() {
		stores = append([]Store{keyed("partitions", o.TtlMs)}, stores...)
	}
	if o.GetGraceMs() > 0 {
		stores = append(stores, Store{Holds: "waiting rows", Bound: ByRetention, Amount: o.GetGraceMs()})
	}
	return stores
}

// longestRange returns how far back a stream's frames reach in time, where they have a start.
func longestRange(o *pb.Over) (longest int64) {
	for _, frame := range o.Frames {
		if frame.ByValue {
			longest = max(longest, -frame.GetStart(), -frame.GetEnd())
		}
	}
	return longest
}

// Waits reports whether a node is an Over that holds a stream's rows for a grace period.
func Waits(n *pb.Node) bool { return n.GetOver() != nil && n.GetOver().GraceMs != nil }
