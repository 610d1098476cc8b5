package logical

import (
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Summarize is a Summary in the middle of a pull query. Its input gives the summary's Columns.
type Summarize struct {
	Summary
	// Results has a column for each of Outputs.
	Results []Column
}

func (s *Summarize) Columns([]*Node) []Column                 { return s.Results }
func (*Summarize) Key([]*Node) []Column                       { return nil }
func (*Summarize) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}
func (*Summarize) Requires(int) (Placement, []Column)         { return AnyTask, nil }
func (*Summarize) Distribution([]Distribution) Distribution   { return Distribution{Partitions: 1} }
func (*Summarize) State() State                               { return Stateful }
func (*Summarize) Retractions() Retractions                   { return NeverReplaces }
func (*Summarize) Updates(int) Updates                        { return LatestRows }
func (*Summarize) RowWise() bool                              { return false }
func (*Summarize) KeepsNullValues() bool                      { return false }

func (s *Summarize) Prune(needed ColumnSet) {
	var outputs []*pb.Expr
	for i, result := range s.Results {
		if needed[result.ID] {
			outputs = append(outputs, s.Outputs[i])
		}
	}
	s.Outputs, s.Results = outputs, needed.Among(s.Results)
}

func (s *Summarize) Reads(input int, needed ColumnSet) ColumnSet {
	if s.Groups != nil {
		return s.Groups.Reads(input, needed)
	}
	read := ColumnSet{}.AddReads(s.Outputs...)
	for _, key := range s.Order {
		read.AddReads(key.Value)
	}
	return read
}

// PassFilter lets a condition on the keys of groups go first, unless only some of the groups are wanted.
func (s *Summarize) PassFilter(_ int, condition *pb.Expr) (*pb.Expr, bool) {
	if s.Groups == nil || len(s.Groups.Keys) == 0 || s.Limit != nil || s.Offset > 0 || len(s.Order) > 0 {
		return nil, false
	}
	if !ReadsOnly(condition, s.Groups.Keys) {
		return nil, false
	}
	return condition, true
}
