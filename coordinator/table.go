package coordinator

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func newTable(title string, columns ...*pb.Field) *pb.ResultTable {
	return &pb.ResultTable{Title: title, Columns: columns}
}

func addRow(table *pb.ResultTable, values ...*pb.Value) {
	table.Rows = append(table.Rows, &pb.Row{Values: values})
}

func textColumn(name string) *pb.Field { return &pb.Field{Name: name, Type: types.String.Proto()} }

func countColumn(name string) *pb.Field { return &pb.Field{Name: name, Type: types.BigInt.Proto()} }

func text(s string) *pb.Value {
	return &pb.Value{Kind: &pb.Value_String_{String_: strings.ToValidUTF8(s, "\uFFFD")}}
}

func list(items []string) *pb.Value { return text(strings.Join(items, ", ")) }

func count(n int64) *pb.Value { return &pb.Value{Kind: &pb.Value_Integer{Integer: n}} }

func null() *pb.Value { return &pb.Value{Kind: &pb.Value_Null{}} }

// facts is a table of names and values that leaves out the empty ones.
type facts struct{ *pb.ResultTable }

func newFacts(title string) facts {
	return facts{newTable(title, textColumn("Property"), textColumn("Value"))}
}

func (f facts) add(name, value string) {
	if value != "" {
		addRow(f.ResultTable, text(name), text(value))
	}
}

// lines shows text one line a row.
func lines(heading, content string) *pb.ResultTable {
	table := newTable("", textColumn(heading))
	for line := range strings.Lines(content) {
		addRow(table, text(strings.TrimRight(line, "\n")))
	}
	return table
}
