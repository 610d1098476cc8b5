package postgres_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func TestScriptsAndTheirTags(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	require.Equal(t, "SET\nCREATE TABLE\nCREATE TABLE\nCREATE STREAM", c.run(shop))
	require.Contains(t, strings.Join(c.notices, "\n"), "CTAS_STOCK")
	require.Equal(t, "DEFINE\nINSERT 0 2\n2\nPAUSE\nRESUME",
		c.run("DEFINE s = 'sales'; INSERT INTO public.${s} VALUES (1, 'a', 1), (2, ';', 2);; SELECT COUNT(*) FROM ${s}; PAUSE ALL; RESUME ALL -- done"))
	require.Contains(t, c.run("DESCRIBE sales EXTENDED"), "PRICE|DECIMAL(9, 2)")
	require.Contains(t, c.run("PRINT sales FROM BEGINNING LIMIT 1"), `"SKU":"a"`)
	require.Equal(t, "1\n2", c.run(`SELECT "public"."SALES"."ID" FROM shop."public"."SALES" ORDER BY 1`))
	require.Equal(t, "2", c.run(`SELECT MAX("$Custom SQL"."ID") FROM (SELECT * FROM sales) "$Custom SQL"`))

	c.fails("CREATE TYPE point AS STRUCT<x INT>; CREATE TYPO", "42601")
	require.NotContains(t, c.run("SHOW TYPES"), "POINT", "a script is parsed before it runs")
	e := c.fails("INSERT INTO sales VALUES (3, 'a', 1); DROP STREAM nothing", "42P01")
	require.Contains(t, e.Detail, "not undone")

	c.notices = nil
	rows, _ := c.Query(t.Context(), "DESCRIBE stock EXTENDED")
	columns, err := pgx.CollectRows(rows, pgx.RowToMap)
	require.NoError(t, err)
	require.Len(t, columns, 2)
	require.Contains(t, strings.Join(c.notices, "\n"), "CTAS_STOCK", "the further tables come as notices")
}

func TestErrorsHaveCodesAndPositions(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(shop)
	// ^ stands before the place of the error.
	for marked, code := range map[string]string{
		"SELECT * FROM ^nothing":                                    "42P01",
		"SELECT 'é', E'\\n' AS a,\r\n  ^nope FROM public.sales":     "42703",
		"SELECT ^sku FROM sales s JOIN stock t ON s.sku = t.sku":    "42702",
		"SELECT ^nope(1)":                                           "42883",
		"/* é */ SELECT * FROM sales ^^":                            "42601",
		"SELECT ^'open":                                             "42601",
		"SELECT ^?":                                                 "42601",
		"CREATE STREAM ^sales (a INT) WITH (KAFKA_TOPIC = 'sales')": "42P07",
		"SELECT ^nope FROM pg_catalog.pg_class":                     "42703",
		"SELECT 1 FROM ^pg_catalog.nope":                            "42P01",
		"BEGIN ISOLATION LEVEL ^SERIALIZABLE":                       "0A000",
		"DECLARE c CURSOR FOR SELECT ^nope FROM sales":              "42703",
	} {
		before, after, _ := strings.Cut(marked, "^")
		extended := c.PgConn().ExecParams(t.Context(), before+after, nil, nil, nil, nil).Read().Err
		for _, position := range []int32{c.fails(before+after, code).Position, requireCode(t, extended, code).Position} {
			require.EqualValues(t, len([]rune(before))+1, position, marked)
		}
	}
	script := "SET 'auto.offset.reset' = 'latest';\n-- é\nSHOW TABLES; DROP STREAM "
	require.EqualValues(t, len([]rune(script))+1, c.fails(script+"nothing", "42P01").Position)
	require.Contains(t, c.fails("SELECT * FROM stok", "42P01").Hint, "STOCK")
	c.fails("SELECT $1", "42P02")
	c.fails("SELECT '\xff'", "22021")
	c.fails("SELECT '"+strings.Repeat("a", limits.StatementBytes)+"'", "54000")
	err := c.PgConn().ExecParams(t.Context(), "SELECT * FROM sales WHERE id = $1", [][]byte{[]byte("one")}, nil, nil, nil).Read().Err
	require.Contains(t, requireCode(t, err, "22P02").Message, "$1")
}

func TestAConstantInQuotesTakesTheTypeOfItsPlace(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(shop)
	c.run("INSERT INTO sales VALUES ('-7', '007', '1.5')")
	const find = "SELECT id, sku FROM sales WHERE id='-7'AND sku = '007' AND price BETWEEN '1' AND '2' LIMIT 1"
	require.Equal(t, "-7|007", c.run(find))
	require.NoError(t, c.QueryRow(t.Context(), find).Scan(nil, nil))
	c.fails("SELECT * FROM sales WHERE id = '1 OR true'", "42000")
}

func TestThereAreNoTransactions(t *testing.T) {
	address := start(t)
	c, db := connect(t, urlOf(address)), open(t, address)
	c.run(shop)
	const write = "INSERT INTO sales VALUES (1, 'a', 1)"
	begin := func(options *sql.TxOptions, statement string) (*sql.Tx, error) {
		tx, err := db.BeginTx(t.Context(), options)
		require.NoError(t, err)
		_, err = tx.Exec(statement)
		return tx, err
	}
	tx, _ := begin(nil, write)
	require.Contains(t, requireCode(t, tx.Rollback(), "0A000").Message, "no transactions")
	tx, _ = begin(nil, "CREATE TYPE point AS STRUCT<x INT>")
	requireCode(t, tx.Rollback(), "0A000")
	tx, _ = begin(nil, write)
	require.NoError(t, tx.Commit())
	for _, harmless := range []string{"SELECT * FROM sales", "SHOW STREAMS", "INSERT INTO nothing VALUES (1)"} {
		tx, _ = begin(nil, harmless)
		require.NoError(t, tx.Rollback(), harmless)
	}
	tx, err := begin(&sql.TxOptions{ReadOnly: true}, write)
	requireCode(t, err, "25006")
	require.NoError(t, tx.Rollback())
	require.Equal(t, "2", c.run("SELECT COUNT(*) FROM sales"))

	c.run("BEGIN; SAVEPOINT a; ROLLBACK TO a;" + write + "; SAVEPOINT b; ROLLBACK TO SAVEPOINT b; RELEASE b")
	c.fails("ROLLBACK TO a", "0A000")
	c.fails("ROLLBACK TO b", "3B001")
	require.EqualValues(t, 'T', c.PgConn().TxStatus())
	c.fails("ABORT", "0A000")
	require.EqualValues(t, 'I', c.PgConn().TxStatus())
	require.Equal(t, "ROLLBACK", c.run("ROLLBACK"))
	require.Contains(t, c.notices, "there is no transaction in progress")

	// PostgreSQL would undo what was sent with the ROLLBACK, even without BEGIN.
	c.fails(write+"; ROLLBACK", "0A000")
	c.fails(write+"; BEGIN; ROLLBACK", "0A000")
	c.run(write + "; COMMIT; BEGIN; ROLLBACK")
	c.run(write)
	c.run("BEGIN; ROLLBACK")
}

func TestSettings(t *testing.T) {
	c := connect(t, urlOf(start(t), "application_name=till", "timezone=Asia/Tokyo", "options=-c%20auto.offset.reset%3Dearliest"))
	require.Equal(t, "UTC", c.PgConn().ParameterStatus("TimeZone"))
	require.Regexp(t, `auto.offset.reset\|earliest`, c.run("SHOW PROPERTIES"))
	require.Equal(t, "ann|shop|public|till", c.run("SELECT current_user, current_database(), current_schema(), current_setting('application_name')"))
	c.run("SET application_name TO 'report'; SET TIME ZONE 'UTC'; SET extra_float_digits = -1; SET auto.offset.reset = latest")
	require.Equal(t, "report", c.PgConn().ParameterStatus("application_name"))
	require.Regexp(t, `auto.offset.reset\|latest`, c.run("SHOW PROPERTIES"))
	require.Equal(t, "BEGIN\nSET\n1s\nCOMMIT\n0", c.run("BEGIN; SET LOCAL lock_timeout = '1s'; SHOW lock_timeout; COMMIT; SHOW lock_timeout"))
	c.fails("SET TIME ZONE 'Asia/Tokyo'", "55P02")
	c.fails("SET client_encoding = 'LATIN1'", "55P02")
	c.fails("SET nonsense = 1", "42704")
	c.run("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
	c.fails("CREATE TYPE point AS STRUCT<x INT>", "25006")
	require.Equal(t, "DISCARD ALL\ntill\noff", c.run("DISCARD ALL; SHOW application_name; SHOW transaction_read_only"))
	require.Regexp(t, `auto.offset.reset\|earliest`, c.run("SHOW PROPERTIES"))
}

func TestWhatTheCatalogListsCanBeQuotedAndRead(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(shop + "CREATE STREAM `lower` (`a b` INT, `k` STRING KEY, `Mixed` ARRAY<INT>, `say \"hi\"` INT, `SIZE` INT, h BYTES HEADER('h'))" + `
			WITH (KAFKA_TOPIC = 'lower', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
		CREATE STREAM lower (a INT) WITH (KAFKA_TOPIC = 'lower', VALUE_FORMAT = 'JSON');
		CREATE TABLE hourly AS SELECT sku, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY sku;
		CREATE VIEW cheap AS SELECT price, id FROM sales WHERE price < 5`)
	listed := c.run(`SELECT quote_ident(table_schema) || '.' || quote_ident(table_name), string_agg(quote_ident(column_name), ', ' ORDER BY ordinal_position)
		FROM information_schema.columns WHERE table_name !~ '^(SLUICE|KSQL)_' GROUP BY 1 ORDER BY 1`)
	require.Len(t, strings.Split(listed, "\n"), 7, listed)
	for line := range strings.SplitSeq(listed, "\n") {
		name, columns, _ := strings.Cut(line, "|")
		all, err := c.Prepare(t.Context(), "", "SELECT * FROM "+name)
		require.NoError(t, err, line)
		named, err := c.Prepare(t.Context(), "", "SELECT "+columns+" FROM "+name)
		require.NoError(t, err, line)
		require.Equal(t, all.Fields, named.Fields, line)
		var types []string
		for _, field := range all.Fields {
			types = append(types, fmt.Sprint(field.DataTypeOID, "|", field.TypeModifier))
		}
		require.Equal(t, strings.Join(types, "\n"), c.run("SELECT atttypid, atttypmod FROM pg_attribute WHERE attrelid = '"+name+"'::regclass ORDER BY attnum"))
	}
	const find = "SELECT relname FROM pg_class WHERE relname "
	require.Equal(t, "STOCK", c.run(find+"= 'stock'"))
	require.Equal(t, "STOCK", c.run(find+"~ '^(stock)$'"))
	require.Equal(t, "lower", c.run(find+"= 'lower'"))
	require.Equal(t, "SKU\nWINDOWSTART", c.run("SELECT column_name FROM information_schema.key_column_usage WHERE table_name = 'hourly' ORDER BY ordinal_position"))
}
