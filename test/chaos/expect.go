package main

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

const windowMillis, joinMillis, amountBands, places = 2000, 1000, 16, 3

// history is the input in the order of its writing. Its methods work out what the queries must give.
type history []event

// event returns the one with a serial, or else an empty one.
func (h history) event(serial int64) event {
	if serial < 1 || serial > int64(len(h)) {
		return event{}
	}
	return h[serial-1]
}

// orders gives each with the revision that its customer had then.
func (h history) orders() iter.Seq[event] {
	return func(yield func(event) bool) {
		revisions := map[int32]int64{}
		for _, e := range h {
			switch e.topic {
			case customersTopic:
				revisions[e.key] = e.Revision
			case ordersTopic:
				if e.Revision = revisions[e.Customer]; !yield(e) {
					return
				}
			}
		}
	}
}

// latest has a topic's last record for each key, unless that is a delete.
func (h history) latest(topic string) map[int32]event {
	latest := map[int32]event{}
	for _, e := range h {
		if e.topic == topic {
			if latest[e.key] = e; e.deleted {
				delete(latest, e.key)
			}
		}
	}
	return latest
}

// table has each key's last row.
type table map[rowKey]values

func (t table) tally(key rowKey, v values) {
	sums := t[key]
	t[key] = values{sums.N + 1, sums.Serial + v.Serial, sums.Amount + v.Amount, sums.Revision + v.Revision}
}

func (e event) window() int64 { return e.time - e.time%windowMillis }

func (h history) owned() table {
	t, customers := table{}, h.latest(customersTopic)
	for id, e := range h.latest(accountsTopic) {
		t[rowKey{id: id}] = values{Serial: e.Serial, Amount: e.Amount, Revision: customers[e.Customer].Revision}
	}
	return t
}

func (h history) holdings() table {
	t := table{}
	for _, e := range h.latest(accountsTopic) {
		t.tally(rowKey{id: e.Customer}, values{Serial: e.Serial, Amount: e.Amount})
	}
	return t
}

func (h history) spend() table {
	t := table{}
	for e := range h.orders() {
		t.tally(rowKey{e.Customer, e.window()}, values{Serial: e.Serial, Amount: e.Amount})
	}
	return t
}

func (h history) bands() table {
	t := table{}
	for e := range h.orders() {
		t.tally(rowKey{int32(e.Amount % amountBands), e.window()}, values{Serial: e.Serial, Revision: e.Revision})
	}
	return t
}

func (h history) largest() table {
	t, taken := table{}, map[int32]int64{}
	for _, e := range slices.SortedFunc(maps.Values(h.latest(accountsTopic)), func(a, b event) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.Serial, b.Serial))
	}) {
		if taken[e.Customer]++; taken[e.Customer] <= places {
			t[rowKey{e.Customer, taken[e.Customer]}] = values{Serial: e.Serial, Amount: e.Amount}
		}
	}
	return t
}

// second is an order's customer and that customer's second. Each customer's begin at another moment, so that results keep coming.
func (e event) second() rowKey { return rowKey{e.Customer, (e.time + int64(e.Customer)*100) / 1000} }
