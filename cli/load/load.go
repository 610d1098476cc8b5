// Package load is `sluice load`: it inserts the rows of a CSV or JSON Lines file through the
// SDK. It never guesses at a value: one that does not fit its column is an error with its line.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Options say how to read a file. The zero value reads most.
type Options struct {
	// Format is "csv" or "json". Empty: JSON if the text starts as JSON does.
	Format string
	// Columns names the fields of a CSV file that has no header.
	Columns []string
	// Delimiter separates CSV fields. Zero: the one that the header uses.
	Delimiter rune
	// Nulls are the texts that stand for NULL, as an empty CSV field without quotes always does.
	Nulls []string
	// DecimalComma reads 1.234,5 as 1234.5, and ThousandsComma reads 1,234.5 so.
	DecimalComma, ThousandsComma bool
	// DatePattern and TimestampPattern replace ISO 8601, in the notation of PARSE_DATE.
	DatePattern, TimestampPattern string
	// IgnoreUnknown skips the fields that have no column, which are otherwise an error
	// wherever a column has no field, since one may be the other misspelled.
	IgnoreUnknown bool

	// Warn is told of lines and fields that are skipped, and of columns that stay NULL. It may be nil.
	Warn func(message string)
	// Progress returns a writer that gets the file's bytes as a pass reads them. It may be nil.
	Progress func(pass string) io.Writer
}

// LineError is a mistake in the file.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// rowTime is the column that a file may give a record's time in. No other may be left out unnoticed.
var rowTime = &pb.Field{Name: "ROWTIME", Type: types.BigInt.Proto()}

// A rowReader gives the rows of one format.
type rowReader interface {
	// columns are those that each row has a value for.
	columns() []*pb.Field
	// next returns a row and the line that it starts on, or io.EOF.
	next() (values []*pb.Value, line int, err error)
}

// Load inserts a file into a stream or table, whose name is spelled as in SQL, and returns how
// many rows Kafka acknowledged. If the file can be read twice, it is checked before any row is sent.
func Load(ctx context.Context, c *client.Client, target string, file io.Reader, opts Options) (int64, error) {
	source, err := c.Describe(ctx, target)
	if err != nil {
		return 0, err
	}
	if seeker, ok := file.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			if err := check(ctx, source, file, opts); err != nil {
				return 0, err
			}
			if _, err := seeker.Seek(start, io.SeekStart); err != nil {
				return 0, err
			}
			opts.Warn = nil
		}
	}
	rows, err := open(source, file, opts, "Loading")
	if err != nil {
		return 0, err
	}
	return send(ctx, c, target, rows)
}

func check(ctx context.Context, source *pb.Source, file io.Reader, opts Options) error {
	rows, err := open(source, file, opts, "Checking")
	for err == nil {
		_, _, err = rows.next()
		err = cmp.Or(ctx.Err(), err)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func send(ctx context.Context, c *client.Client, target string, rows rowReader) (int64, error) {
	inserter, err := c.NewInserter(ctx, target, namesOf(rows.columns())...)
	if err != nil {
		return 0, err
	}
	// lines has the line of each row from the one numbered first, since the server may yet refuse it.
	var lines []int
	var first int64
	for err == nil {
		var values []*pb.Value
		var line int
		if values, line, err = rows.next(); err == nil {
			written := inserter.Written()
			lines, first = append(lines[written-first:], line), written
			err = inserter.AddRow(&pb.Row{Values: values})
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	err = cmp.Or(inserter.Close(), err)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Row != nil {
		err = &LineError{lines[refusal.Row.GetRow()-first], errors.New(refusal.Row.GetMessage())}
	}
	return inserter.Written(), err
}

func open(source *pb.Source, file io.Reader, opts Options, pass string) (rowReader, error) {
	if opts.Progress != nil {
		file = io.TeeReader(file, opts.Progress(pass))
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	parser, err := newParser(opts)
	if err != nil {
		return nil, err
	}
	in := newInput(file)
	all, _ := client.InsertColumns(source, nil)
	all = append(all, rowTime)

	if opts.Format == "" && startsAsJSON(in.head()) {
		opts.Format = "json"
	}
	var rows rowReader
	switch strings.ToLower(opts.Format) {
	case "", "csv":
		rows, err = newCSVReader(in, all, source.GetTable(), parser)
	case "json", "jsonl", "ndjson":
		rows = &jsonReader{in: in, all: all, parser: parser}
	default:
		err = fmt.Errorf("the format is %q: expected csv or json", opts.Format)
	}
	if err != nil {
		return nil, err
	}
	return keyed(source, rows)
}

// keyedRows refuses a table's row that has no key, as the server would only after earlier rows were written.
type keyedRows struct {
	rowReader
	keys []int
}

func keyed(source *pb.Source, rows rowReader) (rowReader, error) {
	if !source.GetTable() {
		return rows, nil
	}
	checked := keyedRows{rowReader: rows}
	for _, column := range source.GetColumns() {
		if column.GetRole() == pb.Column_ROLE_KEY {
			i := slices.Index(namesOf(rows.columns()), column.GetName())
			if i < 0 {
				return nil, fmt.Errorf("the file has no column for the primary key %s", column.GetName())
			}
			checked.keys = append(checked.keys, i)
		}
	}
	return checked, nil
}

func (k keyedRows) next() ([]*pb.Value, int, error) {
	values, line, err := k.rowReader.next()
	if err == nil && !slices.ContainsFunc(k.keys, func(i int) bool { return !sqlvalue.IsNull(values[i]) }) {
		err = &LineError{line, fmt.Errorf("the primary key %s has no value", k.columns()[k.keys[0]].GetName())}
	}
	return values, line, err
}

func namesOf(columns []*pb.Field) []string { return lists.Map(columns, (*pb.Field).GetName) }

// findColumn matches a name in a file, where spaces and hyphens may stand for underscores.
func findColumn(columns []*pb.Field, name string) int {
	if i := client.FindField(columns, name); i >= 0 {
		return i
	}
	return client.FindField(columns, strings.Join(strings.FieldsFunc(name, separatesWords), "_"))
}

func separatesWords(r rune) bool { return unicode.IsSpace(r) || r == '-' || r == '"' }

// skipUnknown deals with a field that has no column, given the columns that have no field.
func (p *parser) skipUnknown(name string, absent []*pb.Field) error {
	switch {
	case p.IgnoreUnknown:
	case len(absent) > 0:
		return fmt.Errorf("%.64q has no column, and %s has no field: rename it, or skip it with --ignore-unknown", name, strings.Join(namesOf(absent), ", "))
	case !p.skipped[name] && len(p.skipped) < maxWarnings:
		p.skipped[name] = true
		p.Warn(fmt.Sprintf("skipped %.64q, which has no column", name))
	}
	return nil
}

const maxWarnings = 20
