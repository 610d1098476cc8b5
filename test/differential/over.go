package main

import (
	"fmt"
	"slices"
)

// overWindow is the partition and the order that some calls share.
type overWindow struct {
	columns          scope
	partition, order []expression
	// ties follow the order wherever the place of each row matters. Only the reference has those that Sluice adds by itself.
	ties expression
	// offset is how RANGE writes so many units of the order's only key, if that key takes offsets.
	offset func(int) expression
	// causal rules out what needs a later row, and noPeers what needs a peer that arrives later.
	causal, noPeers bool
}

var (
	rankings = []form{{bigint, nil, "RANK()@", ""}, {bigint, nil, "DENSE_RANK()@", ""}}

	lags = []form{
		{integer, takes(integer), "LAG($1)@", ""},
		{text, takes(text, text), "LAG($1, #, $2)@", ""},
		{double, takes(double), "LAG($1) IGNORE NULLS@", "LAG($1 IGNORE NULLS)@"},
	}
	leads = []form{
		{decimal, takes(decimal), "LEAD($1)@", ""},
		{bigint, takes(bigint), "LEAD($1, #, 0)@", ""},
		{integer, takes(integer), "LEAD($1) IGNORE NULLS@", "LEAD($1 IGNORE NULLS)@"},
	}
	frameEnds = []form{
		{timestamp, takes(timestamp), "FIRST_VALUE($1)@", ""},
		{text, takes(text), "LAST_VALUE($1)@", ""},
		{integer, takes(integer), "FIRST_VALUE($1) IGNORE NULLS@", "FIRST_VALUE($1 IGNORE NULLS)@"},
		{boolean, takes(boolean), "LAST_VALUE($1) IGNORE NULLS@", "LAST_VALUE($1 IGNORE NULLS)@"},
	}
)

// byPeers is the OVER clause that treats peers alike.
func (w overWindow) byPeers(frame expression) expression {
	return both(" OVER (%s%s%s)", listed("PARTITION BY", w.partition), listed("ORDER BY", w.order), frame)
}

// byPlace is the OVER clause that gives each row a place.
func (w overWindow) byPlace(frame expression) expression {
	return w.byPeers(both("%s%s", w.ties, frame))
}

// frame has two bounds in order. The offset writes a number of rows or of units.
func (g *generator) frame(w overWindow, mode string, offset func(int) expression) expression {
	const unbounded = 9
	places := []int{-unbounded, -unbounded, -5, -2, -1, 0, 0, 1, 3, unbounded}
	places = filter(places, func(place int) bool {
		return (place <= 0 || !w.causal) && (offset != nil || place%unbounded == 0)
	})
	start := pick(g.random, filter(places, func(place int) bool { return place < unbounded })...)
	end := pick(g.random, filter(places, func(place int) bool { return place >= start && place > -unbounded })...)
	bound := func(place int) expression {
		switch {
		case place == 0:
			return both("CURRENT ROW")
		case place == -unbounded:
			return both("UNBOUNDED PRECEDING")
		case place == unbounded:
			return both("UNBOUNDED FOLLOWING")
		case place < 0:
			return both("%s PRECEDING", offset(-place))
		}
		return both("%s FOLLOWING", offset(place))
	}
	return both(" %s BETWEEN %s AND %s", mode, bound(start), bound(end))
}

func plainOffset(n int) expression { return both("%d", n) }

// overCall is any function over the window but ROW_NUMBER, which can change the result's key.
func (g *generator) overCall(w overWindow) expression {
	call := func(clauses expression, choices ...form) expression {
		f := pick(g.random, choices...)
		return withClauses(f.apply(g.random, w.columns.expressions(g.random, f.arguments)...), clauses)
	}
	var filtered expression
	if g.chance(15) {
		filtered = both(" FILTER (WHERE %s)", w.columns.expression(g.random, boolean, 1))
	}
	switch choice := g.IntN(100); {
	case choice < 15:
		return call(w.byPlace(expression{}), lags...)
	case choice < 25 && !w.causal:
		return call(w.byPlace(expression{}), leads...)
	case choice < 37:
		return call(w.byPlace(g.frame(w, "ROWS", plainOffset)), frameEnds...)
	case choice < 55 || w.noPeers:
		return call(both("%s%s", filtered, w.byPlace(g.frame(w, "ROWS", plainOffset))), aggregates...)
	case choice < 67:
		return call(w.byPeers(expression{}), rankings...)
	case choice < 75:
		if !w.causal && g.chance(50) {
			w.order = nil
		}
		return call(both("%s%s", filtered, w.byPeers(expression{})), aggregates...)
	}
	return call(both("%s%s", filtered, w.byPeers(g.frame(w, "RANGE", w.offset))), aggregates...)
}

// overValues are a few calls, after the INT that a scope needs.
func (g *generator) overValues(w overWindow) []expression {
	values := w.columns.expressions(g.random, takes(integer))
	for range 1 + g.IntN(3) {
		values = append(values, g.overCall(w))
	}
	return values
}

func (g *generator) partition(columns scope) []expression {
	if g.chance(15) {
		return nil
	}
	return columns.expressions(g.random, g.keyTypes())
}

func (g *generator) direction(key expression) expression {
	return both("%s%s%s", key, pick(g.random, "", " DESC"), pick(g.random, "", "", " NULLS FIRST"))
}

// anyOrder sorts the rows of an input whose alias is a. Rows that still tie are the same in all that can be selected.
func (g *generator) anyOrder(in relation, partition []expression) overWindow {
	w := overWindow{columns: in.scope("a"), partition: partition, ties: both(", %s", []expression(in.scope("a")))}
	types := pick(g.random, takes(integer), takes(integer), takes(timestamp), takes(pick(g.random, scalarTypes...)), takes(boolean, pick(g.random, scalarTypes...)))
	for _, key := range w.columns.expressions(g.random, types) {
		w.order = append(w.order, g.direction(key))
	}
	switch types[0] {
	case integer, bigint:
		w.offset = plainOffset
	case timestamp:
		w.offset = func(n int) expression { return both("INTERVAL '%d' HOUR", 3*n) }
	}
	if in.table && !g.query.pull {
		if w.ties = both(", %s", []expression(scopeOf("a", in.keys))); in.stored && !in.nullableKeys && g.chance(60) {
			w.ties.sql = ""
		}
	}
	return w
}

// overTable keeps the table's key. Windows are ranked each by itself.
func (g *generator) overTable(in relation) selection {
	g.note("OVER on a table")
	partition := g.partition(in.scope("a"))
	if in.windows != nil {
		partition = append(bounds("a"), partition[:g.IntN(len(partition)+1)]...)
	}
	w := g.anyOrder(in, partition)
	values := g.overValues(w)
	var qualify []expression
	switch choice := g.IntN(100); {
	case choice < 20:
		qualify = append(qualify, both("%s <= %d", withClauses(pick(g.random, rankings...).apply(g.random), w.byPeers(expression{})), 1+g.IntN(3)))
	case choice < 35:
		qualify = append(qualify, both("%s <= %d", w.rowNumber(), 2+g.IntN(3)))
	case choice < 45:
		qualify = append(qualify, both("%s %% 2 = 0", w.rowNumber()))
	case choice < 60:
		values = append(values, w.rowNumber())
	}
	if qualify != nil {
		g.note("QUALIFY")
	}
	out := g.sameKey(in, values, "%s%s", clause("WHERE", w.columns.where(g.random, 25)), clause("QUALIFY", qualify))
	out.nullableKeys = len(in.keys) > 1
	return out
}

// firstRows is the top-N of a whole table, written with LIMIT. Its order ends with all the columns, so it has no ties.
func (g *generator) firstRows(in relation) selection {
	g.note("ORDER BY and LIMIT on a table")
	order := append(g.anyOrder(in, nil).order, in.scope("a")...)
	values := in.scope("a").expressions(g.random, valueTypes(g.random))
	out := g.sameKey(in, values, " ORDER BY %s LIMIT %d OFFSET %d", order, 2+g.IntN(8), g.IntN(3))
	out.nullableKeys = len(in.keys) > 1
	return out
}

func (w overWindow) rowNumber() expression {
	return both("ROW_NUMBER()%s", w.byPlace(expression{})).typed(bigint)
}

// topN is keyed by its partition, and by the row number unless it keeps only the first row.
func (g *generator) topN(d demand) selection {
	g.query.needsKeys = true
	in, limit := g.rows(d), 1
	if d.keys == nil {
		d.keys, limit = g.keyTypes(), pick(g.random, 1, 2, 3, 5)
		if limit > 1 && g.chance(20) {
			d.keys = nil
		}
	}
	w := g.anyOrder(in, in.scope("a").expressions(g.random, d.keys))
	if g.note("top-N of a " + in.kind()); !in.table && in.stored && g.chance(30) {
		w.order = []expression{{sql: "a.ROWTIME DESC", reference: "a._time DESC"}}
	}
	s := selecting{keys: w.partition, values: w.columns.expressions(g.random, valueTypes(g.random)), keyLike: scopeOf("a", in.keys)}
	condition := both("%s = 1", w.rowNumber())
	if limit > 1 {
		s.keys, condition = append(slices.Clone(s.keys), w.rowNumber()), both("%s <= %d", w.rowNumber(), limit)
	}
	where := w.columns.where(g.random, 25)
	if d.noNullKey {
		where = append(where, notNull(w.partition)...)
	}
	var out selection
	if limit > 1 && g.chance(40) {
		// A condition around a subquery is the same as QUALIFY.
		out = g.finish(s, "%s%s", in.as("a"), clause("WHERE", where))
		outer := fmt.Sprintf("WHERE K%d <= %d", len(s.keys)-1, limit)
		out.sql, out.reference = fmt.Sprintf("SELECT * FROM (%s) %s", out.sql, outer), g.define("FROM %s %s", out.reference, outer)
	} else {
		out = g.finish(s, "%s%s QUALIFY %s", in.as("a"), clause("WHERE", where), condition)
	}
	out.table = true
	return out
}

// byTime orders a stream whose alias is a.
func byTime(in relation, partition []expression) overWindow {
	return overWindow{
		columns: in.scope("a"), partition: partition, order: []expression{{sql: "a.ROWTIME", reference: "a._time"}}, causal: true,
		ties: both(", %s", []expression(in.scope("a"))),
		offset: func(n int) expression {
			return expression{sql: fmt.Sprintf("INTERVAL '%d' SECOND", 2*n), reference: fmt.Sprint(2000 * n)}
		},
	}
}

// overArrivals gives each event of a disordered stream its values at once, from the events that have arrived.
// The reference repeats those for each event, whose offset is in _for.
func (g *generator) overArrivals() selection {
	g.note("OVER on a disordered stream")
	in := g.source(shuffled)
	w := byTime(in, in.scope("a").expressions(g.random, g.keyTypes()))
	in.reference = g.define("SELECT x.*, e._offset AS _for FROM %s x JOIN %[1]s e ON x._offset <= e._offset", in.reference)
	w.partition[0].reference = "_for, " + w.partition[0].reference
	w.ties = expression{reference: ", _offset"}
	s := selecting{keys: scopeOf("a", in.keys), values: g.overValues(w), hidden: ", _time"}
	qualify := expression{reference: " QUALIFY _offset = _for"}
	if g.chance(35) {
		g.note("de-duplication")
		// The first events to arrive pass, whatever their times.
		w.order[0].reference = "_offset"
		first := both("%s <= %d", w.rowNumber(), pick(g.random, 1, 1, 3))
		qualify = expression{sql: " QUALIFY " + first.sql, reference: qualify.reference + " AND " + first.reference}
	}
	return g.finish(s, "%s%s%s", in.as("a"), clause("WHERE", w.columns.where(g.random, 25)), qualify)
}

// overStream gives each event its values once. That has one answer if the events come in order, or wait until they do.
func (g *generator) overStream() selection {
	in := g.storedOnly(g.stream)
	w := byTime(in, g.partition(in.scope("a")))
	if w.noPeers = in.ordered && g.chance(70); w.noPeers {
		g.note("OVER on a stream")
		w.ties = expression{reference: ", a._offset"}
	} else {
		g.note("OVER on a stream, with GRACE_PERIOD")
		g.query.grace, g.query.holds = fmt.Sprintf(", GRACE_PERIOD = '%d MILLISECONDS'", epochMs*pick(g.random, 1, 1, 2)), true
	}
	s := selecting{keys: scopeOf("a", in.keys), values: g.overValues(w), hidden: ", _time"}
	var qualify []expression
	if g.chance(35) {
		g.note("de-duplication")
		qualify = append(qualify, both("%s %s", w.rowNumber(), pick(g.random, "= 1", "= 1", "<= 3")))
		if g.chance(70) {
			s.values = w.columns.expressions(g.random, valueTypes(g.random))
		}
	} else if g.chance(30) {
		s.values = append(s.values, w.rowNumber())
	}
	out := g.finish(s, "%s%s%s", in.as("a"), clause("WHERE", w.columns.where(g.random, 25)), clause("QUALIFY", qualify))
	// The property holds for each OVER of the statement, even one that is made later.
	out.delayed = true
	return out
}
