package main

import (
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const applied = `DEFINE least = '0';
CREATE TABLE large WITH (KAFKA_TOPIC = '${env}.large', ON_CHANGE = 'rebuild') AS SELECT * FROM sums WHERE total > ${least};
CREATE TABLE sums WITH (KAFKA_TOPIC = '${env}.sums', ON_CHANGE = 'rebuild') AS SELECT k, SUM(v) AS total FROM copy GROUP BY k;
INSERT INTO copy SELECT * FROM s WHERE v > ${least};
CREATE STREAM copy (k STRING KEY, v INT) WITH (KAFKA_TOPIC = '${env}.copy', FORMAT = 'JSON', PARTITIONS = 2);
CREATE STREAM s (k STRING KEY, v INT) WITH (KAFKA_TOPIC = '${env}.s', FORMAT = 'JSON', PARTITIONS = 2);
`

func TestApply(t *testing.T) {
	t.Parallel()
	server, env := "--server="+sluicetest.Start(t).Address, "--define=env="+kafkatest.Name("apply")
	apply := func(code int, pattern, text string, flags ...string) {
		t.Helper()
		expect(t, code, pattern, append([]string{"apply", server, env, writeFile(t, "p.sql", text)}, flags...)...)
	}
	rows := func(want string) {
		t.Helper()
		expect(t, 0, "^"+want+"\n$", "sql", server, "-o", "json", "-d", "table=large", "-e", "SELECT * FROM ${table};")
	}
	apply(1, `p.sql:7:27: unknown column W.*\^`, applied+"CREATE STREAM x AS SELECT w FROM s;")
	apply(3, "Plan: 5 to create, 0 unchanged\n$", applied, "--dry-run")
	apply(0, "Created table LARGE", applied)
	apply(0, "Plan: nothing to do, 5 unchanged\n$", "\uFEFF"+strings.ReplaceAll(applied, "\n", "\r\n"), "--dry-run")

	// The script's own INSERT INTO is running already, so each record counts once.
	expect(t, 0, "already inserts this", "sql", server, "-e", "INSERT INTO copy SELECT * FROM s WHERE v > 0; INSERT INTO s VALUES ('a', 2), ('a', 3);")
	apply(0, "CTAS_LARGE_1: caught up", applied, "--wait")
	rows(`{"K":"a","TOTAL":5}`)

	counted := strings.Replace(applied, "AS total", "AS total, COUNT(*) AS n", 1)
	apply(0, "Plan: 2 to rebuild.*CTAS_SUMS_0: switched\nStarted to rebuild table LARGE", counted, "--wait")
	rows(`{"K":"a","TOTAL":5,"N":2}`)
	apply(0, "CTAS_LARGE_1: switched\nStarted to rebuild table SUMS", applied, "--wait")
	rows(`{"K":"a","TOTAL":5}`)

	apply(1, "use --prune to replace it", applied, "-d", "least=2")
	apply(0, `Changed insert into COPY from S \(INSERTQUERY_2\)`, applied, "-d", "least=2", "--prune", "--wait")
	expect(t, 0, "Inserted", "sql", server, "-e", "INSERT INTO s VALUES ('a', 1), ('a', 10);")
	apply(0, "nothing to do", applied, "-d", "least=2", "--wait")
	rows(`{"K":"a","TOTAL":15}`)

	onlyS := applied[strings.LastIndex(applied, "CREATE"):]
	apply(0, "nothing to do.*stay unless --prune", onlyS)
	apply(0, "Plan: 4 to drop, 1 unchanged", onlyS, "--prune")
	apply(0, "Plan: nothing to do, 1 unchanged\n$", onlyS, "--prune", "--dry-run")
}

func TestDefineWithoutAServer(t *testing.T) {
	t.Parallel()
	const sql = `DEFINE n = '1'; CREATE STREAM ${name} (n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');`
	pipeline := writeFile(t, "p.sql", sql)
	script := writeFile(t, "t.sql", "RUN SCRIPT '"+pipeline+"'; INSERT INTO s VALUES (${n}); ASSERT VALUES s VALUES (2);")
	expect(t, 1, "the variable name is not defined", "check", pipeline)
	expect(t, 0, "errors: 0", "check", "--define", "NAME=s", pipeline)
	expect(t, 1, "p.sql:1:31: the variable name is not defined", "test", script)
	expect(t, 0, "1 passed", "test", "-d", "name=s", "-d", "n=2", script)
	expect(t, 2, "expected name=value", "check", "--define", "name", pipeline)
}
