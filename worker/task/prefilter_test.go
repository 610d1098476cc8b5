package task_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// The shares of rows that pass make the prefilter work, and rest.
func TestColumnsThatAreDecodedLateGiveTheSameRowsAndErrors(t *testing.T) {
	for seed := range uint64(30) {
		w := newWorld(t, seed, `CREATE STREAM visits (id STRING KEY, n INT, marks ARRAY<INT>, place STRUCT<lat DOUBLE>, tags ARRAY<STRING>)
				WITH (kafka_topic='visits', value_format='JSON', partitions=2);
			CREATE STREAM out WITH (dead_letter_topic='dead') AS SELECT * FROM visits WHERE marks[1] / n > 0`)
		var wantRows, wantLetters, rows, letters []string
		for i := range 300 {
			n, place := -1, fmt.Sprintf(`{"LAT":%d.5}`, i)
			if w.random.IntN(1<<(seed%6)) == 0 {
				n = w.random.IntN(2)
			}
			badPlace, cut := w.random.IntN(20) == 0, w.random.IntN(40) == 0
			if badPlace {
				place = `"nowhere"`
			}
			value := fmt.Sprintf(`{"N":%d,"MARKS":[7,%d],"PLACE":%s,"TAGS":["t%[2]d"]}`, n, i, place)
			switch {
			case cut:
				value = value[:len(value)-1]
				wantLetters = append(wantLetters, fmt.Sprint(i, " undecodable"))
			case n < 0:
			case badPlace:
				wantLetters = append(wantLetters, fmt.Sprint(i, " undecodable"))
			case n == 0:
				wantLetters = append(wantLetters, fmt.Sprint(i, " expression"))
			default:
				wantRows = append(wantRows, value)
			}
			w.produce("visits", 0, int64(i), "x", value)
		}
		w.shake()
		for _, r := range w.records("OUT") {
			rows = append(rows, string(r.Value))
		}
		for _, r := range w.records("dead") {
			letters = append(letters, label(r, "offset")+" "+label(r, "reason"))
		}
		require.Equal(t, wantRows, rows, "seed %d", seed)
		require.Equal(t, wantLetters, letters, "seed %d", seed)
	}
}
