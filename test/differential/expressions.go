package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// expression is one value in both dialects.
type expression struct {
	sql, reference string
	of             sqlType
}

func same(sql string, of sqlType) expression { return expression{sql, sql, of} }

func (e expression) inSluice() string    { return e.sql }
func (e expression) inReference() string { return e.reference }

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
var forms = slices.Concat(conversions, formsOfEachType(), []form{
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

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(element T) bool { return !keep(element) })
}

// scope is the columns that an expression can read. One of them is an INT.
type scope []expression

func scopeOf(alias string, columns ...[]column) (s scope) {
	for _, c := range slices.Concat(columns...) {
		if slices.Contains(scalarTypes, c.of) {
			s = append(s, same(alias+"."+c.name, c.of))
		}
	}
	return s
}

func (s scope) columns(of sqlType) []expression {
	return filter(s, func(e expression) bool { return e.of == of })
}

// expression nests at most so many forms, and always reads a column.
func (s scope) expression(r random, of sqlType, depth int) expression {
	choices := forms
	if depth <= 0 {
		if columns := s.columns(of); len(columns) > 0 {
			return pick(r, columns...)
		}
		choices = conversions
	}
	f := pick(r, filter(choices, func(f form) bool { return f.of == of })...)
	var arguments []expression
	for _, t := range f.arguments {
		arguments = append(arguments, s.expression(r, t, depth-1-r.IntN(2)))
	}
	return f.apply(r, arguments...)
}

// expressions has one of each type, of which about half are plain columns.
func (s scope) expressions(r random, types []sqlType) (all []expression) {
	for _, t := range types {
		all = append(all, s.expression(r, t, pick(r, 0, 0, 0, 1, 1, 2)))
	}
	return all
}

// where returns a condition, or now and then none.
func (s scope) where(r random, percent int) []expression {
	if !r.chance(percent) {
		return nil
	}
	condition := s.expression(r, boolean, 1+r.IntN(2))
	if r.chance(70) {
		// This lets some rows pass a condition that happens never to hold.
		condition = form{sql: "($1 OR COALESCE($2, 0) % 3 = 1)"}.apply(r, condition, s.expression(r, integer, 0))
	}
	return []expression{condition}
}

// clause joins conditions by AND behind a keyword, if there are any.
func clause(keyword string, conditions []expression) expression {
	if len(conditions) == 0 {
		return expression{}
	}
	start := " " + keyword + " "
	return expression{sql: start + join(conditions, " AND ", expression.inSluice), reference: start + join(conditions, " AND ", expression.inReference)}
}

// valueTypes starts with the INT that a scope needs.
func valueTypes(r random) []sqlType {
	types := []sqlType{integer}
	for range 1 + r.IntN(4) {
		types = append(types, pick(r, pick(r, scalarTypes...), pick(r, scalarTypes...), pick(r, integer, text)))
	}
	return types
}

func typesOf(columns []column) (types []sqlType) {
	for _, c := range columns {
		types = append(types, c.of)
	}
	return types
}
