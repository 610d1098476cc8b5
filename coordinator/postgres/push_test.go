package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func TestAPushQueryThroughACursor(t *testing.T) {
	address := start(t)
	c, writer := connect(t, urlOf(address)), connect(t, urlOf(address))
	writer.run(shop)
	c.run("BEGIN")
	_, err := c.Exec(t.Context(), "DECLARE live NO SCROLL CURSOR FOR SELECT id FROM sales WHERE sku = $1 EMIT CHANGES", "cup")
	require.NoError(t, err)
	c.run("DECLARE changes CURSOR WITH HOLD FOR SELECT * FROM deliveries EMIT CHANGES")
	writer.run("INSERT INTO sales VALUES (1, 'cup', 1), (2, 'pot', 1), (3, 'cup', 1), (4, 'cup', 1), (5, 'cup', 1)")
	require.Equal(t, "1\n3", c.run("FETCH 2 FROM live"))
	require.Equal(t, "MOVE 1", c.run("MOVE live"))
	var id int
	require.NoError(t, c.QueryRow(t.Context(), "FETCH NEXT FROM live").Scan(&id))
	require.Equal(t, 5, id)
	c.fails("FETCH BACKWARD 1 FROM live", "0A000")
	c.run("COMMIT")
	writer.awaitPushes(1)
	c.fails("FETCH live", "34000")

	writer.run("INSERT INTO deliveries VALUES ('cup', 3)")
	require.Equal(t, "cup|3|f", c.run("FETCH changes"))
	writer.run("DELETE FROM deliveries WHERE sku = 'cup'")
	require.Equal(t, "cup|NULL|t", c.run("FETCH changes"))
	c.run("CLOSE changes")
	writer.awaitPushes(0)

	var copied strings.Builder
	_, err = c.PgConn().CopyTo(t.Context(), &copied, `COPY (SELECT id, E'a\tb', NULL::INT FROM sales LIMIT 2) TO STDOUT`)
	require.NoError(t, err)
	require.Equal(t, "1\ta\\tb\t\\N\n2\ta\\tb\t\\N\n", copied.String())
}

// exchange sends messages, and returns what comes back up to ReadyForQuery: rows, error codes and the names of other messages.
func (c *connection) exchange(messages ...pgproto3.FrontendMessage) (replies []string) {
	frontend := c.PgConn().Frontend()
	for _, message := range messages {
		frontend.Send(message)
	}
	require.NoError(c.t, frontend.Flush())
	for {
		reply, err := frontend.Receive()
		require.NoError(c.t, err)
		switch reply := reply.(type) {
		case *pgproto3.ReadyForQuery:
			return replies
		case *pgproto3.DataRow:
			replies = append(replies, string(reply.Values[0]))
		case *pgproto3.ErrorResponse:
			if replies = append(replies, reply.Code); reply.Severity == "FATAL" {
				return replies
			}
		default:
			replies = append(replies, strings.TrimPrefix(fmt.Sprintf("%T", reply), "*pgproto3."))
		}
	}
}

func TestAPushQueryThroughAFetchSize(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(shop + "INSERT INTO sales VALUES (1, 'a', 1), (2, 'a', 1), (3, 'a', 1); BEGIN")
	fetch, sync := &pgproto3.Execute{Portal: "p", MaxRows: 2}, &pgproto3.Sync{}
	require.Equal(t, []string{"ParseComplete", "BindComplete", "RowDescription", "1", "2", "PortalSuspended"}, c.exchange(
		&pgproto3.Parse{Query: "SELECT id FROM sales EMIT CHANGES LIMIT 5"}, &pgproto3.Bind{DestinationPortal: "p"},
		&pgproto3.Describe{ObjectType: 'P', Name: "p"}, fetch, sync))
	c.run("INSERT INTO sales VALUES (4, 'a', 1), (5, 'a', 1), (6, 'a', 1)")
	require.Equal(t, []string{"3", "4", "PortalSuspended", "5", "CommandComplete"}, c.exchange(fetch, fetch, sync))
}

func TestAnUnreadCursorHoldsItsQueryBack(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(shop + "INSERT INTO sales (id) VALUES (1)" + strings.Repeat(", (1)", 4999))
	// These would be 50 GB if they were all computed.
	c.run("DECLARE big CURSOR WITH HOLD FOR SELECT EXPLODE(GENERATE_SERIES(1, 10000)), RPAD('', 1000, 'x') FROM sales EMIT CHANGES")
	for n := 1; n <= 3; n++ {
		require.Equal(t, fmt.Sprint(n, "|", strings.Repeat("x", 1000)), c.run("FETCH big"))
	}
	c.run("CLOSE big")
	c.awaitPushes(0)
}

func TestEachWayToEndAPushQuery(t *testing.T) {
	address := start(t)
	observer := connect(t, urlOf(address))
	observer.run(shop + "INSERT INTO sales VALUES (1, 'a', 1)")
	follow := func() (*connection, *pgconn.ResultReader) {
		c := connect(t, urlOf(address, "auto.offset.reset=earliest"))
		rows := c.PgConn().ExecParams(t.Context(), "SELECT id FROM sales EMIT CHANGES", nil, nil, nil, nil)
		require.True(t, rows.NextRow(), "a row comes before the query ends")
		return c, rows
	}

	c, rows := follow()
	require.NoError(t, c.PgConn().CancelRequest(t.Context()))
	requireCode(t, rows.Read().Err, "57014")
	require.Equal(t, "1", c.run("SELECT 1"))
	observer.awaitPushes(0)

	c.run("SET statement_timeout = '100ms'")
	require.Contains(t, c.fails("SELECT id FROM sales EMIT CHANGES", "57014").Message, "timeout")
	observer.awaitPushes(0)

	_, rows = follow()
	observer.run("TERMINATE ALL")
	require.Contains(t, requireCode(t, rows.Read().Err, "57000").Message, "terminated")

	c, _ = follow()
	require.NoError(t, c.PgConn().Conn().Close())
	observer.awaitPushes(0)

	c, rows = follow()
	stranger := connect(t, urlOf(address))
	hijacked, err := stranger.PgConn().Hijack()
	require.NoError(t, err)
	hijacked.PID = c.PgConn().PID()
	withWrongKey, err := pgconn.Construct(hijacked)
	require.NoError(t, err)
	require.NoError(t, withWrongKey.CancelRequest(t.Context()))
	observer.run("INSERT INTO sales VALUES (2, 'a', 1)")
	require.True(t, rows.NextRow(), "a request with the wrong key cancels nothing")
}

func TestMistakesInTheProtocol(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	sync, execute := &pgproto3.Sync{}, &pgproto3.Execute{}
	require.Equal(t, []string{"26000"}, c.exchange(&pgproto3.Bind{PreparedStatement: "none"}, execute, &pgproto3.Flush{}, sync))
	require.Equal(t, []string{"ParseComplete", "08P01"}, c.exchange(&pgproto3.Parse{Query: "SELECT $1"}, &pgproto3.Bind{}, execute, sync))
	require.Equal(t, []string{"ParseComplete", "22P03"}, c.exchange(&pgproto3.Parse{Query: "SELECT $1::INT"},
		&pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{1}}}, sync))
	require.Equal(t, []string{"42601"}, c.exchange(&pgproto3.Parse{Query: "SELECT 1; SELECT 2"}, sync))
	require.Equal(t, []string{"ParseComplete", "BindComplete", "EmptyQueryResponse"}, c.exchange(&pgproto3.Parse{Query: "-- ping"}, &pgproto3.Bind{}, execute, sync))
	require.Equal(t, []string{"34000"}, c.exchange(execute, sync))

	large := "BEGIN /*" + strings.Repeat(" ", limits.StatementBytes-100) + "*/"
	var replies []string
	for i := range limits.PostgresSessionBytes/limits.StatementBytes + 1 {
		replies = c.exchange(&pgproto3.Parse{Name: fmt.Sprint("s", i), Query: large}, sync)
	}
	require.Equal(t, []string{"54000"}, replies)
	c.run("DEALLOCATE ALL")
	require.Equal(t, []string{"ParseComplete"}, c.exchange(&pgproto3.Parse{Name: "s0", Query: large}, sync))

	_, err := c.PgConn().Conn().Write([]byte{'Q', 0x7f, 0, 0, 0})
	require.NoError(t, err)
	require.Equal(t, []string{"54000"}, c.exchange())
}

func TestASmallMessageCannotTakeMuchMemory(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	_, err := c.Exec(t.Context(), "SELECT CONCAT($1"+strings.Repeat(", $1", 16)+")", strings.Repeat("x", limits.PostgresMessageBytes/16))
	requireCode(t, err, "54000")

	rows := fmt.Sprintf(" CURSOR FOR SELECT '%s' FROM pg_catalog.generate_series(1, 200)", strings.Repeat("x", limits.PostgresSessionBytes/300))
	c.run("DECLARE a" + rows)
	c.fails("DECLARE b"+rows, "54000")
	c.run("CLOSE a; DECLARE b" + rows)
}
