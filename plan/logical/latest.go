package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Latest drops the versions of a table's rows that lose to one from another partition of its topic.
type Latest struct {
	// The last WindowKeys of Keys are window bounds, which play no part in partitioning.
	Keys       []Column
	WindowKeys int
	TTL        int64
	// Window is set if the rows are windows, which are forgotten WindowRetention after their end.
	Window          *pb.Window
	WindowRetention int64
}

func (*Latest) Columns(inputs []*Node) []Column                 { return inputs[0].Columns() }
func (l *Latest) Key([]*Node) []Column                          { return l.Keys }
func (*Latest) Prune(ColumnSet)                                 {}
func (l *Latest) Reads(_ int, needed ColumnSet) ColumnSet       { return needed.Add(l.Keys) }
func (*Latest) RewriteExpressions(func(*pb.Expr) *pb.Expr)      {}
func (*Latest) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Latest) State() State                                    { return Stateful }
func (*Latest) Retractions() Retractions                        { return CannotRetract }
func (*Latest) Updates(int) Updates                             { return LatestRows }
func (*Latest) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Latest) RowWise() bool                                   { return false }
func (*Latest) KeepsNullValues() bool                           { return true }

func (l *Latest) Requires(int) (Placement, []Column) {
	return Grouped, l.Keys[:len(l.Keys)-l.WindowKeys]
}
