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

func TestFilesForApplyMayBeInAnyOrder(t *testing.T) {
	var got strings.Builder
	counts, err := check.ReportApplied(t.Context(), &got, []string{"testdata/unordered.sql"}, map[string]string{"least": "5"})
	if err != nil || counts[check.Error] != 1 || counts[check.Unchecked] != 0 || !strings.Contains(got.String(), "unordered.sql:3:31: error: unknown column CENT") {
		t.Errorf("%v, got:\n%s", err, &got)
	}
}
