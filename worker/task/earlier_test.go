package task_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// replace gives all tasks a new plan.
func (w *world) replace(sql string) {
	w.query = w.planner.Query(w, sql)
	for _, m := range w.tasks {
		m.cfg.Query = w.query
		m.restart()
	}
}

const notes = `CREATE STREAM notes (id STRING KEY, n INT, a INT, b INT) WITH (kafka_topic='notes', value_format='JSON', partitions=2);`

// runGenerations sends 40 notes under each form of a query. Most stay in their shuffle until the last has started.
// Note n has the key k(n % 4) whose item has that price, a = n % 3 and b = n % 5.
func runGenerations(t *testing.T, seed uint64, forms ...string) *world {
	w := newWorld(t, seed, notes+forms[0])
	for price := range 4 {
		w.produce("items", 0, 0, fmt.Sprint("k", price), fmt.Sprintf(`{"price":%d}`, price))
	}
	w.settle()
	senders := w.tasks[:2]
	for generation, form := range forms {
		if generation > 0 {
			w.replace(form)
		}
		for n := generation * 40; n < generation*40+40; n++ {
			// Times start again, so the generations' rows are merged with each other.
			w.produce("notes", w.random.Int32N(2), int64(1+n%40), fmt.Sprint("k", n%4), fmt.Sprintf(`{"n":%d,"a":%d,"b":%d}`, n, n%3, n%5))
		}
		w.settle(slices.DeleteFunc(slices.Clone(w.tasks), func(m *member) bool { return slices.Contains(senders, m) || w.random.IntN(6) == 0 })...)
	}
	w.shake()
	return w
}

func TestShuffledRowsFinishUnderThePlanThatSentThem(t *testing.T) {
	const from = ` FROM notes o JOIN items i ON o.id = i.id`
	for name, rejoin := range map[string]string{"one join": "", "two shuffles": ` LEFT JOIN items j ON CAST(i.price AS STRING) = j.id`} {
		key := map[bool]string{true: "o.id", false: "j.id"}[rejoin == ""]
		head := `CREATE OR REPLACE STREAM out AS SELECT ` + key + `, n, `
		for seed := range uint64(25) {
			w := runGenerations(t, seed,
				head+`i.price AS x`+from+rejoin+` WHERE ABS(n) % 2 = 0`,
				head+`i.price + a AS x, COALESCE(a, -1) AS y`+from+rejoin+` WHERE a + i.price > 1`,
				head+`i.price + a AS x, EXPLODE(ARRAY[a, b]) AS y, b IS NULL AS z`+from+rejoin)
			var want []string
			for n := range 120 {
				price, a, b := n%4, n%3, n%5
				switch {
				case n < 40 && n%2 == 0:
					want = append(want, fmt.Sprint(n, price, nil, nil))
				case n >= 40 && n < 80 && a+price > 1:
					want = append(want, fmt.Sprint(n, price+a, a, nil))
				case n >= 80:
					want = append(want, fmt.Sprint(n, price+a, a, false), fmt.Sprint(n, price+a, b, false))
				}
			}
			var got []string
			for _, value := range w.results() {
				var row struct{ N, X, Y, Z any }
				require.NoError(t, json.Unmarshal([]byte(value), &row))
				got = append(got, fmt.Sprint(row.N, row.X, row.Y, row.Z))
			}
			require.ElementsMatch(t, want, got, "%s, seed %d", name, seed)
		}
	}
}

func TestEarlierRowsFindTheColumnsThatOnlyTheyLookUp(t *testing.T) {
	const head, from = `CREATE OR REPLACE STREAM out AS SELECT o.id, `, ` AS x FROM notes o JOIN items i ON o.id = i.id`
	w := newWorld(t, 0, notes+head+"price"+from)
	w.produce("items", 0, 1, "k", `{"price":7}`)
	w.produce("notes", 0, 2, "k", `{"a":1}`)
	w.settle(w.last()...)
	w.replace(head + "a" + from)
	w.produce("notes", 0, 3, "k", `{"a":2}`)
	w.shake()
	require.Equal(t, []string{`{"X":7}`, `{"X":2}`}, w.results())
}

func TestEarlierRowsKeepTheirHeaders(t *testing.T) {
	const head, from = `CREATE OR REPLACE STREAM out AS SELECT o.id, n, `, ` FROM notes o LEFT JOIN items i ON o.id = i.id`
	w := newWorld(t, 0, notes+head+`'old' AS HEADER('was')`+from)
	w.produce("notes", 0, 1, "k", `{"n":1,"a":5}`)
	w.settle(w.last()...)
	w.replace(head + `a, 'new' AS HEADER('is')` + from)
	w.produce("notes", 0, 2, "k", `{"n":2,"a":6}`)
	w.shake()
	var got []string
	for _, r := range w.records("OUT") {
		for name, data := range r.Headers.All() {
			got = append(got, fmt.Sprintf("%s %s=%s", r.Value, name, data))
		}
	}
	require.Equal(t, []string{`{"N":1,"A":null} was=old`, `{"N":2,"A":6} is=new`}, got)
}

func TestEarlierRowsOfAStreamMeetTheTablesPresentDefinition(t *testing.T) {
	const from = ` FROM notes o JOIN items i ON o.id = i.id`
	for _, key := range []string{"o.id", "CONCAT('k', CAST(price AS STRING))"} {
		head := `CREATE OR REPLACE TABLE out AS SELECT ` + key + ` AS id, `
		for seed := range uint64(25) {
			w := runGenerations(t, seed,
				head+`SUM(n) AS total`+from+` WHERE price >= 0 GROUP BY `+key,
				head+`-SUM(n) AS total`+from+` WHERE a + price > 1 GROUP BY `+key+` HAVING SUM(n) > 600`)
			sums := map[string]int{}
			for n := range 80 {
				if n < 40 || n%3+n%4 > 1 {
					sums[fmt.Sprint("k", n%4)] += n
				}
			}
			maps.DeleteFunc(sums, func(_ string, sum int) bool { return sum <= 600 })
			want := map[string]string{}
			for id, sum := range sums {
				want[id] = fmt.Sprintf(`{"TOTAL":%d}`, -sum)
			}
			require.Len(t, want, 3)
			require.Equal(t, want, w.rows(), "by %s, seed %d", key, seed)
		}
	}
}
