package logical

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Over gives each row the results of functions over the other rows of its partition.
type Over struct {
	// Spec has the settings. Its columns, frames and order are filled in from the fields below when the plan is laid out.
	Spec *pb.Over
	// With Spec.Window, the last two of Partition are the window's bounds.
	Partition []Column
	Order     []*pb.SortKey
	// Identity tells the rows of one partition apart, if they come from a table.
	Identity []Column
	// Passed are the columns of its input that it puts out.
	Passed []Column
	// RowID, if set, is the identity that it makes up for a stream's rows.
	RowID  *Column
	Ranks  []Rank
	Frames []*Frame
	// Keys is the key of its output, if that is a table.
	Keys []Column
	// Window is set if the last two of Keys are a window's bounds.
	Window *pb.Window
}

// Rank is a ranking function and its result.
type Rank struct {
	Column
	Ranking pb.Ranking
}

// Frame is the aggregate calls that share a frame, and one result for each.
type Frame struct {
	*pb.Frame
	Results []Column
}

func (o *Over) Key([]*Node) []Column                          { return o.Keys }
func (*Over) Distribution(inputs []Distribution) Distribution { return inputs[0] }
func (*Over) Retractions() Retractions                        { return Retracts }
func (*Over) Updates(int) Updates                             { return OldRows }
func (*Over) PassFilter(int, *pb.Expr) (*pb.Expr, bool)       { return nil, false }
func (*Over) RowWise() bool                                   { return false }
func (*Over) KeepsNullValues() bool                           { return false }

func (o *Over) State() State {
	if o.Spec.BestRow {
		return StoresOutput
	}
	return Stateful
}

// RewriteExpressions has none to rewrite: it reads bare columns and literals.
func (*Over) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}

func (o *Over) Columns([]*Node) []Column {
	columns := slices.Clone(o.Passed)
	if o.RowID != nil {
		columns = append(columns, *o.RowID)
	}
	for _, rank := range o.Ranks {
		columns = append(columns, rank.Column)
	}
	for _, frame := range o.Frames {
		columns = append(columns, frame.Results...)
	}
	return columns
}

// Prune also drops the ranks that nothing reads, so that a row which only moves is not put out again.
func (o *Over) Prune(needed ColumnSet) {
	o.Passed = needed.Add(o.Keys).Among(o.Passed)
	o.Ranks = slices.DeleteFunc(o.Ranks, func(r Rank) bool { return !needed[r.ID] })
}

func (o *Over) Reads(int, ColumnSet) ColumnSet {
	read := ColumnSet{}.Add(o.Passed).Add(o.Partition).Add(o.Identity)
	for _, key := range o.Order {
		read.AddReads(key.Value)
	}
	for _, frame := range o.Frames {
		for _, call := range frame.Calls {
			read.AddReads(call.Arguments...)
		}
	}
	return read
}

// Requires leaves a window's bounds out if it can, so that a key's windows are in one task, where a lookup finds them.
func (o *Over) Requires(int) (Placement, []Column) {
	if keys := len(o.Partition) - 2; o.Spec.Window != nil && keys > 0 {
		return Grouped, o.Partition[:keys]
	}
	return Grouped, o.Partition
}
