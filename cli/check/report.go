package check

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/plan"
)

// Report checks files as one script, writes each finding and a summary, and returns how many of each kind there are.
func Report(ctx context.Context, w io.Writer, paths []string, variables map[string]string) (map[Kind]int, error) {
	checker, counts, total := New(), map[Kind]int{}, 0
	checker.session = plan.SessionWith(variables)
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		checker.path = path
		findings, statements := checker.Script(ctx, text)
		total += statements
		for _, f := range findings {
			counts[f.Kind]++
			line, column := f.At.Position()
			report := fmt.Sprintf("%s:%d:%d: %s: %s", path, line, column, f.Kind, f.Message)
			if f.Kind == Error {
				report += "\n" + f.At.Excerpt()
			}
			fmt.Fprintln(w, display.Printable(report))
		}
	}
	_, err := fmt.Fprintf(w, "statements: %d, errors: %d, warnings: %d, differences: %d, not checked: %d\n",
		total, counts[Error], counts[Warning], counts[Differs], counts[Unchecked])
	return counts, err
}
