package main

import (
	"fmt"
	"strings"
)

// The topics, each of which gets a prefix.
const (
	customersTopic, accountsTopic = "customers", "accounts"
	ordersTopic, paymentsTopic    = "orders", "payments"

	joinSink, foreignKeySink, streamJoinSink = "enriched", "owned", "paid"
	windowSink, tableSink, chainSink         = "spend", "holdings", "bands"
	topSink, firstSink                       = "largest", "firsts"
)

var inputTopics = []string{customersTopic, accountsTopic, ordersTopic, paymentsTopic}

const sources = `
SET 'auto.offset.reset' = 'earliest';
CREATE TABLE customers (id INT PRIMARY KEY, revision BIGINT) WITH (KAFKA_TOPIC = '@customers', VALUE_FORMAT = 'JSON');
CREATE TABLE accounts (id INT PRIMARY KEY, serial BIGINT, customer INT, amount BIGINT, note STRING) WITH (KAFKA_TOPIC = '@accounts', VALUE_FORMAT = 'JSON');
CREATE STREAM orders (id INT KEY, serial BIGINT, customer INT, amount BIGINT) WITH (KAFKA_TOPIC = '@orders', VALUE_FORMAT = 'JSON');
CREATE STREAM payments (id INT KEY, revision BIGINT) WITH (KAFKA_TOPIC = '@payments', VALUE_FORMAT = 'JSON');`

// query is one that runs under the faults. Its key is an INT, perhaps with a window or a place, and its other columns are
// among those of values. Each partition of its sink must get a result every few ticks.
type query struct {
	kind, sink string
	// with has more properties, each after a comma.
	with, sql string
	// check adds to a verdict what is amiss in the sink's rows, which are in order within each partition.
	check func(v *verdict, sink string, input history, rows []row)
	// addition may be nil.
	addition *addition
}

// addition is what a query gains in a rebuild: the column EXTRA, which is never 0, and perhaps a table to take it from.
type addition struct {
	column, join string
	// want returns what works out the column for a row.
	want func(history) func(row) int64
}

var anotherSum = &addition{"SUM(serial + amount)", "", serialPlusAmount}

// Windows have no grace, as no record is late in its own partition.
var queries = []query{
	{
		kind: "STREAM", sink: joinSink, check: checkJoin,
		sql:      `SELECT o.customer AS customer, o.serial AS serial, o.amount AS amount, c.revision FROM orders o JOIN customers c ON o.customer = c.id`,
		addition: &addition{"COALESCE(a.serial, -1)", "LEFT JOIN accounts a ON o.customer = a.id", history.accountOfOrder},
	}, {
		kind: "TABLE", sink: foreignKeySink, check: checkForeignKeyJoin,
		sql: `SELECT a.id, a.serial, a.amount, a.note, c.revision FROM accounts a JOIN customers c ON a.customer = c.id`,
	}, {
		kind: "STREAM", sink: streamJoinSink, check: checkStreamJoin,
		sql: `SELECT o.id AS id, o.serial, o.amount, p.revision AS revision
			FROM orders o LEFT JOIN payments p WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON o.id = p.id`,
		addition: &addition{"c.id", "JOIN customers c ON o.customer = c.id PARTITION BY o.id", history.customerOfOrder},
	}, {
		kind: "TABLE", sink: windowSink, check: checkWindows(history.spend), addition: anotherSum,
		sql: `SELECT customer, COUNT(*) AS n, SUM(serial) AS serial, SUM(amount) AS amount
			FROM orders WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY customer`,
	}, {
		kind: "TABLE", sink: tableSink, check: checkTable(history.holdings), addition: anotherSum,
		sql: `SELECT customer, COUNT(*) AS n, SUM(serial) AS serial, SUM(amount) AS amount FROM accounts GROUP BY customer`,
	}, {
		kind: "TABLE", sink: chainSink, check: checkWindows(history.bands),
		sql: `SELECT CAST(amount % 16 AS INT) AS band, COUNT(*) AS n, SUM(serial) AS serial, SUM(revision) AS revision
			FROM enriched WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY CAST(amount % 16 AS INT)`,
	}, {
		kind: "TABLE", sink: topSink, with: ", KEY_FORMAT = 'JSON'", check: checkTable(history.largest),
		sql: `SELECT customer AS id, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY amount DESC, serial) AS place, serial, amount
			FROM accounts QUALIFY place <= 3`,
	}, {
		kind: "STREAM", sink: firstSink, with: ", TTL = '10 SECONDS'", check: checkFirstOrders,
		sql: `SELECT id, serial, amount
			FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY customer, (ROWTIME + customer * 100) / 1000 ORDER BY ROWTIME) = 1`,
	},
}

func sinkTopics() (sinks []string) {
	for _, q := range queries {
		sinks = append(sinks, q.sink)
	}
	return sinks
}

// statements returns the SQL for the topics with a prefix.
func statements(prefix string) string {
	script := strings.ReplaceAll(sources, "@", prefix)
	for _, q := range queries {
		script += "\n" + q.statement(prefix, false)
	}
	return script
}

// statement defines the query, with or without its addition.
func (q query) statement(prefix string, added bool) string {
	sql := q.sql
	if added {
		sql = strings.Replace(sql, "FROM", ", "+q.addition.column+" AS extra FROM", 1) + " " + q.addition.join
	}
	return fmt.Sprintf("CREATE OR REPLACE %s %s WITH (KAFKA_TOPIC = '%s', ON_CHANGE = 'rebuild'%s) AS %s;", q.kind, q.sink, prefix+q.sink, q.with, sql)
}
