package postgres_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const shop = `
	SET 'auto.offset.reset' = 'earliest';
	CREATE TABLE deliveries (sku STRING PRIMARY KEY, qty BIGINT) WITH (KAFKA_TOPIC = 'deliveries', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
	CREATE TABLE stock AS SELECT * FROM deliveries;
	CREATE STREAM sales (id INT KEY, sku STRING, price DECIMAL(9, 2)) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON', PARTITIONS = 1);`

// start returns the address of a server's PostgreSQL port.
func start(t *testing.T, adjust ...func(*standalone.Config)) string {
	t.Parallel()
	return sluicetest.Start(t, append(adjust, func(c *standalone.Config) { c.PostgresListen = "127.0.0.1:0" })...).PostgresAddress
}

func urlOf(address string, options ...string) string {
	return "postgres://ann@" + address + "/shop?" + strings.Join(append(options, "sslmode=disable"), "&")
}

func open(t *testing.T, address string, options ...string) *sql.DB {
	db, err := sql.Open("pgx", urlOf(address, options...))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// connection is one session, which notes what the server says beside its results.
type connection struct {
	*pgx.Conn
	t       *testing.T
	notices []string
}

func connect(t *testing.T, url string) *connection {
	config, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	c := &connection{t: t}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { c.notices = append(c.notices, notice.Message) }
	c.Conn, err = pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.PgConn().Conn().Close() })
	return c
}

// try runs a simple query, and returns each result as its rows, or else its tag.
func (c *connection) try(sql string) (string, error) {
	results, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll()
	var lines []string
	for _, result := range results {
		if result.FieldDescriptions == nil {
			lines = append(lines, result.CommandTag.String())
		}
		for _, row := range result.Rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				if cells[i] = string(cell); cell == nil {
					cells[i] = "NULL"
				}
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
	}
	return strings.Join(lines, "\n"), err
}

func (c *connection) run(sql string) string {
	c.t.Helper()
	text, err := c.try(sql)
	require.NoError(c.t, err, sql)
	return text
}

func (c *connection) await(sql, want string) {
	c.t.Helper()
	sluicetest.Eventually(c.t, func() error {
		if got := c.run(sql); got != want {
			return fmt.Errorf("%s gives %q, not %q", sql, got, want)
		}
		return nil
	})
}

// awaitPushes waits until the server runs so many push queries.
func (c *connection) awaitPushes(want int) {
	c.t.Helper()
	sluicetest.Eventually(c.t, func() error {
		if got := strings.Count(c.run("SHOW QUERIES"), "transient_"); got != want {
			return fmt.Errorf("there are %d push queries, not %d", got, want)
		}
		return nil
	})
}

func (c *connection) fails(sql, code string) pgconn.PgError {
	c.t.Helper()
	_, err := c.try(sql)
	return requireCode(c.t, err, code)
}

func requireCode(t *testing.T, err error, code string) pgconn.PgError {
	t.Helper()
	var e *pgconn.PgError
	require.ErrorAs(t, err, &e)
	require.Equal(t, code, e.Code, e.Message)
	return *e
}
