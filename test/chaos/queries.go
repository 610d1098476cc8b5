package main

import "strings"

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
}

// Windows have no grace, as no record is late in its own partition.
var queries = []query{
	{"STREAM", joinSink, "", `SELECT o.customer, o.serial, o.amount, c.revision FROM orders o JOIN customers c ON o.customer = c.id`, checkJoin},
	{"TABLE", foreignKeySink, "", `SELECT a.id, a.serial, a.amount, a.note, c.revision FROM accounts a JOIN customers c ON a.customer = c.id`, checkForeignKeyJoin},
	{"STREAM", streamJoinSink, "", `SELECT o.id AS id, o.serial, o.amount, p.revision
		FROM orders o LEFT JOIN payments p WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON o.id = p.id`, checkStreamJoin},
	{"TABLE", windowSink, "", `SELECT customer, COUNT(*) AS n, SUM(serial) AS serial, SUM(amount) AS amount
		FROM orders WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY customer`, checkWindows(history.spend)},
	{"TABLE", tableSink, "", `SELECT customer, COUNT(*) AS n, SUM(serial) AS serial, SUM(amount) AS amount FROM accounts GROUP BY customer`, checkTable(history.holdings)},
	{"TABLE", chainSink, "", `SELECT CAST(amount % 16 AS INT) AS band, COUNT(*) AS n, SUM(serial) AS serial, SUM(revision) AS revision
		FROM enriched WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY CAST(amount % 16 AS INT)`, checkWindows(history.bands)},
	{"TABLE", topSink, ", KEY_FORMAT = 'JSON'", `SELECT customer AS id, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY amount DESC, serial) AS place, serial, amount
		FROM accounts QUALIFY place <= 3`, checkTable(history.largest)},
	{"STREAM", firstSink, ", TTL = '10 SECONDS'", `SELECT id, serial, amount
		FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY customer, (ROWTIME + customer * 100) / 1000 ORDER BY ROWTIME) = 1`, checkFirstOrders},
}

func sinkTopics() (sinks []string) {
	for _, q := range queries {
		sinks = append(sinks, q.sink)
	}
	return sinks
}

// statements returns the SQL for the topics with a prefix.
func statements(prefix string) string {
	script := sources
	for _, q := range queries {
		script += "\nCREATE " + q.kind + " " + q.sink + " WITH (KAFKA_TOPIC = '@" + q.sink + "'" + q.with + ") AS " + q.sql + ";"
	}
	return strings.ReplaceAll(script, "@", prefix)
}
