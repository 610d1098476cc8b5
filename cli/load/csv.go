package load

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/display"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// titleRows is how many rows may stand above the header.
const titleRows = 20

var delimiters = []rune{',', ';', '\t', '|'}

type csvReader struct {
	in      input
	records *quoteReader
	parser  *parser
	// header has the name of each field, and positions its place in chosen, or -1 if it is skipped.
	header    []string
	positions []int
	chosen    []*pb.Field
	// exported says that the file starts as -o csv would write it. An empty row is then a row of NULLs, and not padding.
	exported, warnedOfNulls bool
}

func newCSVReader(in input, all []*pb.Field, table bool, parser *parser) (*csvReader, error) {
	r := &csvReader{in: in, parser: parser, header: parser.Columns}
	delimiter, headerLine := findHeader(in.head(), all, parser.Options)
	// A table's row has a key, so it is never empty.
	exported := !table && isExportHeader(in.head(), all)
	r.records = newQuoteReader(in, delimiter)
	if len(r.header) > 0 {
		return r, r.choose(all)
	}
	// What stands above the header need not be valid CSV.
	for r.records.LazyQuotes = true; ; {
		record, line, err := r.record()
		switch {
		case errors.Is(err, io.EOF):
			return nil, errors.New("the file is empty")
		case err != nil:
			return nil, err
		case headerLine == 0:
			return nil, &LineError{line, errors.New("this is not a header, as it names no column: if the file has none, pass --columns")}
		case line < headerLine:
			parser.Warn(fmt.Sprintf("skipped line %d, above the header", line))
			continue
		}
		r.header, r.records.LazyQuotes = slices.Clone(record), false
		// If the header has a space after each delimiter, that space is not part of the values.
		r.records.TrimLeadingSpace = delimiter != '\t' && len(record) > 1 &&
			!slices.ContainsFunc(record[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
		if err := r.choose(all); err != nil {
			return nil, &LineError{line, err}
		}
		r.exported = exported
		return r, nil
	}
}

// isExportHeader reports whether the first line has only columns' exact names, with commas and a bare line feed.
func isExportHeader(head []byte, all []*pb.Field) bool {
	line, _, _ := bytes.Cut(head, []byte{'\n'})
	names, err := newRecords(bytes.NewReader(line), ',').Read()
	columns := namesOf(all)
	return err == nil && !bytes.HasSuffix(line, []byte{'\r'}) &&
		!slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(columns, display.UnescapeCell(name)) })
}

func newRecords(text io.Reader, delimiter rune) *csv.Reader {
	records := csv.NewReader(text)
	records.Comma, records.FieldsPerRecord, records.ReuseRecord = delimiter, -1, true
	return records
}

// findHeader returns the delimiter and the line that name the most columns. The line is 0 if none names any.
func findHeader(head []byte, all []*pb.Field, opts Options) (delimiter rune, line int) {
	candidates := delimiters
	if opts.Delimiter != 0 {
		candidates = []rune{opts.Delimiter}
	}
	delimiter, most := candidates[0], 0
	if len(opts.Columns) > 0 {
		return delimiter, 0
	}
	for _, candidate := range candidates {
		records := newRecords(bytes.NewReader(head), candidate)
		records.LazyQuotes = true
		for range titleRows + 1 {
			record, err := records.Read()
			if err != nil {
				break
			}
			named := map[int]bool{}
			for _, name := range record {
				named[findColumn(all, display.UnescapeCell(name))] = true
			}
			if delete(named, -1); len(named) > most {
				line, _ = records.FieldPos(0)
				delimiter, most = candidate, len(named)
			}
		}
	}
	return delimiter, line
}

// choose maps the header to columns. A field without a name is skipped for as long as it is empty.
func (r *csvReader) choose(all []*pb.Field) error {
	var unknown []string
	for _, name := range r.header {
		position := -1
		switch i := findColumn(all, display.UnescapeCell(name)); {
		case i >= 0 && slices.Contains(r.chosen, all[i]):
			return fmt.Errorf("the column %s is named twice", all[i].GetName())
		case i >= 0:
			position, r.chosen = len(r.chosen), append(r.chosen, all[i])
		case filled(name):
			unknown = append(unknown, name)
		}
		r.positions = append(r.positions, position)
	}
	if len(r.chosen) == 0 {
		return errors.New("no field has a column")
	}
	absent := slices.DeleteFunc(slices.Clone(all), func(f *pb.Field) bool { return f == rowTime || slices.Contains(r.chosen, f) })
	for _, name := range unknown {
		if err := r.parser.skipUnknown(name, absent); err != nil {
			return err
		}
	}
	if len(absent) > 0 && len(r.parser.Columns) == 0 {
		r.parser.Warn("the header leaves out " + strings.Join(namesOf(absent), ", ") + ", which will be NULL")
	}
	return nil
}

func filled(field string) bool { return strings.TrimSpace(field) != "" }

// record returns the next record that is not blank.
func (r *csvReader) record() ([]string, int, error) {
	for {
		r.in.startRow()
		if r.exported && len(r.header) == 1 {
			if line := r.records.takeEmptyLine(); line > 0 {
				return r.nullRow(line), line, nil
			}
		}
		record, err := r.records.Read()
		if mistake, ok := errors.AsType[*csv.ParseError](err); ok {
			err = &LineError{mistake.StartLine + r.records.emptyLines, fmt.Errorf("%w: put the field in double quotes, and double those inside it", mistake.Err)}
		}
		if err != nil {
			return nil, 0, err
		}
		line, _ := r.records.FieldPos(0)
		switch line += r.records.emptyLines; {
		case slices.ContainsFunc(record, filled) || r.holdsEmptyText():
			return record, line, nil
		case r.exported && len(record) == len(r.header) && strings.Join(record, "") == "" && !slices.Contains(r.records.quoted, true):
			return r.nullRow(line), line, nil
		}
	}
}

// nullRow returns an empty record, and says so for the first, in case the file only looks like an export.
func (r *csvReader) nullRow(line int) []string {
	if !r.warnedOfNulls {
		r.warnedOfNulls = true
		r.parser.Warn(fmt.Sprintf("line %d is empty: it and any like it are rows of NULLs, since the header is that of an export", line))
	}
	return make([]string, len(r.header))
}

// holdsEmptyText reports whether a record that looks blank has quotes, and only around fields of
// text columns. A spreadsheet that quotes every field of an empty row also quotes the others.
func (r *csvReader) holdsEmptyText() bool {
	for i, quoted := range r.records.quoted {
		if quoted && (i >= len(r.positions) || r.positions[i] < 0 || !isText(r.chosen[r.positions[i]])) {
			return false
		}
	}
	return slices.Contains(r.records.quoted, true)
}

func isText(column *pb.Field) bool {
	kind := column.GetType().GetKind()
	return kind == pb.TypeKind_TYPE_KIND_STRING || kind == pb.TypeKind_TYPE_KIND_BYTES
}

func (r *csvReader) columns() []*pb.Field { return r.chosen }

func (r *csvReader) next() ([]*pb.Value, int, error) {
	record, line, err := r.record()
	for ; err == nil && len(r.header) > 1 && slices.Equal(record, r.header); record, line, err = r.record() {
		r.parser.Warn(fmt.Sprintf("skipped line %d, which repeats the header", line))
	}
	if err != nil {
		return nil, 0, err
	}
	values, err := r.values(record)
	if err != nil {
		return nil, 0, &LineError{line, err}
	}
	return values, line, nil
}

func (r *csvReader) values(record []string) ([]*pb.Value, error) {
	shared := min(len(record), len(r.header))
	if slices.ContainsFunc(record[shared:], filled) || slices.ContainsFunc(r.header[shared:], filled) {
		return nil, fmt.Errorf("the number of fields is %d, but the header has %d", len(record), len(r.header))
	}
	values := make([]*pb.Value, len(r.chosen))
	for i, field := range record[:shared] {
		var err error
		switch position := r.positions[i]; {
		case position >= 0 && field == "" && !r.records.quoted[i]:
			values[position] = null
		case position >= 0:
			if values[position], err = r.parser.fromText(display.UnescapeCell(field), r.chosen[position].GetType()); err != nil {
				return nil, fmt.Errorf("column %s: %w", r.chosen[position].GetName(), err)
			}
		case filled(field) && !filled(r.header[i]) && !r.parser.IgnoreUnknown:
			return nil, fmt.Errorf("field %d has no name in the header: name it, or skip it with --ignore-unknown", i+1)
		}
	}
	return values, nil
}
