package logical

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// HashJoin is the join of a pull query. Its inputs end, so it needs no key, time limit or retraction.
type HashJoin struct {
	Kind pb.JoinKind
	// Keys and Kept have, for each input, the columns that must be equal and those that go to the output.
	Keys, Kept [2][]Column
	// Condition, over the output, is what ON asks beside equal keys.
	Condition *pb.Expr
	Within    *pb.HashJoin_Within
	// These are as in pb.HashJoin.
	Build                  int
	Lookup                 []int32
	KeepsOrder, FirstMatch bool
}

// Preserves reports whether an input's unmatched rows are in the output.
func (j *HashJoin) Preserves(input int) bool {
	sides := [2]pb.JoinKind{pb.JoinKind_JOIN_KIND_LEFT, pb.JoinKind_JOIN_KIND_RIGHT}
	return j.Kind == pb.JoinKind_JOIN_KIND_FULL || j.Kind == sides[input]
}

func (j *HashJoin) Columns([]*Node) []Column               { return slices.Concat(j.Kept[0], j.Kept[1]) }
func (*HashJoin) Key([]*Node) []Column                     { return nil }
func (*HashJoin) Requires(int) (Placement, []Column)       { return AnyTask, nil }
func (*HashJoin) Distribution([]Distribution) Distribution { return Distribution{Partitions: 1} }
func (*HashJoin) State() State                             { return Stateful }
func (*HashJoin) Retractions() Retractions                 { return NeverReplaces }
func (*HashJoin) Updates(int) Updates                      { return LatestRows }
func (*HashJoin) RowWise() bool                            { return false }
func (*HashJoin) KeepsNullValues() bool                    { return false }

func (j *HashJoin) Prune(needed ColumnSet) {
	needed.AddReads(j.Condition)
	j.Kept = [2][]Column{needed.Among(j.Kept[0]), needed.Among(j.Kept[1])}
}

func (j *HashJoin) Reads(input int, _ ColumnSet) ColumnSet {
	return ColumnSet{}.Add(j.Keys[input]).Add(j.Kept[input])
}

func (j *HashJoin) RewriteExpressions(f func(*pb.Expr) *pb.Expr) {
	if j.Condition != nil {
		j.Condition = f(j.Condition)
	}
}

// PassFilter stops at an input that is padded: a row removed there would come back as NULLs.
func (j *HashJoin) PassFilter(input int, condition *pb.Expr) (*pb.Expr, bool) {
	if j.Preserves(1 - input) {
		return nil, false
	}
	return condition, true
}
