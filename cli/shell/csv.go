package shell

import (
	"io"
	"strconv"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// csvPrinter quotes fields itself, since encoding/csv writes an empty text as it would a NULL.
type csvPrinter struct {
	out     io.Writer
	changes bool
	// pending is what has not been written yet.
	pending []byte
}

func newCSVPrinter(out io.Writer, header *pb.QueryHeader) *csvPrinter {
	p := &csvPrinter{out: out, changes: header.GetPush() && header.GetTable()}
	for i, column := range header.GetColumns() {
		p.startField(i)
		p.addText(column.GetName())
	}
	p.endRecord(display.DeletedColumn)
	return p
}

func (p *csvPrinter) print(rows []*pb.Row) error {
	for _, row := range rows {
		for i, value := range row.GetValues() {
			if p.startField(i); !sqlvalue.IsNull(value) {
				p.addText(display.PlainText(value))
			}
		}
		p.endRecord(strconv.FormatBool(row.GetTombstone()))
	}
	return p.finish()
}

func (p *csvPrinter) finish() error {
	_, err := p.out.Write(p.pending)
	p.pending = p.pending[:0]
	return err
}

func (p *csvPrinter) startField(i int) {
	if i > 0 {
		p.pending = append(p.pending, ',')
	}
}

func (p *csvPrinter) addText(text string) {
	p.pending = append(p.pending, display.CSVField(text)...)
}

func (p *csvPrinter) endRecord(deleted string) {
	if p.changes {
		p.pending = append(append(p.pending, ','), deleted...)
	}
	p.pending = append(p.pending, '\n')
}
