package main

// change is a rebuild that gave a query its addition or took it away. It has the load's record times at its statement and after its switch.
type change struct{ began, ended int64 }

// changes has those of each sink, in order. The first adds.
type changes map[string][]change

// addedAt says whether the order of a record time must come out with the addition, unless a switch was near enough to leave that open.
func addedAt(changes []change, recordTime int64) (added, sure bool) {
	for _, c := range changes {
		if recordTime <= c.ended {
			// A join of streams holds an order back, and a record time is given before its records are written.
			return added, recordTime < c.began-2*joinMillis
		}
		added = !added
	}
	return added, true
}

// checkAddition wants the added column to be right wherever it is. It must be in just those records
// of a stream that belong to a version with it, and in all of a table's last rows or in none.
func (v *verdict) checkAddition(q query, input history, changes []change, rows []row) {
	want, last := q.addition.want(input), map[rowKey]int{}
	for i, r := range rows {
		last[r.key] = i
	}
	for i, r := range rows {
		added, sure := len(changes)%2 == 1, last[r.key] == i
		if q.kind == "STREAM" {
			added, sure = addedAt(changes, input.event(r.Serial).time)
		}
		switch {
		case r.deleted:
		case r.extra != 0 && r.extra != want(r):
			v.add(&v.Wrong, 1, "%s: %+v should have the extra %d", q.sink, r, want(r))
		case sure && added != (r.extra != 0):
			v.add(&v.Wrong, 1, "%s: %+v is of the wrong version", q.sink, r)
		}
	}
}

func serialPlusAmount(history) func(row) int64 {
	return func(r row) int64 { return r.Serial + r.Amount }
}

func (h history) customerOfOrder() func(row) int64 {
	return func(r row) int64 { return int64(h.event(r.Serial).Customer) }
}

// accountOfOrder gives the serial that the account with the id of an order's customer had then, or -1.
func (h history) accountOfOrder() func(row) int64 {
	accounts, ofOrder := map[int32]event{}, map[int64]int64{}
	for _, e := range h {
		switch e.topic {
		case accountsTopic:
			accounts[e.key] = e
		case ordersTopic:
			account, exists := accounts[e.Customer]
			if ofOrder[e.Serial] = account.Serial; !exists || account.deleted {
				ofOrder[e.Serial] = -1
			}
		}
	}
	return func(r row) int64 { return ofOrder[r.Serial] }
}
