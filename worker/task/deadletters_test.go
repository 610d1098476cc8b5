package task_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// A record is late in its own partition, or only for the time of another that ran on while its own was idle.
func TestEachRecordIsInAWindowOrOneDeadLetter(t *testing.T) {
	for seed := range uint64(60) {
		window := []string{"TUMBLING (SIZE 10 MILLISECONDS", "HOPPING (SIZE 20 MILLISECONDS, ADVANCE BY 10 MILLISECONDS"}[seed%2]
		w := newWorld(t, seed, `CREATE TABLE out AS SELECT item, SUM(n) AS total FROM orders WINDOW `+window+`, GRACE PERIOD 0 MILLISECONDS) GROUP BY item`)
		// Each record is one bit of the sums.
		const records = 30
		for i := range records {
			w.produce("orders", w.random.Int32N(2), int64(i)+w.random.Int64N(60), "k", fmt.Sprintf(`{"item": "x", "n": %d}`, 1<<i))
			if i%10 == 9 {
				w.shake()
			}
		}
		var summed, late, counted int64
		for _, r := range w.records("OUT") {
			var row struct{ Total int64 }
			require.NoError(t, json.Unmarshal(r.Value, &row))
			summed |= row.Total
		}
		for _, r := range w.records("letters") {
			var letter deadletter.Letter
			var row struct{ N int64 }
			require.NoError(t, json.Unmarshal(r.Value, &letter))
			require.NoError(t, json.Unmarshal(letter.Value, &row))
			source := w.topics[record.Partition{Topic: *letter.Topic, Index: *letter.Partition}][*letter.Offset]
			require.Contains(t, string(source.Value), fmt.Sprint(" ", row.N, "}"), "seed %d", seed)
			require.Zero(t, (summed|late)&row.N, "seed %d", seed)
			late |= row.N
		}
		require.EqualValues(t, 1<<records-1, summed|late, "seed %d", seed)
		for _, m := range w.tasks {
			m.restart()
			counted += m.Problems().Drops["late"]
		}
		require.Len(t, w.records("letters"), int(counted), "seed %d", seed)
	}
}

func TestWhatCanBeNeitherWrittenNorKeptStopsTheQuery(t *testing.T) {
	for policy, written := range map[string]int{"dead_letter": 1, "skip": 2} {
		w := newWorld(t, 0, "CREATE STREAM out WITH (on_error='"+policy+"') AS SELECT id, item FROM orders")
		for _, item := range []string{"before", strings.Repeat("x", 2000), "after"} {
			w.produce("orders", 0, 1, "k", `{"item": "`+item+`"}`)
		}
		var err error
		for _, m := range w.tasks {
			m.cfg.Rules = func(string) record.Rules { return record.Rules{BatchBytes: 1000} }
			m.restart()
			err = errors.Join(err, m.attempt())
		}
		require.Len(t, w.records("OUT"), written)
		require.Empty(t, w.records("letters"))
		if policy == "skip" {
			require.NoError(t, err)
			require.Equal(t, map[string]int64{"unwritable": 1}, w.tasks[0].Problems().Drops)
		} else {
			require.ErrorContains(t, err, "orders partition 0 offset 1: the record can be neither processed nor kept")
		}
	}
}

func TestARecordWithoutKeyOrValueIsKeptWholeBeforeItsShuffle(t *testing.T) {
	for _, query := range []string{
		`STREAM out AS SELECT o.item, price FROM orders o JOIN items i ON o.item = i.id`,
		`STREAM out AS SELECT o.item, a.n FROM orders o JOIN again a WITHIN 1 HOUR ON o.item = a.item`,
		`STREAM out AS SELECT a.item, a.n FROM again a LEFT JOIN orders o WITHIN 1 HOUR ON o.item = a.item`,
		`TABLE out AS SELECT item, COUNT(*) FROM orders GROUP BY item`,
		`TABLE out AS SELECT item, COLLECT_LIST(n) FROM orders GROUP BY item`,
		`TABLE out AS SELECT item, COUNT(*) FROM orders WINDOW SESSION (1 HOUR) GROUP BY item`,
	} {
		w := newWorld(t, 0, `CREATE STREAM again (item STRING, n INT) WITH (kafka_topic='again', value_format='JSON', partitions=2); CREATE `+query)
		w.produce("orders", 0, 1, "k", `{"n": 1, "unread": true}`)
		w.delete("orders", 0, 2, "gone")
		w.shake()
		var got []string
		for _, r := range w.records("letters") {
			var letter deadletter.Letter
			require.NoError(t, json.Unmarshal(r.Value, &letter))
			got = append(got, fmt.Sprintf("%s %s %s=%s", letter.Reason, letter.Content, letter.Key, letter.Value))
		}
		require.Equal(t, []string{`null_key record k={"n": 1, "unread": true}`, "null_value record gone="}, got, query)
	}
}
