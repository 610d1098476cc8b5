package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Scan reads a source.
type Scan struct {
	Source *pb.Source
	Fields []ScanColumn
	// Keys are the key columns, whether or not Fields still has them.
	Keys []Column
	// Time is the column that gives a record's time, if the source names one.
	Time       *Column
	FromLatest bool
	// TTL, unless zero, is how many milliseconds a table's rows last.
	TTL int64
	// Stored is set if a pull query reads a table's stored rows in place of its topic. It says which, and has no fragment.
	Stored *pb.PullPlan
	// WindowRetention, unless zero, is for how many milliseconds after its end a window of the table is kept.
	WindowRetention int64
}

// ScanColumn is a column and the part of a record that holds it.
type ScanColumn struct {
	Column
	From *pb.ScanColumn
}

func (s *Scan) Key([]*Node) []Column                     { return s.Keys }
func (*Scan) Reads(int, ColumnSet) ColumnSet             { return nil }
func (*Scan) RewriteExpressions(func(*pb.Expr) *pb.Expr) {}
func (*Scan) Requires(int) (Placement, []Column)         { return AnyTask, nil }
func (*Scan) State() State                               { return Stateless }
func (*Scan) Retractions() Retractions                   { return CannotRetract }
func (*Scan) Updates(int) Updates                        { return LatestRows }
func (*Scan) PassFilter(int, *pb.Expr) (*pb.Expr, bool)  { return nil, false }
func (*Scan) RowWise() bool                              { return false }
func (*Scan) KeepsNullValues() bool                      { return true }

func (s *Scan) Columns([]*Node) []Column {
	return lists.Map(s.Fields, func(c ScanColumn) Column { return c.Column })
}

func (s *Scan) Prune(needed ColumnSet) {
	s.Fields = slices.DeleteFunc(s.Fields, func(c ScanColumn) bool {
		return !needed[c.ID] && (s.Time == nil || s.Time.ID != c.ID)
	})
}

func (s *Scan) Distribution([]Distribution) Distribution {
	return Distribution{Partitions: s.Source.Topic.Partitions}
}
