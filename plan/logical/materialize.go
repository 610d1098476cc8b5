package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Materialize stores a table's current rows.
type Materialize struct {
	Keys []Column
	TTL  int64
	// Window is set if the rows are an aggregation's windows.
	Window *pb.Window
	// Origin is set if a key's changes can come from several tasks, and so out of order. Its columns chose the task, and deletes have them too.
	Origin []Column
}

func (*Materialize) Columns(inputs []*Node) []Column { return inputs[0].Columns() }
func (m *Materialize) Key([]*Node) []Column          { return m.Keys }
func (*Materialize) Prune(ColumnSet)                 {}
func (m *Materialize) Reads(_ int, needed ColumnSet) ColumnSet {
	return needed.Add(m.Keys).Add(m.Origin)
}
func (*Materialize) RewriteExpressions(func(*pb.Expr) *pb.Expr)      {}
func (*Materialize) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Materialize) State() State                                    { return StoresOutput }
func (*Materialize) Retractions() Retractions                        { return Retracts }
func (*Materialize) Updates(int) Updates                             { return LatestRows }
func (*Materialize) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Materialize) RowWise() bool                                   { return false }
func (*Materialize) KeepsNullValues() bool                           { return false }

// Requires keeps a key's windows together where it takes a shuffle in any case, so that a pull query asks one task.
func (m *Materialize) Requires(int) (Placement, []Column) {
	if bounds := len(m.Keys) - 2; m.Origin != nil && m.Window != nil && bounds > 0 {
		return Grouped, m.Keys[:bounds]
	}
	return Grouped, m.Keys
}
