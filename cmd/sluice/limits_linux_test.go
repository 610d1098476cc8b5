package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// numbered repeats a pattern, with each # replaced by the number of the copy.
func numbered(pattern string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(pattern, "#", fmt.Sprint(i)))
	}
	return text.String()
}

func nested(open, inner, end string, depth int) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(end, depth)
}

// Most of these inputs are far past their limit, and would take gigabytes or hours without it.
func TestInputPastTheLimitsFitsInCappedMemory(t *testing.T) {
	t.Parallel()
	server := sluicetest.Serve(t, "standalone")
	server.CapMemory(1 << 30)
	c := sluicetest.Connect(t, server.Address)
	sluicetest.Exec(t, c, `CREATE STREAM s (k INT KEY, n INT, v STRING) WITH (kafka_topic='s', partitions=1, format='json');
		CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH (kafka_topic='t', partitions=1, format='json');
		INSERT INTO s VALUES (1, 2000000000, 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!');`)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()

	doubling := "CREATE TYPE t0 AS INT;"
	for i := range 40 {
		doubling += fmt.Sprintf("CREATE TYPE t%d AS STRUCT<a t%d, b t%[2]d>;", i+1, i)
	}
	const create = "CREATE STREAM o AS SELECT k, "
	for _, refused := range []struct {
		limit int
		sql   string
	}{
		{limits.StatementBytes, create + "'" + strings.Repeat("x", 2*limits.StatementBytes) + "' FROM s"},
		{limits.StatementBytes, "DEFINE x = '" + strings.Repeat("x", 1<<20) + "';" + create + "'" + strings.Repeat("${x}", 10_000) + "' FROM s"},
		{limits.ExpressionDepth, create + nested("(", "n", ")", 500_000) + " FROM s"},
		{limits.ExpressionDepth, create + strings.Repeat("n+", 500_000) + "n FROM s"},
		{limits.QueryDepth, create + "n FROM " + nested("(SELECT * FROM ", "s", ") x", 10_000)},
		{limits.QueryRelations, create + "n FROM s" + numbered(" JOIN t t# ON s.k = t#.k", 10_000)},
		{limits.JoinedSources, "CREATE STREAM o AS SELECT * FROM s" + numbered(" JOIN t t# ON s.k = t#.k", 100)},
		{limits.ResultColumns, create + numbered("n c#, ", 100_000) + "n FROM s"},
		{limits.KeyExpressions, "CREATE TABLE o AS SELECT k, COUNT(*) FROM s GROUP BY " + numbered("n + #, ", 10_000) + "k"},
		{limits.BetweenOperandNodes, create + nested("CASE WHEN ", "n", " BETWEEN 1 AND 2 THEN 1 END", 60) + " FROM s"},
		{limits.WindowsPerRow, "CREATE TABLE o AS SELECT k, COUNT(*) FROM s WINDOW HOPPING (SIZE 365 DAYS, ADVANCE BY 1 MILLISECOND) GROUP BY k"},
		{limits.DeletedKeys, "DELETE FROM t WHERE k IN (" + numbered("#, ", 100_000) + "0)"},
		{limits.TopicPartitions, "CREATE STREAM o (n INT) WITH (kafka_topic='o', partitions=2000000000, format='json')"},
		{limits.ValueDepth, "CREATE TYPE deep AS " + nested("ARRAY<", "INT", ">", 100_000)},
		{limits.TypeMembers, doubling},
		{limits.DecimalDigits, create + "CAST(n AS DECIMAL(2000000000, 0)) FROM s"},
		{limits.RecordBytes, "INSERT INTO s (v) VALUES ('" + strings.Repeat("x", 2*limits.RecordBytes) + "')"},
	} {
		_, err := c.NewSession().Exec(ctx, refused.sql)
		require.Regexp(t, fmt.Sprintf(` %d\b`, refused.limit), err, "%.100s", refused.sql)
	}

	for _, expression := range []string{
		"ARRAY_LENGTH(GENERATE_SERIES(1, n))",
		"LEN(LPAD(v, n, 'x'))",
		"LEN(" + nested("REPLACE(", "v", ", 'a', v)", 8) + ")",
		"ARRAY_LENGTH(TRANSFORM(GENERATE_SERIES(1, n / 2000), x => GENERATE_SERIES(1, n / 2000)))",
		"LEN(REGEXP_REPLACE(v, '(a+)+\\1$', ''))",
		"LEN(REGEXP_REPLACE(v, LPAD(v, n / 2000, '('), ''))",
		"LEN(FORMAT_DATE(FROM_DAYS(k), LPAD('y', n / 2000, 'y')))",
	} {
		var values []*int
		for value, err := range client.Select[*int](ctx, c, "SELECT "+expression+" FROM s") {
			require.NoError(t, err, expression)
			values = append(values, value)
		}
		require.Equal(t, []*int{nil}, values, expression)
	}
}
