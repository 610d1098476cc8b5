package main

import (
	"slices"
	"strings"
)

func (g *generator) stream() relation {
	choose := func() relation {
		return g.operand(g.selectStream, func(s *source) bool { return s.timing <= ordered })
	}
	if g.query.pull {
		// A pull query gives the joins of streams another meaning.
		return g.storedOnly(choose)
	}
	return choose()
}

func (g *generator) selectStream(outermost bool) selection {
	switch choice := g.IntN(100); {
	case choice < 6:
		g.note("stream filter and projection")
		in := g.stream()
		return g.project(in, scopeOf("a", in.keys), valueTypes(g.random), "")
	case choice < 15:
		return g.repartition(g.keyTypes(), valueTypes(g.random))
	case choice < 21:
		return g.union()
	case choice < 27 && outermost:
		return g.severalWriters()
	case choice < 34 && outermost:
		// CREATE OR REPLACE could not release a query that reads CHANGES in a subquery.
		return g.changes()
	case choice < 40 && outermost:
		// The GRACE_PERIOD of another OVER in the statement would hold for this one too.
		return g.overArrivals()
	case choice < 52:
		return g.overStream()
	case choice < 59:
		return g.testStream()
	case choice < 69:
		return g.joinStreamOnValues()
	}
	return g.joinStream()
}

// changesOf reads the reference's history: a version that follows another at once is an update, and one that nothing follows was deleted.
func (g *generator) changesOf(in relation) relation {
	g.note("CHANGES")
	previous := in.values[0].name
	in.reference = g.define(`WITH v AS (
  SELECT *, lag(_to) OVER w = _from AS _follows, lead(_from) OVER w = _to AS _followed, lag(%s) OVER w AS _before FROM %s WINDOW w AS (PARTITION BY %s ORDER BY _from))
SELECT *, _from AS _time, if(_follows, 'UPDATE', 'INSERT') AS CHANGE_TYPE, if(_follows, _before, NULL) AS _previous FROM v
UNION ALL SELECT *, _to, 'DELETE', %[1]s FROM v WHERE _followed IS NOT TRUE AND _to < %[4]d`, previous, in.history, names(in.keys), forever)
	in.from = "CHANGES(" + strings.TrimSuffix(strings.TrimPrefix(in.from, "("), ")") + ")"
	in.values, in.history = append(slices.Clone(in.values), column{"CHANGE_TYPE", text}), ""
	return in
}

func (g *generator) changes() selection {
	in := g.changesOf(g.table(demand{timing: watched}))
	columns := append(in.scope("a"), expression{"a.PREVIOUS->" + in.values[0].name, "a._previous", integer})
	s := selecting{keys: scopeOf("a", in.keys), values: append(columns.expressions(g.random, valueTypes(g.random)), columns[len(columns)-2:]...), hidden: ", _time"}
	return g.finish(s, "%s%s", in.as("a"), clause("WHERE", columns.where(g.random, 30)))
}

// distinctEvents keeps the stream's key, since it selects it.
func (g *generator) distinctEvents(bool) selection {
	g.note("SELECT DISTINCT, as a stream")
	in := g.stream()
	s := selecting{distinct: true, keys: scopeOf("a", in.keys), values: in.scope("a").expressions(g.random, g.keyTypes())}
	out := g.finish(s, "%s", in.as("a"))
	out.untimed = true
	return out
}

func (g *generator) keyTypes() []sqlType {
	return pick(g.random, takes(integer), takes(integer), takes(text), takes(integer, text), takes(pick(g.random, scalarTypes...)))
}

// project filters a stream, whose alias is a, and gives it these keys and random values.
func (g *generator) project(in relation, keys []expression, values []sqlType, ending string) selection {
	columns := in.scope("a")
	s := selecting{keys: keys, values: columns.expressions(g.random, values), keyLike: scopeOf("a", in.keys), hidden: ", _time"}
	out := g.finish(s, "%s%s%s", in.as("a"), clause("WHERE", columns.where(g.random, 55)), expression{sql: ending})
	out.delayed = in.delayed
	return out
}

func (g *generator) repartition(keyTypes, values []sqlType) selection {
	g.note("PARTITION BY")
	in := g.stream()
	keys := in.scope("a").expressions(g.random, keyTypes)
	return g.project(in, keys, values, " PARTITION BY "+join(keys, ", ", expression.inSluice))
}

// merge is the UNION ALL of streams.
func (g *generator) merge(branches []selection) selection {
	merged := g.combine("UNION ALL", branches...)
	merged.table, merged.delayed = false, slices.ContainsFunc(branches, func(s selection) bool { return s.delayed })
	return merged
}

func (g *generator) union() selection {
	g.note("UNION ALL")
	first, values := g.stream(), valueTypes(g.random)
	branches := []selection{g.project(first, scopeOf("a", first.keys), values, "")}
	for range 1 + g.IntN(2) {
		in := g.stream()
		branches = append(branches, g.project(in, in.scope("a").expressions(g.random, typesOf(first.keys)), values, ""))
	}
	return g.merge(branches)
}

func (g *generator) severalWriters() selection {
	g.note("INSERT INTO")
	// A subquery might hold results, and an INSERT INTO cannot be replaced to release them.
	g.noSubqueries = true
	keys, values := g.keyTypes(), valueTypes(g.random)
	var writers []selection
	for range 2 + g.IntN(2) {
		writers = append(writers, g.repartition(keys, values))
	}
	merged := g.merge(writers)
	merged.sql = writers[0].sql
	for _, writer := range writers[1:] {
		merged.inserts = append(merged.inserts, writer.sql)
	}
	return merged
}
