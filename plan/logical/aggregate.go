package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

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
	// NullKeys keeps the groups that have NULL in their key.
	NullKeys bool
	// Distinct emits a group only when it appears or loses its last row.
	Distinct bool
}

// Accumulators is the column in which a partial aggregate sends its state.
var Accumulators = Column{ID: -1, Name: "ACCUMULATORS", Type: types.Bytes}

func (*Aggregate) Prune(ColumnSet)                           {}
func (*Aggregate) Updates(int) Updates                       { return OldRows }
func (*Aggregate) PassFilter(int, *pb.Expr) (*pb.Expr, bool) { return nil, false }
func (*Aggregate) RowWise() bool                             { return false }
func (*Aggregate) KeepsNullValues() bool                     { return false }

func (a *Aggregate) Columns([]*Node) []Column {
	if a.Phase == pb.Aggregate_PHASE_PARTIAL {
		return slices.Concat(a.Keys, []Column{Accumulators})
	}
	return slices.Concat(a.Keys, a.Bounds, a.Results)
}

func (a *Aggregate) Key([]*Node) []Column {
	if a.Phase == pb.Aggregate_PHASE_PARTIAL {
		return nil
	}
	return slices.Concat(a.Keys, a.Bounds)
}

func (a *Aggregate) Reads(int, ColumnSet) ColumnSet {
	read := ColumnSet{Accumulators.ID: true}.Add(a.Keys)
	for _, call := range a.Calls {
		read.AddReads(call.Arguments...)
	}
	return read
}

// RewriteExpressions has none to rewrite: the arguments of calls are bare columns and literals.
func (*Aggregate) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}

func (a *Aggregate) Requires(int) (Placement, []Column) {
	if a.Phase == pb.Aggregate_PHASE_PARTIAL {
		return AnyTask, nil
	}
	return Grouped, a.Keys
}

func (a *Aggregate) Distribution(inputs []Distribution) Distribution {
	return inputs[0].through(Pass(a.Keys))
}

func (a *Aggregate) State() State {
	if a.Phase == pb.Aggregate_PHASE_PARTIAL {
		return Stateful // Plans number stores for it, though it holds nothing across a commit.
	}
	return StoresOutput
}

func (a *Aggregate) Retractions() Retractions {
	if a.EmitFinal {
		return NeverReplaces
	}
	return Retracts
}
