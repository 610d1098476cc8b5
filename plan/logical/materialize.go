package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Materialize stores a table's current rows.
type Materialize struct {
	Keys []Column
	TTL  int64
	// Window is set if the rows are an aggregation's windows.
	Window *pb.Window
}

func (*Materialize) Columns(inputs []*Node) []Column                 { return inputs[0].Columns() }
func (m *Materialize) Key([]*Node) []Column                          { return m.Keys }
func (*Materialize) Prune(ColumnSet)                                 {}
func (m *Materialize) Reads(_ int, needed ColumnSet) ColumnSet       { return needed.Add(m.Keys) }
func (*Materialize) RewriteExpressions(func(*pb.Expr) *pb.Expr)      {}
func (m *Materialize) Requires(int) (Placement, []Column)            { return Grouped, m.Keys }
func (*Materialize) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Materialize) State() State                                    { return StoresOutput }
func (*Materialize) Retractions() Retractions                        { return Retracts }
func (*Materialize) Updates(int) Updates                             { return LatestRows }
func (*Materialize) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Materialize) RowWise() bool                                   { return false }
func (*Materialize) KeepsNullValues() bool                           { return false }
