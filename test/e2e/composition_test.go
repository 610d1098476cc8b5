package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// Merging would leave a backlog with one change for each key, and live input with many.
func TestABacklogGivesEveryChangeAlongAChain(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, ordered(0, 2100))
	s.exec(`CREATE TABLE totals WITH (KAFKA_TOPIC='#totals') AS SELECT k, COUNT(*) n FROM a GROUP BY k;
		CREATE VIEW steps AS SELECT k, n - COALESCE(PREVIOUS->n, 0) AS step, change_type FROM CHANGES(totals);
		CREATE STREAM log WITH (KAFKA_TOPIC='#log') AS SELECT * FROM steps`)
	s.holds("SELECT COUNT(*), COUNT(*) FILTER (WHERE change_type = 'INSERT'), MAX(step), COUNT(DISTINCT k) FROM log", []string{row(2100, 7, 1, 7)})
	s.holds("SELECT DISTINCT step FROM log", []string{row(1)})
}

func TestStoredWindowsRollUpOnACluster(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, ordered(0, 2100))
	s.exec(`CREATE TABLE by_second WITH (KAFKA_TOPIC='#by_second') AS SELECT k, COUNT(*) n FROM a WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k;
		CREATE TABLE total WITH (KAFKA_TOPIC='#total') AS SELECT SUM(n) n, COUNT(DISTINCT k) keys FROM by_second;
		CREATE TABLE pairs WITH (KAFKA_TOPIC='#pairs') AS SELECT * FROM by_second WHERE n = 2;
		CREATE VIEW rows_so_far AS SELECT n, keys FROM total`)
	s.holds("SELECT * FROM rows_so_far", []string{row(2100, 7)})
	s.write("a", &s.a, ordered(2100, 2800))
	s.holds("SELECT * FROM rows_so_far", []string{row(2800, 7)})
	s.holds("SELECT COUNT(*) FROM pairs", []string{row(280 * 3)})
	s.holds("SELECT COUNT(*), MAX(WINDOWEND - WINDOWSTART) FROM pairs WHERE k = 1", []string{row(120, 1000)})
	s.holds("SELECT n FROM total WHERE ROWKEY = 0", []string{row(2800)})
}

func TestPushQueriesTakeDistinctViewsAndChanges(t *testing.T) {
	s := newScenario(t)
	s.write("a", &s.a, ordered(0, 70))
	s.exec(`SET 'auto.offset.reset' = 'earliest'; CREATE VIEW full_groups AS SELECT k, COUNT(DISTINCT v) n FROM a GROUP BY k HAVING n = 10`)
	s.holds("SELECT DISTINCT k % 2 FROM a EMIT CHANGES LIMIT 2", []string{row(0), row(1)})
	s.holds("SELECT n, change_type FROM CHANGES(full_groups) WHERE k = 3 EMIT CHANGES LIMIT 1", []string{row(10, "INSERT")})
	s.holds("SELECT MAX_BY(k, v) FILTER (WHERE k < 5) FROM a HAVING COUNT(*) = 70 EMIT CHANGES LIMIT 1", []string{row(4)})
}

func TestViewsAreListedAndDescribed(t *testing.T) {
	c := sluicetest.Connect(t, sluicetest.Start(t).Address)
	results := sluicetest.Exec(t, c, `CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', PARTITIONS = 1);
		CREATE VIEW sums AS SELECT k, SUM(n) n FROM s GROUP BY k; CREATE VIEW moves AS SELECT * FROM CHANGES(sums);
		SHOW VIEWS; DESCRIBE sums;`)
	listed, described := results[3].GetViews().GetViews(), results[4].GetViews().GetViews()
	require.Len(t, listed, 2)
	require.Equal(t, []string{"S", "SUMS"}, listed[0].Reads)
	require.False(t, listed[0].Table)
	require.True(t, described[0].Table)
	require.Equal(t, pb.Column_ROLE_KEY, described[0].Columns[0].Role)
	_, err := c.Describe(t.Context(), "sums")
	require.ErrorContains(t, err, "is a view")
}
