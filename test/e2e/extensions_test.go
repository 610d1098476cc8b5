package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

// extensions are the models of queries that ksqlDB refuses.
var extensions = []model{
	{"two_columns", "STREAM KEY_FORMAT='JSON' AS SELECT ROWKEY, ROWKEY_1, a.v a, b.v b FROM a JOIN b WITHIN 900 MILLISECONDS " + grace +
		" ON a.k + 0 = b.k + 0 AND a.id % 4 = b.id % 4 AND a.v <= b.v", func(h *history) []string {
		return join(h.a, h.b, func(l, r event) bool {
			return l.k == r.k && l.id%4 == r.id%4 && l.v <= r.v && max(l.time-r.time, r.time-l.time) <= 900
		}, false, false)
	}},
	{"self", "STREAM AS SELECT x.id, x.v a, y.v b FROM a x JOIN a y WITHIN (0 SECONDS, 300 MILLISECONDS) " + grace + " ON x.id = y.id AND x.v <> y.v", func(h *history) []string {
		return join(h.a, h.a, func(l, r event) bool { return l.id == r.id && l.v != r.v && l.time <= r.time && r.time <= l.time+300 }, false, false)
	}},
	{"foreign_condition", "TABLE AS SELECT x.id, x.v a, y.v b FROM l x LEFT JOIN l y ON x.k = y.id AND x.v < y.v", func(h *history) []string {
		rows := slices.Collect(maps.Values(table(h.l)))
		return join(rows, rows, func(l, r event) bool { return refers(l, r) && l.v < r.v }, true, false)
	}},
	{"foreign_chain", "TABLE AS SELECT l.id, l.v a, r.v b, p.v c FROM l JOIN r ON l.k = r.id JOIN p ON r.k = p.id", func(h *history) (rows []string) {
		middle, far := table(h.r), table(h.p)
		for _, l := range table(h.l) {
			if r, ok := middle[l.k]; ok {
				if p, ok := far[r.k]; ok {
					rows = append(rows, row(l.v, r.v, p.v))
				}
			}
		}
		return rows
	}},
	{"union", "TABLE AS SELECT k, AS_VALUE(k) a, SUM(v) b FROM (SELECT k, v FROM a UNION ALL SELECT k, v FROM b) GROUP BY k", func(h *history) (rows []string) {
		for k, values := range valuesByK(slices.Concat(h.a, h.b)) {
			rows = append(rows, row(k, sum(values)))
		}
		return rows
	}},
	{"nested", "TABLE AS WITH totals AS (SELECT k, SUM(v) s FROM a GROUP BY k) " +
		"SELECT s % 3 AS rest, COUNT(*) a, MAX(s) b FROM totals GROUP BY s % 3 HAVING COUNT(*) > 0", func(h *history) (rows []string) {
		totals := map[int64][]int64{}
		for _, values := range valuesByK(h.a) {
			totals[sum(values)%3] = append(totals[sum(values)%3], sum(values))
		}
		for _, values := range totals {
			rows = append(rows, row(len(values), slices.Max(values)))
		}
		return rows
	}},
	{"extremes", "TABLE AS SELECT k, MIN(v) a, MAX(v) b FROM l GROUP BY k HAVING COUNT(*) > 0", func(h *history) (rows []string) {
		for _, values := range valuesByK(slices.Collect(maps.Values(table(h.l)))) {
			rows = append(rows, row(slices.Min(values), slices.Max(values)))
		}
		return rows
	}},
	{"expiring", "TABLE TTL='1 HOUR' AS SELECT v, AS_VALUE(v) a, COUNT(*) b FROM a GROUP BY v", func(h *history) (rows []string) {
		counts := map[int64]int{}
		for _, e := range h.a {
			if !h.closed || e.time == closingTime {
				counts[e.v]++
			}
		}
		for v, count := range counts {
			rows = append(rows, row(v, count))
		}
		return rows
	}},
}

// refilter gives joins a filter that every row passes, so that their models hold only if their state is kept.
func (r *run) refilter() {
	for _, m := range models {
		if where := map[string]string{"streams_inner": " WHERE a.v >= 0", "foreign_chain": " WHERE p.v >= 0"}[m.name]; where != "" {
			sluicetest.Exec(r.t, r.Client, "CREATE OR REPLACE "+r.definition(m)+where)
		}
	}
}

// checkSummaries compares pull queries that group and order, once the sinks are up to date.
func (r *run) checkSummaries() {
	latest := slices.SortedFunc(maps.Values(table(r.a)), func(x, y event) int { return cmp.Or(cmp.Compare(y.v, x.v), cmp.Compare(x.id, y.id)) })
	var ranked, byParity, byK []string
	var sums [2]int64
	for _, e := range latest {
		ranked, sums[e.id%2] = append(ranked, row(e.id, e.v)), sums[e.id%2]+e.v
	}
	byParity = []string{row(1, sums[1]), row(0, sums[0])}
	for k := range int64(groups) {
		byK = append(byK, row(k, len(valuesByK(r.a)[k])))
	}
	for sql, want := range map[string][]string{
		"SELECT id, b FROM q_latest ORDER BY b DESC, id":                      ranked,
		"SELECT id, b FROM q_latest ORDER BY 2 DESC, 1 LIMIT 3":               ranked[:3],
		"SELECT COUNT(*) FROM q_latest":                                       {row(len(latest))},
		"SELECT COUNT(*) FROM q_latest WHERE id IN (-1, -2)":                  {"0"},
		"SELECT id % 2, SUM(b) FROM q_latest GROUP BY id % 2 ORDER BY 1 DESC": byParity,
		"SELECT k, COUNT(*) FROM a GROUP BY k ORDER BY k":                     byK,
		"SELECT id FROM a WHERE v < 0 ORDER BY v":                             nil,
	} {
		sluicetest.Eventually(r.t, func() error {
			if got, err := queryRows(r.t, r.Client, sql); err != nil || !slices.Equal(got, want) {
				return fmt.Errorf("%s gives %q (%v), want %q", sql, got, err, want)
			}
			return nil
		})
	}
}
