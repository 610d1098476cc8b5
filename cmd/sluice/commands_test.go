package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// expect runs the binary, and checks its exit code and that its output, stdout first, matches a pattern.
func expect(t *testing.T, code int, pattern string, args ...string) {
	t.Helper()
	got := sluicetest.Run(t, "", args...)
	if got.Code != code || !regexp.MustCompile("(?s)"+pattern).MatchString(got.Stdout+got.Stderr) {
		t.Errorf("sluice %q exits with %d, want %d and %q:\n%s%s", args, got.Code, code, pattern, got.Stdout, got.Stderr)
	}
}

func awaitOutput(t *testing.T, pattern string, args ...string) {
	t.Helper()
	sluicetest.Eventually(t, func() error {
		if got := sluicetest.Run(t, "", args...); !regexp.MustCompile("(?s)" + pattern).MatchString(got.Stdout) {
			return fmt.Errorf("sluice %q gives %+v, want %q", args, got, pattern)
		}
		return nil
	})
}

// counting returns the SQL of a stream S and its counts N, on topics of their own.
func counting() string {
	return fmt.Sprintf(`CREATE STREAM s (k STRING KEY, v INT) WITH (KAFKA_TOPIC = '%s', VALUE_FORMAT = 'JSON', PARTITIONS = 2);
		CREATE TABLE n WITH (KAFKA_TOPIC = '%s') AS SELECT k, COUNT(*) AS c FROM s GROUP BY k;`, kafkatest.Name("s"), kafkatest.Name("n"))
}

func TestDemo(t *testing.T) {
	expect(t, 0, `CREATE STREAM enriched_orders.*COUNTRY.*│ (gold|silver|bronze) .*\(10 rows\)\n$`, "demo")
}

func TestUsage(t *testing.T) {
	expect(t, 0, regexp.QuoteMeta(version.Number), "--version")
	expect(t, exitUsage, `Did you mean this\?\s+standalone`, "standalon")
	expect(t, exitUsage, `unknown command "stats"`, "cluster", "stats")
	expect(t, exitUsage, "expected table, json or csv", "sql", "-o", "xml")
	expect(t, exitUsage, "expected a size", "standalone", "--memory", "lots")
	expect(t, exitUsage, `"join" not set`, "worker")
	expect(t, exitFailed, "not of the form host:port", "sql", "--server", "localhost", "-e", "SHOW STREAMS")
}

func TestStandaloneRefusesWhatIsNotSafe(t *testing.T) {
	start := []string{"standalone", "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0", "--kafka-listen=127.0.0.1:0"}
	for _, flag := range []string{"--listen", "--http-listen", "--kafka-listen"} {
		expect(t, exitFailed, "not a loopback address.*--insecure", append(start, flag+"=:0")...)
	}
	expect(t, exitFailed, "--data-dir needs --kafka", append(start, "--data-dir", t.TempDir())...)
	kafka := "--kafka=" + kafkatest.Brokers(t)[0]
	expect(t, exitFailed, "--kafka needs --data-dir", append(start, kafka)...)
	settings := writeFile(t, "client.properties", "\uFEFF# Kafka\r\nsecurity.protocol = \\\r\n  TELNET \r\n")
	expect(t, exitFailed, `security.protocol is "TELNET"`, append(start, kafka, "--data-dir", t.TempDir(), "--kafka-config", settings)...)
}

func TestScriptsAndFilesInTheSandbox(t *testing.T) {
	sandbox := sluicetest.Serve(t, "standalone")
	server := "--server=" + sandbox.Address
	registry := sandbox.Await(`in-memory sandbox.*schema_registry=(\S+)`)[1]

	expect(t, 0, "Created table N", "sql", server, "-f", writeFile(t, "a.sql", counting()))
	expect(t, exitFailed, `b.sql:2:8: unknown column W.*\n {9}\^\n`, "sql", server, "-f", writeFile(t, "b.sql", "SHOW TYPES;\nSELECT w FROM s;"))
	expect(t, exitFailed, `bad.csv:3: column V: "x" is not of type INTEGER \(loaded 0 rows\)`, "load", server, "s", writeFile(t, "bad.csv", "k,v\na,1\na,x\n"))
	expect(t, 0, "^Loaded 2 rows into s\n$", "load", server, "s", writeFile(t, "good.csv", "k,v\na,1\na,2\n"))
	if got := sluicetest.Run(t, `{"k":"a","v":3}`, "load", server, "s", "-"); got.Code != 0 {
		t.Errorf("load from a pipe: %+v", got)
	}
	awaitOutput(t, `^\{"K":"a","C":3\}\n$`, "sql", server, "-o", "json", "-e", "DEFINE k = 'a'; SELECT * FROM n WHERE k = '${k}'")
	if got := sluicetest.Run(t, "SELECT v FROM s LIMIT 1;", "sql", server, "-o", "csv"); got != (sluicetest.Outcome{Stdout: "V\n1\n"}) {
		t.Errorf("a script from a pipe: %+v", got)
	}

	push := sluicetest.Spawn(t, "sql", server, "-o", "json", "-e", "SET 'auto.offset.reset' = 'earliest'; SELECT v FROM s EMIT CHANGES;")
	push.Await(`"V":3`)
	if code := push.Stop(syscall.SIGINT); code != exitInterrupted {
		t.Errorf("an interrupted query exits with %d", code)
	}

	expect(t, 0, "Created", "sql", server, "-e", "CREATE STREAM a (v INT) WITH (KAFKA_TOPIC = 'a', VALUE_FORMAT = 'AVRO', PARTITIONS = 1)")
	for url, want := range map[string]string{registry + "/subjects": "a-value", strings.Replace(registry, "schema-registry", "readyz", 1): "ready"} {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(response.Body); response.Body.Close() != nil || response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
			t.Errorf("%s gives %s: %s", url, response.Status, body)
		}
	}
	if code := sandbox.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("the server exits with %d", code)
	}
}

func TestStandaloneResumesWithoutItsWorkerFolder(t *testing.T) {
	dir := t.TempDir()
	flags := []string{"--kafka", kafkatest.Brokers(t)[0], "--data-dir", dir, "--service-id", kafkatest.Name("c"), "--memory", "64MiB"}
	first := sluicetest.Serve(t, "standalone", flags...)
	expect(t, 0, "", "sql", "--server", first.Address, "-e", counting()+"INSERT INTO s VALUES ('a', 1);")
	awaitOutput(t, "a,1", "sql", "--server", first.Address, "-o", "csv", "-e", "SELECT * FROM n")
	first.Stop(syscall.SIGKILL)
	if err := os.Rename(filepath.Join(dir, "worker"), filepath.Join(dir, "lost")); err != nil {
		t.Fatal(err)
	}

	second := sluicetest.Serve(t, "standalone", flags...)
	awaitOutput(t, "Inserted", "sql", "--server", second.Address, "-e", "INSERT INTO s VALUES ('a', 2);")
	awaitOutput(t, "a,2", "sql", "--server", second.Address, "-o", "csv", "-e", "SELECT * FROM n")
}

func TestOperatingACluster(t *testing.T) {
	service, kafka := "--service-id="+kafkatest.Name("c"), "--kafka="+kafkatest.Brokers(t)[0]
	coordinator := func(flags ...string) *sluicetest.Process {
		return sluicetest.Serve(t, "coordinator", append(flags, service, kafka, "--data-dir", t.TempDir())...)
	}
	worker := func(join string, flags ...string) *sluicetest.Process {
		return sluicetest.Serve(t, "worker", append(flags, service, "--join", join, "--data-dir", t.TempDir())...)
	}
	founder := coordinator()
	joiner := coordinator("--join", founder.Address)
	both := founder.Address + "," + joiner.Address
	east, west := worker(both, "--zone=east"), worker(both, "--zone=west")
	server := "--server=" + both
	awaitOutput(t, "FOLLOWER.*LIVE.*LIVE", "cluster", "status", server)
	expect(t, 0, "", "sql", server, "-e", counting()+"INSERT INTO s VALUES ('a', 1);")
	awaitOutput(t, `"zone":"east".*"state":"QUERY_STATE_RUNNING"`, "cluster", "status", server, "-o", "json")
	expect(t, exitFailed, "service id", "worker", "--join", founder.Address, "--service-id=other", "--data-dir", t.TempDir())

	expect(t, 0, "Transferred", "cluster", "transfer", server, joiner.Address)
	expect(t, 0, "Removed", "cluster", "remove", server, founder.Address)
	server = "--server=" + joiner.Address
	north := worker(joiner.Address, "--zone=north")
	awaitOutput(t, "north", "cluster", "status", server)
	expect(t, 0, "Drained", "cluster", "drain", server, east.Address)
	if drained, terminated := east.Wait(), west.Stop(syscall.SIGTERM); drained != 0 || terminated != 0 {
		t.Errorf("the workers exit with %d and %d", drained, terminated)
	}
	expect(t, 0, `north +│ LIVE +│ +4 │`, "cluster", "status", server, "--tasks")
	awaitOutput(t, "a,1", "sql", server, "-o", "csv", "-e", "SELECT * FROM n")

	saved := filepath.Join(t.TempDir(), "backup")
	expect(t, 0, "Saved", "cluster", "backup", server, saved)
	expect(t, 0, "^CREATE STREAM S .*CREATE TABLE N ", "export", server)
	expect(t, 0, "^CREATE STREAM S .*CREATE TABLE N ", "export", "--backup", saved)
	for _, process := range []*sluicetest.Process{north, founder, joiner} {
		process.Stop(syscall.SIGKILL)
	}
	fresh := coordinator()
	server = "--server=" + fresh.Address
	worker(fresh.Address)
	expect(t, exitFailed, "cannot read the backup", "cluster", "restore", server, writeFile(t, "notes", "not a backup"))
	expect(t, 0, "queries: 1", "cluster", "restore", server, saved)
	awaitOutput(t, "a,1", "sql", server, "-o", "csv", "-e", "SELECT * FROM n")
}
