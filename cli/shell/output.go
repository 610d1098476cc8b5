package shell

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/data/display"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Format is how rows are printed. It is a command-line flag's value.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
)

// Set takes the name of a format.
func (f *Format) Set(name string) error {
	if *f = Format(strings.ToLower(name)); !slices.Contains([]Format{Table, JSON, CSV}, *f) {
		return errors.New("expected table, json or csv")
	}
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type names the flag's argument in the help.
func (*Format) Type() string { return "table|json|csv" }

// A printer writes the rows of one result. Those of a push query are out when print returns.
type printer interface {
	print(rows []*pb.Row) error
	finish() error
}

func (f Format) printer(out io.Writer, header *pb.QueryHeader) printer {
	switch f {
	case JSON:
		return &jsonPrinter{out: out, header: header}
	case CSV:
		return newCSVPrinter(out, header)
	default:
		return &tablePrinter{out: out, header: header}
	}
}

type jsonPrinter struct {
	out    io.Writer
	header *pb.QueryHeader
	buffer jx.Writer
}

func (p *jsonPrinter) print(rows []*pb.Row) error {
	p.buffer.Reset()
	for _, row := range rows {
		display.JSON.WriteObject(&p.buffer, len(row.GetValues()), func(i int) (string, *pb.Value) {
			return p.header.GetColumns()[i].GetName(), row.GetValues()[i]
		})
		if row.GetTombstone() {
			p.buffer.Buf = append(p.buffer.Buf[:len(p.buffer.Buf)-1], `,"`+display.DeletedColumn+`":true}`...)
		}
		p.buffer.RawStr("\n")
	}
	_, err := p.out.Write(p.buffer.Buf)
	return err
}

func (*jsonPrinter) finish() error { return nil }
