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
	e.queries = []*query{q}
	for _, def := range e.catalog.Queries {
		if def != q.def {
			e.queries = append(e.queries, &query{def: def})
		}
	}
	for _, each := range e.queries {
		require.NoError(t, e.start(each))
	}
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

func TestAReplacedQueryOfVersion1GivesItsNewResults(t *testing.T) {
	for name, script := range map[string]string{
		"ttl": `
			CREATE OR REPLACE TABLE o WITH (TTL = '1 SECOND') AS SELECT * FROM t WHERE n > 10;
			ASSERT NULL VALUES o (k) KEY ('a');
			CREATE OR REPLACE TABLE o WITH (TTL = '1 SECOND') AS SELECT * FROM t WHERE n < 100;
			ASSERT VALUES o (k, n) VALUES ('a', 1);
			DELETE FROM t WHERE k = 'a';
			ASSERT NULL VALUES o (k) KEY ('a');`,
		"stream-table-join": `
			CREATE OR REPLACE STREAM o AS SELECT s.k AS k, n, name, COALESCE(s.ROWTIME, 0) AS sent FROM s JOIN u ON s.k = u.k WHERE n > 1;
			INSERT INTO s (ROWTIME, k, n) VALUES (3, 'a', 1);
			INSERT INTO s (ROWTIME, k, n) VALUES (4, 'a', 2);
			ASSERT VALUES o (k, n, name, sent) VALUES ('a', 2, 'new', 4);`,
		"emit-final": `
			INSERT INTO s (ROWTIME, k, n) VALUES (5000, 'b', 4);
			ASSERT VALUES o (k, total) VALUES ('a', 3);
			CREATE OR REPLACE TABLE o AS SELECT k, -SUM(n) AS total FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k EMIT FINAL;
			-- The closed window has been kept.
			ASSERT VALUES o (k, total) VALUES ('a', -3);`,
	} {
		e, _ := startFixture(t, "testdata/stored/"+name+".v1.json")
		require.NoError(t, loadScript(name, script)[0].run(t.Context(), e), name)
		require.Len(t, e.topics["O"].records, e.topics["O"].asserted, name)
	}
}
