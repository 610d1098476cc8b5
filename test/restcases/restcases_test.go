package restcases_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/test/restcases"
)

const casesFile = "testdata/cases.json"

func TestCases(t *testing.T) {
	t.Parallel()
	for result := range restcases.Run(t.Context(), []string{casesFile}, restcases.Options{}) {
		if result.Err != nil {
			t.Errorf("%s: %v", result.Name, result.Err)
		}
	}
}

// Each change spoils one expectation of one case, which the runner must notice.
func TestWrongExpectationsFail(t *testing.T) {
	t.Parallel()
	cases, err := os.ReadFile(casesFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, right, wrong, complaint string }{
		{"a lookup", `["nut", 9]`, `["nut", 4]`, "nothing matches"},
		{"a lookup", `"CTAS_SOLD_0"`, `"CTAS_SOLD_1"`, "the entity differs"},
		{"a lookup", `, {"row": {"columns": [2, "washer"]}}`, ``, "1 rows are expected"},
		{"a lookup", `[2, "washer"]`, `[1, "bolt"]`, "nothing matches"},
		{"window bounds", "`WINDOWEND` BIGINT KEY", "`WINDOWEND` BIGINT", "the header or the ending differs"},
		{"a push query", `, "tombstone": true`, ``, "nothing matches"},
		{"a stream is pulled", `['Oslo', 'Bodø']`, `['Bodø', 'Oslo']`, "nothing matches"},
		{"inserted values", `12.50`, `12.5`, "record 1 differs"},
		{"scans can", `enabled": false`, `enabled": true`, "should have been refused"},
		{"scans can", `"status": 400`, `"status": 403`, "the status should be 403"},
		{"scans can", `"expectedError"`, `"expectedEror"`, "malformed"},
	} {
		t.Run(c.wrong, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "wrong.json")
			if err := os.WriteFile(path, []byte(strings.Replace(string(cases), c.right, c.wrong, 1)), 0o600); err != nil {
				t.Fatal(err)
			}
			var failure error
			for result := range restcases.Run(t.Context(), []string{path}, restcases.Options{Match: func(name string) bool { return strings.HasPrefix(name, c.name) }}) {
				failure = result.Err
			}
			if failure == nil || !strings.Contains(failure.Error(), c.complaint) {
				t.Errorf("want a failure with %q, got %v", c.complaint, failure)
			}
		})
	}
}
