package logical

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ColumnSet is a set of columns.
type ColumnSet map[ID]bool

// Add adds columns to the set, and returns it.
func (s ColumnSet) Add(columns []Column) ColumnSet {
	for _, c := range columns {
		s[c.ID] = true
	}
	return s
}

// AddReads adds the columns that expressions read to the set, and returns it.
func (s ColumnSet) AddReads(exprs ...*pb.Expr) ColumnSet {
	for _, e := range exprs {
		for _, id := range Reads(e) {
			s[id] = true
		}
	}
	return s
}

// Among returns those of the columns that are in the set.
func (s ColumnSet) Among(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !s[c.ID] })
}

// ReadsOnly reports whether an expression reads no columns but these.
func ReadsOnly(e *pb.Expr, columns []Column) bool {
	return !slices.ContainsFunc(Reads(e), func(id ID) bool { return Index(columns, id) < 0 })
}
