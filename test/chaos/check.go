package main

import (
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

// expectation is what the queries must give, worked out from the input alone.
type expectation struct {
	history []event
	// joined has each order's row, by its serial. The others have each key's last row.
	joined                 map[int64]row
	owned, spend, holdings map[rowKey]values
}

func expect(history []event) expectation {
	x := expectation{history, map[int64]row{}, map[rowKey]values{}, map[rowKey]values{}, map[rowKey]values{}}
	revisions, open := map[int32]int64{}, map[int32]event{}
	for _, e := range history {
		switch {
		case e.topic == customersTopic:
			revisions[e.key] = e.Revision
		case e.topic == ordersTopic:
			x.joined[e.Serial] = row{key: rowKey{id: e.Customer}, values: values{Serial: e.Serial, Amount: e.Amount, Revision: revisions[e.Customer]}}
			tally(x.spend, rowKey{e.Customer, e.time - e.time%windowMillis}, e)
		case e.deleted:
			delete(open, e.key)
		default:
			open[e.key] = e
		}
	}
	for id, e := range open {
		x.owned[rowKey{id: id}] = values{Serial: e.Serial, Amount: e.Amount, Revision: revisions[e.Customer]}
		tally(x.holdings, rowKey{id: e.Customer}, e)
	}
	return x
}

func tally(groups map[rowKey]values, key rowKey, e event) {
	sums := groups[key]
	groups[key] = values{N: sums.N + 1, Serial: sums.Serial + e.Serial, Amount: sums.Amount + e.Amount}
}

// event returns the one with a serial, or else an empty one.
func (x expectation) event(serial int64) event {
	if serial < 1 || serial > int64(len(x.history)) {
		return event{}
	}
	return x.history[serial-1]
}

// check compares the sinks, each in the order of its partitions, with what the input must give.
func check(history []event, rows map[string][]row) verdict {
	var v verdict
	for _, sink := range sinkTopics {
		for _, r := range rows[sink] {
			if r.unreadable {
				v.add(&v.Wrong, 1, "%s: partition %d offset %d is unreadable", sink, r.partition, r.offset)
			}
		}
	}
	x := expect(history)
	v.checkJoin(x, rows[joinSink])
	v.checkForeignKeyJoin(x, rows[foreignKeySink])
	v.checkWindows(x, rows[windowSink])
	v.checkTotals(tableSink, x.holdings, lastValues(rows[tableSink]))
	return v
}

func (v *verdict) checkJoin(x expectation, rows []row) {
	seen := make(map[int64]bool, len(rows))
	for _, r := range rows {
		switch want := x.joined[r.Serial]; {
		case seen[r.Serial]:
			v.add(&v.Duplicated, 1, "%s: %+v has come before", joinSink, r)
		case r.key != want.key || r.values != want.values || r.deleted:
			v.add(&v.Wrong, 1, "%s: %+v should be %+v", joinSink, r, want.values)
		}
		seen[r.Serial] = true
	}
	for serial := range x.joined {
		if !seen[serial] {
			v.add(&v.Lost, 1, "%s: order %d is missing", joinSink, serial)
		}
	}
}

// checkForeignKeyJoin wants each update to join a version of the account with one of its
// customer, and to be newer than the update before it. Versions in between may be left out.
func (v *verdict) checkForeignKeyJoin(x expectation, rows []row) {
	newest := map[rowKey]values{}
	for _, r := range rows {
		if r.deleted {
			continue
		}
		switch account, customer, last := x.event(r.Serial), x.event(r.Revision), newest[r.key]; {
		case account.topic != accountsTopic || account.deleted || account.key != r.key.id || account.Amount != r.Amount ||
			(account.Note != "") != r.bulky || customer.topic != customersTopic || customer.key != account.Customer:
			v.add(&v.Wrong, 1, "%s: %+v is no account with its customer", foreignKeySink, r)
		case r.Serial < last.Serial || r.Serial == last.Serial && r.Revision <= last.Revision:
			v.add(&v.Duplicated, 1, "%s: %+v comes after %+v", foreignKeySink, r, last)
		default:
			newest[r.key] = r.values
		}
	}
	got := lastValues(rows)
	for key := range union(x.owned, got) {
		if want := x.owned[key]; got[key] != want {
			v.add(&v.Lost, 1, "%s: %+v ends as %+v, not %+v", foreignKeySink, key, got[key], want)
		}
	}
}

// checkWindows also wants each update of a window to count more orders than the one before it.
func (v *verdict) checkWindows(x expectation, rows []row) {
	counts := map[rowKey]int64{}
	for _, r := range rows {
		if r.N <= counts[r.key] {
			v.add(&v.Duplicated, 1, "%s: %+v comes after a count of %d", windowSink, r, counts[r.key])
		}
		counts[r.key] = max(counts[r.key], r.N)
	}
	v.checkTotals(windowSink, x.spend, lastValues(rows))
}

// checkTotals finds any record that was applied twice or not at all, as it stays in the sums for good.
func (v *verdict) checkTotals(name string, wanted, got map[rowKey]values) {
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
func lastValues(rows []row) map[rowKey]values {
	last := map[rowKey]values{}
	for _, r := range rows {
		last[r.key] = r.values
	}
	return last
}

func union(a, b map[rowKey]values) map[rowKey]bool {
	keys := map[rowKey]bool{}
	for _, m := range []map[rowKey]values{a, b} {
		for key := range m {
			keys[key] = true
		}
	}
	return keys
}
