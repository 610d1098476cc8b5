package task_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func prices(properties string) string {
	return `CREATE TABLE prices (id STRING PRIMARY KEY, price INT, note STRING) WITH (kafka_topic='items', value_format='JSON', ` + properties + `);`
}

func TestAPreloadedTableGoesFirstWhateverTheTimes(t *testing.T) {
	for _, setUp := range []string{prices("PRELOAD=true"), prices("PRELOAD=true, BROADCAST=true"), `SET 'max.task.idle.ms'='-1';` + prices("PRELOAD=true")} {
		for _, key := range []string{"o.id", "o.item"} {
			for seed := range uint64(10) {
				w := newWorld(t, seed, setUp+`CREATE STREAM out AS SELECT `+key+`, n, price FROM orders o LEFT JOIN prices p ON `+key+` = p.id`)
				var want []string
				for round := range 2 {
					for n := range 60 {
						item, partition := fmt.Sprint(n%20), int32(n%2)
						w.produce("items", partition, int64(1000+n), item, fmt.Sprintf(`{"price":%d}`, round*100+n))
						w.produce("orders", partition, int64(n), item, fmt.Sprintf(`{"item":%q,"n":%d}`, item, n))
						want = append(want, fmt.Sprintf(`{"N":%d,"PRICE":%d}`, n, round*100+40+n%20))
					}
					w.shake()
				}
				require.ElementsMatch(t, want, w.results(), "%s on %s, seed %d", setUp, key, seed)
			}
		}
	}
}

func TestAPreloadedTablesTimesMakeNoRecordLate(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, prices("PRELOAD=true")+`CREATE TABLE out AS SELECT price, COUNT(*) c FROM orders o JOIN prices p ON o.id = p.id
			WINDOW TUMBLING (SIZE 10 MILLISECONDS, GRACE PERIOD 0 SECONDS) GROUP BY price EMIT FINAL`)
		for partition := range int32(2) {
			w.produce("items", partition, 5000, "k", `{"price":1}`)
			for time := range int64(101) {
				w.produce("orders", partition, time, "k", `{}`)
			}
		}
		w.shake()
		require.Empty(t, w.drops, "seed %d", seed)
		require.Len(t, w.results(), 10, "seed %d", seed)
	}
}

func TestATaskNamesTheTableThatItWaitsFor(t *testing.T) {
	w := newWorld(t, 0, prices("PRELOAD=true")+`CREATE STREAM out AS SELECT o.id, price FROM orders o JOIN prices p ON o.id = p.id`)
	w.produce("orders", 1, 5, "a", `{}`)
	w.produce("items", 0, 9, "a", `{}`)
	w.unfetched["items"] = true
	w.settle()
	awaited := func() string { return w.last()[0].Awaited() + w.last()[1].Awaited() }
	require.Equal(t, "topic items partition 0", awaited())
	clear(w.unfetched)
	w.settle()
	require.Empty(t, awaited())
}

func TestABroadcastJoinsAsAShuffleWouldAndLeavesTheStreamInPlace(t *testing.T) {
	for seed := range uint64(20) {
		var results [2][]string
		for i, broadcast := range []string{"false", "true"} {
			w := newWorld(t, seed, prices("BROADCAST="+broadcast)+`CREATE STREAM out AS SELECT o.item, n, price FROM orders o LEFT JOIN prices p ON o.item = p.id`)
			require.Equal(t, i == 1, w.query.Plan.Fragments[2].Nodes[0].GetScan() != nil)
			for n := range int64(150) {
				if item := (n*n + int64(seed)) % 7; n%3 == 0 {
					w.produce("items", int32(item%2), n, fmt.Sprint(item), fmt.Sprintf(`{"price":%d}`, n))
				} else {
					w.produce("orders", int32(n%2), n, "k", fmt.Sprintf(`{"item":"%d","n":%d}`, item, n))
				}
			}
			w.shake()
			results[i] = w.results()
		}
		require.Len(t, results[1], 100)
		require.ElementsMatch(t, results[0], results[1], "seed %d", seed)
	}
}

func TestABroadcastTablePastItsLimitFailsTheQuery(t *testing.T) {
	const rowBytes = 512 << 10
	w := newWorld(t, 0, prices("BROADCAST=true")+`CREATE STREAM out AS SELECT o.item, note FROM orders o JOIN prices p ON o.item = p.id`)
	row, sender, join := `{"note":"`+strings.Repeat("x", rowBytes)+`"}`, w.tasks[0], w.last()[0]
	for key := range limits.BroadcastBytes/rowBytes - 1 {
		w.produce("items", 0, 1, fmt.Sprint(key), row)
	}
	w.produce("items", 0, 1, "0", row) // An update takes no more room.
	w.settle(w.last()[1])
	join.restart()

	w.produce("items", 0, 1, "one more", row)
	w.settle(w.last()...)
	require.False(t, sender.Dirty())
	var err error
	for worked := true; worked && err == nil; {
		worked, err = join.Step()
	}
	require.ErrorContains(t, err, "table PRICES is too large for BROADCAST")
}
