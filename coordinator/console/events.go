package console

import (
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// event is a message to the page during a run. It has one field set.
type event struct {
	// Next says that all earlier statements have run. The page answers it, and Rows, when it wants more.
	Next *progress `json:"next,omitempty"`
	// Table starts a result, to which the Rows that follow belong.
	Table   *table      `json:"table,omitempty"`
	Rows    []row       `json:"rows,omitempty"`
	Message string      `json:"message,omitempty"`
	Warning string      `json:"warning,omitempty"`
	Session *pb.Session `json:"session,omitempty"`
	// End is the last event.
	End *ending `json:"end,omitempty"`
}

type progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

type ending struct {
	progress
	Stopped bool `json:"stopped,omitempty"`
	// Error is that of the statement after those that are done.
	Error  string `json:"error,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// InDoubt says that the statement may have taken effect all the same.
	InDoubt bool `json:"inDoubt,omitempty"`
}

type table struct {
	Title   string   `json:"title"`
	Columns []column `json:"columns"`
	// Kind is "pull", "push", or "report" for what SHOW, DESCRIBE and EXPLAIN find.
	Kind string `json:"kind"`
	// Changes is set if rows can be deletes.
	Changes bool `json:"changes,omitempty"`
}

type column struct {
	Name *cell  `json:"name"`
	Type string `json:"type"`
	Key  bool   `json:"key,omitempty"`
}

type row struct {
	// A NULL is nil.
	Cells []*cell `json:"cells"`
	// Key is set if the row takes the place of the last with the same one.
	Key     string `json:"key,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// cell has a value as text, since JavaScript's numbers would round a BIGINT or a DECIMAL. Its other forms are set where they differ.
type cell struct {
	Text string `json:"text"`
	// Shown spells out the characters that would hide or reorder the text around them.
	Shown string `json:"shown,omitempty"`
	// Field is safe in a spreadsheet.
	Field string `json:"field,omitempty"`
}

func cellOf(text string) *cell {
	c := &cell{Text: text}
	if shown := display.Printable(text); shown != text {
		c.Shown = shown
	}
	if field := display.CSVField(text); field != text {
		c.Field = field
	}
	return c
}

func columnsOf(fields []*pb.Field) []column {
	return lists.Map(fields, func(f *pb.Field) column { return column{Name: cellOf(f.Name), Type: types.FromProto(f.Type).String()} })
}

// rowOf also returns the bytes of the row's text.
func rowOf(r *pb.Row, keys []int32) (_ row, size int) {
	cells := lists.Map(r.Values, func(value *pb.Value) *cell {
		if sqlvalue.IsNull(value) {
			return nil
		}
		text := display.PlainText(value)
		size += len(text)
		return cellOf(text)
	})
	return row{Cells: cells, Key: display.KeyText(r, keys), Deleted: r.Tombstone}, size
}
