package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// event is a row of the streams A and B, or of the tables L, R and P, where it may delete its id.
type event struct {
	time, id, k, v int64
	deleted        bool
}

// history is all that has been written, in order of time.
type history struct {
	a, b, l, r, p []event
	// closed says that events at closingTime have ended all earlier windows.
	closed bool
}

// model computes a query's value columns, in the order of their names, from the whole history.
type model struct {
	name, sql string
	rows      func(h *history) []string
}

const grace = "GRACE PERIOD 1 HOUR"

var models = append([]model{
	{"grouped", "TABLE AS SELECT k, AS_VALUE(k) a, COUNT(*) b, SUM(v) c, MAX(v) d FROM a GROUP BY k", func(h *history) (rows []string) {
		for k, values := range valuesByK(h.a) {
			rows = append(rows, row(k, len(values), sum(values), slices.Max(values)))
		}
		return rows
	}},
	{"having", "TABLE AS SELECT k, AS_VALUE(k) a, COUNT_DISTINCT(v) b FROM a GROUP BY k HAVING SUM(v) % 2 = 0", func(h *history) (rows []string) {
		for k, values := range valuesByK(h.a) {
			if sum(values)%2 == 0 {
				rows = append(rows, row(k, len(slices.Compact(slices.Sorted(slices.Values(values))))))
			}
		}
		return rows
	}},
	{"latest", "TABLE AS SELECT id, AS_VALUE(id) a, LATEST_BY_OFFSET(v) b FROM a GROUP BY id", func(h *history) (rows []string) {
		for _, e := range table(h.a) {
			rows = append(rows, row(e.id, e.v))
		}
		return rows
	}},
	{"tumbling", windowed("TUMBLING (SIZE 1 SECOND", ""), func(h *history) []string { return windows(h.a, 1000, 1000) }},
	{"hopping", windowed("HOPPING (SIZE 1500 MILLISECONDS, ADVANCE BY 400 MILLISECONDS", ""), func(h *history) []string { return windows(h.a, 1500, 400) }},
	{"final", windowed("HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND", "EMIT FINAL"), func(h *history) []string {
		if !h.closed {
			return nil
		}
		return windows(beforeClosing(h.a), 2000, 1000)
	}},
	{"sessions", windowed("SESSION (150 MILLISECONDS", ""), func(h *history) []string { return sessions(h.a, 150) }},
	{"table_grouped", "TABLE AS SELECT k, AS_VALUE(k) a, COUNT(*) b, SUM(v) c FROM l GROUP BY k HAVING COUNT(*) > 0", func(h *history) (rows []string) {
		for k, values := range valuesByK(slices.Collect(maps.Values(table(h.l)))) {
			rows = append(rows, row(k, len(values), sum(values)))
		}
		return rows
	}},
	{"table_filtered", "TABLE AS SELECT id, AS_VALUE(id) a, v b FROM l WHERE v > 400", func(h *history) (rows []string) {
		for _, e := range table(h.l) {
			if e.v > 400 {
				rows = append(rows, row(e.id, e.v))
			}
		}
		return rows
	}},
	{"tables_inner", "TABLE AS SELECT l.id, l.v a, r.v b FROM l JOIN r ON l.id = r.id", func(h *history) []string { return joinTables(h, sameID, false, false) }},
	{"tables_full", "TABLE AS SELECT ROWKEY, l.v a, r.v b FROM l FULL JOIN r ON l.id = r.id", func(h *history) []string { return joinTables(h, sameID, true, true) }},
	{"foreign_inner", "TABLE AS SELECT l.id, l.v a, r.v b FROM l JOIN r ON l.k = r.id", func(h *history) []string { return joinTables(h, refers, false, false) }},
	{"foreign_left", "TABLE AS SELECT l.id, l.v a, r.v b FROM l LEFT JOIN r ON l.k = r.id", func(h *history) []string { return joinTables(h, refers, true, false) }},
	{"streams_inner", "STREAM AS SELECT a.k, a.v a, b.v b FROM a JOIN b WITHIN 80 MILLISECONDS " + grace + " ON a.k = b.k", func(h *history) []string {
		return join(h.a, h.b, near, false, false)
	}},
	{"streams_full", "STREAM AS SELECT ROWKEY, a.v a, b.v b FROM a FULL JOIN b WITHIN 80 MILLISECONDS " + grace + " ON a.k = b.k", func(h *history) []string {
		// Each closing event has a match, so none of them waits to be padded.
		return join(h.a, h.b, near, h.closed, h.closed)
	}},
	{"enriched", "STREAM AS SELECT a.k, a.v a, p.v b FROM a LEFT JOIN p ON a.k = p.id", func(h *history) (rows []string) {
		for _, e := range h.a {
			earlier := slices.DeleteFunc(slices.Clone(h.p), func(p event) bool { return p.time > e.time })
			rows = append(rows, join([]event{e}, slices.Collect(maps.Values(table(earlier))), refers, true, false)...)
		}
		return rows
	}},
}, extensions...)

func windowed(window, emit string) string {
	return fmt.Sprintf("TABLE AS SELECT k, AS_VALUE(k) a, WINDOWSTART b, WINDOWEND c, SUM(v) d FROM a WINDOW %s, %s) GROUP BY k %s", window, grace, emit)
}

func row(values ...any) string { return strings.TrimSpace(fmt.Sprintln(values...)) }

func sum(values []int64) (total int64) {
	for _, v := range values {
		total += v
	}
	return total
}

func valuesByK(events []event) map[int64][]int64 {
	groups := map[int64][]int64{}
	for _, e := range events {
		groups[e.k] = append(groups[e.k], e.v)
	}
	return groups
}

func table(events []event) map[int64]event {
	rows := map[int64]event{}
	for _, e := range events {
		if rows[e.id] = e; e.deleted {
			delete(rows, e.id)
		}
	}
	return rows
}

func beforeClosing(events []event) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.time >= closingTime })
}

func windows(events []event, size, advance int64) (rows []string) {
	sums := map[[2]int64]int64{}
	for _, e := range events {
		for start := e.time / advance * advance; start >= 0 && start+size > e.time; start -= advance {
			sums[[2]int64{e.k, start}] += e.v
		}
	}
	for key, total := range sums {
		rows = append(rows, row(key[0], key[1], key[1]+size, total))
	}
	return rows
}

func sessions(events []event, gap int64) (rows []string) {
	type session struct{ k, start, end, total int64 }
	var all []*session
	last := map[int64]*session{}
	for _, e := range events {
		if s := last[e.k]; s == nil || e.time-s.end > gap {
			last[e.k] = &session{k: e.k, start: e.time}
			all = append(all, last[e.k])
		}
		last[e.k].end = e.time
		last[e.k].total += e.v
	}
	for _, s := range all {
		rows = append(rows, row(s.k, s.start, s.end, s.total))
	}
	return rows
}

func sameID(l, r event) bool { return l.id == r.id }

func refers(l, r event) bool { return l.k == r.id }

func near(l, r event) bool { return l.k == r.k && max(l.time-r.time, r.time-l.time) <= 80 }

func joinTables(h *history, on func(l, r event) bool, keepLeft, keepRight bool) []string {
	return join(slices.Collect(maps.Values(table(h.l))), slices.Collect(maps.Values(table(h.r))), on, keepLeft, keepRight)
}

func join(left, right []event, on func(l, r event) bool, keepLeft, keepRight bool) (rows []string) {
	for _, l := range left {
		for _, r := range right {
			if on(l, r) {
				rows = append(rows, row(l.v, r.v))
			}
		}
		if keepLeft && !slices.ContainsFunc(right, func(r event) bool { return on(l, r) }) {
			rows = append(rows, row(l.v, nil))
		}
	}
	for _, r := range right {
		if keepRight && !slices.ContainsFunc(left, func(l event) bool { return on(l, r) }) {
			rows = append(rows, row(nil, r.v))
		}
	}
	return rows
}
