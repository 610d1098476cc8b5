package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// OneRow gives one row of no columns. It is what a SELECT without FROM reads inside a pull query.
type OneRow struct{}

func (*OneRow) Columns([]*Node) []Column                   { return nil }
func (*OneRow) Key([]*Node) []Column                       { return nil }
func (*OneRow) Prune(ColumnSet)                            {}
func (*OneRow) Reads(int, ColumnSet) ColumnSet             { return nil }
func (*OneRow) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}
func (*OneRow) Requires(int) (Placement, []Column)         { return AnyTask, nil }
func (*OneRow) Distribution([]Distribution) Distribution   { return Distribution{Partitions: 1} }
func (*OneRow) State() State                               { return Stateless }
func (*OneRow) Retractions() Retractions                   { return NeverReplaces }
func (*OneRow) Updates(int) Updates                        { return LatestRows }
func (*OneRow) PassFilter(int, *pb.Expr) (*pb.Expr, bool)  { return nil, false }
func (*OneRow) RowWise() bool                              { return false }
func (*OneRow) KeepsNullValues() bool                      { return false }
