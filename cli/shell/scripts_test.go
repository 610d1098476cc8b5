package shell_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

func TestScripts(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	t.Chdir(t.TempDir())
	if err := os.Mkdir("sql", 0o700); err != nil {
		t.Fatal(err)
	}
	for path, content := range map[string]string{
		"sql/main.sql": "\uFEFFDEFINE name = 's';\r\nRUN SCRIPT 'create.sql';\r\nSPOOL 'out.txt';\r\n" +
			"SELECT * FROM ${name}; SPOOL OFF;\r\nSELECT v FROM s",
		"sql/create.sql": "CREATE STREAM ${name} (k INT KEY, v STRING) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON', PARTITIONS=1);\n" +
			"INSERT INTO s VALUES (1, 'a;b'); -- done;",
		"unknown.sql": "SHOW TYPES;\n\n  SHOW TYPES; SELECT 'é\x1b',\n  nope FROM s;\nDROP STREAM s;",
		"first.sql":   "SHOW TYPES; SELECT 'é\x1b', nope FROM s;",
		"syntax.sql":  "-- note\nSELEC 1;",
		"outer.sql":   "RUN SCRIPT 'syntax.sql';",
		"loop.sql":    "\nRUN SCRIPT './loop.sql';",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out, log strings.Builder
	s := shell.New(c, shell.CSV, &out, &log)
	if err := s.RunFile(t.Context(), "sql/main.sql"); err != nil {
		t.Fatal(err)
	}
	spooled, _ := os.ReadFile("out.txt")
	if out.String() != "K,V\n1,a;b\nV\na;b\n" || string(spooled) != "K,V\n1,a;b\n" || !strings.Contains(log.String(), "Created stream S") {
		t.Errorf("stdout %q, stderr %q, spool %q", &out, &log, spooled)
	}

	for path, want := range map[string]string{
		"unknown.sql": "unknown.sql:4:3: unknown column NOPE in SELECT\n    nope FROM s;\n    ^^^^\n",
		"first.sql":   "first.sql:1:26: unknown column NOPE in SELECT\n  SHOW TYPES; SELECT 'é\uFFFD', nope FROM s;\n                           ^^^^\n",
		"outer.sql":   "syntax.sql:2:1: ",
		"loop.sql":    "loop.sql:2: loop.sql runs itself",
	} {
		if err := s.RunFile(t.Context(), path); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got\n%v\nwant\n%s", err, want)
		}
	}
	for _, sql := range []string{"CREATE SINK CONNECTOR c WITH (\n'k' = 'hunter2' 'v');", "DESCRIBE nope; CREATE SINK CONNECTOR c WITH ('k' = 'hunter2');"} {
		if err := s.Run(t.Context(), sql); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", sql, err)
		}
	}
	if _, err := c.Describe(t.Context(), "s"); err != nil {
		t.Errorf("a script went on after its error: %v", err)
	}
}

func TestWrittenHeadersReachTheBrokerAndStayOutOfPullQueries(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	var out, log strings.Builder
	err := shell.New(c, shell.CSV, &out, &log).Run(t.Context(), `
		SET CLI WRAP OFF
		SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM s (k INT KEY, n INT, trace BYTES HEADER('trace')) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', PARTITIONS = 2);
		INSERT INTO s VALUES (1, 2, 'abc' AS HEADER('trace'));
		CREATE TABLE t WITH (VALUE_FORMAT = 'PROTOBUF') AS
			SELECT k, MAX(FROM_BYTES(trace, 'utf8')) AS HEADER('last'), SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY k;
		CREATE STREAM changes (n BIGINT, h BYTES HEADER('last')) WITH (KAFKA_TOPIC = 'T', VALUE_FORMAT = 'PROTOBUF');
		SELECT n, FROM_BYTES(h, 'utf8') AS h FROM changes EMIT CHANGES LIMIT 1;`)
	if err != nil || out.String() != "N,H\n2,abc\n" || !strings.Contains(log.String(), "SET CLI has no effect") {
		t.Fatalf("error %v, stdout %q, stderr %q", err, &out, &log)
	}
	sluicetest.Eventually(t, func() error {
		out.Reset()
		if err := shell.New(c, shell.CSV, &out, &log).Run(t.Context(), "SELECT k, n FROM t WHERE k = 1"); err != nil || out.String() != "K,N\n1,2\n" {
			return fmt.Errorf("error %w, stdout %q", err, &out)
		}
		return nil
	})
}

func TestATerminatedPushQuerySaysSo(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	sluicetest.Exec(t, c, "CREATE STREAM s (n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', PARTITIONS = 1)")
	var out, log strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- shell.New(c, shell.CSV, &out, &log).Run(t.Context(), "SELECT * FROM s EMIT CHANGES") }()
	sluicetest.Eventually(t, func() error {
		if sluicetest.Exec(t, c, "TERMINATE ALL"); len(ended) == 0 {
			return fmt.Errorf("the query still runs")
		}
		return nil
	})
	if err := <-ended; err != nil || !strings.Contains(log.String(), "it was terminated") {
		t.Errorf("error %v, stderr %q", err, &log)
	}
}
