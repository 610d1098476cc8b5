package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Shuffle brings rows with equal keys to the same one of a number of tasks, or with Broadcast every row to all.
type Shuffle struct {
	Keys       []Column
	Partitions int32
	Broadcast  bool
}

func (*Shuffle) Columns(inputs []*Node) []Column            { return inputs[0].Columns() }
func (*Shuffle) Key(inputs []*Node) []Column                { return inputs[0].Key() }
func (*Shuffle) Prune(ColumnSet)                            {}
func (s *Shuffle) Reads(_ int, needed ColumnSet) ColumnSet  { return needed.Add(s.Keys) }
func (*Shuffle) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}
func (*Shuffle) Requires(int) (Placement, []Column)         { return AnyTask, nil }
func (*Shuffle) State() State                               { return Stateless }
func (*Shuffle) Retractions() Retractions                   { return PassesRetractions }
func (*Shuffle) Updates(int) Updates                        { return LatestRows }
func (*Shuffle) PassFilter(int, *pb.Expr) (*pb.Expr, bool)  { return nil, false }
func (*Shuffle) RowWise() bool                              { return false }
func (*Shuffle) KeepsNullValues() bool                      { return true }

func (s *Shuffle) Distribution([]Distribution) Distribution {
	return Distribution{Partitions: s.Partitions}.withKeys(s.Keys)
}
