package main

import (
	"fmt"
	"slices"
)

// relation is a stream or a table: a source, a query's sink or a subquery.
type relation struct {
	// from is how Sluice's FROM names it.
	from string
	// reference is the reference's table of its rows. A stream's have their time in _time, and a table's are its last.
	reference string
	// history, if a table has one, is the reference's table of all its rows, each valid from _from until _to.
	history      string
	keys, values []column
	table        bool
	// ordered says that it is the source of that timing.
	ordered bool
	// delayed says that an outer join has held some of its events back.
	delayed bool
	// windowBytes is the length of the window at the end of a key, and final says that each window is written once.
	windowBytes int
	final       bool
}

func (r relation) columns() []column        { return slices.Concat(r.keys, r.values) }
func (r relation) scope(alias string) scope { return scopeOf(alias, r.keys, r.values) }

// selection is a SELECT and its result.
type selection struct {
	relation
	sql string
	// inserts are further SELECTs that write the same stream.
	inserts []string
}

// query is a CREATE ... AS SELECT, with the INSERT INTO queries that share its sink.
type query struct {
	selection
	partitions int
	kinds      []string
	// holds says that its last results wait for a later record or an idle timeout.
	holds bool
	// needsKeys says that it rightly leaves out rows whose key is NULL.
	needsKeys bool
	// everyUpdate keeps a table from merging its updates.
	everyUpdate bool
}

func (q *query) writers() int { return 1 + len(q.inserts) }

func (q *query) create(verb, properties string) string {
	kind := "STREAM"
	if q.table {
		kind = "TABLE"
	}
	statement := fmt.Sprintf("%s %s %s WITH (KEY_FORMAT = 'JSON', PARTITIONS = %d%s) AS %s;", verb, kind, q.from, q.partitions, properties, q.sql)
	if q.everyUpdate {
		return "SET 'cache.max.bytes.buffering' = '0'; " + statement + " UNSET 'cache.max.bytes.buffering';"
	}
	return statement
}

func (q *query) statements() string {
	return q.create("CREATE", "") + join(q.inserts, "", func(sql string) string { return "\nINSERT INTO " + q.from + " " + sql + ";" })
}

// release makes the query give all that it holds. That is right only once it has had all its input.
func (q *query) release() string {
	return q.create("CREATE OR REPLACE", ", IDLE_TIMEOUT = '100 MILLISECONDS'")
}

// pipeline is queries that read the sources and the sinks of those before them.
type pipeline struct {
	// id is the round and its number in it.
	id string
	// start is the epoch before which it is created.
	start   int
	queries []*query
	// reference computes each relation in the reference's SQL.
	reference []string
	faults    []string
}

// starts names the values of pipeline.start.
var starts = map[int]string{0: "live", epochs / 2: "backlog, then live", epochs + 1: "backlog"}

func (p *pipeline) size() (queries int) {
	for _, q := range p.queries {
		queries += q.writers()
	}
	return queries
}

func (p *pipeline) fail(format string, args ...any) {
	p.faults = append(p.faults, fmt.Sprintf(format, args...))
}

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
	g.persist(pick(r, g.selectStream, g.selectStream, g.selectWindows, g.selectTable(demand{}), g.selectTable(demand{})))
	return g.pipeline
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
	if q.from = g.newName(); q.table {
		// A result table has no NULL key.
		q.reference = g.define("FROM %s WHERE %s", q.reference, join(q.keys, " AND ", func(c column) string { return c.name + " IS NOT NULL" }))
	}
	// Updates that were merged before a join existed cannot be told apart for it.
	q.everyUpdate = q.history != "" && g.start > 0 || q.table && g.chance(10) || q.everyUpdate
	g.queries = append(g.queries, q)
	return q.relation
}

// operand is a subquery or the sink of another query, while there are steps left. Otherwise it is a source that fits.
func (g *generator) operand(makeSelect step, fits func(*source) bool) relation {
	if g.steps == 0 || g.chance(15) {
		return pick(g.random, filter(g.sources, fits)...).relation
	}
	if g.steps--; g.noSubqueries || g.chance(60) {
		g.note("chain")
		return g.persist(makeSelect)
	}
	return g.subquery(makeSelect)
}

func (g *generator) subquery(makeSelect step) relation {
	g.note("subquery")
	s := makeSelect(false)
	s.from = "(" + s.sql + ")"
	return s.relation
}

// items names the results K0, K1, ... and V0, V1, ... A value that is a key of the result, or that could be taken for one, is marked as a copy.
func items(keys, values, keyLike []expression) (result relation, list expression) {
	var all []expression
	add := func(columns *[]column, prefix string, e expression) {
		name := fmt.Sprint(prefix, len(*columns))
		*columns = append(*columns, column{name, e.of})
		all = append(all, expression{sql: e.sql + " AS " + name, reference: e.reference + " AS " + name})
	}
	for _, key := range keys {
		add(&result.keys, "K", key)
	}
	for _, value := range values {
		if slices.ContainsFunc(slices.Concat(keys, keyLike), func(key expression) bool { return key.sql == value.sql }) {
			value.sql = "AS_VALUE(" + value.sql + ")"
		}
		add(&result.values, "V", value)
	}
	return result, expression{sql: join(all, ", ", expression.inSluice), reference: join(all, ", ", expression.inReference)}
}
