package main

import (
	"fmt"
	"slices"
)

// joined is a FROM clause that grows by one join at a time.
type joined struct {
	from    expression
	columns scope
	// keys are the result's, and keyLike the columns that Sluice could take for them.
	keys, keyLike []expression
	// keyNames are the columns that ON has made equal to the key.
	keyNames []string
	// sides has the columns of each.
	sides []scope
}

func startJoin(first relation) *joined {
	keys := scopeOf("a", first.keys)
	return &joined{from: first.as("a"), columns: first.scope("a"), keys: keys, keyLike: keys, sides: []scope{first.scope("a")}}
}

func (j *joined) nextAlias() string { return string(rune('a' + len(j.sides))) }

// side is the right side of a join.
type side struct {
	relation
	kind string
	// Each of left must equal its like in right.
	left, right []expression
	// within is Sluice's clause, and inTime the reference's condition on the times.
	within, inTime string
}

func (g *generator) addSide(j *joined, s side) {
	alias := j.nextAlias()
	var on []expression
	for i, left := range s.left {
		on = append(on, both("%s = %s", left, s.right[i]))
	}
	if fullOfTables := s.table && s.kind == "FULL"; !fullOfTables && g.chance(25) {
		across := comparison("$1 <= $2").apply(g.random, j.columns.expression(g.random, integer, 0), s.scope(alias).expression(g.random, integer, 0))
		on = append(on, pick(g.random, across, j.columns.expression(g.random, boolean, 1), s.scope(alias).expression(g.random, boolean, 1)))
	}
	condition := clause("ON", on)
	j.from.sql += fmt.Sprintf(" %s JOIN %s %s%s%s", s.kind, s.from, alias, s.within, condition.sql)
	j.from.reference += fmt.Sprintf(" %s JOIN %s %s%s%s", s.kind, s.reference, alias, condition.reference, s.inTime)
	j.columns = slices.Concat(j.columns, s.scope(alias))
	j.keyLike = slices.Concat(j.keyLike, s.left, s.right, scopeOf(alias, s.keys))
	if j.sides = append(j.sides, s.scope(alias)); len(j.sides) > 2 {
		g.note("n-way join")
	}
	g.query.needsKeys = true
}

// takeKey gives the result the key of the side that the join keeps. If ON names the key that the
// left side has already, that stays, even where the column that names it is padded.
func (j *joined) takeKey(s side) {
	left := slices.Clone(s.left)
	if len(left) == len(j.keys) && !slices.ContainsFunc(left, func(e expression) bool { return !slices.Contains(j.keyNames, e.sql) }) {
		left = slices.Clone(j.keys)
	} else {
		j.keyNames = nil
	}
	for _, e := range slices.Concat(s.left, s.right) {
		j.keyNames = append(j.keyNames, e.sql)
	}
	switch j.keys = left; s.kind {
	case "RIGHT":
		j.keys = s.right
	case "FULL":
		for i, key := range left {
			j.keys[i] = expression{[]string{"ROWKEY", "ROWKEY_1"}[i], fmt.Sprintf("COALESCE(%s, %s)", key.reference, s.right[i].reference), key.of}
		}
		j.keyNames = nil
	}
}

// selectFrom ends a join. The reference also selects what is in more.
func (g *generator) selectFrom(j *joined, more string) selection {
	s := selecting{keys: j.keys, values: j.columns.expressions(g.random, valueTypes(g.random)), keyLike: j.keyLike, hidden: more}
	return g.finish(s, "%s%s", j.from, clause("WHERE", j.columns.where(g.random, 25)))
}

func (g *generator) joinCount() int { return pick(g.random, 1, 1, 1, 1, 2, 2, 3) }

// joinStream joins a stream with tables and other streams.
func (g *generator) joinStream() selection {
	first := g.stream()
	j, time, delayed := startJoin(first), "a._time", first.delayed
	for range g.joinCount() {
		var s side
		if g.chance(50) {
			s = g.tableSide(j, time, delayed)
		} else {
			s = g.streamSide(j, time)
			time = fmt.Sprintf("greatest(%s, %s._time)", time, j.nextAlias())
			delayed = delayed || s.delayed || s.kind != "INNER"
		}
		g.addSide(j, s)
		j.takeKey(s)
	}
	out := g.selectFrom(j, ", "+time+" AS _time")
	out.delayed = delayed
	return out
}

// plainColumns picks a column of each type.
func (g *generator) plainColumns(s scope, types []sqlType) (columns []expression) {
	for _, t := range types {
		columns = append(columns, s.expression(g.random, t, 0))
	}
	return columns
}

// commonKey is a key for which each scope has plain columns.
func (g *generator) commonKey(scopes ...scope) []sqlType {
	if slices.ContainsFunc(scopes, func(s scope) bool { return len(s.columns(text)) == 0 }) {
		return takes(integer)
	}
	return g.sourceKeyTypes()
}

func (g *generator) tableSide(j *joined, time string, delayed bool) side {
	d := demand{keys: g.commonKey(j.columns), timing: pick(g.random, changing, changing, steady, fixed)}
	if delayed && d.timing == changing {
		// An event that finds no row of its time takes a later one, if the join has seen that.
		d.timing = steady
	}
	alias := j.nextAlias()
	s := side{relation: g.table(d), kind: pick(g.random, "INNER", "LEFT"), left: g.plainColumns(j.columns, d.keys)}
	s.right = scopeOf(alias, s.keys)
	if d.needsHistory() {
		s.reference, s.inTime = s.history, asOf(time, alias)
	}
	g.note("stream-table join, " + s.kind)
	return s
}

// asOf is the reference's further condition that a row of a history was valid at a time.
func asOf(time, alias string) string {
	return fmt.Sprintf(" AND %s >= %s._from AND %[1]s < %[2]s._to", time, alias)
}

// grace is enough for any disorder of the input.
func (g *generator) grace() string {
	return fmt.Sprintf("GRACE PERIOD %d MILLISECONDS", epochMs*pick(g.random, 1, 1, 2, 5))
}

func (g *generator) streamSide(j *joined, time string) side {
	alias := j.nextAlias()
	s := side{relation: g.stream(), kind: pick(g.random, "INNER", "INNER", "LEFT", "RIGHT", "FULL")}
	key := g.commonKey(j.columns, s.scope(alias))
	s.left, s.right = g.plainColumns(j.columns, key), g.plainColumns(s.scope(alias), key)
	before, after := g.IntN(5), 1+g.IntN(5)
	if s.within = fmt.Sprintf(" WITHIN (%d SECONDS, %d SECONDS)", before, after); g.chance(50) {
		before, s.within = after, fmt.Sprintf(" WITHIN %d SECONDS", after)
	}
	// Without a grace period, what an outer join pads depends on which side comes first.
	if s.kind != "INNER" || g.chance(60) {
		s.within += " " + g.grace()
	}
	s.inTime = fmt.Sprintf(" AND %s._time BETWEEN %s - %d AND %[2]s + %[4]d", alias, time, before*1000, after*1000)
	g.query.holds = g.query.holds || s.kind != "INNER"
	g.note("stream-stream join, " + s.kind)
	return s
}

// joinTables joins key to key and by foreign keys.
func (g *generator) joinTables(d demand) selection {
	if d.keys == nil {
		d.keys = g.sourceKeyTypes()
	}
	var kinds []string
	for range g.joinCount() {
		kind := pick(g.random, "INNER", "LEFT", "RIGHT", "FULL")
		// ON cannot name the key that a FULL join makes.
		if g.chance(45) || slices.Contains(kinds, "FULL") {
			kind = ""
		}
		kinds = append(kinds, kind)
	}
	// The NULL groups of both sides would be two rows with one key.
	d.noNullKey = d.noNullKey || slices.Contains(kinds, "FULL")
	j := startJoin(g.table(d))
	for _, kind := range kinds {
		alias := j.nextAlias()
		if kind == "" {
			s := side{relation: g.table(demand{keys: g.sourceKeyTypes(), timing: d.timing}), kind: pick(g.random, "INNER", "LEFT")}
			s.left, s.right = pick(g.random, j.sides...).expressions(g.random, typesOf(s.keys)), scopeOf(alias, s.keys)
			g.note("foreign-key join, " + s.kind)
			g.addSide(j, s)
			continue
		}
		s := side{relation: g.table(d), kind: kind, left: j.keys}
		s.right = scopeOf(alias, s.keys)
		g.note("table-table join, " + kind)
		g.addSide(j, s)
		j.takeKey(s)
	}
	out := g.selectFrom(j, "")
	out.table = true
	return out
}
