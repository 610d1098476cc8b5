package sqltest_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/cli/sqltest"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

// largeGroupQuery pads its values, so that a few dozen rows move each call's state to a collection.
const largeGroupQuery = `CREATE TABLE o AS SELECT
  COUNT(DISTINCT wide) AS different, COUNT(DISTINCT wide) FILTER (WHERE v % 2 = 0) AS even, ARRAY_LENGTH(COLLECT_SET(wide)) AS members,
  SUM(DISTINCT CAST(v AS DECIMAL(400, 0)) * CAST(RPAD('1', 380, '0') AS DECIMAL(400, 0))) = SUM(DISTINCT v) * CAST(RPAD('1', 380, '0') AS DECIMAL(400, 0)) AS agrees,
  SUM(DISTINCT v) AS total, SUBSTRING(MAX_BY(wide, k), 1, 3) AS newest, MIN_BY(k, wide + CAST(k + 100 AS STRING)) AS lowest,
  REPLACE(ARRAY_JOIN(TOPK(wide, 3), ' '), '_', '') AS top, REPLACE(ARRAY_JOIN(TOPKDISTINCT(wide, 3), ' '), '_', '') AS top_different,
  REPLACE(STRING_AGG(wide, ' ' ORDER BY k DESC), '_', '') AS by_key, REPLACE(STRING_AGG(DISTINCT wide, ' ' ORDER BY wide), '_', '') AS sorted,
  APPROX_PERCENTILE(v - 100, 0.5) AS median
FROM (SELECT k, v, RPAD(CAST(v AS STRING), 300, '_') AS wide FROM t);
`

// plainAggregates computes that query's row from the values by their keys.
func plainAggregates(rows map[int]int) string {
	keys, values := slices.Sorted(maps.Keys(rows)), slices.Sorted(maps.Values(rows))
	different := slices.Compact(slices.Clone(values))
	even, total := 0, 0
	for _, v := range different {
		even, total = even+1-v%2, total+v
	}
	words := func(numbers []int) string { return strings.Trim(fmt.Sprint(numbers), "[]") }
	last := func(numbers []int, n int) []int {
		numbers = slices.Clone(numbers[max(len(numbers)-n, 0):])
		slices.Reverse(numbers)
		return numbers
	}
	lowest := slices.MinFunc(keys, func(a, b int) int { return cmp.Or(rows[a]-rows[b], a-b) })
	byKey := last(lists.Map(keys, func(k int) int { return rows[k] }), len(keys))
	return fmt.Sprintf("0, %d, %d, %d, TRUE, %d, '%d', %d, '%s', '%s', '%s', '%s', %d", len(different), even, len(different), total,
		byKey[0], lowest, words(last(values, 3)), words(last(different, 3)), words(byKey), words(different), values[(len(values)-1)/2]-100)
}

func TestAggregatesOfLargeGroupsEqualPlainOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var script strings.Builder
	for _, source := range []string{"TABLE t (k INT PRIMARY KEY", "STREAM t (k INT KEY"} {
		fmt.Fprintf(&script, "--@test: %s\nCREATE %s, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');\n%s", source[:6], source, largeGroupQuery)
		rows, isTable := map[int]int{}, source[0] == 'T'
		// A table grows, shrinks to one row and grows again.
		for step := range 200 {
			k, shrinking := step, isTable && step > 90 && step < 160
			if isTable {
				k = random.IntN(80)
			}
			if shrinking && len(rows) > 1 || isTable && len(rows) > 1 && random.IntN(6) == 0 {
				k = slices.Sorted(maps.Keys(rows))[random.IntN(len(rows))]
				delete(rows, k)
				fmt.Fprintf(&script, "DELETE FROM t WHERE k = %d;\n", k)
			} else {
				rows[k] = 100 + random.IntN(50)
				fmt.Fprintf(&script, "INSERT INTO t VALUES (%d, %d);\n", k, rows[k])
			}
			fmt.Fprintf(&script, "ASSERT VALUES o VALUES (%s);\n", plainAggregates(rows))
		}
	}
	path := filepath.Join(t.TempDir(), "groups.sql")
	require.NoError(t, os.WriteFile(path, []byte(script.String()), 0o600))
	disk, err := rocks.Open(t.TempDir(), 0)
	require.NoError(t, err)
	defer disk.Close()
	results := slices.Collect(sqltest.Run(t.Context(), []string{path}, sqltest.Options{Shake: &sqltest.Shake{Seed: 1, Disk: disk}}))
	require.Len(t, results, 2)
	for _, result := range results {
		require.NoError(t, result.Err, result.Name)
	}
}
