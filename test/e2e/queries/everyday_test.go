package queries

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

func TestPagesOfRowsAndLocalDays(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, `
		SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM sales (id INT KEY, shop TEXT, units SMALLINT, sold TIMESTAMPTZ)
		  WITH (KAFKA_TOPIC='#sales', PARTITIONS=3, FORMAT='JSON', TIMESTAMP='sold');
		INSERT INTO sales VALUES (1, 'a', 1, '2024-11-02T23:59-04:00'), (2, 'a', 2, '2024-11-03T00:00-04:00'), (3, 'b', NULL, '2024-11-03T12:00Z'),
		  (4, 'a', 4, '2024-11-03T23:59-05:00'), (5, 'a', 8, '2024-11-04T00:00-05:00');
		CREATE TABLE daily WITH (KAFKA_TOPIC='#daily') AS SELECT shop, SUM(units) AS units
		  FROM sales WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'America/New_York', RETENTION 9 DAYS) WHERE units > 0 GROUP BY shop;
		CREATE TABLE by_day WITH (KAFKA_TOPIC='#by_day') AS SELECT sold::DATE AS day, COUNT(*) AS n FROM sales GROUP BY sold::DATE;
		CREATE TABLE by_id WITH (KAFKA_TOPIC='#by_id') AS SELECT id, MAX(units) AS units FROM sales GROUP BY id;`)
	c.awaitRows("SELECT * FROM daily WHERE units IN (1, 6, 8)", 3)
	c.awaitRows("SELECT * FROM by_day WHERE n > 1", 2)
	c.awaitRows("SELECT * FROM by_day WHERE n = 3", 1)
	c.awaitRows("SELECT * FROM by_id", 5)

	longDayEnd := time.Date(2024, 11, 4, 5, 0, 0, 0, time.UTC)
	for _, q := range []struct {
		sql  string
		args []any
		want []string
	}{
		{"SELECT id FROM by_id ORDER BY units NULLS FIRST LIMIT ? OFFSET ?", []any{2, 0}, []string{"3", "1"}},
		{"SELECT id FROM by_id ORDER BY units NULLS FIRST LIMIT ? OFFSET ?", []any{2, 3}, []string{"4", "5"}},
		{"SELECT id FROM sales ORDER BY units DESC OFFSET 3 ROWS FETCH FIRST 9 ROWS ONLY", nil, []string{"1", "3"}},
		{"SELECT id FROM by_id ORDER BY id LIMIT 0 OFFSET 1", nil, nil},
		{"SELECT id FROM by_id ORDER BY id LIMIT 9223372036854775807 OFFSET 4", nil, []string{"5"}},
		{"SELECT 7 FROM by_id OFFSET 4", nil, []string{"7"}},
		{"SELECT shop FROM sales GROUP BY shop ORDER BY shop OFFSET 1", nil, []string{"b"}},
		{"SELECT SUM(id) FROM (SELECT id FROM by_id ORDER BY id OFFSET ?) WHERE id < 5", []any{2}, []string{"7"}},
		{"SELECT COUNT(*) FROM (SELECT id FROM by_id OFFSET 2)", nil, []string{"3"}},
		{"SELECT id FROM by_id WHERE id = ? LIMIT ?", []any{1, 1}, []string{"1"}},
		{"SELECT id FROM by_id WHERE id = ? LIMIT ?", []any{1, 0}, nil},
		{"SELECT id FROM sales WHERE shop ILIKE 'B' EMIT CHANGES LIMIT ?", []any{1}, []string{"3"}},

		{"SELECT ? + 1, UPPER('a'), CURRENT_DATE > DATE '2024-01-01'", []any{1}, []string{"2 A true"}},
		{"SELECT 1 WHERE 1 > 2", nil, nil},

		{"SELECT units FROM daily WHERE shop = 'a' AND WINDOWEND = ?", []any{longDayEnd}, []string{"6"}},
		{"SELECT units FROM daily WHERE WINDOWEND - WINDOWSTART > INTERVAL '1' DAY", nil, []string{"6"}},
		{"SELECT units FROM daily WHERE WINDOWEND <= TIMESTAMP '2024-11-04 05:00' ORDER BY 1", nil, []string{"1", "6"}},
		{"SELECT units FROM daily WHERE WINDOWEND > '2024-11-04T04:59' ORDER BY 1", nil, []string{"6", "8"}},
		{"SELECT units FROM daily WHERE WINDOWSTART = DATE_TRUNC('day', ?, 'America/New_York')", []any{longDayEnd}, []string{"8"}},
		{"SELECT COUNT(*) FROM daily WHERE WINDOWSTART < NOW() - INTERVAL '1' DAY", nil, []string{"3"}},
		{"SELECT SUM(units) FROM sales WINDOW TUMBLING (SIZE 1 WEEK, TIME ZONE 'America/New_York') GROUP BY shop HAVING shop = 'a' ORDER BY 1", nil, []string{"7", "8"}},
		{"SELECT n FROM by_day WHERE day = DATE '2024-11-04'", nil, []string{"2"}},
		{"SELECT n FROM by_day WHERE day = CURRENT_DATE", nil, nil},
	} {
		got, err := c.rowsInOrder(q.sql, q.args...)
		if assert.NoError(t, err, q.sql) {
			assert.Equal(t, q.want, got, q.sql)
		}
	}
	_, err := c.rows("SELECT id FROM by_id LIMIT ?", -1)
	require.ErrorContains(t, err, "not negative")
	for sql, want := range map[string]string{
		"SELECT id FROM sales EMIT CHANGES OFFSET 1": "cannot have OFFSET",
		"SELECT 1 / 0":             "division by zero",
		"SELECT *":                 "needs a FROM",
		"SELECT 1 EMIT CHANGES":    "needs a FROM",
		"SELECT COUNT(*)":          "without FROM",
		"SELECT id":                "has no FROM",
		"SELECT EXPLODE(ARRAY[1])": "without FROM",
	} {
		_, err := c.rows(sql)
		assert.ErrorContains(t, err, want, sql)
	}
}
