package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// In an aggregate's form, @ stands for its FILTER and OVER clauses.
var (
	// intAggregates give the INT that a scope needs.
	intAggregates = []form{
		{integer, takes(integer), "MIN($1)@", ""},
		{integer, takes(integer), "MAX($1)@", ""},
		{integer, nil, "CAST(COUNT(*)@ % 12 AS INT)", ""},
		// The value is part of the key, so that there is no tie to settle.
		{integer, takes(integer, integer), "MAX_BY($1, $2 * 1000 + COALESCE($1, -500))@", "arg_max_null($1, $2 * 1000 + COALESCE($1, -500))@"},
		{integer, takes(integer, double), "MIN_BY($1, $2 * 4000 + COALESCE($1, -500))@", "arg_min_null($1, $2 * 4000 + COALESCE($1, -500))@"},
	}
	aggregates = slices.Concat(intAggregates, extremes(bigint, double, decimal, text, timestamp), []form{
		{bigint, nil, "COUNT(*)@", ""},
		{bigint, takes(text), "COUNT($1)@", ""},
		{bigint, takes(integer), "SUM($1)@", "CAST(COALESCE(SUM($1)@, 0) AS BIGINT)"},
		{bigint, takes(bigint), "SUM($1)@", "CAST(COALESCE(SUM($1)@, 0) AS BIGINT)"},
		{double, takes(double), "SUM($1)@", "COALESCE(SUM($1)@, 0)"},
		{decimal, takes(decimal), "CAST(SUM($1)@ AS DECIMAL(18, 2))", "CAST(COALESCE(SUM($1)@, 0) AS DECIMAL(18, 2))"},
		{rounded, takes(integer), "AVG($1)@", ""},
		{rounded, takes(bigint), "AVG($1)@", ""},
		{rounded, takes(double), "AVG($1)@", ""},
		{rounded, takes(double), "VAR_SAMP($1)@", "if(COUNT($1)@ = 1, 0, VAR_SAMP($1)@)"},
		{rounded, takes(double), "STDDEV_SAMP($1)@", "if(COUNT($1)@ = 1, 0, STDDEV_SAMP($1)@)"},
		{approximate, takes(double), "APPROX_PERCENTILE($1, 0.75)@", "list_sort(list($1)@)[CAST(ceil(COUNT($1)@ * 0.75) AS INT)]"},
		{bigint, takes(integer), "COUNT_DISTINCT($1)@", "COUNT(DISTINCT $1)@"},
		{bigint, takes(text), "COUNT(DISTINCT $1)@", ""},
		{bigint, takes(double), "COUNT(DISTINCT $1)@", ""},
		{bigint, takes(integer), "SUM(DISTINCT $1)@", "CAST(COALESCE(SUM(DISTINCT $1)@, 0) AS BIGINT)"},
		{rounded, takes(double), "AVG(DISTINCT $1)@", ""},
		{bag, takes(integer), "COLLECT_LIST($1)@", "COALESCE(list($1)@, [])"},
		{bag, takes(integer), "COLLECT_SET($1)@", "COALESCE(list(DISTINCT $1)@, [])"},
		{bag, takes(integer), "ARRAY_AGG($1)@", ""},
		{list, takes(integer), "TOPK($1, #)@", "COALESCE(list_reverse_sort(list_filter(list($1)@, lambda x: x IS NOT NULL))[1:#], [])"},
		{list, takes(integer), "TOPKDISTINCT($1, #)@", "COALESCE(list_reverse_sort(list_distinct(list($1)@))[1:#], [])"},
		{list, takes(integer, text), "ARRAY_AGG($1 ORDER BY $2 DESC NULLS FIRST, $1)@", "list_transform(list_sort(list(($2 IS NULL, $2, $1 IS NOT NULL, -$1))@, 'DESC'), lambda x: -x[4])"},
		{list, takes(integer), "ARRAY_AGG(DISTINCT $1 ORDER BY $1)@", "list_sort(list(DISTINCT $1)@)"},
		{text, takes(text), "LEFT(STRING_AGG($1, ',' ORDER BY $1 DESC)@, 30)", "LEFT(list_aggregate(list_reverse_sort(list($1)@), 'string_agg', ','), 30)"},
		{text, takes(text), "LEFT(STRING_AGG(DISTINCT $1, '' ORDER BY $1)@, 30)", "LEFT(list_aggregate(list_sort(list(DISTINCT $1)@), 'string_agg', ''), 30)"},
	})
	orderedAggregates = slices.Concat(aggregates, slices.Repeat([]form{
		{text, takes(text), "EARLIEST_BY_OFFSET($1)@", "arg_min($1, _offset)@"},
		{double, takes(double), "LATEST_BY_OFFSET($1)@", "arg_max($1, _offset)@"},
	}, 4))
)

func extremes(types ...sqlType) (all []form) {
	for _, t := range types {
		all = append(all, form{t, takes(t), "MIN($1)@", ""}, form{t, takes(t), "MAX($1)@", ""})
	}
	return all
}

// withClauses fills in the @ of an aggregate's call.
func withClauses(call, clauses expression) expression {
	return expression{strings.ReplaceAll(call.sql, "@", clauses.sql), strings.ReplaceAll(call.reference, "@", clauses.reference), call.of}
}

// grouping is a GROUP BY in the making. The reference first makes a table of the rows that pass
// WHERE, with their keys as G0, G1, ... and the arguments of the aggregates as A0, A1, ...
type grouping struct {
	in                             relation
	keys, arguments, calls, having []expression
	where                          []expression
	// These are set for windows.
	window, emit string
	// qualify is set by rank.
	qualify []expression
	ranked  bool
}

func (g *generator) newGrouping(in relation, keys []expression, choices []form) *grouping {
	g.query.needsKeys = true
	by := &grouping{in: in, keys: keys}
	by.calls = append(by.calls, g.call(by, pick(g.random, intAggregates...)))
	for range 1 + g.IntN(6) {
		by.calls = append(by.calls, g.call(by, pick(g.random, choices...)))
	}
	return by
}

// call now and then has a FILTER. The reference's always has, since there a group with no rows has one whose columns are all NULL.
func (g *generator) call(by *grouping, aggregate form) expression {
	arguments := func(types ...sqlType) []expression {
		chosen := by.in.scope("a").expressions(g.random, types)
		for i, argument := range chosen {
			chosen[i].reference = fmt.Sprint("A", len(by.arguments))
			by.arguments = append(by.arguments, argument)
		}
		return chosen
	}
	clauses := expression{reference: " FILTER (WHERE _present)"}
	if strings.Contains(aggregate.sql, "DISTINCT") {
		g.note("aggregate with DISTINCT")
	}
	if g.chance(20) {
		g.note("aggregate with FILTER")
		clauses = both(" FILTER (WHERE %s)", arguments(boolean))
	}
	return withClauses(aggregate.apply(g.random, arguments(aggregate.arguments...)...), clauses)
}

// groupBy chooses keys that meet the demand, and perhaps a WHERE and a HAVING.
func (g *generator) groupBy(in relation, d demand, choices []form) *grouping {
	if d.keys == nil {
		d.keys = g.keyTypes()
	}
	by := g.newGrouping(in, in.scope("a").expressions(g.random, d.keys), choices)
	by.where = in.scope("a").where(g.random, 30)
	if d.noNullKey {
		by.where = append(by.where, notNull(by.keys)...)
	}
	if g.chance(30) {
		g.note("HAVING")
		test := pick(g.random, "$1 > 1", "$1 % 3 <> 1", "$1 < # + 3")
		by.having = append(by.having, comparison(test).apply(g.random, g.call(by, pick(g.random, intAggregates...))))
	}
	return by
}

// rank now and then has the grouping's own SELECT compare its groups, within each of the partition's windows.
func (g *generator) rank(by *grouping, d demand, partition ...expression) {
	if !g.chance(20) || len(d.keys) > 1 && !d.noNullKey {
		return
	}
	g.note("OVER on groups")
	by.ranked = true
	w := overWindow{partition: partition, order: []expression{g.direction(g.call(by, pick(g.random, intAggregates...)))}}
	place := withClauses(pick(g.random, rankings...).apply(g.random), w.byPeers(expression{}))
	total := both("CAST(SUM(%s)%s AS BIGINT)", g.call(by, form{bigint, nil, "COUNT(*)@", ""}), w.byPeers(expression{}))
	if by.calls = append(by.calls, pick(g.random, place, total.typed(bigint))); g.chance(50) {
		by.qualify = append(by.qualify, both("%s <= %d", place, 1+g.IntN(3)))
	}
}

func (by *grouping) keyNames() (columns []column) {
	for i := range by.keys {
		columns = append(columns, column{name: fmt.Sprint("G", i)})
	}
	return columns
}

// rows selects the reference's rows from a table, with the columns in more.
func (by *grouping) rows(table, more string) string {
	list := "TRUE AS _present" + more
	for i, key := range by.keys {
		list += fmt.Sprintf(", %s AS G%d", key.reference, i)
	}
	for i, argument := range by.arguments {
		list += fmt.Sprintf(", %s AS A%d", argument.reference, i)
	}
	if by.in.ordered {
		list += ", _offset"
	}
	return fmt.Sprintf("SELECT %s FROM %s a%s", list, table, clause("WHERE", by.where).reference)
}

// aggregate ends a grouping of the reference's rows, which it also groups by the columns in more.
func (g *generator) aggregate(by *grouping, rows, more string) selection {
	keys := slices.Clone(by.keys)
	for i, name := range by.keyNames() {
		keys[i].reference = name.name
	}
	out, list := items(keys, by.calls, nil)
	having, groupBy := both("%s%s", clause("HAVING", by.having), clause("QUALIFY", by.qualify)), listed("GROUP BY", keys).sql
	if len(keys) > 0 && g.chance(25) {
		g.note("GROUP BY position or alias")
		// An alias would mean the input's column of that name.
		positions := []string{"1", "2"}
		if len(by.in.keys) > 0 && by.in.keys[0].name != "K0" && g.chance(50) {
			positions = []string{"K0", "K1"}
		}
		groupBy = " GROUP BY " + strings.Join(positions[:len(keys)], ", ")
	}
	out.table, out.nullableKeys = true, by.ranked && len(keys) > 1
	out.reference = g.define("SELECT %s%s FROM (%s) GROUP BY %s%[2]s%[5]s", list.reference, more, rows, cmp.Or(names(by.keyNames()), "()"), having.reference)
	return selection{relation: out, sql: fmt.Sprintf("SELECT %s FROM %s a%s%s%s%s%s",
		list.sql, by.in.from, by.window, clause("WHERE", by.where).sql, groupBy, having.sql, by.emit)}
}

// total has no GROUP BY, and so no key that another step could read.
func (g *generator) total(bool) selection {
	g.note("aggregate without GROUP BY")
	by := g.groupBy(g.rows(demand{}), demand{keys: []sqlType{}}, aggregates)
	if !g.query.pull {
		// Whether there is a row for no input depends on whether there ever was any.
		by.having = append(by.having, same("COUNT(*) > 0", boolean))
	}
	return g.aggregate(by, by.rows(by.in.reference, ""), "")
}

func (g *generator) groupStream(d demand) selection {
	g.note("GROUP BY over a stream")
	in, choices := g.stream(), aggregates
	if in.ordered {
		choices = orderedAggregates
	}
	by := g.groupBy(in, d, choices)
	g.rank(by, d)
	return g.aggregate(by, by.rows(in.reference, ""), "")
}

func (g *generator) groupTable(d demand, outermost bool) selection {
	var in relation
	if d.timing != fixed && g.chance(20) {
		g.note("GROUP BY over a windowed table")
		in = g.derive(g.selectWindows)
	} else {
		g.note("GROUP BY over a table")
		in = g.table(demand{timing: d.timing})
	}
	by := g.groupBy(in, d, aggregates)
	g.rank(by, d)
	rows := by.rows(in.reference, "")
	switch {
	case !outermost || g.query.pull || by.ranked:
	case in.history != "":
		// A result table keeps every group that has ever had a row, if it has seen every update.
		g.note("emptied groups")
		g.query.everyUpdate = true
		rows = fmt.Sprintf("FROM (SELECT DISTINCT %s FROM (%s)) LEFT JOIN (%s) USING (%[1]s)", names(by.keyNames()), by.rows(in.history, ""), rows)
	default:
		// Which groups this input has emptied depends on timing.
		by.having = append(by.having, same("COUNT(*) > 0", boolean))
	}
	return g.aggregate(by, rows, "")
}

// groupRunning groups the ordered stream by its key, which gives a steady table. Its history has the result as of each event.
func (g *generator) groupRunning() selection {
	g.note("GROUP BY over a stream")
	in := g.source(ordered)
	by := g.newGrouping(in, scopeOf("a", in.keys), orderedAggregates)
	rows := by.rows(in.reference, ", _time")
	out := g.aggregate(by, rows, "")
	running := g.aggregate(by, fmt.Sprintf("FROM (SELECT DISTINCT G0, _time AS _from FROM (%s)) JOIN (%[1]s) USING (G0) WHERE _time <= _from", rows), ", _from")
	out.history = g.define("SELECT *, lead(_from, 1, %d) OVER (PARTITION BY K0 ORDER BY _from) AS _to FROM %s", forever, running.reference)
	return out
}
