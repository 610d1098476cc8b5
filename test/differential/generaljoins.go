package main

import (
	"fmt"
	"slices"
)

// equalities pairs columns of two scopes. Some pairs are an INT and a BIGINT.
func (g *generator) equalities(left, right scope) (lefts, rights []expression) {
	types := g.commonKey(left, right)
	lefts, rights = g.plainColumns(left, types), g.plainColumns(right, types)
	if g.chance(20) {
		g.note("join of INT with BIGINT")
		if g.chance(50) {
			lefts[0] = left.expression(g.random, bigint, 0)
		} else {
			rights[0] = right.expression(g.random, bigint, 0)
		}
	}
	return lefts, rights
}

// keyPartsOf returns the parts of the other side's key that a join adds to the key of the side that it keeps.
func keyPartsOf(kept, other, keptOn, otherOn []expression) []expression {
	if !slices.ContainsFunc(other, func(key expression) bool { return !key.among(otherOn) }) {
		return nil
	}
	return filter(other, func(key expression) bool {
		i := slices.IndexFunc(otherOn, func(e expression) bool { return e.sql == key.sql })
		return i < 0 || !keptOn[i].among(kept)
	})
}

// joinAnyColumns joins two tables, with or without windows, many rows to many.
func (g *generator) joinAnyColumns(left, right relation) selection {
	g.query.needsKeys = true
	kind := pick(g.random, "INNER", "LEFT", "RIGHT", "FULL")
	if left.windows != nil && right.windows == nil {
		kind = pick(g.random, "INNER", "LEFT")
	}
	g.note("join on any columns, " + kind)
	a, b := left.scope("a"), right.scope("b")
	aKey, bKey := scopeOf("a", left.keys), scopeOf("b", right.keys)
	aOn, bOn := g.equalities(a, b)
	columns := slices.Concat(a, b)
	s := selecting{values: columns.expressions(g.random, valueTypes(g.random)), keyLike: slices.Concat(aKey, bKey, aOn, bOn)}

	var on []expression
	for i := range aOn {
		on = append(on, both("%s = %s", aOn[i], bOn[i]))
	}
	// Without a further condition, a FULL join of key to key would have one key.
	if g.chance(30) || kind == "FULL" && aOn[0].among(aKey) && bOn[0].among(bKey) {
		across := comparison("$1 <= $2 + 2").apply(g.random, a.expression(g.random, integer, 0), b.expression(g.random, integer, 0))
		on = append(on, pick(g.random, across, across, a.expression(g.random, boolean, 1), b.expression(g.random, boolean, 1)))
	}
	condition := clause("ON", on)
	if shared := filter(left.values, func(c column) bool { return c.of == integer && slices.Contains(right.values, c) }); len(shared) > 0 && g.chance(20) {
		g.note("USING")
		name := pick(g.random, shared...).name
		aOn, bOn = []expression{same("a."+name, integer)}, []expression{same("b."+name, integer)}
		condition = expression{sql: " USING (" + name + ")", reference: fmt.Sprintf(" ON a.%s = b.%[1]s", name)}
		s.values = append(s.values, expression{name, fmt.Sprintf("COALESCE(a.%s, b.%[1]s)", name), integer})
	}

	switch kind {
	case "FULL":
		s.keys = slices.Concat(aKey, bKey)
	case "RIGHT":
		s.keys = slices.Concat(keyPartsOf(bKey, aKey, bOn, aOn), bKey)
	default:
		s.keys = slices.Concat(aKey, keyPartsOf(aKey, bKey, aOn, bOn))
	}
	if left.windows != nil {
		shown := bounds("a")
		if right.windows != nil {
			condition.reference += sameWindow
			for i, bound := range bounds("b") {
				shown[i] = both("COALESCE(%s, %s)", shown[i], bound).typed(bigint)
			}
		}
		s.showBounds(shown)
	}
	out := g.finish(s, "%s %s JOIN %s%s%s", left.as("a"), kind, right.as("b"), condition, clause("WHERE", columns.where(g.random, 25)))
	out.table, out.windows = true, left.windows
	out.nullableKeys = kind == "FULL" || kind == "LEFT" && len(s.keys) > len(aKey) || kind == "RIGHT" && len(s.keys) > len(bKey) || left.nullableKeys || right.nullableKeys
	return out
}

// joinStreamOnValues joins a stream with a table, or with closed windows, by a column that need not be their key.
func (g *generator) joinStreamOnValues() selection {
	first := g.stream()
	j := startJoin(first)
	s, delayed := side{kind: pick(g.random, "INNER", "LEFT")}, first.delayed
	if g.chance(40) {
		g.note("join of a stream with windows")
		s.relation, s.inTime = g.windowed(g.newTimeWindowing(), true), " AND a._time >= b._start AND a._time < b._end"
		// The last values are the bounds, and an ON that reads those needs WITHIN.
		s.values = s.values[:len(s.values)-2]
		g.query.holds, delayed = g.query.holds || s.kind != "INNER", true
	} else {
		g.note("stream-table join on any column")
		s.relation = g.tableForEvents(first)
		if s.reference == s.history {
			s.inTime = asOf("a._time", "b")
		}
	}
	s.left, s.right = g.equalities(j.columns, s.scope("b"))
	if s.left, s.right = s.left[:1], s.right[:1]; !s.left[0].among(j.columns) {
		// Only a plain column can be selected as the result's key.
		s.left[0] = j.columns.columns(integer)[0]
	}
	g.addSide(j, s)
	if j.keys = slices.Clone(s.left); s.right[0].of == bigint {
		j.keys[0].reference, j.keys[0].of = j.keys[0].reference+"::BIGINT", bigint
	}
	out := g.selectFrom(j, ", a._time")
	out.delayed = delayed
	return out
}

// tableForEvents is a table whose rows as of each event are certain. If they change, the reference reads its history.
func (g *generator) tableForEvents(events relation) relation {
	d := demand{timing: pick(g.random, changing, steady, fixed)}
	if events.delayed && d.timing == changing {
		d.timing = steady
	}
	table := g.table(d)
	if d.needsHistory() {
		table.reference = table.history
	}
	return table
}

// subqueryTest is an IN or an EXISTS, or its negation, for rows whose alias is a. The reference's subquery also has the condition inTime.
func (g *generator) subqueryTest(outer scope, inner relation, inTime string) expression {
	columns := inner.scope("b")
	where := columns.where(g.random, 60)
	exists := g.chance(45)
	if exists || g.chance(45) {
		outers, inners := g.equalities(outer, columns)
		for i := range outers {
			where = append(where, both("%s = %s", inners[i], outers[i]))
		}
		if inner.table && g.chance(25) {
			where = append(where, both("%s > %s", columns.expression(g.random, integer, 0), outer.expression(g.random, integer, 0)))
		}
	}
	of := pick(g.random, integer, integer, text, double)
	item := columns.expression(g.random, of, g.IntN(2))
	if g.chance(50) {
		// One NULL would keep NOT IN from ever being true.
		where = append(where, both("%s IS NOT NULL", item))
	}
	condition := clause("WHERE", where)
	if inTime != "" {
		condition.reference = clause("WHERE", append(where, both("TRUE"))).reference + inTime
	}
	not := pick(g.random, "", "NOT ")
	if exists {
		g.note(not + "EXISTS")
		return both("(%sEXISTS (SELECT 1 FROM %s%s))", not, inner.as("b"), condition).typed(boolean)
	}
	g.note(not + "IN")
	return both("(%s %sIN (SELECT %s FROM %s%s))", outer.expression(g.random, of, g.IntN(2)), not, item, inner.as("b"), condition).typed(boolean)
}

// useTest puts a test among the values or into WHERE.
func (g *generator) useTest(columns scope, test expression) (values []expression, where expression) {
	values = columns.expressions(g.random, valueTypes(g.random))
	switch g.IntN(3) {
	case 0:
		return append(values, test), where
	case 1:
		test = both("(%s OR %s)", test, columns.expression(g.random, boolean, 1))
	}
	return values, both(" WHERE %s", test)
}

func (g *generator) testTable(d demand) selection {
	in := g.table(d)
	values, where := g.useTest(in.scope("a"), g.subqueryTest(in.scope("a"), g.rows(d), ""))
	return g.sameKey(in, values, "%s", where)
}

func (g *generator) testStream() selection {
	g.note("stream tested against a table")
	in := g.stream()
	table, inTime := g.tableForEvents(in), ""
	if table.reference == table.history {
		inTime = asOf("a._time", "b")
	}
	values, where := g.useTest(in.scope("a"), g.subqueryTest(in.scope("a"), table, inTime))
	out := g.finish(selecting{keys: scopeOf("a", in.keys), values: values, hidden: ", _time"}, "%s%s", in.as("a"), where)
	out.delayed = in.delayed
	return out
}

// sameWindow is what Sluice adds to the ON of two windowed tables.
const sameWindow = " AND a._start = b._start AND a._end = b._end"
