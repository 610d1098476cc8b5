package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// row has its values by the names of their columns.
type row map[string]any

// tolerance is the relative error that a column of the type rounded may have. All others must be equal.
const tolerance = 1e-9

// comparableRow is a row's canonical text.
type comparableRow struct {
	exact   string
	rounded []string
}

func sortedRows(columns []column, rows []row) []comparableRow {
	sorted := make([]comparableRow, len(rows))
	for i, r := range rows {
		for _, c := range columns {
			if value := canonical(c.of, r[c.name]); c.of == rounded {
				sorted[i].rounded = append(sorted[i].rounded, value)
			} else {
				sorted[i].exact += " " + c.name + "=" + value
			}
		}
	}
	slices.SortFunc(sorted, func(a, b comparableRow) int { return cmp.Compare(a.exact, b.exact) })
	return sorted
}

func (r comparableRow) String() string {
	return r.exact + join(r.rounded, "", func(value string) string { return " ~" + value })
}

func isClose(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && math.Abs(x-y) <= tolerance*max(math.Abs(x), 1)
}

// difference compares rows in any order, counting repeats. It is empty if they agree.
func difference(columns []column, wantRows, gotRows []row) string {
	want, got := sortedRows(columns, wantRows), sortedRows(columns, gotRows)
	var lines []string
	for len(want) > 0 || len(got) > 0 {
		both := len(want) > 0 && len(got) > 0
		switch {
		case both && want[0].exact == got[0].exact && slices.EqualFunc(want[0].rounded, got[0].rounded, isClose):
			want, got = want[1:], got[1:]
		case len(got) == 0 || both && want[0].exact <= got[0].exact:
			lines, want = append(lines, fmt.Sprint("  missing:", want[0])), want[1:]
		default:
			lines, got = append(lines, fmt.Sprint("  extra:  ", got[0])), got[1:]
		}
	}
	if len(lines) == 0 {
		return ""
	}
	const shown = 8
	return fmt.Sprintf("%d rows where the reference has %d, with %d differences\n%s", len(gotRows), len(wantRows), len(lines), strings.Join(lines[:min(len(lines), shown)], "\n"))
}
