package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Sink writes a topic.
type Sink struct{ To *pb.Sink }

func (*Sink) Columns(inputs []*Node) []Column                 { return inputs[0].Columns() }
func (*Sink) Key(inputs []*Node) []Column                     { return inputs[0].Key() }
func (*Sink) Prune(ColumnSet)                                 {}
func (*Sink) Reads(_ int, needed ColumnSet) ColumnSet         { return needed }
func (*Sink) RewriteExpressions(func(*pb.Expr) *pb.Expr)      {}
func (*Sink) Requires(int) (Placement, []Column)              { return AnyTask, nil }
func (*Sink) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Sink) State() State                                    { return Stateless }
func (*Sink) Retractions() Retractions                        { return PassesRetractions }
func (*Sink) Updates(int) Updates                             { return LatestRows }
func (*Sink) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Sink) RowWise() bool                                   { return false }
func (*Sink) KeepsNullValues() bool                           { return true }

// Deliver hands rows to a client.
type Deliver struct{ Limit *int64 }

func (*Deliver) Columns(inputs []*Node) []Column                 { return inputs[0].Columns() }
func (*Deliver) Key(inputs []*Node) []Column                     { return inputs[0].Key() }
func (*Deliver) Prune(ColumnSet)                                 {}
func (*Deliver) Reads(_ int, needed ColumnSet) ColumnSet         { return needed }
func (*Deliver) RewriteExpressions(func(*pb.Expr) *pb.Expr)      {}
func (*Deliver) Requires(int) (Placement, []Column)              { return AnyTask, nil }
func (*Deliver) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Deliver) State() State                                    { return Stateless }
func (*Deliver) Retractions() Retractions                        { return PassesRetractions }
func (*Deliver) Updates(int) Updates                             { return LatestRows }
func (*Deliver) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Deliver) RowWise() bool                                   { return false }
func (*Deliver) KeepsNullValues() bool                           { return true }
