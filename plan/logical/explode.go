package logical

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Explode appends the elements of arrays as columns.
type Explode struct {
	Arrays   []*pb.Expr
	Elements []Column
}

func (*Explode) Key([]*Node) []Column                            { return nil }
func (*Explode) Prune(ColumnSet)                                 {}
func (e *Explode) Reads(_ int, needed ColumnSet) ColumnSet       { return needed.AddReads(e.Arrays...) }
func (*Explode) Requires(int) (Placement, []Column)              { return AnyTask, nil }
func (*Explode) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Explode) State() State                                    { return Stateless }
func (*Explode) Retractions() Retractions                        { return PassesRetractions }
func (*Explode) Updates(int) Updates                             { return LatestRows }
func (*Explode) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Explode) RowWise() bool                                   { return false }
func (*Explode) KeepsNullValues() bool                           { return false }

func (e *Explode) Columns(inputs []*Node) []Column {
	return slices.Concat(inputs[0].Columns(), e.Elements)
}

func (e *Explode) RewriteExpressions(f func(*pb.Expr) *pb.Expr) {
	for i, array := range e.Arrays {
		e.Arrays[i] = f(array)
	}
}
