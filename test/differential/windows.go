package main

import "fmt"

// selectWindows ends a pipeline, since no query reads a windowed table.
func (g *generator) selectWindows(outermost bool) selection {
	if outermost && g.chance(10) {
		return g.projectTable(g.subquery(g.selectWindows), demand{})
	}
	by := g.groupBy(g.stream(), demand{}, streamAggregates)
	by.calls = append(by.calls, expression{"WINDOWSTART", "_start", bigint}, expression{"WINDOWEND", "_end", bigint})
	rows, size, windowBytes := by.rows(by.in.reference, ", _time"), pick(g.random, 3000, 7000, 10_000, 45_000), 8
	switch g.IntN(3) {
	case 0:
		g.note("tumbling window")
		by.window, rows = fmt.Sprintf("TUMBLING (SIZE %d MILLISECONDS", size), inTimeWindows(rows, size, size)
	case 1:
		g.note("hopping window")
		advance := size / 10 * pick(g.random, 3, 5, 7)
		by.window, rows = fmt.Sprintf("HOPPING (SIZE %d MILLISECONDS, ADVANCE BY %d MILLISECONDS", size, advance), inTimeWindows(rows, size, advance)
	default:
		g.note("session window")
		gap := pick(g.random, 500, 2000, 6000, 15_000)
		by.window, rows, windowBytes = fmt.Sprintf("SESSION (%d MILLISECONDS", gap), inSessions(rows, names(by.keyNames()), gap), 16
	}
	final := g.chance(40)
	if final {
		g.note("EMIT FINAL")
		by.emit, g.query.holds = " EMIT FINAL", true
	}
	// The retention lets pull queries see every window. So does the default grace, except with EMIT FINAL.
	if final || g.chance(75) {
		by.window += ", RETENTION 1 DAY, " + g.grace()
	}
	by.window = " WINDOW " + by.window + ")"
	out := g.aggregate(by, rows, ", _start, _end")
	out.windowBytes, out.final = windowBytes, final
	return out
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
