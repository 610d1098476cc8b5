package task_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// rows returns the table that the sink holds.
func (w *world) rows() map[string]string {
	rows := map[string]string{}
	for _, r := range w.records("OUT") {
		if rows[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(rows, string(r.Key))
		}
	}
	return rows
}

func (w *world) delete(topic string, partition int32, time int64, key string) {
	w.append(record.Partition{Topic: topic, Index: partition}, record.Record{Key: []byte(key), Time: time})
}

func TestTheLatestVersionOfARowWinsInAnyOrderOfArrival(t *testing.T) {
	const again = `CREATE TABLE again (id STRING PRIMARY KEY, price INT) WITH (kafka_topic='items', value_format='JSON');`
	for name, query := range map[string]string{
		"copy":        `CREATE TABLE out AS SELECT id, price FROM items WHERE price >= 0`,
		"TTL":         `CREATE TABLE out WITH (TTL='1 HOUR') AS SELECT id, price FROM items WHERE price >= 0`,
		"aggregate":   `CREATE TABLE out AS SELECT id, SUM(price) AS price FROM items WHERE price >= 0 GROUP BY id HAVING COUNT(*) > 0`,
		"join":        again + `CREATE TABLE out AS SELECT i.id, a.price AS price FROM items i JOIN again a ON i.id = a.id WHERE i.price >= 0`,
		"foreign key": again + `CREATE TABLE out AS SELECT i.id, a.price AS price FROM items i JOIN again a ON LCASE(i.id) = a.id WHERE i.price >= 0`,
	} {
		for seed := range uint64(15) {
			w := newWorld(t, seed, query)
			// Some seeds have rows that are a little ahead of the clock.
			first := int64(1)
			if seed%5 == 3 {
				first = time.Now().Add(30 * time.Minute).UnixMilli()
			}
			// For each key and partition: its greatest time, and its last row.
			times, last := map[string]*[2]int64{}, map[string]*[2]string{}
			for n := range 60 {
				key, partition, time := fmt.Sprint("k", w.random.IntN(8)), w.random.Int32N(2), first+w.random.Int64N(12)
				if times[key] == nil {
					times[key], last[key] = new([2]int64), new([2]string)
				}
				times[key][partition], last[key][partition] = max(times[key][partition], time), ""
				switch w.random.IntN(5) {
				case 0:
					w.delete("items", partition, time, key)
				case 1:
					w.produce("items", partition, time, key, `{"price":-1}`)
				default:
					w.produce("items", partition, time, key, fmt.Sprintf(`{"price":%d}`, n))
					last[key][partition] = fmt.Sprintf(`{"PRICE":%d}`, n)
				}
				if seed%3 == 0 {
					w.settle()
				}
			}
			w.shake()
			want := map[string]string{}
			for key, time := range times {
				if want[key] = last[key][0]; time[1] >= time[0] {
					want[key] = last[key][1]
				}
			}
			maps.DeleteFunc(want, func(_, row string) bool { return row == "" })
			require.Equal(t, want, w.rows(), "%s, seed %d", name, seed)
		}
	}
}

func TestADeleteIsRememberedForItsPeriod(t *testing.T) {
	w := newWorld(t, 0, `CREATE TABLE out AS SELECT id, price FROM items`)
	// Other keys move the time of both tasks.
	lateRowAt := func(time int64) (kept bool) {
		for key := range 20 {
			w.produce("items", 0, time, fmt.Sprint(key), `{}`)
		}
		w.settle()
		w.produce("items", 1, 5, "a", `{"price":1}`)
		w.shake()
		return w.rows()["a"] != ""
	}
	w.delete("items", 0, 10, "a")
	require.False(t, lateRowAt(9+limits.DeleteMemory.Milliseconds()))
	require.True(t, lateRowAt(10+limits.DeleteMemory.Milliseconds()))
}

func TestABroadcastJoinSharesOutNewPartitions(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, prices("BROADCAST=true")+`CREATE STREAM out AS SELECT o.item, n, price FROM orders o JOIN prices p ON o.item = p.id`)
		var want []string
		round := func(partitions int32) {
			for range 50 {
				n := len(want)
				w.produce("items", 0, int64(n), "x", fmt.Sprintf(`{"price":%d}`, n))
				w.produce("orders", w.random.Int32N(partitions), int64(n), "k", fmt.Sprintf(`{"item":"x","n":%d}`, n))
				want = append(want, fmt.Sprintf(`{"N":%d,"PRICE":%[1]d}`, n))
			}
			w.shake()
		}
		round(2)
		w.query.Plan.Fragments[2].Nodes[0].GetScan().Topic.Partitions = 5
		for _, m := range w.last() {
			m.restart()
		}
		round(5)
		require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(w.results())), "seed %d", seed)
	}
}

func TestAnEventFindsAVersionThatLostToAnotherPartition(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, `CREATE STREAM out AS SELECT o.id, n, price FROM orders o LEFT JOIN items i ON o.id = i.id`)
		// Each partition is in order, and all of one comes before the other.
		var versions [2][]int64
		for time := int64(10); time <= 200; time += 10 {
			partition := w.random.IntN(2)
			versions[partition] = append(versions[partition], time)
		}
		for partition, times := range versions {
			for _, time := range times {
				w.produce("items", int32(partition), time, "k", fmt.Sprintf(`{"price":%d}`, time))
			}
			w.shake()
		}
		// The key is deleted, and then the other partition has one more earlier version.
		w.delete("items", 0, 220, "k")
		w.shake()
		w.produce("items", 1, 210, "k", `{"price":210}`)
		w.shake()
		var want []string
		for time := int64(15); time < 240; time += 10 {
			price := fmt.Sprint(time - 5)
			if time > 220 {
				price = "null"
			}
			w.produce("orders", 0, time, "k", fmt.Sprintf(`{"n":%d}`, time))
			want = append(want, fmt.Sprintf(`{"N":%d,"PRICE":%s}`, time, price))
		}
		w.shake()
		require.ElementsMatch(t, want, w.results(), "seed %d", seed)
	}
}
