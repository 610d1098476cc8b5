package queries

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

func read(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(content)
}

func TestPullQueriesGiveTheBatchAnswer(t *testing.T) {
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, read(t, "shop.sql"))
	c.awaitRows("SELECT * FROM stored_shops WHERE town = 'Riga' OR id > 1 AND id < 5", 4)
	c.awaitRows("SELECT * FROM stored_shops", 4)
	c.awaitRows("SELECT * FROM sold WHERE units >= 5", 4)
	cases := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(read(t, "answers.txt"), "")
	ordered := regexp.MustCompile(`ORDER BY [^)]*$`)
	for block := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(cases, "\n  ", " ")), "\n\n") {
		lines := strings.Split(block, "\n")
		for _, sql := range slices.Compact([]string{strings.ReplaceAll(lines[0], "$", ""), strings.ReplaceAll(lines[0], "$", "stored_")}) {
			got, err := c.rowsInOrder(sql)
			switch message, fails := strings.CutPrefix(lines[len(lines)-1], "fails: "); {
			case fails:
				assert.ErrorContains(t, err, message, sql)
			case !assert.NoError(t, err, sql):
			case ordered.MatchString(sql):
				assert.Equal(t, lines[1:], got, sql)
			default:
				assert.ElementsMatch(t, lines[1:], got, sql)
			}
		}
	}
	c.exec(`SET 'ksql.query.pull.table.scan.enabled' = 'false';`)
	require.Equal(t, []string{"Oslo 5"}, c.must("SELECT town, units FROM stored_shops s JOIN sold ON shop = s.id WHERE s.id = ?", 2))
	for _, sql := range []string{"SELECT * FROM shops WHERE id = 1", "SELECT * FROM stored_shops s JOIN sold ON units = s.id WHERE s.id = 1"} {
		_, err := c.rows(sql)
		require.ErrorContains(t, err, "table scans are switched off")
	}
}

func TestALargePullQueryEndsWithItsClient(t *testing.T) {
	// These are more keys than one lookup takes.
	const keys, computing = 12_000, "serve.(*Service).Batch"
	c := start(t, sluicetest.ClusterConfig{Workers: 2}, events+byID+byName)
	c.insert("events", 0, keys, event)
	c.awaitRows("SELECT id FROM by_id", keys)
	c.awaitRows("SELECT name FROM by_name", keys)
	require.Equal(t, []string{fmt.Sprint(keys)}, c.must("SELECT COUNT(*) FROM by_id i JOIN by_name n ON i.id = n.total"))

	const endless = "SELECT * FROM by_id i JOIN by_name n ON i.id <> n.total"
	require.Len(t, c.must(endless+" LIMIT 3"), 3)
	rows, err := c.Client.Query(c.ctx, endless)
	require.NoError(t, err)
	c.awaitGoroutines(computing, 1)
	rows.Close()
	c.awaitGoroutines(computing, 0)

	// A part of an answer must not pass for all of it.
	rows, err = c.Client.Query(c.ctx, endless)
	require.NoError(t, err)
	c.exec("TERMINATE `" + rows.Header.QueryId + "`;")
	for _, err = range rows.All() {
	}
	require.ErrorContains(t, err, "terminated before its answer was complete")
	c.awaitGoroutines(computing, 0)
}
