package postgres_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/lists"
)

func TestEveryTypeGoesBothWaysThroughDatabaseSQL(t *testing.T) {
	address := start(t)
	connect(t, urlOf(address)).run(`CREATE STREAM things (k INT KEY, ok BOOLEAN, big BIGINT, x DOUBLE, price DECIMAL(30, 4), name STRING, raw BYTES,
		day DATE, clock TIME, seen TIMESTAMP, tags ARRAY<STRING>, sizes MAP<STRING, INT>, place STRUCT<city STRING, since DATE, photo BYTES>)
		WITH (KAFKA_TOPIC = 'things', VALUE_FORMAT = 'AVRO', PARTITIONS = 1)`)
	const (
		insert = "INSERT INTO things VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)"
		name   = `it's "x"; \n -- $1 ? ${v} é`
		place  = `{"CITY":"Oslo","SINCE":"1999-12-31","PHOTO":"AQI="}`
	)
	day, seen := time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC), time.Date(2031, 4, 5, 6, 7, 8, 9e6, time.FixedZone("", 7200))
	// The first two modes use binary values and the third text. The last has the driver write them into the SQL.
	for k, mode := range []string{"cache_statement", "describe_exec", "exec", "simple_protocol"} {
		db := open(t, address, "default_query_exec_mode="+mode)
		if mode == "simple_protocol" {
			k = 0
		} else {
			outcome, err := db.Exec(insert, k, true, int64(math.MinInt64), 1e-7, "-12345678901234567890.5", name, []byte{0, 255, '\\'},
				day, "23:59:01.5", seen, `["a",null,""]`, `{"s":1}`, place)
			require.NoError(t, err, mode)
			written, _ := outcome.RowsAffected()
			require.EqualValues(t, 1, written)
			_, err = db.Exec(insert, append([]any{k + 10}, make([]any, 12)...)...)
			require.NoError(t, err, mode)
		}
		got := make([]any, 13)
		into := make([]any, len(got))
		for i := range got {
			into[i] = &got[i]
		}
		require.NoError(t, db.QueryRow("SELECT * FROM things WHERE k = $1 AND name = $2", k, name).Scan(into...), mode)
		require.True(t, seen.Equal(got[9].(time.Time)), mode)
		require.Contains(t, got[8], "23:59:01.5", mode)
		require.Equal(t, []any{
			int64(k), true, int64(math.MinInt64), 1e-7, "-12345678901234567890.5000", name, []byte{0, 255, '\\'}, day, got[8], got[9],
			[]byte(`["a",null,""]`), []byte(`{"s":1}`), []byte(place),
		}, got, mode)
		require.NoError(t, db.QueryRow("SELECT * FROM things WHERE k = $1", k+10).Scan(into...), mode)
		require.Equal(t, append([]any{int64(k + 10)}, make([]any, 12)...), got, mode)
	}

	rows, err := open(t, address).Query("SELECT * FROM things LIMIT 1")
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	require.NoError(t, err)
	var names []string
	for _, column := range columns {
		names = append(names, column.DatabaseTypeName())
	}
	require.Equal(t, []string{"INT4", "BOOL", "INT8", "FLOAT8", "NUMERIC", "TEXT", "BYTEA", "DATE", "TIME", "TIMESTAMPTZ", "JSON", "JSON", "JSON"}, names)
	precision, scale, _ := columns[4].DecimalSize()
	require.Equal(t, []int64{30, 4}, []int64{precision, scale})
}

func TestParametersAtTheEdgesOfTheirTypes(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(`CREATE STREAM things (tags ARRAY<STRING>, sizes MAP<STRING, INT>, place STRUCT<path ARRAY<ARRAY<INT>>>, day DATE)
		WITH (KAFKA_TOPIC = 'things', VALUE_FORMAT = 'JSON', PARTITIONS = 1)`)
	const insert = "INSERT INTO things VALUES ($1, $2, $3, $4)"
	_, err := c.Exec(t.Context(), insert, `[]`, `{}`, `{"path":[[],[1]]}`, time.Date(12345, 2, 3, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	_, err = c.Exec(t.Context(), insert, `{NULL}`, `{"s":null}`, `{"path":[]}`, nil)
	require.NoError(t, err)
	require.Equal(t, `[]|{}|{"PATH":[[],[1]]}|12345-02-03`+"\n"+`[null]|{"s":null}|{"PATH":[]}|NULL`, c.run("SELECT * FROM things"))
	_, err = c.Exec(t.Context(), insert, `{{a},{b}}`, nil, nil, nil)
	require.Contains(t, requireCode(t, err, "22P02").Message, "one dimension")
}

func TestValuesAreSpelledAsPostgreSQLSpellsThem(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	for expression, want := range map[string]string{
		`''`:                                   "",
		`NULL::INT`:                            "NULL",
		`1e15`:                                 "1e+15",
		`1234.5e0`:                             "1234.5",
		`TIME '10:00'`:                         "10:00:00",
		`TIMESTAMP '2031-04-05 06:07:08.5+02'`: "2031-04-05 04:07:08.5+00",
		`DATE '0000-02-03'`:                    "0001-02-03 BC",
		`DATE '+12345-02-03'`:                  "12345-02-03",
		`'abcd'::bytea`:                        `\x61626364`,
		`CAST('a\001' AS bytea)`:               `\x6101`,
		`DATE '+12345-02-03'::STRING::DATE`:    "12345-02-03",
		`'\x00ff'::bytea`:                      `\x00ff`,
		`E'a\'b\\\n\x41\u00e9'`:                "a'b\\\nAé",
		`$q$it's; $1$q$`:                       "it's; $1",
		`MAP(1 := ARRAY[1.50])`:                `{"1":[1.50]}`,
	} {
		require.Equal(t, want, c.run("SELECT "+expression), expression)
	}
}

func TestDescribeGivesEachParameterTheTypeOfItsPlace(t *testing.T) {
	c := connect(t, urlOf(start(t)))
	c.run(shop + "CREATE FUNCTION twice(n BIGINT) RETURNS BIGINT RETURN 2 * n")
	typeName := func(oid uint32) string { found, _ := pgtype.NewMap().TypeForOID(oid); return found.Name }
	for sql, want := range map[string]string{
		"SELECT qty FROM stock WHERE sku = $1":                                      "[text] [int8]",
		"SELECT id FROM sales WHERE price BETWEEN $2 AND $3 AND id IN ($1, 4)":      "[int4 numeric numeric] [int4]",
		"SELECT qty * $1, $2 FROM stock WHERE $3 LIMIT $4 OFFSET $5":                "[int8 text bool int8 int8] [int8 text]",
		"SELECT SUBSTRING(sku, $1), COALESCE(qty, $2) FROM stock WHERE sku LIKE $3": "[int4 int8 text] [text int8]",
		"SELECT CASE WHEN $1 THEN $2 ELSE id END FROM sales":                        "[bool int4] [int4]",
		"SELECT $1::timestamp, ARRAY[1, $2][$3]":                                    "[timestamptz int4 int4] [timestamptz int4]",
		"SELECT $1 FROM sales WHERE id = $1":                                        "[int4] [int4]",
		"SELECT sku, COUNT(*) FROM sales GROUP BY sku HAVING COUNT(*) > $1":         "[int8] [text int8]",
		"SELECT id FROM sales s JOIN stock t ON s.sku = t.sku WHERE t.qty > $1":     "[int8] [int4]",
		"SELECT * FROM stock WHERE qty > $1 EMIT CHANGES":                           "[int8] [text int8 bool]",
		"INSERT INTO sales (price, id) VALUES ($1, $2), ($3, 1 + $4)":               "[numeric int4 numeric int4] []",
		"DELETE FROM deliveries WHERE sku IN ($1, $2)":                              "[text text] []",
		"EXPLAIN SELECT * FROM sales WHERE id = $1":                                 "[int4] [text]",
		"SELECT twice($1)": "[int8] [int8]",
		"SELECT $1 + $2, NOW() - $3 * INTERVAL '1' HOUR": "[float8 float8 float8] [float8 timestamptz]",
		"SHOW STREAMS":     "[] [text text text text text]",
		"PRINT sales":      "[] [timestamptz int8 int8 text text text text]",
		"DROP TABLE stock": "[] []",
		"SELECT relname, relnatts FROM pg_class WHERE oid = $1 AND relname = ANY($2)": "[oid _name] [name int2]",
	} {
		described, err := c.Prepare(t.Context(), "", sql)
		require.NoError(t, err, sql)
		var columns []string
		for _, field := range described.Fields {
			columns = append(columns, typeName(field.DataTypeOID))
		}
		require.Equal(t, want, fmt.Sprint(lists.Map(described.ParamOIDs, typeName), columns), sql)
	}
	require.Contains(t, c.run("SHOW TABLES"), "STOCK", "describing runs nothing")

	const needsValue = "SELECT DATE_TRUNC($1, TIMESTAMP '2031-04-05 06:07')"
	_, err := c.Prepare(t.Context(), "", needsValue)
	requireCode(t, err, "42000")
	bound := c.PgConn().ExecParams(t.Context(), needsValue, [][]byte{[]byte("day")}, nil, nil, nil).Read()
	require.NoError(t, bound.Err)
	require.Equal(t, "2031-04-05 00:00:00+00", string(bound.Rows[0][0]))
}

func TestLookupsByPreparedStatement(t *testing.T) {
	address := start(t)
	c, db := connect(t, urlOf(address)), open(t, address)
	c.run(shop + "INSERT INTO deliveries VALUES ('cup', 3), ('007', 4), ('x'' OR ''a'' = ''a', 5)")
	c.await("SELECT COUNT(*) FROM stock", "3")
	lookup, err := db.Prepare("SELECT qty FROM stock WHERE sku = $1")
	require.NoError(t, err)
	defer lookup.Close()
	for sku, want := range map[string]int{"cup": 3, "007": 4, "x' OR 'a' = 'a": 5} {
		var qty int
		require.NoError(t, lookup.QueryRow(sku).Scan(&qty))
		require.Equal(t, want, qty)
	}
	require.ErrorContains(t, lookup.QueryRow("pot").Scan(new(int)), "no rows")
	require.ErrorContains(t, lookup.QueryRow(nil).Scan(new(int)), "no rows")
	for _, test := range []struct {
		condition string
		argument  any
		want      int
	}{
		{"sku = ANY($1)", []string{"cup", "007", "pot"}, 2},
		{"sku=ANY($1)", []string{}, 0},
		{"qty = ANY ($1)", []*int{new(3), nil}, 1},
		{"$1 IS NULL OR sku = $1", "cup", 1},
		{"$1 IS NULL OR qty = $1", nil, 3},
	} {
		var count int
		require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM stock WHERE "+test.condition, test.argument).Scan(&count), test.condition)
		require.Equal(t, test.want, count, test.condition)
	}

	require.Equal(t, "DELETE 2", c.run("DELETE FROM deliveries WHERE sku IN ('cup', '007')"))
	c.run("DROP TABLE stock DELETE TOPIC; CREATE TABLE stock AS SELECT sku, 'many' AS qty FROM deliveries")
	requireCode(t, lookup.QueryRow("cup").Scan(new(int)), "0A000")
}
