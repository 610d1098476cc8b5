package logical

import (
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Operator is one of the types in this file. Each means what its namesake in plan.proto does.
type Operator interface{ operator() }

// Scan reads a source.
type Scan struct {
	Source  *pb.Source
	Columns []ScanColumn
	// Keys are the key columns, whether or not Columns still has them.
	Keys []Column
	// Time is the column that gives a record's time, if the source names one.
	Time       *Column
	FromLatest bool
	// TTL, unless zero, is how many milliseconds a table's rows last.
	TTL int64
}

// ScanColumn is a column and the part of a record that holds it.
type ScanColumn struct {
	Column
	From *pb.ScanColumn
}

// Filter keeps the rows that meet its condition. With none, it only drops a stream's null values.
type Filter struct{ Condition *pb.Expr }

// Project computes columns. An output that only passes a column on may keep its id.
type Project struct {
	Outputs []Output
	Rekeys  bool
}

// Expressions returns what computes each output.
func (p *Project) Expressions() []*pb.Expr {
	return lists.Map(p.Outputs, func(o Output) *pb.Expr { return o.Expr })
}

// Output is one column of a Project.
type Output struct {
	Column
	Expr *pb.Expr
	// OnDelete is set if it is computed for deletes too.
	OnDelete bool
}

// Pass returns outputs that pass columns on unchanged.
func Pass(columns []Column) []Output {
	return lists.Map(columns, func(c Column) Output { return Output{Column: c, Expr: c.Ref(), OnDelete: true} })
}

// Explode appends the elements of arrays as columns.
type Explode struct {
	Arrays   []*pb.Expr
	Elements []Column
}

// Union merges streams. Its inputs are projections, all with the same columns and ids.
type Union struct{}

// Aggregate groups rows. Its keys have the same ids in its input and its output.
type Aggregate struct {
	Keys      []Column
	Bounds    []Column // the start and the end of the window, if there is one
	Calls     []*pb.AggregateCall
	Results   []Column // one for each call
	Window    *pb.Window
	EmitFinal bool
	Phase     pb.Aggregate_Phase
	TTL       int64
}

// Accumulators is the column in which a partial aggregate sends its state.
var Accumulators = Column{ID: -1, Name: "ACCUMULATORS", Type: types.Bytes}

// JoinMethod tells which operator runs a join.
type JoinMethod uint8

// The ways to join.
const (
	StreamStream JoinMethod = iota
	StreamTable
	TableTable
	ForeignKey
)

// Join joins its left input to its right one where LeftKeys equal RightKeys.
type Join struct {
	Method JoinMethod
	Kind   pb.JoinKind
	// The last WindowKeys of LeftKeys and RightKeys are window bounds, which play no part in partitioning.
	LeftKeys, RightKeys []Column
	WindowKeys          int
	// Keys identify an output row: new columns that hold the join key, or for a
	// foreign-key join the left table's own key columns.
	Keys                      []Column
	LeftColumns, RightColumns []Column
	// Condition, over the output, is what ON asks beside equal keys. A foreign-key join has none.
	Condition *pb.Expr
	// The time limits of a stream-stream join, in milliseconds.
	Before, After int64
	Grace         *int64
	// TTL is that of a stream-table join's table.
	TTL int64
	// Preload puts that table's rows before the stream's. Broadcast is its name, if every task gets all of it.
	Preload   bool
	Broadcast string
}

// Materialize stores a table's current rows.
type Materialize struct {
	Keys []Column
	TTL  int64
}

// Shuffle brings rows with equal keys to the same one of a number of tasks, or with Broadcast every row to all.
type Shuffle struct {
	Keys       []Column
	Partitions int32
	Broadcast  bool
}

// Sink writes a topic.
type Sink struct{ To *pb.Sink }

// Deliver hands rows to a client.
type Deliver struct{ Limit *int64 }

func (*Scan) operator()        {}
func (*Filter) operator()      {}
func (*Project) operator()     {}
func (*Explode) operator()     {}
func (*Union) operator()       {}
func (*Aggregate) operator()   {}
func (*Join) operator()        {}
func (*Materialize) operator() {}
func (*Shuffle) operator()     {}
func (*Sink) operator()        {}
func (*Deliver) operator()     {}
