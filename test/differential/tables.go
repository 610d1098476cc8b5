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
func (d demand) needsHistory() bool {
	return d.timing == changing || d.timing == steady || d.timing == watched
}

func (g *generator) sourceKeyTypes() []sqlType {
	return typesOf(pick(g.random, intKey, intKey, pairKey))
}

func (g *generator) table(d demand) relation {
	if g.query.pull {
		return g.pulledRows()
	}
	return g.operand(g.selectTable(d), func(s *source) bool {
		return s.table && (d.keys == nil || slices.Equal(d.keys, typesOf(s.keys))) && (d.timing < scattered || s.timing == d.timing)
	})
}

// rows is a table with any key, or a stream if the demand's timing allows one.
func (g *generator) rows(d demand) relation {
	if d.timing != fixed && g.chance(40) {
		return g.stream()
	}
	return g.table(demand{timing: d.timing})
}

func (g *generator) selectTable(d demand) step {
	return func(outermost bool) selection {
		switch choice := g.IntN(100); {
		case d.needsHistory() && d.timing != watched && len(d.keys) == 1 && choice < 50:
			return g.groupRunning()
		case d.needsHistory() || choice < 6:
			return g.projectTable(g.table(d), d)
		case choice < 19:
			return g.groupTable(d, outermost)
		case choice < 30 && d.timing != fixed:
			return g.groupStream(d)
		case choice < 35:
			return g.distinctRows(d)
		case choice < 46:
			if d.noNullKey = d.noNullKey || len(d.keys) > 1; g.chance(20) {
				return g.firstRows(g.table(d))
			}
			return g.overTable(g.table(d))
		case choice < 56:
			return g.topN(d)
		case choice < 64:
			return g.testTable(d)
		case choice < 69:
			return g.unionTables(d)
		case choice < 88 && d.keys == nil:
			return g.joinAnyColumns(g.table(demand{timing: d.timing, noNullKey: true}), g.table(demand{timing: d.timing, noNullKey: true}))
		}
		return g.joinTables(d)
	}
}

// sameKey ends a SELECT that keeps the key and the windows of a table, whose alias is a. The format gives what follows FROM and the table.
func (g *generator) sameKey(in relation, values []expression, format string, args ...any) selection {
	g.query.needsKeys = true
	s := selecting{keys: scopeOf("a", in.keys), values: values}
	s.carry(in)
	out := g.finish(s, "%s%s", in.as("a"), both(format, args...))
	out.table, out.windows, out.nullableKeys = true, in.windows, in.nullableKeys
	return out
}

func (g *generator) projectTable(in relation, d demand) selection {
	g.note("table filter and projection")
	columns, keys := in.scope("a"), scopeOf("a", in.keys)
	values := columns.expressions(g.random, valueTypes(g.random))
	if d.needsHistory() {
		// A condition on values would make keys appear in the middle of an epoch.
		columns = keys
	}
	where := clause("WHERE", columns.where(g.random, 60))
	out := g.sameKey(in, values, "%s", where)
	out.final = in.final
	if d.needsHistory() {
		_, list := items(keys, values, nil)
		out.history = g.define("SELECT %s, _from, _to FROM %s a%s", list.reference, in.history, where.reference)
	}
	return out
}

// keyedByAll selects only keys, of these types.
func (g *generator) keyedByAll(in relation, d demand, distinct bool) selection {
	g.query.needsKeys = true
	keys, where := in.scope("a").expressions(g.random, d.keys), in.scope("a").where(g.random, 40)
	if d.noNullKey {
		where = append(where, notNull(keys)...)
	}
	out := g.finish(selecting{keys: keys, distinct: distinct}, "%s%s", in.as("a"), clause("WHERE", where))
	out.table, out.nullableKeys = true, len(keys) > 1
	return out
}

// withAllKeys chooses the key of a table that has no other columns, so it includes the INT that a scope needs.
func (g *generator) withAllKeys(d demand) demand {
	if d.keys == nil {
		d.keys = pick(g.random, takes(integer), takes(integer, pick(g.random, scalarTypes[1:]...)), takes(text, integer, boolean))
	} else if len(d.keys) > 1 {
		// The joins that ask for a key expect a stored table to have no NULL in it.
		d.noNullKey = true
	}
	return d
}

func (g *generator) distinctRows(d demand) selection {
	g.note("SELECT DISTINCT, as a table")
	out := g.keyedByAll(g.rows(d), g.withAllKeys(d), true)
	out.nullableKeys = out.nullableKeys && d.keys == nil
	return out
}

// unionTables is a UNION, or a UNION ALL whose branches have keys of the same types and a constant to tell them apart.
func (g *generator) unionTables(d demand) selection {
	if d.keys != nil || g.chance(35) {
		g.note("UNION")
		keyed, choose := g.withAllKeys(d), func() relation { return g.table(demand{timing: d.timing}) }
		if d.timing != fixed && g.chance(30) {
			choose = g.stream
		}
		out := g.combine("UNION", g.keyedByAll(choose(), keyed, false), g.keyedByAll(choose(), keyed, false))
		out.nullableKeys = out.nullableKeys && d.keys == nil
		return out
	}
	g.note("UNION ALL of tables")
	d.keys, d.noNullKey = g.sourceKeyTypes(), true
	values := valueTypes(g.random)
	var branches []selection
	for i := range 2 + g.IntN(2) {
		in := g.table(d)
		keys := scopeOf("a", in.keys)
		if g.query.pull {
			keys = in.scope("a").expressions(g.random, d.keys)
		}
		s := selecting{keys: append(keys, same(fmt.Sprintf("'branch %d'", i), text)), values: in.scope("a").expressions(g.random, values)}
		if last := len(values) - 1; i > 0 && g.chance(30) {
			// DuckDB stores a bare NULL as an INTEGER.
			s.values[last] = expression{"NULL", fmt.Sprintf("CAST(NULL AS %s)", values[last]), values[last]}
		}
		branches = append(branches, g.finish(s, "%s%s", in.as("a"), clause("WHERE", in.scope("a").where(g.random, 40))))
	}
	return g.combine("UNION ALL", branches...)
}

// unionWithRowKey leaves it to Sluice to make a key for the rows of any two tables.
func (g *generator) unionWithRowKey(bool) selection {
	g.note("UNION ALL of tables")
	values := valueTypes(g.random)
	branch := func() selection {
		in := g.table(demand{noNullKey: true})
		return g.finish(selecting{values: in.scope("a").expressions(g.random, values), keyLike: scopeOf("a", in.keys)}, "%s", in.as("a"))
	}
	return g.combine("UNION ALL", branch(), branch())
}

// combine makes a table of the rows of all the branches.
func (g *generator) combine(operator string, branches ...selection) selection {
	out := branches[0]
	out.table = true
	out.sql = join(branches, " "+operator+" ", func(s selection) string { return s.sql })
	out.reference = g.define("%s", join(branches, " "+operator+" ", func(s selection) string { return "FROM " + s.reference }))
	return out
}
