package main

import (
	"fmt"
	"strings"
)

// zones change their clocks in either half of the year, by half an hour, or never.
var zones = []string{"America/New_York", "Europe/Oslo", "Australia/Lord_Howe", "Asia/Kolkata"}

// windowing is a kind of window with its lengths.
type windowing struct {
	kind string
	// clause is the WINDOW clause up to its retention.
	clause string
	// assign gives the reference's rows their _start and _end.
	assign func(rows, keys string) string
}

const (
	sessionWindow  = "session window"
	calendarWindow = "calendar window"
)

// keyBytes is the length of the window at the end of a key.
func (w *windowing) keyBytes() int {
	switch {
	case w == nil:
		return 0
	case w.kind == sessionWindow:
		return 16
	}
	return 8
}

func (g *generator) newWindowing() *windowing {
	switch choice := g.IntN(100); {
	case choice < 20:
		gap := pick(g.random, 500, 2000, 6000, 15_000)
		return &windowing{sessionWindow, fmt.Sprintf("SESSION (%d MILLISECONDS", gap), func(rows, keys string) string { return inSessions(rows, keys, gap) }}
	case choice < 45:
		unit, zone, size := pick(g.random, "DAY", "DAY", "WEEK", "MONTH", "QUARTER"), pick(g.random, zones...), pick(g.random, 1, 1, 2, 3)
		clause := fmt.Sprintf("TUMBLING (SIZE 1 %s, TIME ZONE '%s'", unit, zone)
		if size > 1 {
			clause = fmt.Sprintf("HOPPING (SIZE %d %sS, ADVANCE BY 1 %[2]s, TIME ZONE '%s'", size, unit, zone)
		}
		return &windowing{calendarWindow, clause, func(rows, _ string) string { return inCalendarWindows(rows, strings.ToLower(unit), zone, size) }}
	}
	return g.newTimeWindowing()
}

func (g *generator) newTimeWindowing() *windowing {
	size := pick(g.random, 3000, 7000, 10_000, 45_000)
	w, advance := &windowing{kind: "tumbling window", clause: fmt.Sprintf("TUMBLING (SIZE %d MILLISECONDS", size)}, size
	if g.chance(50) {
		advance = size / 10 * pick(g.random, 3, 5, 7)
		w.kind, w.clause = "hopping window", fmt.Sprintf("HOPPING (SIZE %d MILLISECONDS, ADVANCE BY %d MILLISECONDS", size, advance)
	}
	w.assign = func(rows, _ string) string { return inTimeWindows(rows, size, advance) }
	return w
}

func bounds(alias string) []expression {
	return []expression{{alias + ".WINDOWSTART", alias + "._start", bigint}, {alias + ".WINDOWEND", alias + "._end", bigint}}
}

// showBounds selects the bounds as values too, where the comparison sees them.
func (s *selecting) showBounds(bounds []expression) {
	s.values = append(s.values, bounds...)
	s.hidden = fmt.Sprintf(", %s AS _start, %s AS _end", bounds[0].reference, bounds[1].reference)
}

// selectWindows gives a windowed table.
func (g *generator) selectWindows(bool) selection {
	switch choice := g.IntN(100); {
	case g.steps == 0 || choice < 30 || g.query.pull:
		return g.groupWindows(g.newWindowing(), demand{}, g.chance(40))
	case choice < 45:
		g.note("filter and projection of windows")
		return g.projectTable(g.derive(g.selectWindows), demand{})
	case choice < 70:
		g.note("OVER in each window")
		return g.overTable(g.derive(g.selectWindows))
	case choice < 80:
		g.note("join of windows with a table")
		// A change to a table reaches only the windows that are kept, so the table has to be older than them.
		return g.joinAnyColumns(g.windowed(g.newTimeWindowing(), g.chance(30)), g.table(demand{timing: fixed, noNullKey: true}))
	}
	g.note("join of windows with windows")
	w := g.newWindowing()
	return g.joinAnyColumns(g.windowed(w, g.chance(30)), g.windowed(w, g.chance(30)))
}

// windowed is a windowed table to be joined.
func (g *generator) windowed(w *windowing, final bool) relation {
	return g.derive(func(bool) selection {
		return g.groupWindows(w, demand{keys: g.sourceKeyTypes(), noNullKey: true}, final)
	})
}

func (g *generator) groupWindows(w *windowing, d demand, final bool) selection {
	g.note(w.kind)
	// The retention lets pull queries see every window. So does the default grace, except with EMIT FINAL.
	in, limits := g.source(yearLong), ", RETENTION 1000 DAYS, GRACE PERIOD 40 DAYS"
	if w.kind != calendarWindow {
		if in, limits = g.stream(), ", RETENTION 1 DAY, "+g.grace(); !final && g.chance(25) {
			limits = ""
		}
	}
	by := g.groupBy(in, d, aggregates)
	window := []expression{{"WINDOWSTART", "_start", bigint}, {"WINDOWEND", "_end", bigint}}
	if by.calls = append(by.calls, window...); !final {
		g.rank(by, d, window...)
	}
	by.window = " WINDOW " + w.clause + limits + ")"
	if final = final && !g.query.pull; final {
		g.note("EMIT FINAL")
		by.emit, g.query.holds = " EMIT FINAL", true
	}
	out := g.aggregate(by, w.assign(by.rows(in.reference, ", _time"), names(by.keyNames())), ", _start, _end")
	out.windows, out.final = w, final
	return out
}

// inCalendarWindows repeats each row for the windows of so many local units that it is in.
func inCalendarWindows(rows, unit, zone string, size int) string {
	start := func(unitsLater int) string {
		return fmt.Sprintf("epoch_ms(timezone('%s', date_trunc('%s', timezone('%[1]s', timezone('UTC', epoch_ms(_time)))) + INTERVAL '1 %[2]s' * (%d - back)))", zone, unit, unitsLater)
	}
	return fmt.Sprintf("SELECT *, %s AS _start, %s AS _end FROM (%s), range(%d) steps(back)", start(0), start(size), rows, size)
}

// inTimeWindows repeats each row for every window that it is in. Windows start at multiples of the advance.
func inTimeWindows(rows string, size, advance int) string {
	return fmt.Sprintf("SELECT *, (_time // %d - back) * %[1]d AS _start, _start + %d AS _end FROM (%s), range(%d) steps(back) WHERE _time < _end",
		advance, size, rows, size/advance+1)
}

// inSessions starts a session at each row that is more than the gap after the one before it.
func inSessions(rows, keys string, gap int) string {
	order := fmt.Sprintf("OVER (PARTITION BY %s ORDER BY _time)", keys)
	marked := fmt.Sprintf("SELECT *, COALESCE(_time - lag(_time) %s > %d, TRUE) AS _first FROM (%s)", order, gap, rows)
	started := fmt.Sprintf("SELECT *, max(CASE WHEN _first THEN _time END) %s AS _start FROM (%s)", order, marked)
	return fmt.Sprintf("SELECT *, max(_time) OVER (PARTITION BY %s, _start) AS _end FROM (%s)", keys, started)
}
