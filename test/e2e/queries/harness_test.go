package queries

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const events = `CREATE STREAM events (id INT KEY, name STRING, n INT) WITH (KAFKA_TOPIC='#events', PARTITIONS=4, FORMAT='JSON');`

type cluster struct {
	*sluicetest.Cluster
	t      *testing.T
	ctx    context.Context
	prefix string
}

func start(t *testing.T, config sluicetest.ClusterConfig, sql string) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	c := &cluster{sluicetest.StartCluster(t, config), t, ctx, kafkatest.Name("q") + "_"}
	c.exec(sql)
	return c
}

// exec takes # as the start of a topic's name.
func (c *cluster) exec(sql string) []*client.Result {
	c.t.Helper()
	return sluicetest.Exec(c.t, c.Client, strings.ReplaceAll(sql, "#", c.prefix))
}

// insert writes the rows that row makes of the numbers from first up to end.
func (c *cluster) insert(target string, first, end int, row func(i int) []any) {
	c.t.Helper()
	in, err := c.Client.NewInserter(c.ctx, target)
	require.NoError(c.t, err)
	for i := first; i < end; i++ {
		require.NoError(c.t, in.Add(row(i)...))
	}
	require.NoError(c.t, in.Close())
}

func event(i int) []any { return []any{i, fmt.Sprint("n", i), i} }

func text(row client.Row) string {
	line := strings.TrimSpace(fmt.Sprintln(row.Values()...))
	if row.Deleted() {
		return line + " deleted"
	}
	return line
}

// rows returns a query's rows, sorted.
func (c *cluster) rows(sql string, args ...any) ([]string, error) {
	lines, err := c.rowsInOrder(sql, args...)
	slices.Sort(lines)
	return lines, err
}

func (c *cluster) rowsInOrder(sql string, args ...any) (lines []string, err error) {
	rows, err := c.Client.Query(c.ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		if err != nil {
			return lines, err
		}
		lines = append(lines, text(row))
	}
	return lines, nil
}

func (c *cluster) must(sql string, args ...any) []string {
	c.t.Helper()
	lines, err := c.rows(sql, args...)
	require.NoError(c.t, err, sql)
	return lines
}

func (c *cluster) awaitRows(sql string, n int) (lines []string) {
	c.t.Helper()
	sluicetest.Eventually(c.t, func() (err error) {
		if lines, err = c.rows(sql); err == nil && len(lines) != n {
			return fmt.Errorf("%s gives %d rows, not %d", sql, len(lines), n)
		}
		return err
	})
	return lines
}

// awaitGoroutines waits until so many of the process's goroutines are in a function.
func (c *cluster) awaitGoroutines(function string, n int) {
	c.t.Helper()
	stacks := make([]byte, 8<<20)
	sluicetest.Eventually(c.t, func() error {
		if got := strings.Count(string(stacks[:runtime.Stack(stacks, true)]), function+"("); got != n {
			return fmt.Errorf("%d goroutines are in %s, not %d", got, function, n)
		}
		return nil
	})
}

func sorted(n int, line func(i int) string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = line(i)
	}
	slices.Sort(lines)
	return lines
}
