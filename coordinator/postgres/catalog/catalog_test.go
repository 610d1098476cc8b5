package catalog_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

// session is a connection to a server with these relations.
type session []catalog.Relation

func (session) User() string                                            { return "ann" }
func (session) Database() string                                        { return "shop" }
func (session) ProcessID() uint32                                       { return 1 }
func (session) Settings() map[string]string                             { return nil }
func (session) Set(context.Context, string, string, bool) error         { return nil }
func (s session) Relations(context.Context) ([]catalog.Relation, error) { return s, nil }

func column(name string, typ uint32, key bool) catalog.Column {
	return catalog.Column{Name: name, Type: typ, Modifier: -1, Key: key}
}

var shop = session{
	{Name: "orders", Columns: []catalog.Column{
		column("Id", pgtype.Int4OID, true), {Name: "total", Type: pgtype.NumericOID, Modifier: catalog.NumericModifier(9, 2)}, column("note", pgtype.TextOID, false),
	}},
	{Name: "Lines", Columns: []catalog.Column{column("Item", pgtype.TextOID, true), column("order", pgtype.Int4OID, true), column("n", pgtype.Int8OID, false)}},
	{Name: "notes", Definition: "SELECT note FROM orders", Columns: []catalog.Column{column("note", pgtype.TextOID, false)}},
}

// answer returns the names of the columns and then the rows, a line each.
func answer(ctx context.Context, s session, sql string) (string, error) {
	statements, err := pgsql.Split(sql)
	if err != nil || len(statements) == 0 {
		return "", err
	}
	query, err := catalog.Prepare(ctx, statements[0], nil)
	if err != nil {
		return "", err
	}
	rows, err := query.Run(ctx, s, make([]*string, len(query.Parameters)))
	lines := []string{strings.Join(lists.Map(query.Columns, func(c catalog.Column) string { return c.Name }), "|")}
	for _, row := range rows {
		lines = append(lines, strings.Join(lists.Map(row, func(text *string) string {
			if text == nil {
				return "NULL"
			}
			return *text
		}), "|"))
	}
	return strings.Join(lines, "\n"), err
}

// cases returns pairs of a query and what PostgreSQL 15 answers, in a database with the relations of shop.
func cases(t testing.TB) (pairs [][2]string) {
	text, err := os.ReadFile("testdata/queries.txt")
	require.NoError(t, err)
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		sql, want, _ := strings.Cut(block, "\n")
		pairs = append(pairs, [2]string{sql, want})
	}
	return pairs
}

func TestAnswersAreThoseOfPostgreSQL(t *testing.T) {
	for i, pair := range cases(t) {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			got, err := answer(t.Context(), shop, pair[0])
			require.NoError(t, err, pair[0])
			require.Equal(t, pair[1], got, pair[0])
		})
	}
}

func TestErrors(t *testing.T) {
	doubling := "SELECT " + strings.Repeat("CASE ", 60) + "1" + strings.Repeat(" WHEN 1 THEN 1 WHEN 2 THEN 2 END", 60)
	long := "'" + strings.Repeat("a", 400_000) + "'"
	for sql, code := range map[string]pgsql.Code{
		"SELECT " + long + " ~ '(a?){1000}b'":                   pgsql.ProgramLimitExceeded,
		"SELECT substring(" + long + ", '(a?){1000}b')":         pgsql.ProgramLimitExceeded,
		"SELECT regexp_replace(" + long + ", 'a*b|a', '', 'g')": pgsql.ProgramLimitExceeded,
		"SELECT btrim(" + long + ", 'é' || " + long + ")":       pgsql.ProgramLimitExceeded,
		"SELECT oid FROM pg_class, pg_type":                     pgsql.AmbiguousColumn,
		"SELECT nope(relname) FROM pg_class":                    pgsql.UndefinedFunction,
		"SELECT 'nope'::regclass":                               pgsql.UndefinedTable,
		"SELECT 1 FROM pg_class WHERE oid = 'x'":                pgsql.InvalidText,
		"SELECT (SELECT oid FROM pg_type)":                      pgsql.CardinalityViolation,
		"SELECT 1 / 0":                                          pgsql.DivisionByZero,
		"SELECT 'a' ~ '('":                                      pgsql.InvalidRegularExpression,
		"SELECT generate_series(1, 1e18::int8)":                 pgsql.ProgramLimitExceeded,
		"SELECT " + strings.Repeat("(", 30_000):                 pgsql.ProgramLimitExceeded,
		"SELECT 1 FROM pg_type a, pg_type b, pg_type c, pg_type d WHERE a.oid < d.oid - 9999": pgsql.ProgramLimitExceeded,
		"WITH RECURSIVE t(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t) SELECT 1 FROM t":  pgsql.ProgramLimitExceeded,
		doubling: pgsql.ProgramLimitExceeded,
	} {
		_, err := answer(t.Context(), shop, sql)
		var e *pgsql.Error
		require.ErrorAs(t, err, &e, "%.100s", sql)
		require.Equal(t, code, e.Code, "%.100s: %v", sql, err)
	}
	_, err := answer(t.Context(), shop, "SELECT nope(oid) FROM pg_trigger")
	require.NoError(t, err, "no row reaches the function")
}

func TestALargeCatalogStaysWithinTheLimit(t *testing.T) {
	var large session
	for i := range 2000 {
		relation := catalog.Relation{Name: fmt.Sprint("T", i)}
		for n := range 30 {
			relation.Columns = append(relation.Columns, column(fmt.Sprint("C", n), pgtype.TextOID, n == 0))
		}
		large = append(large, relation)
	}
	got, err := answer(t.Context(), large, `SELECT count(*) FROM (
		SELECT c.relname, a.*, format_type(t.oid, a.atttypmod) FROM pg_namespace n, pg_class c, pg_attribute a, pg_type t
		LEFT JOIN pg_description d ON d.objoid = t.oid
		WHERE c.relnamespace = n.oid AND a.attrelid = c.oid AND t.oid = a.atttypid AND c.relkind = 'r' ORDER BY 1, attnum) all_columns`)
	require.NoError(t, err)
	require.Equal(t, "count\n60000", got)
	got, err = answer(t.Context(), large, `SELECT count(*) FROM pg_attribute referring, pg_attribute referred, pg_constraint c
		WHERE c.contype = 'f' AND c.conrelid = referring.attrelid AND c.confrelid = referred.attrelid`)
	require.NoError(t, err)
	require.Equal(t, "count\n0", got)
}

func TestClaims(t *testing.T) {
	for sql, claimed := range map[string]bool{
		"SELECT * FROM pg_class":                        true,
		`SELECT 1 FROM "information_schema"."tables"`:   true,
		"SELECT version()":                              true,
		"SELECT current_user":                           true,
		"SELECT 'orders'::regclass":                     true,
		"SELECT NOW()":                                  false,
		"SELECT user, version, pg_class FROM pg_orders": false,
		"SELECT version(app) FROM installs":             false,
		`SELECT 'pg_catalog.pg_class' AS user`:          false,
		`SELECT * FROM "PG_CLASS" JOIN tables ON a = b`: false,
	} {
		statements, err := pgsql.Split(sql)
		require.NoError(t, err)
		require.Equal(t, claimed, catalog.Claims(statements[0]), sql)
	}
}

func FuzzNoQueryPanics(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, pair := range cases(f) {
		corpus.Add(pair[0])
	}
	corpus.Fuzz(func(t *testing.T, sql string) { _, _ = answer(t.Context(), shop, sql) })
}
