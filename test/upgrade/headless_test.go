package upgrade

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// migrations is a queries file as the release's docs have it. An @ stands for its topics' prefix.
const migrations = `DEFINE format = 'JSON';
SET 'auto.offset.reset' = 'earliest';
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = '@s', FORMAT = '${format}', PARTITIONS = 1);
CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = '@t', FORMAT = 'JSON', PARTITIONS = 1);
CREATE STREAM o WITH (KAFKA_TOPIC = '@o') AS SELECT * FROM s WHERE n > 0;
INSERT INTO o SELECT * FROM s WHERE n < 0;
CREATE TABLE u WITH (KAFKA_TOPIC = '@u') AS SELECT * FROM t;
ALTER TABLE t ADD COLUMN m INT;
INSERT INTO s VALUES (1, 1);
`

const controls = `ASSERT TOPIC '@s';
CREATE STREAM gone WITH (KAFKA_TOPIC = '@gone') AS SELECT * FROM s;
TERMINATE INSERTQUERY_1;
PAUSE CTAS_U_2;
DROP STREAM gone CASCADE;
`

var readyAt = regexp.MustCompile(`msg=ready grpc=(\S+)`)

func TestAQueriesFileOfTheReleaseChangesNothing(t *testing.T) {
	released := os.Getenv("SLUICE_RELEASED")
	if released == "" {
		t.Skip("run it with make test-upgrade")
	}
	t.Chdir("../..")
	for _, sql := range []string{migrations, migrations + controls} {
		brokers, prefix, dir := kafkatest.Brokers(t), kafkatest.Name("headless"), t.TempDir()
		// serve returns the queries that a server has once it is ready, or else its log.
		serve := func(binary, sql string) (queries []string, log string) {
			file := filepath.Join(dir, "q.sql")
			require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(sql, "@", prefix)), 0o600))
			server := exec.CommandContext(t.Context(), binary, "standalone", "--kafka", strings.Join(brokers, ","), "--service-id", prefix,
				"--data-dir", filepath.Join(dir, "data"), "--queries-file", file, "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
			stderr, err := server.StderrPipe()
			require.NoError(t, err)
			require.NoError(t, server.Start())
			defer func() { _ = server.Wait() }()
			defer func() { _ = server.Process.Signal(syscall.SIGTERM) }()
			for lines := bufio.NewScanner(stderr); lines.Scan(); log += lines.Text() + "\n" {
				if at := readyAt.FindStringSubmatch(lines.Text()); at != nil {
					for _, q := range sluicetest.Exec(t, sluicetest.Connect(t, at[1]), "SHOW QUERIES")[0].GetQueries().GetQueries() {
						require.Nil(t, q.Rebuild)
						queries = append(queries, q.Id+" "+q.Statement)
					}
					break
				}
			}
			return queries, log
		}
		before, log := serve(released, sql)
		require.NotEmpty(t, before, log)
		after, log := serve(newBinary, sql)
		require.Equal(t, before, after, log)
		require.Len(t, kafkatest.Consume(t, brokers, prefix+"s", 1), 1)

		_, log = serve(newBinary, sql+"RESUME ALL;")
		require.Contains(t, log, "cannot be applied", "an edited file is applied as any other")
	}
}
