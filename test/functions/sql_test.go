package functions

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/cli/check"
	"github.com/sluice-sql/sluice/cli/sqltest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/wasm/wasmtest"
	"github.com/sluice-sql/sluice/worker/state"
)

func TestTheCasesPassPlainAndShaken(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, m modules) {
		own := regexp.MustCompile(`(?m)^--@test.*$`).ReplaceAllString(read(t, "testdata/cases.sql"), "$0\nRUN SCRIPT 'functions.sql';")
		paths := []string{m.save(t, own+read(t, examples+"/test.sql"))}
		for _, shake := range []*sqltest.Shake{nil, {Seed: 1, Disk: state.NewMemoryDisk()}, {Seed: 2, Disk: state.NewMemoryDisk()}} {
			for result := range sqltest.Run(t.Context(), paths, sqltest.Options{Shake: shake}) {
				if result.Err != nil {
					t.Errorf("%s (shaken: %t):\n%v", result.Name, shake != nil, result.Err)
				}
			}
		}
	})
}

func TestARefusalNamesItsCause(t *testing.T) {
	const (
		sources = `CREATE STREAM s (k INT KEY, x DOUBLE, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
			CREATE TABLE t (k INT PRIMARY KEY, text STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
			CREATE FUNCTION f(n INT) RETURNS INT RETURN n;`
		probes = " LANGUAGE WASM FROM 'probes.wasm' AS "
	)
	nested, parameters := "CREATE FUNCTION f0() RETURNS INT RETURN 1;", "p INT"
	for i := range limits.FunctionDepth {
		nested += fmt.Sprintf("CREATE FUNCTION f%d() RETURNS INT RETURN f%d();", i+1, i)
	}
	for i := range limits.FunctionParameters {
		parameters += fmt.Sprintf(", p%d INT", i)
	}
	m := languages(t)["go"]
	for script, want := range map[string]string{
		"CREATE FUNCTION g(n INT) RETURNS BIGINT" + probes + "'magnitude';":              "magnitude is (BIGINT) RETURNS BIGINT, but the statement needs (INTEGER) RETURNS BIGINT",
		"CREATE FUNCTION g(n BIGINT) RETURNS SETOF BIGINT" + probes + "'magnitude';":     "needs (BIGINT) RETURNS ARRAY<BIGINT>",
		"CREATE FUNCTION g() RETURNS INT" + probes + "'other';":                          "no function other, only: magnitude, echo, cents, misbehave, total, joined",
		"CREATE FUNCTION g(s STRING) RETURNS STRING" + probes + "'joined';":              "write CREATE AGGREGATE FUNCTION",
		"CREATE AGGREGATE FUNCTION g(n BIGINT) RETURNS BIGINT" + probes + "'magnitude';": "is not an aggregate",
		"CREATE AGGREGATE FUNCTION g(s STRING) RETURNS INT" + probes + "'joined';":       "joined.result is (STRING) RETURNS STRING",
		"CREATE FUNCTION g() RETURNS INT LANGUAGE WASM FROM 'none.wasm';":                "none.wasm: no such file",
		"CREATE FUNCTION g() RETURNS INT LANGUAGE WASM FROM 'script.sql';":               "not a WebAssembly module",
		"CREATE TABLE o AS SELECT k, joined(text) FROM t GROUP BY k;":                    "cannot remove a row",
		"CREATE STREAM o AS SELECT k, magnitude(x) FROM s;":                              "the argument N of MAGNITUDE",
		"CREATE STREAM o AS SELECT k, magnitude(1, 2) FROM s;":                           "wrong number of arguments",
		`CREATE TABLE o AS SELECT k, joined(text) AS a FROM s GROUP BY k;
			DROP FUNCTION joined;`: "used by the query CTAS_O_0",
		`CREATE TABLE o AS SELECT k, joined(text) AS a FROM s GROUP BY k;
			CREATE OR REPLACE AGGREGATE FUNCTION joined(text STRING) RETURNS STRING LANGUAGE WASM FROM 'later.wasm';
			CREATE OR REPLACE TABLE o AS SELECT k, joined(text) AS a FROM s GROUP BY k;`: "ON_CHANGE",
		"CREATE FUNCTION sign(n INT) RETURNS INT RETURN n;":                                                                    "SIGN is a built-in function",
		"CREATE OR REPLACE FUNCTION count(n INT) RETURNS INT RETURN n;":                                                        "part of SQL's grammar",
		"CREATE VIEW v AS SELECT k, sign(x) FROM s; CREATE OR REPLACE FUNCTION sign(n INT) RETURNS INT RETURN n;":              "that a query, view or function calls",
		"CREATE VIEW v AS SELECT f(k) FROM s; CREATE FUNCTION g() RETURNS INT RETURN f(1); DROP FUNCTION f;":                   "used by the function G and the view V",
		"CREATE FUNCTION g(n INT) RETURNS INT RETURN f(n); CREATE OR REPLACE FUNCTION f(n INT) RETURNS INT RETURN g(n);":       "would call itself",
		"CREATE FUNCTION g() RETURNS INT RETURN f(1); CREATE OR REPLACE FUNCTION f() RETURNS INT RETURN 1;":                    "would break the function G",
		"CREATE FUNCTION g() RETURNS BIGINT RETURN ROWTIME;":                                                                   "ROWTIME is not a parameter of G",
		"CREATE FUNCTION g(n INT) RETURNS BIGINT RETURN SUM(n);":                                                               "cannot be in a function's body",
		"CREATE FUNCTION g(n INT) RETURNS INT RETURN n+n+n+n+n+n+n+n+n+n; CREATE VIEW v AS SELECT g(g(g(g(g(g(k)))))) FROM s;": "limit of 100000 terms",
		"CREATE FUNCTION g(" + parameters + ") RETURNS INT RETURN 1;":                                                          "limit of 100",
		nested: "limit of 32 levels",
	} {
		path := m.save(t, declarations(t)+sources+"\n"+script)
		saveBeside(t, path, "later.wasm", wasmtest.WithComment(m.probes, 1))
		var report strings.Builder
		counts, err := check.Report(t.Context(), &report, []string{path}, nil)
		require.NoError(t, err)
		if counts[check.Error] != 1 || !strings.Contains(report.String(), want) {
			t.Errorf("%s\nshould be refused with %q:\n%s", script, want, &report)
		}
	}
}

func TestModulesHaveALimitAloneAndTogether(t *testing.T) {
	const create = "CREATE OR REPLACE FUNCTION f%d() RETURNS INT LANGUAGE WASM FROM '%d.wasm' AS 'f';\n"
	fits := limits.AllModulesBytes / limits.ModuleBytes
	var script string
	for i := range fits + 1 {
		script += fmt.Sprintf(create, i, i)
	}
	// A replaced module makes room, and the last is too large.
	path := modules{}.save(t, script+fmt.Sprintf(create, 0, fits)+fmt.Sprintf(create, 0, fits+1))
	small := wasmtest.Module{Result: "INTEGER"}.Code()
	for i := range fits + 1 {
		saveBeside(t, path, fmt.Sprint(i, ".wasm"), wasmtest.WithComment(small, limits.ModuleBytes-1000-i))
	}
	saveBeside(t, path, fmt.Sprint(fits+1, ".wasm"), wasmtest.WithComment(small, limits.ModuleBytes))
	var report strings.Builder
	counts, err := check.Report(t.Context(), &report, []string{path}, nil)
	require.NoError(t, err)
	require.Equal(t, 2, counts[check.Error], report.String())
	require.Regexp(t, `(?s):9:\d+: error: [^\n]*limit of 128 MiB.*:11:\d+: error: [^\n]*limit of 16 MiB`, report.String())
}

// The other tests run the example, so they vouch for what the docs quote of it.
func TestTheDocsQuoteTheExample(t *testing.T) {
	example := read(t, examples+"/go/main.go") + read(t, examples+"/rust/src/lib.rs") + read(t, examples+"/functions.sql")
	quote := regexp.MustCompile("(?s)(?:```go|```rust|needs the module -->\\n```sql)\\n(.*?)```")
	for _, page := range []string{"user-functions.md", "migration.md"} {
		quotes := quote.FindAllStringSubmatch(read(t, "../../docs/"+page), -1)
		require.NotEmpty(t, quotes)
		for _, match := range quotes {
			for part := range strings.SplitSeq(match[1], "…\n") {
				require.Contains(t, example, part, page)
			}
		}
	}
}
