package main

import (
	"fmt"
	"slices"
)

// In the reference, a group with no rows has one whose columns, _present included, are all NULL.
var (
	countRows = form{bigint, nil, "COUNT(*)", "COUNT(_present)"}

	// intAggregates give the INT that a scope needs.
	intAggregates = []form{
		{integer, takes(integer), "MIN($1)", ""},
		{integer, takes(integer), "MAX($1)", ""},
		{integer, nil, "CAST(COUNT(*) % 12 AS INT)", "CAST(COUNT(_present) % 12 AS INT)"},
	}
	tableAggregates = slices.Concat(intAggregates, extremes(bigint, double, decimal, text, timestamp), []form{
		countRows,
		{bigint, takes(text), "COUNT($1)", ""},
		{bigint, takes(integer), "SUM($1)", "CAST(COALESCE(SUM($1), 0) AS BIGINT)"},
		{bigint, takes(bigint), "SUM($1)", "CAST(COALESCE(SUM($1), 0) AS BIGINT)"},
		{double, takes(double), "SUM($1)", "COALESCE(SUM($1), 0)"},
		{decimal, takes(decimal), "CAST(SUM($1) AS DECIMAL(18, 2))", "CAST(COALESCE(SUM($1), 0) AS DECIMAL(18, 2))"},
		{rounded, takes(integer), "AVG($1)", ""},
		{rounded, takes(bigint), "AVG($1)", ""},
		{rounded, takes(double), "AVG($1)", ""},
		{rounded, takes(double), "VAR_SAMP($1)", "if(COUNT($1) = 1, 0, VAR_SAMP($1))"},
		{rounded, takes(double), "STDDEV_SAMP($1)", "if(COUNT($1) = 1, 0, STDDEV_SAMP($1))"},
		{bag, takes(integer), "COLLECT_LIST($1)", "COALESCE(list($1) FILTER (_present), [])"},
	})
	streamAggregates = slices.Concat(tableAggregates, []form{
		{bigint, takes(integer), "COUNT_DISTINCT($1)", "COUNT(DISTINCT $1)"},
		{bigint, takes(text), "COUNT_DISTINCT($1)", "COUNT(DISTINCT $1)"},
		{bigint, takes(double), "COUNT_DISTINCT($1)", "COUNT(DISTINCT $1)"},
		{bag, takes(integer), "COLLECT_SET($1)", "list(DISTINCT $1)"},
		{list, takes(integer), "TOPK($1, #)", "COALESCE(max($1, #), [])"},
		{list, takes(integer), "TOPKDISTINCT($1, #)", "list_reverse_sort(list_distinct(list($1)))[1:#]"},
	})
	orderedAggregates = slices.Concat(streamAggregates, slices.Repeat([]form{
		{text, takes(text), "EARLIEST_BY_OFFSET($1)", "arg_min($1, _offset)"},
		{double, takes(double), "LATEST_BY_OFFSET($1)", "arg_max($1, _offset)"},
	}, 3))
)

func extremes(types ...sqlType) (all []form) {
	for _, t := range types {
		all = append(all, form{t, takes(t), "MIN($1)", ""}, form{t, takes(t), "MAX($1)", ""})
	}
	return all
}

// grouping is a GROUP BY in the making. The reference first makes a table of the rows that pass
// WHERE, with their keys as G0, G1, ... and the arguments of the aggregates as A0, A1, ...
type grouping struct {
	in                             relation
	keys, arguments, calls, having []expression
	where                          []expression
	// These are set for windows.
	window, emit string
}

func (g *generator) newGrouping(in relation, keys []expression, aggregates []form) *grouping {
	g.query.needsKeys = true
	by := &grouping{in: in, keys: keys}
	by.calls = append(by.calls, g.call(by, pick(g.random, intAggregates...)))
	for range 1 + g.IntN(6) {
		by.calls = append(by.calls, g.call(by, pick(g.random, aggregates...)))
	}
	return by
}

func (g *generator) call(by *grouping, aggregate form) expression {
	arguments := by.in.scope("a").expressions(g.random, aggregate.arguments)
	for i, argument := range arguments {
		arguments[i].reference = fmt.Sprint("A", len(by.arguments))
		by.arguments = append(by.arguments, argument)
	}
	return aggregate.apply(g.random, arguments...)
}

// groupBy chooses keys that meet the demand, and perhaps a WHERE and a HAVING.
func (g *generator) groupBy(in relation, d demand, aggregates []form) *grouping {
	if d.keys == nil {
		d.keys = g.keyTypes()
	}
	by := g.newGrouping(in, in.scope("a").expressions(g.random, d.keys), aggregates)
	by.where = in.scope("a").where(g.random, 30)
	if d.noNullKey {
		for _, key := range by.keys {
			by.where = append(by.where, form{sql: "$1 IS NOT NULL"}.apply(g.random, key))
		}
	}
	if g.chance(30) {
		g.note("HAVING")
		test := pick(g.random, "$1 > 1", "$1 % 3 <> 1", "$1 < # + 3")
		by.having = append(by.having, comparison(test).apply(g.random, g.call(by, pick(g.random, intAggregates...))))
	}
	return by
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
	having := clause("HAVING", by.having)
	out.table = true
	out.reference = g.define("SELECT %s%s FROM (%s) GROUP BY %s%[2]s%[5]s", list.reference, more, rows, names(by.keyNames()), having.reference)
	return selection{relation: out, sql: fmt.Sprintf("SELECT %s FROM %s a%s%s GROUP BY %s%s%s",
		list.sql, by.in.from, by.window, clause("WHERE", by.where).sql, join(keys, ", ", expression.inSluice), having.sql, by.emit)}
}

func (g *generator) groupStream(d demand) selection {
	g.note("GROUP BY over a stream")
	in, aggregates := g.stream(), streamAggregates
	if in.ordered {
		aggregates = orderedAggregates
	}
	by := g.groupBy(in, d, aggregates)
	return g.aggregate(by, by.rows(in.reference, ""), "")
}

func (g *generator) groupTable(d demand, outermost bool) selection {
	g.note("GROUP BY over a table")
	in := g.table(demand{timing: d.timing})
	by := g.groupBy(in, d, tableAggregates)
	rows := by.rows(in.reference, "")
	switch {
	case !outermost:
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
	in := filter(g.sources, func(s *source) bool { return s.ordered })[0].relation
	by := g.newGrouping(in, scopeOf("a", in.keys), orderedAggregates)
	rows := by.rows(in.reference, ", _time")
	out := g.aggregate(by, rows, "")
	running := g.aggregate(by, fmt.Sprintf("FROM (SELECT DISTINCT G0, _time AS _from FROM (%s)) JOIN (%[1]s) USING (G0) WHERE _time <= _from", rows), ", _from")
	out.history = g.define("SELECT *, lead(_from, 1, %d) OVER (PARTITION BY K0 ORDER BY _from) AS _to FROM %s", forever, running.reference)
	return out
}
