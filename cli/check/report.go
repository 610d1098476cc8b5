package check

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-sql/sluice/cli/apply"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/plan"
)

// Report checks files as one script, writes each finding and a summary, and returns how many of each kind there are.
func Report(ctx context.Context, w io.Writer, paths []string, variables map[string]string) (map[Kind]int, error) {
	checker, r := New(), &report{w: w, counts: map[Kind]int{}}
	checker.session = plan.SessionWith(variables)
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		checker.path = path
		findings, statements := checker.Script(ctx, text)
		r.add(path, findings, statements)
	}
	return r.finish()
}

// ReportApplied is Report for files as sluice apply reads them: each statement comes after those that it needs.
func ReportApplied(ctx context.Context, w io.Writer, paths []string, variables map[string]string) (map[Kind]int, error) {
	_, m, err := apply.Read(paths, variables)
	if err != nil {
		return nil, err
	}
	checker, r := New(), &report{w: w, counts: map[Kind]int{}}
	for _, e := range m.Entries() {
		path, whole := e.Source()
		checker.path, checker.session = path, e.Session
		r.add(path, checker.judge(ctx, whole, e.Statement, nil), 1)
	}
	return r.finish()
}

type report struct {
	w          io.Writer
	counts     map[Kind]int
	statements int
}

func (r *report) add(path string, findings []Finding, statements int) {
	r.statements += statements
	for _, f := range findings {
		r.counts[f.Kind]++
		line, column := f.At.Position()
		text := fmt.Sprintf("%s:%d:%d: %s: %s", path, line, column, f.Kind, f.Message)
		if f.Kind == Error {
			text += "\n" + f.At.Excerpt()
		}
		fmt.Fprintln(r.w, display.Printable(text))
	}
}

func (r *report) finish() (map[Kind]int, error) {
	_, err := fmt.Fprintf(r.w, "statements: %d, errors: %d, warnings: %d, differences: %d, not checked: %d\n",
		r.statements, r.counts[Error], r.counts[Warning], r.counts[Differs], r.counts[Unchecked])
	return r.counts, err
}
