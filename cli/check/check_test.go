package check_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/cli/check"
)

var update = flag.Bool("update", false, "rewrite testdata/report.txt")

func TestReport(t *testing.T) {
	var got strings.Builder
	if _, err := check.Report(t.Context(), &got, []string{"testdata/sources.sql", "testdata/queries.sql"}, nil); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("testdata/report.txt", []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile("testdata/report.txt"); err != nil || got.String() != string(want) {
		t.Errorf("%v, got:\n%s", err, &got)
	}
}
