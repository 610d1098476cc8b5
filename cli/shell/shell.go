// Package shell is `sluice sql`: it runs scripts and typed statements through the SDK and
// prints their results. No text from the server or from a file reaches the terminal with
// its control characters. A Shell is for one goroutine.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/sqlerror"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Shell runs statements in one session. Close it to end a SPOOL.
type Shell struct {
	client *client.Client
	format Format
	// Rows go to out, and warnings and errors to log. Both also go to the spool.
	out, log io.Writer
	spool    spool
	// screen is standard output, if that is a terminal that can redraw lines.
	screen *os.File
	// scripts are the files that are running, outermost first.
	scripts []os.FileInfo
}

// New returns a shell that prints rows to stdout. What is not a row goes there too
// in the Table format, and otherwise to stderr, as warnings always do.
func New(c *client.Client, format Format, stdout, stderr io.Writer) *Shell {
	s := &Shell{client: c, format: format}
	s.out, s.log = io.MultiWriter(stdout, &s.spool), io.MultiWriter(stderr, &s.spool)
	if file, ok := stdout.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.screen = file
	}
	return s
}

// Close ends the shell's SPOOL.
func (s *Shell) Close() error { return s.spool.stop() }

// Run runs the statements of a text in order, and stops at the first that fails.
func (s *Shell) Run(ctx context.Context, text string) error { return s.run(ctx, "", text) }

// RunFrom is Run for all the text of a reader.
func (s *Shell) RunFrom(ctx context.Context, r io.Reader) error {
	text, err := io.ReadAll(textfile.NewReader(r))
	if err != nil {
		return fmt.Errorf("read the SQL as UTF-8 text: %w", err)
	}
	return s.Run(ctx, string(text))
}

// RunFile is Run for a file, which its errors name.
func (s *Shell) RunFile(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(s.scripts, func(running os.FileInfo) bool { return os.SameFile(running, info) }):
		return fmt.Errorf("%s runs itself", path)
	case len(s.scripts) == limits.ScriptDepth:
		return fmt.Errorf("scripts run one another more than %d deep", limits.ScriptDepth)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	s.scripts = append(s.scripts, info)
	defer func() { s.scripts = s.scripts[:len(s.scripts)-1] }()
	return s.run(ctx, path, text)
}

func (s *Shell) run(ctx context.Context, path, text string) error {
	pieces := syntax.Split(text).Statements
	ctx = client.WithJoinedTables(ctx, syntax.JoinedTables(pieces, s.client.Variables())...)
	for _, piece := range pieces {
		if err := s.statement(ctx, path, piece); err != nil {
			return sqlerror.Locate(err, path, text, piece)
		}
	}
	return nil
}

func (s *Shell) statement(ctx context.Context, path string, piece syntax.Piece) error {
	parsed, err := piece.Parse(s.client.Variables())
	if err != nil {
		return err
	}
	switch parsed := parsed.(type) {
	case *syntax.Query, *syntax.Print:
		return s.query(ctx, piece.SourceText())
	case *syntax.RunScript:
		return s.RunFile(ctx, textfile.Resolve(path, parsed.Path))
	case *syntax.CreateFunction:
		if err := plan.AttachModule(parsed, wasm.Beside(path)); err != nil {
			return err
		}
		if parsed.File != nil {
			ctx = client.WithModule(ctx, parsed.File.Text, parsed.Module)
		}
	case *syntax.Spool:
		if parsed.Path == "" {
			return s.spool.stop()
		}
		return s.spool.start(parsed.Path)
	}
	results, err := s.client.Exec(ctx, piece.SourceText())
	for _, result := range results {
		err = cmp.Or(err, s.show(result))
	}
	return err
}

func (s *Shell) show(result *client.Result) error {
	for i, table := range result.GetTables() {
		if i > 0 && s.format != JSON {
			fmt.Fprintln(s.out)
		}
		if s.format == Table {
			s.say(table.GetTitle())
		}
		p := s.format.printer(s.out, &pb.QueryHeader{Columns: table.GetColumns()})
		if err := errors.Join(p.print(table.GetRows()), p.finish()); err != nil {
			return err
		}
	}
	s.say(result.GetMessage())
	s.warn(result.GetWarnings())
	return nil
}

// say prints a line for a person, where it will not be taken for a row.
func (s *Shell) say(message string) {
	if message == "" {
		return
	}
	to := s.log
	if s.format == Table {
		to = s.out
	}
	fmt.Fprintln(to, display.Printable(message))
}

func (s *Shell) printer(header *pb.QueryHeader) printer {
	// With a LIMIT, each change was asked for and must stay in view.
	if s.screen == nil || s.format != Table || !header.GetPush() || header.Limit != nil {
		return s.format.printer(s.out, header)
	}
	fmt.Fprintln(s.screen, "Following changes. Ctrl-C stops.")
	if !header.GetTable() || len(header.GetKeyColumns()) == 0 {
		return Table.printer(s.out, header)
	}
	return newLiveTable(s.screen, s.screenSize, header, Table.printer(&s.spool, header))
}

func (s *Shell) screenSize() (width, height int) {
	width, height, _ = term.GetSize(int(os.Stdout.Fd()))
	return cmp.Or(max(0, width), 80), cmp.Or(max(0, height), 24)
}

func (s *Shell) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(s.log, "warning:", display.Printable(warning))
	}
}

func (s *Shell) query(ctx context.Context, sql string) error {
	rows, err := s.client.Query(ctx, sql)
	if err != nil {
		return err
	}
	p, count := s.printer(rows.Header), 0
	// A push query may never end, so it warns at the first record of each reason, and again with its totals.
	var warned []string
	if _, redraws := p.(*liveTable); rows.Header.GetPush() && !redraws {
		rows.OnSkipped = func() {
			if warnings := rows.Warnings(); len(warnings) > len(warned) {
				s.warn(warnings[len(warned):])
				warned = append(warned, warnings[len(warned):]...)
			}
		}
	}
	for batch, failure := range rows.Batches() {
		if count += len(batch); failure == nil {
			failure = p.print(batch)
		}
		if err = failure; err != nil {
			break
		}
	}
	if err = cmp.Or(err, p.finish()); err == nil && s.format == Table {
		s.say("(" + english.Plural(count, "row", "") + ")")
	}
	s.warn(slices.DeleteFunc(rows.Warnings(), func(warning string) bool { return slices.Contains(warned, warning) }))
	if err == nil && rows.Header.Terminated(int64(count)) {
		s.warn([]string{pb.ErrTerminated.Error()})
	}
	return err
}
