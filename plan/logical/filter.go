package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Filter keeps the rows that meet its condition. With none, it only drops a stream's null values.
type Filter struct {
	Condition *pb.Expr
	// ByKey is as in pb.Filter.
	ByKey bool
}

func (*Filter) Columns(inputs []*Node) []Column                       { return inputs[0].Columns() }
func (*Filter) Key(inputs []*Node) []Column                           { return inputs[0].Key() }
func (*Filter) Prune(ColumnSet)                                       {}
func (f *Filter) Reads(_ int, needed ColumnSet) ColumnSet             { return needed.AddReads(f.Condition) }
func (*Filter) Requires(int) (Placement, []Column)                    { return AnyTask, nil }
func (*Filter) Distribution(inputs []Distribution) Distribution       { return inputs[0] }
func (*Filter) State() State                                          { return Stateless }
func (*Filter) Retractions() Retractions                              { return PassesRetractions }
func (*Filter) PassFilter(_ int, condition *pb.Expr) (*pb.Expr, bool) { return condition, false }
func (*Filter) RowWise() bool                                         { return true }
func (*Filter) KeepsNullValues() bool                                 { return false }

func (f *Filter) RewriteExpressions(rewrite func(*pb.Expr) *pb.Expr) {
	if f.Condition != nil {
		f.Condition = rewrite(f.Condition)
	}
}

// Updates asks for old rows, since a row that stops matching becomes a delete.
func (*Filter) Updates(int) Updates {
	return OldRows
}
