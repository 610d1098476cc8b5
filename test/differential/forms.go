package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// form is an operator or a function. $1, $2 and $3 stand for its arguments, and # for a number from 1 to 5.
// Without a reference it is the same in both dialects.
type form struct {
	of             sqlType
	arguments      []sqlType
	sql, reference string
}

func takes(arguments ...sqlType) []sqlType { return arguments }

// comparison is false for a NULL in Sluice.
func comparison(sql string, arguments ...sqlType) form {
	return form{boolean, arguments, "(" + sql + ")", "COALESCE(" + sql + ", FALSE)"}
}

// conversions give each type to a scope that has only an INT.
var conversions = []form{
	{bigint, takes(integer), "CAST($1 AS BIGINT)", ""},
	{double, takes(integer), "CAST($1 AS DOUBLE)", ""},
	{decimal, takes(integer), "CAST($1 AS DECIMAL(18, 2))", ""},
	{text, takes(integer), "CAST($1 AS VARCHAR)", ""},
	comparison("$1 > #", integer),
	{timestamp, takes(integer), "FROM_UNIXTIME(1704067200000 + $1)", "epoch_ms(1704067200000 + $1)"},
}

// forms keep numbers far from overflow, and doubles exact.
var forms = slices.Concat(conversions, formsOfEachType(), everydayForms, timeForms(), []form{
	{integer, takes(integer, integer), "(($1 + $2) % 12)", ""},
	{integer, takes(integer, integer), "(($1 - $2) % 7)", ""},
	{integer, takes(integer), "($1 / #)", "($1 // #)"},
	{integer, takes(integer), "($1 % 4)", ""},
	{integer, takes(integer), "ABS($1 - #)", ""},
	{integer, takes(bigint), "CAST($1 % 12 AS INT)", ""},
	{integer, takes(text), "LEN($1)", "CAST(length($1) AS INT)"},
	{bigint, takes(bigint, bigint), "($1 - $2)", ""},
	{bigint, takes(bigint, integer), "($1 % 100000 * $2)", ""},
	{bigint, takes(double), "CAST($1 AS BIGINT)", "CAST(trunc($1) AS BIGINT)"},
	{bigint, takes(timestamp), "(UNIX_TIMESTAMP($1) % 1000000000)", "(epoch_ms($1) % 1000000000)"},
	{double, takes(double, double), "($1 + $2)", ""},
	{double, takes(double, integer), "($1 * $2)", ""},
	{double, takes(double), "(- $1)", ""},
	{double, takes(double), "FLOOR($1)", ""},
	{decimal, takes(decimal, decimal), "CAST($1 - $2 AS DECIMAL(18, 2))", ""},
	{decimal, takes(decimal), "CAST($1 * 0.# AS DECIMAL(18, 2))", ""},
	{decimal, takes(double), "CAST($1 AS DECIMAL(18, 2))", ""},
	{text, takes(text, text), "($1 + $2)", "($1 || $2)"},
	{text, takes(text, text), "CONCAT($1, '-', $2)", ""},
	{text, takes(text), "UCASE($1)", ""},
	{text, takes(text), "LCASE($1)", ""},
	{text, takes(text), "SUBSTRING($1, 1, #)", ""},
	{text, takes(text), "REPLACE($1, 'b', '')", ""},
	{timestamp, takes(timestamp, integer), "TIMESTAMPADD(HOURS, $2, $1)", "($1 + to_hours($2))"},
	{boolean, takes(boolean, boolean), "($1 AND $2)", ""},
	{boolean, takes(boolean, boolean), "($1 OR $2)", ""},
	{boolean, takes(boolean), "(NOT $1)", ""},
	{boolean, takes(text), "($1 LIKE '%a%')", ""},
	comparison("$1 = $2", integer, integer),
	comparison("$1 BETWEEN # AND 9", integer),
	comparison("$1 IN (0, #, 6, 8, 11)", integer),
	comparison("$1 < $2", integer, double),
	comparison("$1 >= #.25", decimal),
	comparison("$1 > '2024-01-01 1#:00:00'", timestamp),
})

var everydayForms = []form{
	{integer, takes(integer, integer), "CASE $1 WHEN # THEN 0 WHEN $2 THEN 7 ELSE $2 END", ""},
	{integer, takes(text), "CASE $1 WHEN 'a' THEN 1 WHEN '' THEN # END", ""},
	{integer, takes(integer), "MOD($1 - 4, #)", ""},
	{integer, takes(text), "LENGTH($1)", "CAST(length($1) AS INT)"},
	{integer, takes(text), "POSITION('b' IN $1)", "CAST(strpos($1, 'b') AS INT)"},
	{integer, takes(text), "TRY_CAST(LEFT($1, 1) AS INT)", ""},
	{integer, takes(integer), "NULLIF($1, #)", ""},
	{bigint, takes(integer), "($1)::BIGINT", ""},
	{bigint, takes(boolean, integer, bigint), "CASE WHEN $1 THEN $2 ELSE $3 END", ""},
	{bigint, takes(integer, bigint), "GREATEST($1, $2)", ""},
	{double, takes(boolean, integer, double), "CASE WHEN $1 THEN $2 ELSE $3 END", ""},
	{double, takes(double, integer), "LEAST($1, $2, #)", ""},
	{double, takes(integer), "($1)::FLOAT", "($1)::DOUBLE"},
	{decimal, takes(decimal, integer), "COALESCE($1, $2)::NUMERIC(18, 2)", ""},
	{text, takes(bigint), "($1)::TEXT", ""},
	{text, takes(text), "LOWER($1)", ""},
	{text, takes(text), "UPPER($1)", ""},
	{text, takes(text), "SUBSTR($1, #, 2)", ""},
	{text, takes(text), "RIGHT($1, 3 - #)", ""},
	{text, takes(text), "SPLIT_PART($1, 'b', 1)", "if($1 IS NULL, NULL, split_part($1, 'b', 1))"},
	{text, takes(text), "LEFT(SHA256($1), #)", ""},
	{text, takes(text), "TRIM(LEADING 'a' FROM $1)", ""},
	{boolean, takes(text), "($1 ILIKE '%A_%')", ""},
	{boolean, takes(boolean), "($1 IS TRUE)", ""},
	{boolean, takes(boolean), "($1 IS NOT FALSE)", ""},
}

func timeForms() []form {
	all := []form{
		{timestamp, takes(timestamp), "($1 + INTERVAL '#' MONTH)", ""},
		{timestamp, takes(timestamp), "($1 - INTERVAL '1 year # days 30 minutes')", ""},
		{timestamp, takes(timestamp, integer), "($1 + INTERVAL '#' HOUR * $2)", ""},
		{timestamp, takes(timestamp), "(($1)::DATE + #)::TIMESTAMP", ""},
		{bigint, takes(timestamp, timestamp), "TIMESTAMPDIFF(HOUR, $1, $2)", "((epoch_ms($2) - epoch_ms($1)) // 3600000)"},
		{bigint, takes(timestamp), "(($1)::DATE - DATE '2024-01-0#')::BIGINT", ""},
		comparison("$1 - $2 > INTERVAL '#' HOUR", timestamp, timestamp),
		comparison("$1 < TIMESTAMP '2024-01-01 1#:00:00'", timestamp),
		comparison("$1 < NOW()", timestamp),
	}
	for i, unit := range []string{"day", "week", "month", "quarter"} {
		all = append(all,
			form{timestamp, takes(timestamp), "DATE_TRUNC('" + unit + "', $1)", ""},
			form{timestamp, takes(timestamp), fmt.Sprintf("DATE_TRUNC('%s', $1, '%s')", unit, zones[i]),
				fmt.Sprintf("epoch_ms(epoch_ms(timezone('%s', date_trunc('%s', timezone('%[1]s', timezone('UTC', $1))))))", zones[i], unit)})
	}
	for _, field := range []string{"HOUR", "ISODOW", "DOY", "WEEK"} {
		all = append(all, form{bigint, takes(timestamp), "EXTRACT(" + field + " FROM $1)", ""})
	}
	return all
}

func formsOfEachType() (all []form) {
	for _, t := range scalarTypes {
		all = append(all,
			form{t, takes(t, t), "COALESCE($1, $2)", ""},
			form{t, takes(boolean, t, t), "CASE WHEN $1 THEN $2 ELSE $3 END", ""},
			form{boolean, takes(t), "($1 IS NOT NULL)", ""},
			form{boolean, takes(t, t), "($1 IS DISTINCT FROM $2)", ""})
		if t != boolean {
			all = append(all, comparison("$1 <= $2", t, t))
		}
	}
	return append(all, form{boolean, takes(integer), "($1 IS NULL)", ""}, comparison("$1 <> $2", text, text))
}

func (f form) apply(r random, arguments ...expression) expression {
	fill := func(pattern, number string, dialect func(expression) string) string {
		pairs := []string{"#", number}
		for i, argument := range arguments {
			pairs = append(pairs, fmt.Sprint("$", i+1), dialect(argument))
		}
		return strings.NewReplacer(pairs...).Replace(pattern)
	}
	number := fmt.Sprint(1 + r.IntN(5))
	return expression{fill(f.sql, number, expression.inSluice), fill(cmp.Or(f.reference, f.sql), number, expression.inReference), f.of}
}
