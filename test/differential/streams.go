package main

import (
	"fmt"
	"strings"
)

func (g *generator) stream() relation {
	return g.operand(g.selectStream, func(s *source) bool { return !s.table })
}

func (g *generator) selectStream(outermost bool) selection {
	switch choice := g.IntN(100); {
	case choice < 12:
		g.note("stream filter and projection")
		in := g.stream()
		return g.project(in, scopeOf("a", in.keys), valueTypes(g.random), "")
	case choice < 27:
		return g.repartition(g.keyTypes(), valueTypes(g.random))
	case choice < 37:
		return g.union()
	case choice < 47 && outermost:
		return g.severalWriters()
	}
	return g.joinStream()
}

func (g *generator) keyTypes() []sqlType {
	return pick(g.random, takes(integer), takes(integer), takes(text), takes(integer, text), takes(pick(g.random, scalarTypes...)))
}

// project filters a stream, whose alias is a, and gives it these keys and random values.
func (g *generator) project(in relation, keys []expression, values []sqlType, ending string) selection {
	columns := in.scope("a")
	out, list := items(keys, columns.expressions(g.random, values), scopeOf("a", in.keys))
	where := clause("WHERE", columns.where(g.random, 55))
	out.delayed = in.delayed
	out.reference = g.define("SELECT %s, _time FROM %s a%s", list.reference, in.reference, where.reference)
	return selection{relation: out, sql: fmt.Sprintf("SELECT %s FROM %s a%s%s", list.sql, in.from, where.sql, ending)}
}

func (g *generator) repartition(keyTypes, values []sqlType) selection {
	g.note("PARTITION BY")
	in := g.stream()
	keys := in.scope("a").expressions(g.random, keyTypes)
	return g.project(in, keys, values, " PARTITION BY "+join(keys, ", ", expression.inSluice))
}

// merge makes the first selection stand for the events of all.
func (g *generator) merge(all []selection) (merged selection, rest []string) {
	merged = all[0]
	for _, s := range all[1:] {
		merged.delayed = merged.delayed || s.delayed
		rest = append(rest, s.sql)
	}
	merged.reference = g.define("%s", join(all, " UNION ALL ", func(s selection) string { return "FROM " + s.reference }))
	return merged, rest
}

func (g *generator) union() selection {
	g.note("UNION ALL")
	first, values := g.stream(), valueTypes(g.random)
	branches := []selection{g.project(first, scopeOf("a", first.keys), values, "")}
	for range 1 + g.IntN(2) {
		in := g.stream()
		branches = append(branches, g.project(in, in.scope("a").expressions(g.random, typesOf(first.keys)), values, ""))
	}
	merged, rest := g.merge(branches)
	merged.sql += " UNION ALL " + strings.Join(rest, " UNION ALL ")
	return merged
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
	merged, rest := g.merge(writers)
	merged.inserts = rest
	return merged
}
