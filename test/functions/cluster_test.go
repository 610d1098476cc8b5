package functions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/plan/complete"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// selected returns a query's rows as sorted text.
func selected(t *testing.T, c *client.Client, sql string) (lines []string, err error) {
	rows, err := c.Query(t.Context(), sql)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		if err != nil {
			return nil, err
		}
		lines = append(lines, fmt.Sprint(row.Values()))
	}
	slices.Sort(lines)
	return lines, nil
}

func await(t *testing.T, c *client.Client, sql string, want ...string) {
	t.Helper()
	slices.Sort(want)
	sluicetest.Eventually(t, func() error {
		if got, err := selected(t, c, sql); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %v (%v), want %v", sql, got, err, want)
		}
		return nil
	})
}

func sluice(t *testing.T, args ...string) string {
	t.Helper()
	outcome := sluicetest.Run(t, "", args...)
	require.Zero(t, outcome.Code, outcome.Stderr)
	return outcome.Stdout
}

// posts makes input, and works out what the queries must give for it.
type posts struct {
	sent int
	tags map[string]*tag
}

type tag struct{ rows, values, weights int }

func (p *posts) insert(n int) string {
	var rows []string
	for range n {
		p.sent++
		score, weight, names := p.sent*37%101-50, 1+p.sent%5, []string{fmt.Sprint("a", p.sent%7), fmt.Sprint("b", p.sent%3)}
		rows = append(rows, fmt.Sprintf("(%d, 'see #%s and #%s', %d, %d)", p.sent, names[0], names[1], score, weight))
		for _, name := range names {
			if p.tags[name] == nil {
				p.tags[name] = &tag{}
			}
			sums := p.tags[name]
			*sums = tag{sums.rows + 1, sums.values + max(score, -score)*weight, sums.weights + weight}
		}
	}
	return "INSERT INTO posts VALUES " + strings.Join(rows, ", ")
}

func (p *posts) expected() (lines []string) {
	for name, sums := range p.tags {
		lines = append(lines, fmt.Sprint([]any{name, sums.rows, float64(sums.values) / float64(sums.weights)}))
	}
	return lines
}

// Each node is a process, so a module reaches it only through the cluster.
func TestResultsAreExactThroughAKillAndARestore(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, m modules) {
		name := kafkatest.Name("functions")
		node := func(role string, flags ...string) *sluicetest.Process {
			return sluicetest.Serve(t, role, append(flags, "--service-id", name, "--data-dir", t.TempDir())...)
		}
		kafka := "--kafka=" + kafkatest.Brokers(t)[0]
		coordinator := node("coordinator", kafka)
		first, c := node("worker", "--join", coordinator.Address), sluicetest.Connect(t, coordinator.Address)
		sluice(t, "sql", "--server", coordinator.Address, "-f", m.save(t, fmt.Sprintf(`RUN SCRIPT 'functions.sql';
			CREATE STREAM posts (id INT KEY, text STRING, score BIGINT, weight INT) WITH (KAFKA_TOPIC = '%[1]s', FORMAT = 'JSON', PARTITIONS = 2);
			CREATE STREAM tags WITH (KAFKA_TOPIC = '%[1]s-tags') AS SELECT id, hashtags(text) AS tag, magnitude(score) AS amount, weight FROM posts;
			CREATE TABLE means WITH (KAFKA_TOPIC = '%[1]s-means') AS SELECT tag, COUNT(*) AS n, weighted_avg(amount, weight) AS mean FROM tags GROUP BY tag;`, name)))
		input := &posts{tags: map[string]*tag{}}
		sluicetest.Exec(t, c, input.insert(300))
		await(t, c, "SELECT * FROM means", input.expected()...)

		// The queries keep the module, although no function has it any more.
		sluicetest.Exec(t, c, `CREATE OR REPLACE FUNCTION magnitude(n BIGINT) RETURNS BIGINT RETURN 0;
			DROP FUNCTION echo; DROP FUNCTION cents; DROP FUNCTION misbehave; DROP FUNCTION add_up; DROP FUNCTION joined;`)
		for round := range 10 {
			if sluicetest.Exec(t, c, input.insert(300)); round == 6 {
				first.Stop(syscall.SIGKILL)
			}
		}
		second := node("worker", "--join", coordinator.Address)
		await(t, c, "SELECT * FROM means", input.expected()...)
		await(t, c, "SELECT tag, COUNT(*), weighted_avg(amount, weight) FROM tags GROUP BY tag", input.expected()...)

		backup := filepath.Join(t.TempDir(), "backup")
		sluice(t, "cluster", "backup", "--server", coordinator.Address, backup)
		second.Stop(syscall.SIGKILL)
		coordinator.Stop(syscall.SIGKILL)
		coordinator = node("coordinator", kafka)
		node("worker", "--join", coordinator.Address)
		sluice(t, "cluster", "restore", "--server", coordinator.Address, backup)
		c = sluicetest.Connect(t, coordinator.Address)
		sluicetest.Exec(t, c, input.insert(300))
		await(t, c, "SELECT * FROM means", input.expected()...)

		dir := t.TempDir()
		script := sluice(t, "export", "--backup", backup, "--modules", dir)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "all.sql"), []byte(script), 0o600))
		require.FileExists(t, filepath.Join(dir, wasm.Hash(m.probes)+".wasm"))
		require.Contains(t, sluice(t, "check", filepath.Join(dir, "all.sql")), "errors: 0")
	})
}

func TestAQueryThatNeverReturnsHarmsNoOther(t *testing.T) {
	m, c := languages(t)["go"], sluicetest.Connect(t, sluicetest.Start(t).Address)
	results, err := c.Exec(m.attach(t.Context()), declarations(t)+`
		CREATE STREAM s (k INT KEY, how STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', PARTITIONS = 1);
		CREATE TABLE plain AS SELECT k, COUNT(*) AS n FROM s GROUP BY k;
		CREATE TABLE same_module AS SELECT k, SUM(magnitude(-k)) AS n FROM s GROUP BY k;
		INSERT INTO s VALUES `+strings.Repeat("(1, 'loop'), ", 999)+`(1, 'loop');
		CREATE STREAM bad WITH (START_TIMESTAMP = 0) AS SELECT k, misbehave(how) FROM s;`)
	require.NoError(t, err)
	bad, sent := results[len(results)-1].QueryId, 1000
	sluicetest.Eventually(t, func() error {
		sluicetest.Exec(t, c, "INSERT INTO s VALUES (1, 'loop')")
		sent++
		await(t, c, "SELECT n FROM plain", fmt.Sprintf("[%d]", sent))
		await(t, c, "SELECT n FROM same_module", fmt.Sprintf("[%d]", sent))
		if described := fmt.Sprint(sluicetest.Exec(t, c, "EXPLAIN "+bad)); !strings.Contains(described, "5 rows close together have met a limit") {
			return fmt.Errorf("the query has not failed: %s", described)
		}
		return nil
	})
	sluicetest.Exec(t, c, "CREATE OR REPLACE STREAM bad AS SELECT k, misbehave(UCASE(how)) FROM s")
	await(t, c, "SELECT COUNT(*) FROM bad", fmt.Sprintf("[%d]", sent))
}

// One whole batch of these rows would take five minutes.
func TestASlowFunctionLetsItsQueryCommitAndStop(t *testing.T) {
	m, c := languages(t)["go"], sluicetest.Connect(t, sluicetest.Start(t).Address)
	results, err := c.Exec(m.attach(t.Context()), declarations(t)+`
		CREATE STREAM s (k INT KEY, how STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', PARTITIONS = 1);
		INSERT INTO s VALUES `+strings.Repeat("(1, 'slow'), ", 999)+`(1, 'slow');
		CREATE STREAM o WITH (START_TIMESTAMP = 0) AS SELECT k, misbehave(how) AS how FROM s;`)
	require.NoError(t, err)
	await(t, c, "SELECT COUNT(how) > 10 FROM o", "[true]")
	sluicetest.Exec(t, c, "TERMINATE "+results[len(results)-1].QueryId)
	await(t, c, "SELECT COUNT(how) = COUNT(*), COUNT(*) < 1000 FROM o", "[true true]")
}

func TestFunctionsInPullAndPushQueriesAndTheCatalog(t *testing.T) {
	m, c := languages(t)["go"], sluicetest.Connect(t, sluicetest.Start(t).Address)
	// The server could open this file, and must not.
	onDisk := filepath.Join(filepath.Dir(m.save(t, "")), "probes.wasm")
	_, err := c.Exec(t.Context(), "CREATE FUNCTION magnitude(n BIGINT) RETURNS BIGINT LANGUAGE WASM FROM '"+onDisk+"'")
	require.ErrorContains(t, err, "a server opens no files")

	_, err = c.Exec(m.attach(t.Context()), declarations(t)+`
		CREATE TABLE t (k BIGINT PRIMARY KEY, text STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', PARTITIONS = 1);
		CREATE TABLE o AS SELECT * FROM t;
		INSERT INTO t VALUES (1, '#a #b'), (-2, 'c'), (3, 'd'), (4, 'e'), (5, 'f'), (6, 'g');`)
	require.NoError(t, err)
	await(t, c, "SELECT magnitude(-3), luhn('18')", "[3 true]")
	await(t, c, "SELECT weighted_avg(magnitude(k), 2) FROM o", "[3.5]")
	await(t, c, "SELECT magnitude(k) FROM o WHERE k = -2", "[2]")
	await(t, c, "SELECT text FROM o WHERE k = magnitude(-3)", "[d]")
	await(t, c, "SELECT text FROM o WHERE k IN (magnitude(-3), 4)", "[d]", "[e]")
	await(t, c, "SELECT a.k FROM o a JOIN o b ON a.k = b.k AND magnitude(a.k) > b.k", "[-2]")
	sluicetest.Exec(t, c, "SET 'auto.offset.reset' = 'earliest'; CREATE STREAM s (k BIGINT KEY, text STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON')")
	await(t, c, "SELECT hashtags(text) FROM s EMIT CHANGES LIMIT 2", "[a]", "[b]")
	for _, sql := range []string{"SELECT misbehave('memory') FROM s", "SELECT COUNT(misbehave('memory')) FROM s", "SELECT misbehave('memory') FROM s EMIT CHANGES LIMIT 6"} {
		_, err = selected(t, c, sql)
		require.ErrorContains(t, err, "5 rows close together", sql)
	}

	results := sluicetest.Exec(t, c, "SHOW FUNCTIONS; DESCRIBE FUNCTION hashtags;")
	kinds := map[string]string{}
	for _, f := range results[0].GetFunctions().GetFunctions() {
		if f.Definition != nil {
			kinds[f.Name] = f.Kind
		}
	}
	require.Len(t, kinds, 9)
	require.Subset(t, kinds, map[string]string{"LUHN": "SCALAR", "HASHTAGS": "TABLE", "JOINED": "AGGREGATE"})
	require.Equal(t, wasm.Hash(m.functions), results[1].GetFunctions().GetFunctions()[0].Definition.Module)
	sluicetest.Exec(t, c, "CREATE FUNCTION `has space`() RETURNS INT RETURN 1")
	vocabulary := complete.New(sluicetest.Exec(t, c, complete.Statements))
	for typed, want := range map[string]string{"SELECT hasht": "hashtags", "DROP FUNCTION WEI": "WEIGHTED_AVG", "SELECT `HAS": "`HAS SPACE`"} {
		_, words := vocabulary.Complete(typed, "")
		require.Equal(t, []string{want}, words, typed)
	}
	again, err := c.Exec(m.attach(t.Context()), read(t, examples+"/functions.sql"))
	require.NoError(t, err)
	require.Equal(t, pb.Effect_EFFECT_UNCHANGED, again[0].Effect)
}

// misbehave('now') gives another text each time.
func TestATablesRowIsTakenBackWithTheValuesThatItGave(t *testing.T) {
	m, c := languages(t)["go"], sluicetest.Connect(t, sluicetest.Start(t).Address)
	_, err := c.Exec(m.attach(t.Context()), declarations(t)+`
		CREATE TABLE t (k BIGINT PRIMARY KEY, g INT, how STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', PARTITIONS = 2);
		CREATE TABLE arguments AS SELECT g, COUNT(*) AS n, COUNT_DISTINCT(misbehave(how)) AS texts FROM t WHERE how <> 'loop' GROUP BY g;
		CREATE TABLE groups AS SELECT misbehave(how) AS text, COUNT(*) AS n FROM t WHERE how <> 'loop' GROUP BY misbehave(how);
		CREATE TABLE by_key AS SELECT magnitude(k) AS amount, COUNT(*) AS n FROM t WHERE magnitude(k) > 0 GROUP BY magnitude(k);
		CREATE TABLE filtered AS SELECT g, COUNT(*) AS n FROM t WHERE how <> 'loop' AND misbehave(how) <> misbehave(LCASE(how)) GROUP BY g;
		CREATE TABLE chained AS SELECT n, SUM(magnitude(-n)) AS total FROM (SELECT g, COUNT(*) AS n FROM t GROUP BY g) x GROUP BY n;
		CREATE TABLE pairs AS SELECT a.k AS ak, b.k AS bk FROM t a JOIN t b ON magnitude(a.g) = magnitude(b.g);
		INSERT INTO t VALUES (1, 1, 'now'), (-1, 1, 'now'), (2, 1, 'now');`)
	require.NoError(t, err)
	await(t, c, "SELECT n FROM arguments", "[3]")
	await(t, c, "SELECT SUM(n) FROM groups", "[3]")
	await(t, c, "SELECT * FROM by_key", "[1 2]", "[2 1]")
	await(t, c, "SELECT COUNT(*) FROM pairs", "[9]")
	sluicetest.Exec(t, c, "DELETE FROM t WHERE k = 1; INSERT INTO t VALUES (-1, 1, 'same'), (2, 2, 'loop')")
	await(t, c, "SELECT n, texts FROM arguments", "[1 1]")
	await(t, c, "SELECT * FROM groups WHERE n <> 0", "[same 1]")
	await(t, c, "SELECT * FROM by_key", "[1 1]", "[2 1]")
	await(t, c, "SELECT COUNT(*) FROM filtered WHERE n <> 0", "[0]")
	await(t, c, "SELECT * FROM chained WHERE total <> 0", "[1 2]")
	await(t, c, "SELECT ak, bk FROM pairs", "[-1 -1]", "[2 2]")
}

// joined gives another text each time for the state 'clock'.
func TestAGroupIsTakenBackWithTheResultThatItGave(t *testing.T) {
	m, c := languages(t)["go"], sluicetest.Connect(t, sluicetest.Start(t).Address)
	const regroup = "AS SELECT texts, COUNT(*) AS n FROM (SELECT k, joined(text) AS texts FROM s %s GROUP BY k) x GROUP BY texts;"
	windows := []string{"", "WINDOW TUMBLING (SIZE 1 DAY)", "WINDOW SESSION (1 HOUR)"}
	script := declarations(t) + "CREATE STREAM s (k INT KEY, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', PARTITIONS = 1);"
	for i, window := range windows {
		script += fmt.Sprintf("CREATE TABLE o%d "+regroup, i, window)
	}
	_, err := c.Exec(m.attach(t.Context()), script+"INSERT INTO s (ROWTIME, k, text) VALUES (1, 1, 'clock')")
	require.NoError(t, err)
	for i := range windows {
		await(t, c, fmt.Sprint("SELECT n FROM o", i), "[1]")
	}
	sluicetest.Exec(t, c, "INSERT INTO s (ROWTIME, k, text) VALUES (2, 1, 's')")
	for i := range windows {
		await(t, c, fmt.Sprintf("SELECT * FROM o%d WHERE n <> 0", i), "[clocks 1]")
	}
}
