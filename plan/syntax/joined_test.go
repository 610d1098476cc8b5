package syntax_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/plan/syntax"
)

func TestJoinedTables(t *testing.T) {
	const before = `CREATE TABLE t AS SELECT k, COUNT(*) n FROM s GROUP BY k; CREATE TABLE u AS SELECT * FROM t; not SQL;`
	for script, want := range map[string]string{
		"CREATE STREAM o AS SELECT * FROM e join t ON e.k = t.k":                                        "S T",
		"INSERT INTO o SELECT * FROM e JOIN u ON e.k = u.k":                                             "S T U",
		"CREATE STREAM o AS SELECT * FROM e JOIN (SELECT * FROM t) x ON e.k = x.k":                      "S T",
		"CREATE STREAM o AS WITH x AS (SELECT * FROM t) SELECT * FROM e JOIN x ON e.k = x.k":            "S T X",
		"CREATE TABLE o AS SELECT k, SUM(n) FROM (SELECT * FROM e JOIN t ON e.k = t.k) x GROUP BY k":    "S T",
		"DEFINE name = 't'; CREATE TABLE o AS SELECT k, SUM(n) FROM e JOIN ${name} ON k = j GROUP BY k": "S T",
		"CREATE STREAM o AS SELECT * FROM e WHERE k IN (SELECT k FROM t)":                               "S T",
		"CREATE STREAM o AS SELECT k, k IN (SELECT k FROM t) AS known FROM e":                           "S T",
		"CREATE TABLE o AS SELECT * FROM x WHERE k IN (SELECT e.k FROM e JOIN t ON e.k = t.k)":          "S T",
		"CREATE TABLE o AS SELECT * FROM e JOIN t ON e.k = t.k":                                         "",
		"CREATE TABLE o AS SELECT n, COUNT(*) FROM u JOIN t ON u.k = t.k GROUP BY n":                    "",
		"CREATE STREAM o AS SELECT * FROM e JOIN s WITHIN 1 HOUR ON e.k = s.k":                          "",
		"SELECT * FROM e JOIN t ON e.k = t.k EMIT CHANGES":                                              "",
	} {
		require.Equal(t, want, strings.Join(syntax.JoinedTables(syntax.Split(before+script).Statements, nil), " "), script)
	}
}
