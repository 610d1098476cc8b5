// Package tabular builds the tables that SHOW, DESCRIBE and EXPLAIN return.
package tabular

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// New returns a table without rows.
func New(title string, columns ...*pb.Field) *pb.ResultTable {
	return &pb.ResultTable{Title: title, Columns: columns}
}

// AddRow appends a row.
func AddRow(table *pb.ResultTable, values ...*pb.Value) {
	table.Rows = append(table.Rows, &pb.Row{Values: values})
}

// TextColumn returns a STRING column.
func TextColumn(name string) *pb.Field { return &pb.Field{Name: name, Type: types.String.Proto()} }

// CountColumn returns a BIGINT column.
func CountColumn(name string) *pb.Field { return &pb.Field{Name: name, Type: types.BigInt.Proto()} }

// Text returns a STRING value, with invalid UTF-8 replaced.
func Text(s string) *pb.Value {
	return &pb.Value{Kind: &pb.Value_String_{String_: strings.ToValidUTF8(s, "\uFFFD")}}
}

// List returns the items as one STRING value.
func List(items []string) *pb.Value { return Text(strings.Join(items, ", ")) }

// Count returns a BIGINT value.
func Count(n int64) *pb.Value { return &pb.Value{Kind: &pb.Value_Integer{Integer: n}} }

// Null returns NULL.
func Null() *pb.Value { return &pb.Value{Kind: &pb.Value_Null{}} }

// Facts is a table of names and values that leaves out the empty ones.
type Facts struct{ *pb.ResultTable }

// NewFacts returns an empty table of facts.
func NewFacts(title string) Facts {
	return Facts{New(title, TextColumn("Property"), TextColumn("Value"))}
}

// Add appends a row, unless the value is empty.
func (f Facts) Add(name, value string) {
	if value != "" {
		AddRow(f.ResultTable, Text(name), Text(value))
	}
}

// Lines shows text one line a row.
func Lines(heading, content string) *pb.ResultTable {
	table := New("", TextColumn(heading))
	for line := range strings.Lines(content) {
		AddRow(table, Text(strings.TrimRight(line, "\n")))
	}
	return table
}
