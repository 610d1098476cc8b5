package builtin_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
)

var update = flag.Bool("update", false, "rewrite docs/functions.md")

const referencePath = "../../../../docs/functions.md"

func TestReferenceIsCurrent(t *testing.T) {
	want := reference(t)
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePath)
	if err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("docs/functions.md is out of date (%v); run go test ./internal/eval/function/builtin -update", err)
	}
}

type category struct {
	Name    string
	Entries []referenceEntry
}

type referenceEntry struct {
	*function.Function
	Examples []string
}

// InTables says whether an aggregate can group a table.
func (e referenceEntry) InTables() bool {
	return e.Overloads[0].Undoable || e.Overloads[0].Extreme != 0
}

func reference(t *testing.T) string {
	cases := loadCases(t)
	functions := slices.Clone(builtin.Table().All())
	slices.SortStableFunc(functions, func(a, b *function.Function) int {
		if a.Kind != b.Kind {
			return int(a.Kind) - int(b.Kind)
		}
		return strings.Compare(a.Category, b.Category)
	})
	var categories []category
	for _, f := range functions {
		if len(categories) == 0 || categories[len(categories)-1].Name != f.Category {
			categories = append(categories, category{Name: f.Category})
		}
		entry := referenceEntry{Function: f}
		for _, c := range cases {
			if c.function == f && c.isExample {
				entry.Examples = append(entry.Examples, c.asExample())
			}
		}
		last := &categories[len(categories)-1]
		last.Entries = append(last.Entries, entry)
	}
	page := template.Must(template.New("functions.md.tmpl").Funcs(template.FuncMap{
		"anchor": func(heading string) string { return strings.ReplaceAll(strings.ToLower(heading), " ", "-") },
	}).ParseFiles("testdata/functions.md.tmpl"))
	var out strings.Builder
	if err := page.Execute(&out, map[string]any{
		"Categories": categories, "Elements": limits.GeneratedElements, "MiB": limits.GeneratedBytes >> 20,
		"RegexKiB": limits.RegexBytes >> 10, "RegexDepth": limits.RegexDepth, "RegexTime": limits.RegexTime,
		"PatternBytes": limits.TimePatternBytes,
	}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func (c testCase) asExample() string {
	if c.rows != "" {
		return fmt.Sprintf("`%s` over the rows x = `%s` gives `%s`", c.sql, strings.TrimSuffix(strings.TrimPrefix(c.rows, "ARRAY["), "]"), c.want)
	}
	if c.function.Kind == function.KindTable {
		return fmt.Sprintf("`%s` gives the rows `%s`", c.sql, c.want[1:len(c.want)-1])
	}
	return fmt.Sprintf("`%s` gives `%s`", c.sql, c.want)
}
