package e2e

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/cli/sqltest"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const root = "../.."

var (
	// A block after "<!-- not run: REASON -->" is only parsed.
	example = regexp.MustCompile("(?ms)^(<!-- not run: [^\n]+ -->\n+)? *```(sql|json)\n(.*?)^ *```")
	// A page with "<!-- runs after: FILE -->" builds on that script.
	prelude = regexp.MustCompile(`<!-- runs after: (\S+) -->`)
)

// Each page's examples run in order, on a sandbox of their own.
func TestTheExamplesInTheDocsRun(t *testing.T) {
	pages, err := filepath.Glob(root + "/docs/*.md")
	must(t, err)
	readmes, err := filepath.Glob(root + "/README.md")
	must(t, err)
	if len(pages) == 0 {
		t.Fatal("there are no pages")
	}
	for _, path := range append(pages, readmes...) {
		if path == deployingGuide {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(path)
			must(t, err)
			runPage(t, string(page))
		})
	}
}

func runPage(t *testing.T, page string) {
	var script []string
	for _, match := range prelude.FindAllStringSubmatch(page, -1) {
		text, err := os.ReadFile(filepath.Join(root, match[1]))
		must(t, err)
		script = append(script, string(text))
	}
	for _, match := range example.FindAllStringSubmatch(page, -1) {
		switch skipped, language, text := match[1] != "", match[2], match[3]; {
		case strings.Contains(text, "--@test:"), language == "json" && strings.Contains(text, `"tests":`):
			runTestFile(t, "example."+language, text)
		case language != "sql":
		case skipped:
			for _, piece := range syntax.Split(text).Statements {
				_, err := piece.Parse(nil)
				must(t, err)
			}
		default:
			script = append(script, text)
		}
	}
	if len(script) == 0 {
		return
	}
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	for _, text := range script {
		for _, piece := range syntax.Split(text).Statements {
			if err := runExample(t.Context(), c, piece); err != nil {
				t.Fatalf("%s\n%v", piece.SourceText(), err)
			}
		}
	}
}

func runTestFile(t *testing.T, name, text string) {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	for result := range sqltest.Run(t.Context(), []string{path}, sqltest.Options{}) {
		must(t, result.Err)
	}
}

// runExample runs a statement to its end, or until it is reading if it has none.
func runExample(ctx context.Context, c *client.Client, piece syntax.Piece) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	statement, err := piece.Parse(c.Variables())
	if err != nil {
		return err
	}
	if !isEndless(statement) {
		return shell.New(c, shell.JSON, io.Discard, io.Discard).Run(ctx, piece.SourceText())
	}
	rows, err := c.Query(ctx, piece.SourceText())
	if err == nil {
		rows.Close()
	}
	return err
}

func isEndless(statement syntax.Statement) bool {
	switch s := statement.(type) {
	case *syntax.Query:
		return s.Emit != nil && s.Limit == nil
	case *syntax.Print:
		return s.Limit == nil
	default:
		return false
	}
}
