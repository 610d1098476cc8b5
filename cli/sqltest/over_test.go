package sqltest

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/worker/state"
)

var overSeeds = flag.Uint64("over-seeds", 1, "how many random inputs each test of OVER gets")

const (
	minute = 60_000
	// absent stands for NULL. It sorts last, as NULL does.
	absent = 1 << 40
)

// sample is a row that is partitioned by P and ordered by O, and then by its ID.
type sample struct{ ID, P, O, V int64 }

func (s sample) values() string {
	return strings.ReplaceAll(fmt.Sprintf("%d, %d, %d, %d", s.ID, s.P, s.O, s.V), fmt.Sprint(absent), "NULL")
}

// overFunction is a call, with %s for the PARTITION BY and the ORDER BY, and its value for one of a partition's sorted rows.
type overFunction struct {
	sql   string
	value func(rows []sample, at int) int64
}

func within(from, to int, f func([]int64) int64) func([]sample, int) int64 {
	return framed(func(_ []sample, at, i int) bool { return i >= at+from && i <= at+to }, f)
}

func near(from, to int64, f func([]int64) int64) func([]sample, int) int64 {
	return framed(func(rows []sample, at, i int) bool { return rows[i].O-rows[at].O >= from && rows[i].O-rows[at].O <= to }, f)
}

func framed(holds func(rows []sample, at, i int) bool, f func([]int64) int64) func([]sample, int) int64 {
	return func(rows []sample, at int) int64 {
		var values []int64
		for i, row := range rows {
			if holds(rows, at, i) {
				values = append(values, row.V)
			}
		}
		return f(values)
	}
}

func present(values []int64) []int64 {
	return slices.DeleteFunc(values, func(v int64) bool { return v == absent })
}

func sum(values []int64) (total int64) {
	for _, v := range present(values) {
		total += v
	}
	return total
}

func countAll(values []int64) int64 { return int64(len(values)) }
func least(values []int64) int64    { return slices.Min(append(values, absent)) }
func first(values []int64) int64    { return append(values, absent)[0] }
func lastPresent(values []int64) int64 {
	slices.Reverse(values)
	return first(present(values))
}

func countDistinct(values []int64) int64 {
	return countAll(slices.Compact(slices.Sorted(slices.Values(present(values)))))
}

const far = 2 * absent

var (
	rowNumber = overFunction{"ROW_NUMBER() OVER (%s)", func(_ []sample, at int) int64 { return int64(at + 1) }}
	rank      = overFunction{"RANK() OVER (%s)", func(rows []sample, at int) int64 { return 1 + near(-far, -1, countAll)(rows, at) }}
	denseRank = overFunction{"DENSE_RANK() OVER (%s)", func(rows []sample, at int) int64 {
		return int64(len(slices.CompactFunc(slices.Clone(rows[:at+1]), func(a, b sample) bool { return a.O == b.O })))
	}}
	lookingBack = []overFunction{
		rowNumber, rank, denseRank,
		{"LAG(v) OVER (%s)", within(-1, -1, first)},
		{"LAG(v, 3, -1) OVER (%s)", within(-3, -3, func(values []int64) int64 { return append(values, -1)[0] })},
		{"LAG(v) IGNORE NULLS OVER (%s)", within(-far, -1, lastPresent)},
		{"FIRST_VALUE(v) OVER (%s)", near(-far, 0, first)},
		{"SUM(v) OVER (%s)", near(-far, 0, sum)},
		{"CAST(SUM(CAST(v AS DOUBLE)) OVER (%s ROWS 40 PRECEDING) AS BIGINT)", within(-40, 0, sum)},
		{"MIN(v) OVER (%s ROWS UNBOUNDED PRECEDING)", within(-far, 0, least)},
		{"COUNT(DISTINCT v) OVER (%s)", near(-far, 0, countDistinct)},
		{"MIN(v) OVER (%s RANGE BETWEEN INTERVAL '50' MINUTE PRECEDING AND CURRENT ROW)", near(-50*minute, 0, least)},
		{"COUNT(*) OVER (%s RANGE BETWEEN 600000 PRECEDING AND 60000 PRECEDING)", func(rows []sample, at int) int64 {
			if rows[at].O == absent {
				return near(0, 0, countAll)(rows, at)
			}
			return near(-10*minute, -minute, countAll)(rows, at)
		}},
	}
	lookingAhead = []overFunction{
		{"LEAD(v, 2) OVER (%s)", within(2, 2, first)},
		{"LEAD(v) IGNORE NULLS OVER (%s)", within(1, far, func(values []int64) int64 { return first(present(values)) })},
		{"SUM(v) OVER (%s ROWS BETWEEN 2 PRECEDING AND 3 FOLLOWING)", within(-2, 3, sum)},
		{"SUM(v) OVER (%s ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)", within(1, far, sum)},
		{"MIN(v) OVER (%s ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)", within(-far, far, least)},
		{"COUNT(*) OVER (%s RANGE BETWEEN CURRENT ROW AND INTERVAL '3' MINUTE FOLLOWING)", near(0, 3*minute, countAll)},
	}
)

// valueOf computes a function for one of some rows, the slow way.
func valueOf(f overFunction, rows []sample, row sample) int64 {
	partition := slices.DeleteFunc(slices.Clone(rows), func(s sample) bool { return s.P != row.P })
	slices.SortFunc(partition, func(a, b sample) int { return cmp.Or(cmp.Compare(a.O, b.O), cmp.Compare(a.ID, b.ID)) })
	return f.value(partition, slices.Index(partition, row))
}

// overRun is one query whose result has the columns ROW_ID and X, over input that a test writes.
type overRun struct {
	*engine
	t      *testing.T
	random *rand.Rand
}

// runOver runs a test shaken, so its query runs again on several partitions and with its updates merged.
func runOver(t *testing.T, query string, test func(overRun)) {
	for seed := range *overSeeds {
		err := runCase(t.Context(), "", testCase{name: query, run: func(_ context.Context, e *engine) error {
			r := overRun{e, t, e.shake}
			r.run("CREATE TABLE t (id BIGINT PRIMARY KEY, p BIGINT, o BIGINT, v BIGINT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');")
			r.run("CREATE STREAM s (id BIGINT KEY, p BIGINT, o BIGINT, v BIGINT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');")
			r.run("%s;", query)
			test(r)
			return nil
		}}, Options{Shake: &Shake{Seed: seed, Disk: state.NewMemoryDisk()}})
		require.NoError(t, err, "seed %d: %s", seed, query)
	}
}

func (r overRun) run(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	require.NoError(r.t, r.executeText(r.t.Context(), text), text)
}

// draw returns a row. Most are in one partition, so that it is long enough to have stored totals.
func (r overRun) draw(id int64) sample {
	orNull := func(n int64) int64 {
		if r.random.IntN(8) == 0 {
			return absent
		}
		return n
	}
	return sample{id, max(r.random.Int64N(8), 6), orNull(r.random.Int64N(25) * minute), orNull(r.random.Int64N(50))}
}

// result returns X by ROW_ID, from the last record of each key of a table or from each record of a stream.
func (r overRun) result(table bool) map[int64]int64 {
	rows := map[int64]int64{}
	for _, record := range finalResult(r.queries[0].history.outputs, "O", table) {
		row := struct {
			ID int64 `json:"ROW_ID"`
			X  int64
		}{X: absent}
		require.NoError(r.t, json.Unmarshal(record.Value, &row))
		require.NotContains(r.t, rows, row.ID)
		rows[row.ID] = row.X
	}
	return rows
}

// expected returns the values of a function that are at most limit.
func expected(f overFunction, rows []sample, limit int64) map[int64]int64 {
	want := map[int64]int64{}
	for _, row := range rows {
		if x := valueOf(f, rows, row); x <= limit {
			want[row.ID] = x
		}
	}
	return want
}

// changeTable inserts, updates and deletes rows, and checks the result now and then.
func (r overRun) changeTable(f overFunction, limit int64) {
	rows := map[int64]sample{}
	for step := 1; step <= 120; step++ {
		row := r.draw(r.random.Int64N(90))
		old, exists := rows[row.ID]
		switch choice := r.random.IntN(5); {
		case exists && choice == 0:
			delete(rows, row.ID)
			r.run("DELETE FROM t WHERE id = %d;", row.ID)
		case exists && choice == 1:
			row.P, row.O = old.P, old.O
			fallthrough
		default:
			rows[row.ID] = row
			r.run("INSERT INTO t (ROWTIME, id, p, o, v) VALUES (%d, %s);", step, row.values())
		}
		if step%30 == 0 {
			require.Equal(r.t, expected(f, slices.Collect(maps.Values(rows)), limit), r.result(true), "%s after step %d", f.sql, step)
		}
	}
}

func (f overFunction) over(order string) string {
	return fmt.Sprintf(f.sql, "PARTITION BY p ORDER BY "+order)
}

func TestOverKeepsATableUpToDate(t *testing.T) {
	for _, f := range slices.Concat(lookingBack, lookingAhead) {
		runOver(t, "CREATE TABLE o AS SELECT id, AS_VALUE(id) AS row_id, "+f.over("o")+" AS x FROM t", func(r overRun) { r.changeTable(f, absent) })
	}
	// Frames that reach in different ways share one operator.
	parts := []overFunction{rank, lookingBack[9], lookingAhead[0], lookingAhead[5]}
	together := overFunction{value: func(rows []sample, at int) (total int64) {
		for _, f := range parts {
			total = total*100 + min(f.value(rows, at), 99)
		}
		return total
	}, sql: "0"}
	for _, f := range parts {
		together.sql = fmt.Sprintf("(%s) * 100 + COALESCE(%s, 99)", together.sql, f.over("o"))
	}
	runOver(t, "CREATE TABLE o AS SELECT id, AS_VALUE(id) AS row_id, "+together.sql+" AS x FROM t", func(r overRun) { r.changeTable(together, absent) })
}

func TestTopNOfATableAndOfAStream(t *testing.T) {
	for _, f := range []overFunction{rowNumber, rank, denseRank} {
		for _, limit := range []int64{1, 4, 40} {
			byPosition := fmt.Sprintf("CREATE TABLE o AS SELECT p, %s AS place, id AS row_id, 0 + %s AS x FROM %%s QUALIFY %[2]s <= %d", rowNumber.over("o"), f.over("o"), limit)
			runOver(t, fmt.Sprintf(byPosition, "t"), func(r overRun) { r.changeTable(f, limit) })
			// With no rank in the result, a row only comes and goes.
			member := overFunction{f.sql, func(rows []sample, at int) int64 { return max(f.value(rows, at)-limit, 0) }}
			byID := fmt.Sprintf("CREATE TABLE o AS SELECT id, AS_VALUE(id) AS row_id, 0 AS x FROM t QUALIFY %s <= %d", f.over("o"), limit)
			if limit > 1 || f.sql != rowNumber.sql {
				runOver(t, byID, func(r overRun) { r.changeTable(member, 0) })
			}
			runOver(t, fmt.Sprintf(byPosition, "s"), func(r overRun) {
				var rows []sample
				for id := range int64(100) {
					rows = append(rows, r.draw(id))
					r.run("INSERT INTO s (ROWTIME, id, p, o, v) VALUES (%d, %s);", id, rows[id].values())
				}
				require.Equal(t, expected(f, rows, limit), r.result(true), f.sql)
			})
		}
	}
}

func TestEachOfHundredsOfFramesHasItsOwnTotals(t *testing.T) {
	const over = "OVER (PARTITION BY p ORDER BY ROWTIME)"
	query := "CREATE STREAM o AS SELECT id, AS_VALUE(id) AS row_id, SUM(v) OVER (PARTITION BY p ORDER BY ROWTIME ROWS UNBOUNDED PRECEDING) AS x"
	for offset := 1; offset < 256; offset++ {
		query += fmt.Sprintf(", LAG(v, %d) %s AS lag%[1]d", offset, over)
	}
	runOver(t, query+", SUM(1000 * v) "+over+" AS y FROM s", func(r overRun) {
		want := map[int64]int64{}
		for id := range int64(8) {
			r.run("INSERT INTO s (ROWTIME, id, p, v) VALUES (%d, %[1]d, 0, 1);", id)
			want[id] = id + 1
		}
		require.Equal(t, want, r.result(false))
	})
}

// The events cover several hours, so older ones are trimmed, and each is up to 10 minutes late.
func TestOverOnADisorderedStream(t *testing.T) {
	for _, f := range lookingBack {
		for _, with := range []string{"", "WITH (GRACE_PERIOD = '10 MINUTES')"} {
			runOver(t, "CREATE STREAM o "+with+" AS SELECT id, AS_VALUE(id) AS row_id, "+f.over("ROWTIME")+" AS x FROM s", func(r overRun) {
				var rows []sample
				want := map[int64]int64{}
				for id := range int64(160) {
					row := r.draw(id)
					row.O = (id + r.random.Int64N(11)) * minute
					rows = append(rows, row)
					want[id] = valueOf(f, rows, row)
					r.run("INSERT INTO s (ROWTIME, id, p, o, v) VALUES (%d, %s);", row.O, row.values())
				}
				if with != "" {
					want = expected(f, rows, absent)
					r.run("INSERT INTO s (ROWTIME, id, p) VALUES (%d, -1, 0);", 1000*minute)
				}
				require.Equal(t, want, r.result(false), "%s %s", f.sql, with)
			})
		}
	}
}
