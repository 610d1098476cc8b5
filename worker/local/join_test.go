package local_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// null stands for NULL, which the rows here never have as a value.
const null = -1

// joinRow is a row of A or B, whose S holds the number s. A padded one has only NULLs.
type joinRow struct{ id, n, s int }

var padded = joinRow{null, null, null}

type joinTables struct{ a, b map[int]joinRow }

func equal(x, y int) bool { return x != null && x == y }
func less(x, y int) bool  { return x != null && y != null && x < y }

// pairs is a join as SQL defines it.
func (t joinTables) pairs(kind string, on func(a, b joinRow) bool) (found [][2]joinRow) {
	matched := map[int]bool{}
	for _, a := range t.a {
		before := len(found)
		for _, b := range t.b {
			if on(a, b) {
				found, matched[b.id] = append(found, [2]joinRow{a, b}), true
			}
		}
		if len(found) == before && (kind == "LEFT" || kind == "FULL") {
			found = append(found, [2]joinRow{a, padded})
		}
	}
	for _, b := range t.b {
		if !matched[b.id] && (kind == "RIGHT" || kind == "FULL") {
			found = append(found, [2]joinRow{padded, b})
		}
	}
	return found
}

func (t joinTables) anyB(holds func(joinRow) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.b)), holds)
}

// spell writes numbers as tableRows does.
func spell(numbers ...int) string {
	var texts []string
	for _, n := range numbers {
		texts = append(texts, strings.Replace(fmt.Sprintf(`"%d"`, n), `"-1"`, "NULL", 1))
	}
	return strings.Join(texts, ", ")
}

// joinCase is a definition of O, and the rows that it must have: each its keys, then its columns.
type joinCase struct {
	query, keys, columns string
	want                 func(joinTables) []string
}

func joinCases() (cases []joinCase) {
	for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
		for on, holds := range map[string]func(a, b joinRow) bool{
			"a.n = b.n":                  func(a, b joinRow) bool { return equal(a.n, b.n) },
			"a.n = b.n AND a.s < b.s":    func(a, b joinRow) bool { return equal(a.n, b.n) && less(a.s, b.s) },
			"a.s = b.s AND b.n = a.n":    func(a, b joinRow) bool { return equal(a.n, b.n) && equal(a.s, b.s) },
			"a.id % 3 = b.id % 4":        func(a, b joinRow) bool { return a.id%3 == b.id%4 },
			"a.id % 3 = b.n":             func(a, b joinRow) bool { return a.id%3 == b.n },
			"a.id = CAST(b.n AS BIGINT)": func(a, b joinRow) bool { return a.id == b.n },
		} {
			keys, columns := "k, j", "x, y"
			if kind == "RIGHT" && strings.HasPrefix(on, "a.id =") {
				keys, columns = "j", "k, x, y" // The right row settles the left one.
			}
			cases = append(cases, joinCase{
				fmt.Sprintf("SELECT a.id AS k, b.id AS j, a.s AS x, b.s AS y FROM a %s JOIN b ON %s", kind, on), keys, columns,
				func(t joinTables) (rows []string) {
					for _, p := range t.pairs(kind, holds) {
						if keys == "j" {
							p[0].id, p[1].id = p[1].id, p[0].id
						}
						rows = append(rows, spell(p[0].id, p[1].id, p[0].s, p[1].s))
					}
					return rows
				},
			})
		}
		sameN := func(a, b joinRow) bool { return equal(a.n, b.n) }
		cases = append(cases, joinCase{
			fmt.Sprintf("SELECT k, c FROM (SELECT a.s AS k, COUNT(*) AS c FROM a %s JOIN b USING (n) WHERE b.id IS DISTINCT FROM 2 GROUP BY a.s)", kind), "k", "c",
			func(t joinTables) (rows []string) {
				counts := map[int]int{}
				for _, p := range t.pairs(kind, sameN) {
					if p[0].s != null && p[1].id != 2 {
						counts[p[0].s]++
					}
				}
				for s, count := range counts {
					rows = append(rows, spell(s, count))
				}
				return rows
			},
		})
	}
	cases = append(cases, joinCase{
		"SELECT a.id AS k, b.id AS j, c.s AS x FROM a LEFT JOIN b ON a.n = b.n LEFT JOIN a c ON c.id = b.id", "k, j", "x",
		func(t joinTables) (rows []string) {
			for _, p := range t.pairs("LEFT", func(a, b joinRow) bool { return equal(a.n, b.n) }) {
				c, found := t.a[p[1].id]
				if !found {
					c = padded
				}
				rows = append(rows, spell(p[0].id, p[1].id, c.s))
			}
			return rows
		},
	}, joinCase{
		"SELECT id, n FROM a UNION ALL SELECT id, n FROM b WHERE n > 0", "id, rowkey", "n",
		func(t joinTables) (rows []string) {
			for branch, table := range []map[int]joinRow{t.a, t.b} {
				for _, r := range table {
					if branch == 0 || r.n > 0 {
						rows = append(rows, spell(r.id, branch+1, r.n))
					}
				}
			}
			return rows
		},
	}, joinCase{
		"SELECT n, s FROM a UNION SELECT n, s FROM b", "n, s", "1",
		func(t joinTables) (rows []string) {
			for _, r := range slices.Concat(slices.Collect(maps.Values(t.a)), slices.Collect(maps.Values(t.b))) {
				rows = append(rows, spell(r.n, r.s, 1))
			}
			return slices.Compact(slices.Sorted(slices.Values(rows)))
		},
	})

	// mayEqual is false only where an equality is: NOT IN needs that of every value.
	mayEqual := func(x, y int) bool { return x == null || y == null || x == y }
	for where, keeps := range map[string]func(t joinTables, a joinRow) bool{
		"n IN (SELECT n FROM b)": func(t joinTables, a joinRow) bool { return t.anyB(func(b joinRow) bool { return equal(a.n, b.n) }) },
		"n NOT IN (SELECT n FROM b WHERE id < 3)": func(t joinTables, a joinRow) bool {
			return !t.anyB(func(b joinRow) bool { return b.id < 3 && mayEqual(a.n, b.n) })
		},
		"NOT (n IN (SELECT n FROM b WHERE b.s = a.s))": func(t joinTables, a joinRow) bool {
			return !t.anyB(func(b joinRow) bool { return equal(a.s, b.s) && mayEqual(a.n, b.n) })
		},
		"n NOT IN (SELECT n FROM b WHERE b.s = a.s AND b.id > a.id)": func(t joinTables, a joinRow) bool {
			return !t.anyB(func(b joinRow) bool { return equal(a.s, b.s) && b.id > a.id && mayEqual(a.n, b.n) })
		},
		"NOT EXISTS (SELECT * FROM b WHERE n = a.id)": func(t joinTables, a joinRow) bool { return !t.anyB(func(b joinRow) bool { return b.n == a.id }) },
		"id = 1 OR EXISTS (SELECT 1 FROM b WHERE b.n = a.n AND b.s < a.s)": func(t joinTables, a joinRow) bool {
			return a.id == 1 || t.anyB(func(b joinRow) bool { return equal(a.n, b.n) && less(b.s, a.s) })
		},
		"EXISTS (SELECT 1 FROM b WHERE id = 2)": func(t joinTables, _ joinRow) bool { return t.anyB(func(b joinRow) bool { return b.id == 2 }) },
	} {
		cases = append(cases, joinCase{"SELECT id AS k, s FROM a WHERE " + where, "k", "s", func(t joinTables) (rows []string) {
			for _, a := range t.a {
				if keeps(t, a) {
					rows = append(rows, spell(a.id, a.s))
				}
			}
			return rows
		}})
	}
	return cases
}

// Rows move between join keys, and so between tasks, while earlier changes are still on their way.
func TestGeneralJoinsMatchANestedLoop(t *testing.T) {
	for _, c := range joinCases() {
		for seed, merges := range []bool{false, true} {
			random, r := rand.New(rand.NewPCG(uint64(seed), 7)), newTableRun(t, 3, merges)
			r.keys = strings.Split(c.keys, ", ")
			r.define("AS " + c.query)
			tables, now := joinTables{map[int]joinRow{}, map[int]joinRow{}}, int64(1000)
			for range 5 {
				for range 30 {
					topic, table := "a", tables.a
					if random.IntN(2) == 0 {
						topic, table = "b", tables.b
					}
					row := joinRow{random.IntN(8), random.IntN(5) - 1, random.IntN(4) - 1}
					value := strings.NewReplacer(`"-1"`, "null", "-1", "null").Replace(fmt.Sprintf(`{"n": %d, "s": "%d"}`, row.n, row.s))
					if table[row.id] = row; random.IntN(5) == 0 {
						value = ""
						delete(table, row.id)
					}
					now++
					r.feed(topic, row.id, value, now-random.Int64N(50))
				}
				var got []string
				for key, values := range r.agreed(c.columns) {
					got = append(got, key+", "+values)
				}
				require.ElementsMatch(t, c.want(tables), got, "merging %v: %s", merges, c.query)
				r.restart()
			}
		}
	}
}

// The cost of a commit is taken as the bytes that it logs and the keys that it reads from the disk.
func TestCostOfAJoinDoesNotGrowWithItsKey(t *testing.T) {
	for _, query := range []string{
		"SELECT a.id AS k, b.id AS j, b.s FROM a FULL JOIN b ON a.n = b.n",
		"SELECT id AS k, s FROM a WHERE n IN (SELECT n FROM b)",
		"SELECT id AS k, s FROM b WHERE n NOT IN (SELECT n FROM a)",
	} {
		cost := func(rows int) (logged int, read int64) {
			r := newTableRun(t, 1, true)
			r.cfg.Changelog = func(_ string, key, value []byte) { logged += len(key) + len(value) }
			r.define("AS " + query)
			r.feed("a", 0, `{"n": 1}`, 0)
			for id := range rows {
				r.feed("b", id, `{"n": 1, "s": "old"}`, 1)
			}
			r.commit()
			for fragment := range r.query.Plan.Fragments {
				for _, stored := range r.runner.State(r.query.Uid, uint32(fragment)) {
					stored.Evict()
				}
			}
			logged, read = 0, -r.cfg.State.Misses()
			for i := range 20 {
				r.feed("b", i*rows/20, pick(rand.New(rand.NewPCG(uint64(i), 0)), "", `{"n": 1, "s": "new"}`, `{"n": 2}`), 2)
				r.commit()
			}
			return logged, read + r.cfg.State.Misses()
		}
		smallLogged, smallRead := cost(2000)
		largeLogged, largeRead := cost(20_000)
		t.Logf("%s: %d and %d bytes logged, %d and %d keys read", query, smallLogged, largeLogged, smallRead, largeRead)
		require.Less(t, largeLogged, smallLogged*3/2, query)
		require.Less(t, largeRead, smallRead*3/2, query)
	}
}
