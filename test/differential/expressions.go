package main

import (
	"fmt"
	"slices"
)

// expression is one value in both dialects.
type expression struct {
	sql, reference string
	of             sqlType
}

func same(sql string, of sqlType) expression { return expression{sql, sql, of} }

func (e expression) inSluice() string    { return e.sql }
func (e expression) inReference() string { return e.reference }

// both formats a piece of SQL in each dialect. An argument is an expression, a list of them, or a value that is the same in both.
func both(format string, args ...any) expression {
	in := func(dialect func(expression) string) string {
		written := slices.Clone(args)
		for i, arg := range args {
			switch arg := arg.(type) {
			case expression:
				written[i] = dialect(arg)
			case []expression:
				written[i] = join(arg, ", ", dialect)
			}
		}
		return fmt.Sprintf(format, written...)
	}
	return expression{sql: in(expression.inSluice), reference: in(expression.inReference)}
}

func (e expression) typed(of sqlType) expression { return expression{e.sql, e.reference, of} }

func (e expression) among(all []expression) bool {
	return slices.ContainsFunc(all, func(other expression) bool { return other.sql == e.sql })
}

// each puts every expression into the format.
func each(format string, all []expression) (formatted []expression) {
	for _, e := range all {
		formatted = append(formatted, both(format, e))
	}
	return formatted
}

// listed puts a list behind a keyword, if it has any elements.
func listed(keyword string, elements []expression) expression {
	if len(elements) == 0 {
		return expression{}
	}
	return both(" %s %s", keyword, elements)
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

func notNull(all []expression) []expression { return each("%s IS NOT NULL", all) }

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
