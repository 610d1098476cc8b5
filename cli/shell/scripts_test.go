package shell_test

import (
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
