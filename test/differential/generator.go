package main

import (
	"fmt"
	"slices"
)

// generator makes a pipeline from its last query backwards, so that each step can ask for input that has one right answer.
type generator struct {
	random
	*pipeline
	prefix  string
	sources []*source
	// steps is how many more SELECTs may feed others.
	steps int
	// query is the one that is being made.
	query *query
	// noSubqueries is set while that is one of several writers.
	noSubqueries bool
	relations    int
}

func newPipeline(r random, id, prefix string, sources []*source) *pipeline {
	g := &generator{random: r, prefix: prefix, sources: sources, steps: r.IntN(4)}
	g.pipeline = &pipeline{id: id, start: pick(r, 0, epochs/2, epochs+1)}
	anyTable := g.selectTable(demand{})
	if last := pick(r, g.selectStream, g.selectStream, g.selectStream, g.selectWindows, g.selectWindows, anyTable, anyTable, anyTable, g.selectUnread); g.chance(80) {
		g.persist(last)
	} else {
		g.pullQuery()
	}
	return g.pipeline
}

// selectUnread gives the results that the generator cannot build on.
func (g *generator) selectUnread(outermost bool) selection {
	return pick(g.random, g.distinctEvents, g.total, g.unionWithRowKey)(outermost)
}

// step makes a SELECT, which is a query's outermost or else a subquery.
type step func(outermost bool) selection

func (g *generator) note(kind string) {
	if !slices.Contains(g.query.kinds, kind) {
		g.query.kinds = append(g.query.kinds, kind)
	}
}

func (g *generator) newName() string {
	g.relations++
	return fmt.Sprint(g.prefix, g.relations)
}

// define has the reference compute a table, and returns its name.
func (g *generator) define(format string, args ...any) string {
	name := g.newName()
	g.reference = append(g.reference, fmt.Sprintf("CREATE TABLE %s AS %s;", name, fmt.Sprintf(format, args...)))
	return name
}

// persist makes a step a query of its own.
func (g *generator) persist(makeSelect step) relation {
	reader, noSubqueries := g.query, g.noSubqueries
	q := &query{partitions: 1 + g.IntN(3)}
	g.query, g.noSubqueries = q, false
	q.selection = makeSelect(true)
	g.query, g.noSubqueries = reader, noSubqueries
	if q.from, q.stored = g.newName(), true; q.table && !q.nullableKeys {
		q.reference = g.define("FROM %s a%s", q.reference, clause("WHERE", notNull(scopeOf("a", q.keys))).reference)
	}
	// Updates that were merged before a join existed cannot be told apart for it.
	q.everyUpdate = q.history != "" && g.start > 0 || q.table && g.chance(10) || q.everyUpdate
	g.queries = append(g.queries, q)
	return q.relation
}

func (g *generator) source(of timing) relation {
	return pick(g.random, filter(g.sources, func(s *source) bool { return s.timing == of })...).relation
}

// operand is derived while there are steps left. Otherwise it is a source that fits.
func (g *generator) operand(makeSelect step, fits func(*source) bool) relation {
	if g.steps == 0 || g.chance(15) {
		return pick(g.random, filter(g.sources, fits)...).relation
	}
	return g.derive(makeSelect)
}

// derive makes a step a subquery or a query of its own.
func (g *generator) derive(makeSelect step) relation {
	if g.steps = max(g.steps-1, 0); g.noSubqueries || !g.query.pull && g.chance(55) {
		g.note("chain")
		return g.persist(makeSelect)
	}
	return g.subquery(makeSelect)
}

// storedOnly has the operands of choose come from topics.
func (g *generator) storedOnly(choose func() relation) relation {
	defer func(before bool) { g.noSubqueries = before }(g.noSubqueries)
	g.noSubqueries = true
	return choose()
}

func (g *generator) subquery(makeSelect step) relation {
	s := makeSelect(false)
	if g.chance(25) {
		g.note("view")
		s.from = g.newName()
		g.query.views += fmt.Sprintf("CREATE VIEW %s AS %s;\n", s.from, s.sql)
	} else {
		g.note("subquery")
		s.from = "(" + s.sql + ")"
	}
	return s.relation
}

// selecting is a SELECT in the making, up to what follows its items.
type selecting struct {
	keys, values, keyLike []expression
	distinct              bool
	// hidden is what only the reference selects, each part after a comma.
	hidden string
}

// carry keeps the time of a stream's events, or the bounds of a table's windows. The alias of the input is a.
func (s *selecting) carry(in relation) {
	switch {
	case !in.table:
		s.hidden = ", a._time"
	case in.windows != nil:
		s.showBounds(bounds("a"))
	}
}

// finish writes the SELECT in both dialects. The format is that of both, and gives the rest from FROM on.
func (g *generator) finish(s selecting, format string, args ...any) selection {
	out, list := items(s.keys, s.values, s.keyLike)
	if s.distinct {
		list = both("DISTINCT %s", list)
	}
	whole := both("SELECT %s%s FROM %s", list, expression{reference: s.hidden}, both(format, args...))
	out.reference = g.define("%s", whole.reference)
	return selection{relation: out, sql: whole.sql}
}

// items names the results K0, K1, ... and V0, V1, ... A value that is a key of the result, or that could be taken for one, is marked as a copy.
func items(keys, values, keyLike []expression) (result relation, list expression) {
	var all []expression
	add := func(columns *[]column, prefix string, e expression) {
		name := fmt.Sprint(prefix, len(*columns))
		*columns = append(*columns, column{name, e.of})
		all = append(all, both("%s AS %s", e, name))
	}
	for _, key := range keys {
		add(&result.keys, "K", key)
	}
	for _, value := range values {
		if value.among(slices.Concat(keys, keyLike)) {
			value.sql = "AS_VALUE(" + value.sql + ")"
		}
		add(&result.values, "V", value)
	}
	return result, both("%s", all)
}
