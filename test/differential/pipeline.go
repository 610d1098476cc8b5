package main

import (
	"fmt"
	"slices"
	"strings"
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
	// stored says that it has a topic, so its ROWTIME can be read.
	stored bool
	// ordered says that it is the source of that timing.
	ordered bool
	// delayed says that some of its events have been held back.
	delayed bool
	// nullableKeys says that it keeps, even when stored, the rows that have NULL in their key.
	nullableKeys bool
	// untimed says that its events' times depend on the order of arrival, so no query can read it.
	untimed bool
	// windows is set for a windowed table. The reference has its bounds in _start and _end.
	windows *windowing
	// hadWindows takes its place in a pull query, where the windows matter only to a join of two such tables.
	hadWindows bool
	// final says that each window is written once.
	final bool
}

func (r relation) columns() []column        { return slices.Concat(r.keys, r.values) }
func (r relation) scope(alias string) scope { return scopeOf(alias, r.keys, r.values) }

func (r relation) kind() string {
	if r.table {
		return "table"
	}
	return "stream"
}

// as names the relation in a FROM clause.
func (r relation) as(alias string) expression {
	return expression{sql: r.from + " " + alias, reference: r.reference + " " + alias}
}

// selection is a SELECT and its result.
type selection struct {
	relation
	sql string
	// inserts are further SELECTs that write the same stream.
	inserts []string
}

// query is a CREATE ... AS SELECT, with the INSERT INTO queries that share its sink. Or it is a pull query, whose from is only a label.
type query struct {
	selection
	partitions int
	kinds      []string
	pull       bool
	// parameters are the values of a pull query's question marks.
	parameters []any
	// views are the statements that create the views that it reads.
	views string
	// grace is its GRACE_PERIOD property, if it has one.
	grace string
	// holds says that its last results wait for a later record or an idle timeout.
	holds bool
	// needsKeys says that it rightly leaves out rows whose key is NULL.
	needsKeys bool
	// everyUpdate keeps a table from merging its updates.
	everyUpdate bool
}

func (q *query) writers() int { return 1 + len(q.inserts) }

func (q *query) create(verb, properties string) string {
	statement := fmt.Sprintf("%s %s %s WITH (KEY_FORMAT = 'JSON', PARTITIONS = %d%s) AS %s;", verb, strings.ToUpper(q.kind()), q.from, q.partitions, q.grace+properties, q.sql)
	if q.everyUpdate {
		return "SET 'cache.max.bytes.buffering' = '0'; " + statement + " UNSET 'cache.max.bytes.buffering';"
	}
	return statement
}

func (q *query) statements() string {
	if q.pull {
		return q.views
	}
	return q.views + q.create("CREATE", "") + join(q.inserts, "", func(sql string) string { return "\nINSERT INTO " + q.from + " " + sql + ";" })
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
	// pulls has the pull query that ends it, if one does.
	pulls []*query
	// reference computes each relation in the reference's SQL.
	reference []string
	faults    []string
}

// starts names the values of pipeline.start.
var starts = map[int]string{0: "live", epochs / 2: "backlog, then live", epochs + 1: "backlog"}

func (p *pipeline) all() []*query { return slices.Concat(p.queries, p.pulls) }

func (p *pipeline) size() (queries int) {
	for _, q := range p.all() {
		queries += q.writers()
	}
	return queries
}

func (p *pipeline) fail(format string, args ...any) {
	p.faults = append(p.faults, fmt.Sprintf(format, args...))
}
