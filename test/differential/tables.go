package main

import (
	"fmt"
	"slices"
)

// demand is what a step needs of a table.
type demand struct {
	// keys are the types of its key, or nil for any.
	keys []sqlType
	// timing is changing, steady or fixed for a table that a stream is joined with.
	timing timing
	// noNullKey rules out the NULL group of a subquery.
	noNullKey bool
}

// needsHistory reports whether the table's earlier rows matter.
func (d demand) needsHistory() bool { return d.timing == changing || d.timing == steady }

func (g *generator) sourceKeyTypes() []sqlType {
	return typesOf(pick(g.random, intKey, intKey, pairKey))
}

func (g *generator) table(d demand) relation {
	return g.operand(g.selectTable(d), func(s *source) bool {
		return s.table && (d.keys == nil || slices.Equal(d.keys, typesOf(s.keys))) && (d.timing < scattered || s.timing == d.timing)
	})
}

func (g *generator) selectTable(d demand) step {
	return func(outermost bool) selection {
		switch choice := g.IntN(100); {
		case d.needsHistory() && len(d.keys) == 1 && choice < 50:
			return g.groupRunning()
		case d.needsHistory() || choice < 12:
			return g.projectTable(g.table(d), d)
		case choice < 32:
			return g.groupTable(d, outermost)
		case choice < 55 && d.timing != fixed:
			return g.groupStream(d)
		}
		return g.joinTables(d)
	}
}

func (g *generator) projectTable(in relation, d demand) selection {
	g.note("table filter and projection")
	g.query.needsKeys = true
	columns, keys := in.scope("a"), scopeOf("a", in.keys)
	out, list := items(keys, columns.expressions(g.random, valueTypes(g.random)), nil)
	if d.needsHistory() {
		// A condition on values would make keys appear in the middle of an epoch.
		columns = keys
	}
	where := clause("WHERE", columns.where(g.random, 60))
	out.table, out.windowBytes, out.final = true, in.windowBytes, in.final
	out.reference = g.define("SELECT %s FROM %s a%s", list.reference, in.reference, where.reference)
	if d.needsHistory() {
		out.history = g.define("SELECT %s, _from, _to FROM %s a%s", list.reference, in.history, where.reference)
	}
	return selection{relation: out, sql: fmt.Sprintf("SELECT %s FROM %s a%s", list.sql, in.from, where.sql)}
}
