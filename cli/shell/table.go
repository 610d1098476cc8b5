package shell

import (
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// measuredRows is how many rows of a finite result are held back to size its columns.
	measuredRows = 1000
	// paddedWidth is the widest that a column is padded to. A longer cell shifts the cells after it.
	paddedWidth = 100
	deletedCell = "<deleted>"
)

// expectedWidths leave room in a push query's columns for rows that have not come yet.
var expectedWidths = map[pb.TypeKind]int{
	pb.TypeKind_TYPE_KIND_INT: 4, pb.TypeKind_TYPE_KIND_BIGINT: 6, pb.TypeKind_TYPE_KIND_DOUBLE: 8,
	pb.TypeKind_TYPE_KIND_DECIMAL: 8, pb.TypeKind_TYPE_KIND_BOOLEAN: 5, pb.TypeKind_TYPE_KIND_STRING: 14,
}

// grid lays out cells in columns.
type grid struct {
	header *pb.QueryHeader
	widths []int
}

func newGrid(header *pb.QueryHeader) *grid {
	g := &grid{header: header, widths: make([]int, len(header.GetColumns()))}
	g.fit(g.names())
	for i, column := range header.GetColumns() {
		if header.GetPush() {
			g.widths[i] = max(g.widths[i], expectedWidths[column.GetType().GetKind()])
		}
	}
	return g
}

func (g *grid) names() []string {
	names := make([]string, len(g.widths))
	for i, column := range g.header.GetColumns() {
		names[i] = display.Escape(column.GetName(), "")
	}
	return names
}

// cells returns a row's text. A deleted row has its key, and a mark in its other columns or else after the key.
func (g *grid) cells(row *pb.Row) []string {
	cells := make([]string, len(row.GetValues()))
	for i, value := range row.GetValues() {
		switch {
		case !sqlvalue.IsNull(value):
			cells[i] = display.Escape(display.PlainText(value), "")
		case row.GetTombstone():
			cells[i] = deletedCell
		default:
			cells[i] = "NULL"
		}
	}
	if row.GetTombstone() && !slices.Contains(cells, deletedCell) {
		cells[len(cells)-1] += " " + deletedCell
	}
	return cells
}

// fit widens the columns for these cells.
func (g *grid) fit(cells []string) {
	for i, cell := range cells {
		if width := runewidth.StringWidth(cell); width > g.widths[i] {
			if g.header.GetPush() && g.widths[i] > 0 {
				width += width / 4 // so that it seldom has to grow again
			}
			g.widths[i] = min(width, paddedWidth)
		}
	}
}

func (g *grid) line(cells []string) string {
	var line strings.Builder
	for i, cell := range cells {
		if i > 0 {
			line.WriteString(" │")
		}
		line.WriteByte(' ')
		switch {
		case types.FromProto(g.header.GetColumns()[i].GetType()).IsNumber():
			cell = runewidth.FillLeft(cell, g.widths[i])
		case i < len(cells)-1:
			cell = runewidth.FillRight(cell, g.widths[i])
		}
		line.WriteString(cell)
	}
	return strings.TrimRight(line.String(), " ")
}

func (g *grid) heading() []string {
	rules := make([]string, len(g.widths))
	for i, width := range g.widths {
		rules[i] = strings.Repeat("─", width+2)
	}
	return []string{g.line(g.names()), strings.Join(rules, "┼")}
}

// tablePrinter cuts no text. When later rows need wider columns, it prints the heading again.
type tablePrinter struct {
	out    io.Writer
	header *pb.QueryHeader
	// grid is nil until the heading has been printed.
	grid *grid
	held []*pb.Row
}

func (p *tablePrinter) print(rows []*pb.Row) error {
	if p.held = append(p.held, rows...); !p.header.GetPush() && len(p.held) < measuredRows {
		return nil
	}
	return p.finish()
}

func (p *tablePrinter) finish() error {
	var before []int
	if p.grid == nil {
		p.grid = newGrid(p.header)
	} else {
		before = slices.Clone(p.grid.widths)
	}
	rows := make([][]string, len(p.held))
	for i, row := range p.held {
		rows[i] = p.grid.cells(row)
		p.grid.fit(rows[i])
	}
	p.held = p.held[:0]
	var text strings.Builder
	if !slices.Equal(before, p.grid.widths) {
		text.WriteString(strings.Join(p.grid.heading(), "\n") + "\n")
	}
	for _, cells := range rows {
		text.WriteString(p.grid.line(cells) + "\n")
	}
	_, err := io.WriteString(p.out, text.String())
	return err
}
