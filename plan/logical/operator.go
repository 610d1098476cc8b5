package logical

import pb "github.com/sluice-sql/sluice/proto/sluice/v1"

// Operator is a step of a query. Each means what its namesake in plan.proto does.
//
// The passes know an operator by these methods. There are no defaults to embed, so one that omits a
// property does not compile. What CREATE OR REPLACE may change is in package plannode, since a
// running query exists only in compiled form.
type Operator interface {
	// Columns returns its output, in the order in which workers see it.
	Columns(inputs []*Node) []Column
	// Key returns the columns that identify a row of its output, or nil if none are known to.
	Key(inputs []*Node) []Column

	// Prune drops the columns that are not needed from its output, as far as it can. It may change needed.
	Prune(needed ColumnSet)
	// Reads returns the columns that it takes from an input to give the needed ones. It may change and return needed.
	Reads(input int, needed ColumnSet) ColumnSet
	// RewriteExpressions replaces each expression that it computes by what f returns.
	RewriteExpressions(f func(*pb.Expr) *pb.Expr)

	// Requires says in which tasks it needs the rows of an input, and by which columns.
	Requires(input int) (Placement, []Column)
	// Distribution says how its output is spread, given inputs that are as it requires.
	Distribution(inputs []Distribution) Distribution

	// State says what it remembers.
	State() State
	// Retractions says whether a table that comes out of it can have them.
	Retractions() Retractions
	// Updates says what it must see of an input that is a table.
	Updates(input int) Updates

	// PassFilter turns a condition on its output, a stream, into one on an input, such that filtering that
	// input alone has the same effect. It returns nil if there is none. The caller checks that the input has
	// the columns. stored is set if the operator keeps that input's rows in its state.
	PassFilter(input int, condition *pb.Expr) (moved *pb.Expr, stored bool)
	// RowWise reports whether it only drops rows or computes columns, each from one row of its one input.
	RowWise() bool
	// KeepsNullValues reports whether a stream's records without a value come out of it.
	KeepsNullValues() bool
}

// Placement says in which tasks an operator needs the rows of an input.
type Placement uint8

// The placements.
const (
	AnyTask   Placement = iota
	Grouped             // rows with equal keys are in one task
	Hashed              // rows are where Sluice's hash of their keys puts them, and so with those of other Hashed inputs
	EveryTask           // each task of the first input has all rows
)

// State says what an operator remembers.
type State uint8

// The kinds of state.
const (
	Stateless    State = iota
	Stateful           // it has stores
	StoresOutput       // its stores hold its output by Key, so they can answer pull queries
)

// Retractions says how an operator can give the row that an update replaces.
type Retractions uint8

// The ways to retract.
const (
	CannotRetract     Retractions = iota // its output must be stored by Key for that
	PassesRetractions                    // it treats those of its one input like other rows
	Retracts                             // from its state, if Node.OldRows is set
	NeverReplaces                        // each row is final
)

// Updates says what an operator must see of a table's changes. The flags combine.
type Updates uint8

// The demands on a table's changes.
const (
	LatestRows  Updates = 0      // new rows only, which may be merged per key
	OldRows     Updates = 1 << 0 // also the row that each replaces
	EveryUpdate Updates = 1 << 1 // none merged
)
