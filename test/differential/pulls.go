package main

import (
	"fmt"
	"slices"
)

// pullQuery ends the pipeline with a pull query. To it every source is just rows, and no key is unique.
func (g *generator) pullQuery() {
	q := &query{pull: true}
	g.query = q
	g.steps++
	q.selection = g.selectPulled(true)
	q.from = g.newName()
	for i, kind := range q.kinds {
		q.kinds[i] = "pull: " + kind
	}
	g.pulls = append(g.pulls, q)
}

// pulledRows is a subquery, a stored result, or a source, whose table no query stores.
func (g *generator) pulledRows() relation {
	var rows relation
	if g.steps > 0 && g.chance(35) {
		g.steps--
		g.note("stored table")
		rows = g.persist(pick(g.random, g.selectTable(demand{}), g.selectTable(demand{}), g.selectWindows))
	} else if g.chance(8) {
		rows = g.changesOf(g.source(watched))
	} else {
		rows = g.operand(g.selectPulled, func(*source) bool { return true })
	}
	// The bounds of windows are among the values, and the reference needs no more of them.
	rows.hadWindows, rows.windows, rows.table = rows.windows != nil, nil, true
	return rows
}

func (g *generator) selectPulled(outermost bool) selection {
	switch choice := g.IntN(100); {
	case choice < 25:
		return g.joinPulled()
	case choice < 28:
		return g.groupStream(demand{})
	case choice < 35:
		return g.groupTable(demand{}, outermost)
	case choice < 40:
		return g.total(outermost)
	case choice < 47:
		return g.selectWindows(outermost)
	case choice < 52:
		return g.distinctRows(demand{})
	case choice < 64:
		return g.overTable(g.pulledRows())
	case choice < 70:
		return g.topN(demand{})
	case choice < 82:
		return g.testTable(demand{})
	case choice < 89:
		return g.unionTables(demand{})
	case choice < 93:
		return g.constants()
	}
	return g.slice(outermost)
}

// constants is a SELECT without FROM.
func (g *generator) constants() selection {
	g.note("SELECT without FROM")
	literals := scope{same(fmt.Sprint(g.IntN(distinctInts)), integer), same("'Abab'", text), same("TIMESTAMP '2024-03-31 01:30:00'", timestamp)}
	out, list := items(nil, literals.expressions(g.random, slices.Concat(valueTypes(g.random), scalarTypes)), nil)
	out.table, out.reference = true, g.define("SELECT %s", list.reference)
	return selection{relation: out, sql: "SELECT " + list.sql}
}

// joinPulled joins any rows on any condition, often by a whole key, which a stored table is asked for.
func (g *generator) joinPulled() selection {
	first := g.pulledRows()
	from, columns := first.as("a"), first.scope("a")
	var where []expression
	for _, alias := range []string{"b", "c"}[:pick(g.random, 1, 1, 2)] {
		next, kind := g.pulledRows(), pick(g.random, "INNER", "LEFT", "RIGHT", "FULL")
		g.note("join, " + kind)
		left, right := g.equalities(columns, next.scope(alias))
		if len(next.keys) > 0 && g.chance(40) {
			left, right = g.plainColumns(columns, typesOf(next.keys)), scopeOf(alias, next.keys)
		}
		var on []expression
		for i := range left {
			on = append(on, both("%s = %s", left[i], right[i]))
		}
		switch g.IntN(6) {
		case 0:
			on = []expression{both("%s BETWEEN %s AND %[2]s + 1", columns.expression(g.random, integer, 0), next.scope(alias).expression(g.random, integer, 0))}
		case 1:
			on = append(on, slices.Concat(columns, next.scope(alias)).expression(g.random, boolean, 1))
		}
		if alias == "c" && g.chance(30) {
			g.note("CROSS JOIN")
			from, where = both("%s%s %s", from, pick(g.random, ",", " CROSS JOIN"), next.as(alias)), on
		} else {
			from = both("%s %s JOIN %s%s", from, kind, next.as(alias), clause("ON", on))
		}
		if alias == "b" && first.hadWindows && next.hadWindows {
			from.reference += sameWindow
		}
		columns = slices.Concat(columns, next.scope(alias))
		if alias == "b" {
			// This keeps a third side from making too many rows.
			from = both("%s AND %s %% 2 = 0", from, columns.expression(g.random, integer, 0))
		}
	}
	out := g.finish(selecting{values: columns.expressions(g.random, valueTypes(g.random))}, "%s%s", from, clause("WHERE", append(where, columns.where(g.random, 40)...)))
	out.table = true
	return out
}

// slice orders rows by all that it selects, and keeps some of them.
func (g *generator) slice(outermost bool) selection {
	g.note("ORDER BY, LIMIT and OFFSET")
	in := g.pulledRows()
	s := selecting{values: in.scope("a").expressions(g.random, valueTypes(g.random))}
	var order []expression
	for _, i := range g.Perm(len(s.values)) {
		order = append(order, g.direction(pick(g.random, both("%d", i+1), s.values[i])))
	}
	count := 3 + g.IntN(20)
	limit := both("%d", count)
	if outermost && g.chance(50) {
		limit.sql, g.query.parameters = "?", []any{count}
	}
	out := g.finish(s, "%s ORDER BY %s LIMIT %s%s", in.as("a"), order, limit, pick(g.random, "", fmt.Sprint(" OFFSET ", g.IntN(5))))
	out.table = true
	return out
}
