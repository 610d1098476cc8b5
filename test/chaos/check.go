package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/test/testbed"
)

const maxExamples = 20

// verdict counts the results that are not there exactly once.
type verdict struct {
	Lost       int64 `json:"lost"`
	Duplicated int64 `json:"duplicated"`
	Wrong      int64 `json:"wrong"`
	examples   []string
}

func (v *verdict) add(count *int64, n int64, format string, args ...any) {
	if *count += n; len(v.examples) < maxExamples {
		v.examples = append(v.examples, fmt.Sprintf(format, args...))
	}
}

func (v verdict) err() error {
	return testbed.Unless(len(v.examples) == 0, "%d lost, %d duplicated, %d wrong, such as:\n  %s", v.Lost, v.Duplicated, v.Wrong, strings.Join(v.examples, "\n  "))
}

// check compares the sinks, each in the order of its partitions, with what the input must give.
func check(input history, changes changes, rows map[string][]row) verdict {
	var v verdict
	for _, q := range queries {
		for _, r := range rows[q.sink] {
			if r.unreadable {
				v.add(&v.Wrong, 1, "%s: partition %d offset %d is unreadable", q.sink, r.partition, r.offset)
			}
		}
		q.check(&v, q.sink, input, rows[q.sink])
		if q.addition != nil {
			v.checkAddition(q, input, changes[q.sink], rows[q.sink])
		}
	}
	return v
}

// checkStream wants each of the wanted rows, which are by serial, once. Those that are optional may be missing.
func (v *verdict) checkStream(sink string, wanted map[int64]row, optional map[int64]bool, rows []row) {
	seen := make(map[int64]bool, len(rows))
	for _, r := range rows {
		switch want := wanted[r.Serial]; {
		case seen[r.Serial]:
			v.add(&v.Duplicated, 1, "%s: %+v has come before", sink, r)
		case r.key != want.key || r.values != want.values || r.deleted:
			v.add(&v.Wrong, 1, "%s: %+v should be %+v", sink, r, want.values)
		}
		seen[r.Serial] = true
	}
	for serial := range wanted {
		if !seen[serial] && !optional[serial] {
			v.add(&v.Lost, 1, "%s: order %d is missing", sink, serial)
		}
	}
}

func checkJoin(v *verdict, sink string, input history, rows []row) {
	wanted := map[int64]row{}
	for e := range input.orders() {
		wanted[e.Serial] = row{key: rowKey{id: e.Customer}, values: values{Serial: e.Serial, Amount: e.Amount, Revision: e.Revision}}
	}
	v.checkStream(sink, wanted, nil, rows)
}

// checkStreamJoin wants each order with its payment or with none. The last unpaid ones may still wait for one.
func checkStreamJoin(v *verdict, sink string, input history, rows []row) {
	wanted, waiting, payments := map[int64]row{}, map[int64]bool{}, input.latest(paymentsTopic)
	for e := range input.orders() {
		payment, paid := payments[e.key]
		wanted[e.Serial] = row{key: rowKey{id: e.key}, values: values{Serial: e.Serial, Amount: e.Amount, Revision: payment.Revision}}
		waiting[e.Serial] = !paid && input[len(input)-1].time-e.time < 2*joinMillis
	}
	v.checkStream(sink, wanted, waiting, rows)
}

// checkFirstOrders wants one order for each customer and second: any of those with the earliest time.
func checkFirstOrders(v *verdict, sink string, input history, rows []row) {
	earliest, seen := map[rowKey]int64{}, map[rowKey]bool{}
	for e := range input.orders() {
		earliest[e.second()] = cmp.Or(earliest[e.second()], e.time)
	}
	for _, r := range rows {
		e := input.event(r.Serial)
		switch {
		case seen[e.second()]:
			v.add(&v.Duplicated, 1, "%s: %+v is a second order of %+v", sink, r, e.second())
		case e.topic != ordersTopic || e.time != earliest[e.second()] || r.key.id != e.key || r.Amount != e.Amount:
			v.add(&v.Wrong, 1, "%s: %+v is no first order", sink, r)
		}
		seen[e.second()] = true
	}
	for second := range earliest {
		if !seen[second] {
			v.add(&v.Lost, 1, "%s: %+v has no order", sink, second)
		}
	}
}

// checkForeignKeyJoin wants each update to join a version of the account with one of its
// customer, and to be newer than the update before it. Versions in between may be left out.
func checkForeignKeyJoin(v *verdict, sink string, input history, rows []row) {
	newest := table{}
	for _, r := range rows {
		if r.deleted {
			continue
		}
		switch account, customer, last := input.event(r.Serial), input.event(r.Revision), newest[r.key]; {
		case account.topic != accountsTopic || account.deleted || account.key != r.key.id || account.Amount != r.Amount ||
			(account.Note != "") != r.bulky || customer.topic != customersTopic || customer.key != account.Customer:
			v.add(&v.Wrong, 1, "%s: %+v is no account with its customer", sink, r)
		case r.Serial < last.Serial || r.Serial == last.Serial && r.Revision <= last.Revision:
			v.add(&v.Duplicated, 1, "%s: %+v comes after %+v", sink, r, last)
		default:
			newest[r.key] = r.values
		}
	}
	wanted, got := input.owned(), lastValues(rows)
	for key := range union(wanted, got) {
		if want := wanted[key]; got[key] != want {
			v.add(&v.Lost, 1, "%s: %+v ends as %+v, not %+v", sink, key, got[key], want)
		}
	}
}

// checkWindows also wants each update of a window to count more orders than the one before it, or as many if a rebuild has changed its columns.
func checkWindows(expect func(history) table) func(*verdict, string, history, []row) {
	return func(v *verdict, sink string, input history, rows []row) {
		newest := map[rowKey]row{}
		for _, r := range rows {
			if last := newest[r.key]; r.N < last.N || r.N == last.N && r.extra == last.extra {
				v.add(&v.Duplicated, 1, "%s: %+v comes after %+v", sink, r, last)
			} else {
				newest[r.key] = r
			}
		}
		checkTable(expect)(v, sink, input, rows)
	}
}

// checkTable looks only at each key's last row.
func checkTable(expect func(history) table) func(*verdict, string, history, []row) {
	return func(v *verdict, sink string, input history, rows []row) {
		v.checkTotals(sink, expect(input), lastValues(rows))
	}
}

// checkTotals finds any record that was applied twice or not at all, as it stays in the sums for good.
func (v *verdict) checkTotals(name string, wanted, got table) {
	for key := range union(wanted, got) {
		const format = "%s: %+v ends as %+v, not %+v"
		switch want, have := wanted[key], got[key]; {
		case have.N < want.N:
			v.add(&v.Lost, want.N-have.N, format, name, key, have, want)
		case have.N > want.N:
			v.add(&v.Duplicated, have.N-want.N, format, name, key, have, want)
		case have != want:
			v.add(&v.Wrong, 1, format, name, key, have, want)
		}
	}
}

// lastValues gives zero values for a deleted key, as a group with no rows has.
func lastValues(rows []row) table {
	last := table{}
	for _, r := range rows {
		last[r.key] = r.values
	}
	return last
}

func union(a, b table) map[rowKey]bool {
	keys := map[rowKey]bool{}
	for _, m := range []table{a, b} {
		for key := range m {
			keys[key] = true
		}
	}
	return keys
}
