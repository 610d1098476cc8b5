package upgrade

import (
	"maps"
	"slices"
)

const sources = `
CREATE TABLE regions (id INT PRIMARY KEY, amount BIGINT) WITH (KAFKA_TOPIC = 'regions', VALUE_FORMAT = 'JSON', PRELOAD = true, BROADCAST = true);
CREATE TABLE customers (id INT PRIMARY KEY, amount BIGINT) WITH (KAFKA_TOPIC = 'customers', VALUE_FORMAT = 'JSON');
CREATE TABLE accounts (id INT PRIMARY KEY, customer INT, amount BIGINT) WITH (KAFKA_TOPIC = 'accounts', VALUE_FORMAT = 'JSON');
CREATE TABLE limits (id INT PRIMARY KEY, amount BIGINT) WITH (KAFKA_TOPIC = 'limits', VALUE_FORMAT = 'JSON');
CREATE STREAM orders (id INT KEY, customer INT, visitor INT, shopper INT, amount BIGINT) WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON');
CREATE STREAM payments (id INT KEY, amount BIGINT) WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON');`

// The gap and the TTL are no multiples of a tick, so that no record falls on their edges.
const windowMillis, hopMillis, gapMillis, ttlMillis = 2000, 1000, 2025, 12025

// query is a statement with the rows that it must give, worked out from the input alone.
type query struct {
	sink string
	// appends says that every record of the sink counts, not just the last of each key.
	appends bool
	sql     string
	expect  func(in input, emit emitter)
}

// An emitter takes a row: its key, and then its values in order.
type emitter func(key int32, values ...any)

var queries = []query{
	{"ENRICHED", true, `CREATE STREAM enriched AS SELECT o.customer, o.id, c.amount FROM orders o JOIN customers c ON o.customer = c.id;`,
		func(in input, emit emitter) {
			current := map[int32]int64{}
			for _, e := range in {
				switch e.topic {
				case "customers":
					current[e.key] = e.Amount
				case "orders":
					emit(e.Customer, e.key, current[e.Customer])
				}
			}
		}},
	{"LOCATED", true, `CREATE STREAM located AS SELECT o.customer, o.id, r.amount FROM orders o JOIN regions r ON o.customer = r.id;`,
		func(in input, emit emitter) {
			regions := in.table("regions")
			for _, o := range in.stream("orders") {
				emit(o.Customer, o.key, regions[o.Customer].Amount)
			}
		}},
	{"PAID", true, `CREATE STREAM paid AS SELECT o.id, o.amount, p.amount FROM orders o LEFT JOIN payments p WITHIN 5 SECONDS GRACE PERIOD 0 SECONDS ON o.id = p.id;`,
		func(in input, emit emitter) {
			payments := in.table("payments")
			for _, o := range in.stream("orders") {
				emit(o.key, o.Amount, amountOf(payments, o.key))
			}
		}},
	{"CAPPED", false, `CREATE TABLE capped AS SELECT a.id, a.amount, l.amount FROM accounts a LEFT JOIN limits l ON a.id = l.id;`,
		func(in input, emit emitter) {
			limits := in.table("limits")
			for id, a := range in.table("accounts") {
				emit(id, a.Amount, amountOf(limits, id))
			}
		}},
	{"OWNED", false, `CREATE TABLE owned AS SELECT a.id, a.amount, c.amount FROM accounts a JOIN customers c ON a.customer = c.id;`,
		func(in input, emit emitter) {
			owners := in.table("customers")
			for id, a := range in.table("accounts") {
				emit(id, a.Amount, owners[a.Customer].Amount)
			}
		}},
	// Its WHERE is replaced once the upgrade is over, and comes back with the backup.
	{"SOME", false, `CREATE TABLE some AS SELECT id, amount FROM accounts WHERE amount % 3 = 0;`,
		func(in input, emit emitter) {
			for id, a := range in.table("accounts") {
				if a.Amount%3 == 0 {
					emit(id, a.Amount)
				}
			}
		}},
	{"HOLDINGS", false, `CREATE TABLE holdings AS SELECT customer, COUNT(*), SUM(amount), MIN(amount), MAX(amount) FROM accounts GROUP BY customer;`,
		func(in input, emit emitter) {
			for id, group := range groupBy(slices.Collect(maps.Values(in.table("accounts"))), customer) {
				emit(id, len(group), sum(group), slices.Min(amounts(group)), slices.Max(amounts(group)))
			}
		}},
	{"HOPS", false, `CREATE TABLE hops AS SELECT customer, WINDOWSTART AS since, COUNT(*), SUM(amount)
		FROM orders WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY customer;`,
		func(in input, emit emitter) { windows(in.stream("orders"), hopMillis, emit) }},
	{"CLOSED", true, `CREATE TABLE closed AS SELECT customer, WINDOWSTART AS since, COUNT(*), SUM(amount)
		FROM orders WINDOW TUMBLING (SIZE 2 SECONDS) GROUP BY customer EMIT FINAL;`,
		func(in input, emit emitter) {
			windows(slices.DeleteFunc(in.stream("orders"), func(o event) bool { return o.time == in.end() }), windowMillis, emit)
		}},
	{"VISITS", false, `CREATE TABLE visits AS SELECT visitor, WINDOWSTART AS since, WINDOWEND AS till, ARRAY_SORT(COLLECT_LIST(amount))
		FROM orders WINDOW SESSION (2025 MILLISECONDS) GROUP BY visitor;`,
		func(in input, emit emitter) {
			for id, group := range groupBy(in.stream("orders"), visitor) {
				for _, session := range splitAtGaps(group, gapMillis) {
					emit(id, session[0].time, session[len(session)-1].time, amounts(session))
				}
			}
		}},
	{"AUDIENCE", false, `CREATE TABLE audience AS SELECT customer, COUNT_DISTINCT(shopper), ARRAY_SORT(COLLECT_SET(visitor)), ARRAY_SORT(TOPK(amount, 3)),
		HISTOGRAM(CAST(visitor % 2 AS STRING))['1'] FROM orders GROUP BY customer;`,
		func(in input, emit emitter) {
			for id, group := range groupBy(in.stream("orders"), customer) {
				odd := groupBy(group, func(e event) int32 { return e.Visitor % 2 })[1]
				emit(id, len(groupBy(group, shopper)), slices.Sorted(maps.Keys(groupBy(group, visitor))), amounts(group)[len(group)-3:], len(odd))
			}
		}},
	{"RECENT", false, `CREATE TABLE recent WITH (TTL = '12025 MILLISECONDS') AS SELECT shopper, COUNT(*), SUM(amount) FROM orders GROUP BY shopper;`,
		func(in input, emit emitter) {
			for id, group := range groupBy(in.stream("orders"), shopper) {
				lives := splitAtGaps(group, ttlMillis)
				if last := lives[len(lives)-1]; in.end()-last[len(last)-1].time < ttlMillis {
					emit(id, len(last), sum(last))
				}
			}
		}},
}

// replacement gives the rows that none of those before it had.
var replacement = query{sink: "SOME", sql: `CREATE OR REPLACE TABLE some AS SELECT id, amount, amount % 3 AS rest FROM accounts WHERE amount % 3 = 1;`}

// newQuery is created once the upgrade is over. Its input does not change, so it can be checked at once.
var newQuery = query{"PARITY", false, `CREATE TABLE parity AS SELECT id % 2 AS odd, COUNT(*), SUM(amount) FROM regions GROUP BY id % 2;`,
	func(in input, emit emitter) {
		for odd, group := range groupBy(in.stream("regions"), func(e event) int32 { return e.key % 2 }) {
			emit(odd, len(group), sum(group))
		}
	}}

// input is the load's history.
type input []event

func (in input) end() int64 { return in[len(in)-1].time }

func (in input) stream(topic string) []event {
	return slices.DeleteFunc(slices.Clone(in), func(e event) bool { return e.topic != topic })
}

func (in input) table(topic string) map[int32]event {
	rows := map[int32]event{}
	for _, e := range in.stream(topic) {
		if rows[e.key] = e; e.deleted {
			delete(rows, e.key)
		}
	}
	return rows
}

func customer(e event) int32 { return e.Customer }
func visitor(e event) int32  { return e.Visitor }
func shopper(e event) int32  { return e.Shopper }

func groupBy(events []event, key func(event) int32) map[int32][]event {
	groups := map[int32][]event{}
	for _, e := range events {
		groups[key(e)] = append(groups[key(e)], e)
	}
	return groups
}

// amountOf is NULL for a row that is not there.
func amountOf(rows map[int32]event, key int32) any {
	if row, ok := rows[key]; ok {
		return row.Amount
	}
	return nil
}

// amounts are in ascending order.
func amounts(events []event) (sorted []int64) {
	for _, e := range events {
		sorted = append(sorted, e.Amount)
	}
	slices.Sort(sorted)
	return sorted
}

func sum(events []event) (total int64) {
	for _, e := range events {
		total += e.Amount
	}
	return total
}

// windows emits each customer's count and sum in windows that start every step.
func windows(orders []event, step int64, emit emitter) {
	for id, group := range groupBy(orders, customer) {
		byStart := map[int64][]event{}
		for _, o := range group {
			for start := o.time - o.time%step; start+windowMillis > o.time; start -= step {
				byStart[start] = append(byStart[start], o)
			}
		}
		for start, window := range byStart {
			emit(id, start, len(window), sum(window))
		}
	}
}

func splitAtGaps(events []event, gap int64) (runs [][]event) {
	for i, e := range events {
		if i == 0 || e.time-events[i-1].time > gap {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], e)
	}
	return runs
}
