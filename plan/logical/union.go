package logical

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Union merges streams or tables. Its inputs are projections, all with the same columns and ids.
type Union struct {
	// Keys identify a row among those of all the tables.
	Keys []Column
}

func (*Union) Columns(inputs []*Node) []Column            { return inputs[0].Columns() }
func (u *Union) Key([]*Node) []Column                     { return u.Keys }
func (*Union) Prune(ColumnSet)                            {}
func (*Union) Reads(_ int, needed ColumnSet) ColumnSet    { return needed }
func (*Union) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}
func (*Union) Requires(int) (Placement, []Column)         { return AnyTask, nil }
func (*Union) State() State                               { return Stateless }
func (*Union) Retractions() Retractions                   { return CannotRetract }
func (*Union) Updates(int) Updates                        { return LatestRows }
func (*Union) PassFilter(int, *pb.Expr) (*pb.Expr, bool)  { return nil, false }
func (*Union) RowWise() bool                              { return false }
func (*Union) KeepsNullValues() bool                      { return true }

// Distribution runs a union where its inputs are, in as many tasks as the widest has. The key survives if all place it alike.
func (*Union) Distribution(inputs []Distribution) Distribution {
	all := inputs[0]
	for _, d := range inputs[1:] {
		all.Partitions = max(all.Partitions, d.Partitions)
		if !slices.EqualFunc(d.keys, all.keys, slices.Equal) {
			all.keys = nil
		}
	}
	return all
}
