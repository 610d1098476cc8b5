package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Changes turns a table into the stream of its changes.
type Changes struct {
	// Current are columns of the input, which keep their ids.
	Current []Column
	// Previous are columns of the old row. Each expression is a bare column of the input.
	Previous   []Output
	Kind, Time Column
}

func (*Changes) Key([]*Node) []Column                       { return nil }
func (*Changes) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}
func (*Changes) Requires(int) (Placement, []Column)         { return AnyTask, nil }
func (*Changes) State() State                               { return Stateless }
func (*Changes) Retractions() Retractions                   { return NeverReplaces }
func (*Changes) Updates(int) Updates                        { return OldRows | EveryUpdate }
func (*Changes) PassFilter(int, *pb.Expr) (*pb.Expr, bool)  { return nil, false }
func (*Changes) RowWise() bool                              { return false }
func (*Changes) KeepsNullValues() bool                      { return false }

func (c *Changes) Columns([]*Node) []Column {
	return slices.Concat(c.Current, lists.Map(c.Previous, func(o Output) Column { return o.Column }), []Column{c.Kind, c.Time})
}

func (c *Changes) Prune(needed ColumnSet) {
	c.Current = needed.Among(c.Current)
	c.Previous = slices.DeleteFunc(c.Previous, func(o Output) bool { return !needed[o.ID] })
}

func (c *Changes) Reads(int, ColumnSet) ColumnSet {
	return ColumnSet{}.Add(c.Current).AddReads(lists.Map(c.Previous, func(o Output) *pb.Expr { return o.Expr })...)
}

func (c *Changes) Distribution(inputs []Distribution) Distribution {
	return inputs[0].through(Pass(c.Current))
}
