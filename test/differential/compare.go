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

// tolerances are the relative errors that the columns of these types may have. All others must be equal.
var tolerances = map[sqlType]float64{rounded: 1e-9, approximate: 0.008}

// inexact is a number, or NULL, that need only be close.
type inexact struct {
	text      string
	tolerance float64
}

func (a inexact) compare(b inexact) int {
	x, errX := strconv.ParseFloat(a.text, 64)
	y, errY := strconv.ParseFloat(b.text, 64)
	switch {
	case errX != nil || errY != nil:
		return cmp.Compare(a.text, b.text)
	case math.Abs(x-y) <= a.tolerance*max(math.Abs(x), 1):
		return 0
	}
	return cmp.Compare(x, y)
}

// comparableRow is a row's canonical text.
type comparableRow struct {
	exact   string
	inexact []inexact
}

func (r comparableRow) compare(other comparableRow) int {
	return cmp.Or(cmp.Compare(r.exact, other.exact), slices.CompareFunc(r.inexact, other.inexact, inexact.compare))
}

func sortedRows(columns []column, rows []row) []comparableRow {
	sorted := make([]comparableRow, len(rows))
	for i, r := range rows {
		for _, c := range columns {
			if value := canonical(c.of, r[c.name]); tolerances[c.of] > 0 {
				sorted[i].inexact = append(sorted[i].inexact, inexact{value, tolerances[c.of]})
			} else {
				sorted[i].exact += " " + c.name + "=" + value
			}
		}
	}
	slices.SortFunc(sorted, comparableRow.compare)
	return sorted
}

func (r comparableRow) String() string {
	return r.exact + join(r.inexact, "", func(value inexact) string { return " ~" + value.text })
}

// difference compares rows in any order, counting repeats. It is empty if they agree.
func difference(columns []column, wantRows, gotRows []row) string {
	want, got := sortedRows(columns, wantRows), sortedRows(columns, gotRows)
	var lines []string
	for len(want) > 0 || len(got) > 0 {
		neitherEnded := len(want) > 0 && len(got) > 0
		switch {
		case neitherEnded && want[0].compare(got[0]) == 0:
			want, got = want[1:], got[1:]
		case len(got) == 0 || neitherEnded && want[0].compare(got[0]) < 0:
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
