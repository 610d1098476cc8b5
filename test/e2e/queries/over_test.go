package queries

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

// Half of the events are a backlog when the queries start. Their times rise in each partition of the topic.
func TestOverGivesThePullQuerysAnswerFromABacklogAndFromLiveInput(t *testing.T) {
	const rows, second = 2000, 1000
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, `
		SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM bids (id INT KEY, auction INT, price INT, ts BIGINT) WITH (KAFKA_TOPIC='#bids', PARTITIONS=3, FORMAT='JSON', TIMESTAMP='ts');
		CREATE TABLE lots (id INT PRIMARY KEY, auction INT, price INT) WITH (KAFKA_TOPIC='#bids', FORMAT='JSON');`)
	bid := func(i int) []any { return []any{i % 300, i * i % 11, i * 7919 % 1009, int64(i) * second / 20} }
	c.insert("bids", 0, rows/2, bid)
	queries := []struct{ name, query, columns, lookup string }{
		{"top", "SELECT auction, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS n, id FROM bids QUALIFY n <= 3", "*", "auction = 4 AND n = 2"},
		{"places", "SELECT id, RANK() OVER (PARTITION BY auction ORDER BY price) AS n FROM lots", "*", "id = 7"},
		{"hot", `SELECT auction, WINDOWSTART AS since, COUNT(*) AS n FROM bids WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS) GROUP BY auction
			QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY COUNT(*) DESC) = 1`, "auction, since, n", "auction = 4"},
		{"best", `SELECT ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY SUM(price) DESC, auction) AS n, auction, WINDOWSTART AS since
			FROM bids WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY auction QUALIFY n <= 2`, "n, auction, since", "n = 2"},
	}
	for _, q := range queries {
		c.exec(fmt.Sprintf("CREATE TABLE %s WITH (KAFKA_TOPIC='#%[1]s') AS %s;", q.name, q.query))
	}
	const steps = "SELECT id, ts, SUM(price) OVER w AS total, LAG(price) OVER (ORDER BY ts) AS before FROM bids WINDOW w AS (PARTITION BY auction ORDER BY ts)"
	c.exec("CREATE STREAM steps WITH (KAFKA_TOPIC='#steps', GRACE_PERIOD='2 MINUTES') AS " + steps + ";")
	firsts := c.follow(c.Client, "SELECT auction FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY auction ORDER BY ts) = 1 EMIT CHANGES")
	c.insert("bids", rows/2, rows, bid)

	require.Equal(t, []string{"0", "1", "3", "4", "5", "9"}, firsts.take(6, text))
	await := func(sql string, want []string) {
		require.NotEmpty(t, want, sql)
		sluicetest.Eventually(t, func() error {
			if got, err := c.rows(sql); err != nil || !slices.Equal(got, want) {
				return fmt.Errorf("%s gives %d rows that differ from the %d expected: %w", sql, len(got), len(want), err)
			}
			return nil
		})
	}
	for _, q := range queries {
		await("SELECT "+q.columns+" FROM "+q.name, c.must(q.query))
		await("SELECT "+q.columns+" FROM "+q.name+" WHERE "+q.lookup, c.must("SELECT "+q.columns+" FROM ("+q.query+") WHERE "+q.lookup))
	}
	want := c.must(steps)
	c.insert("bids", 100*rows, 100*rows+1, func(i int) []any { return []any{0, 0, 0, int64(i) * second} })
	await("SELECT * FROM steps", want)
}
