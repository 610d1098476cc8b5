package sqltest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/proto/plannode"
)

// startFixture returns an engine that runs a stored query.
func startFixture(t *testing.T, path string) (*engine, *query) {
	e, q := readFixture(t, path)
	require.NoError(t, e.restore(q))
	require.NoError(t, e.start(q))
	e.queries = []*query{q}
	return e, q
}

var sinkDefinition = regexp.MustCompile(`(?s)^CREATE (STREAM|TABLE) O\s+(WITH \()?`)

// Another ON_ERROR has the query planned anew, and changes none of its results.
func TestReplacedQueriesOfVersion1CarryOnFromTheirState(t *testing.T) {
	paths, err := filepath.Glob("testdata/stored/*.v1.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			e, q := startFixture(t, path)
			old := q.def
			head := sinkDefinition.FindStringSubmatch(old.Statement)
			require.NotNil(t, head, old.Statement)
			replace := "CREATE OR REPLACE " + head[1] + " o WITH (ON_ERROR = 'dead_letter'" + map[string]string{"": ") ", "WITH (": ", "}[head[2]]
			script, err := os.ReadFile(strings.TrimSuffix(path, ".v1.json") + ".sql")
			require.NoError(t, err)
			_, after, _ := strings.Cut(string(script), "-- Saved here.")
			require.NoError(t, loadScript(path, replace+old.Statement[len(head[0]):]+after)[0].run(t.Context(), e))
			require.Len(t, e.topics["O"].records, e.topics["O"].asserted)

			replaced := e.catalog.Queries[old.Id]
			require.Greater(t, replaced.Generation, old.Generation)
			require.Equal(t, plannode.TrustsPlacement(old.Plan), plannode.TrustsPlacement(replaced.Plan))
		})
	}
}
