package task_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/state"
)

// limit gives the topics whose names start with prefix a max.message.bytes.
func (w *world) limit(prefix string, bytes int) {
	for _, m := range w.tasks {
		m.cfg.Rules = func(topic string) record.Rules {
			if strings.HasPrefix(topic, prefix) {
				return record.Rules{BatchBytes: bytes}
			}
			return record.Rules{BatchBytes: 50 << 20}
		}
		m.restart()
	}
}

func TestARowTooLargeToShuffleReplacesTheOneBeforeIt(t *testing.T) {
	const texts = `CREATE TABLE texts (id STRING PRIMARY KEY, text STRING) WITH (kafka_topic='texts', value_format='JSON', partitions=2);`
	for _, query := range []string{
		`SELECT id, LEN(text) AS chars FROM texts`,
		`SELECT id, SUM(LEN(text)) AS chars FROM texts GROUP BY id HAVING COUNT(*) > 0`,
	} {
		w := newWorld(t, 0, texts+`CREATE TABLE out AS `+query)
		w.limit("shuffle", 3<<20)
		for _, c := range []struct{ text, want string }{{"a", `{"CHARS":1}`}, {strings.Repeat("a", 2<<20), ""}, {"abc", `{"CHARS":3}`}} {
			w.produce("texts", 0, 1, "k", `{"text":"`+c.text+`"}`)
			w.settle()
			require.Equal(t, c.want, w.rows()["k"], query)
		}
		require.Equal(t, []string{"unwritable 0@1"}, w.drops)
	}
}

func TestARefusedWindowIsForgottenWithTheWindow(t *testing.T) {
	for _, window := range []string{"TUMBLING (SIZE 10 MILLISECONDS", "SESSION (10 MILLISECONDS"} {
		w := newWorld(t, 0, `CREATE TABLE out AS SELECT id, LATEST_BY_OFFSET(item) AS item FROM orders
			WINDOW `+window+`, RETENTION 100 MILLISECONDS, GRACE PERIOD 0 MILLISECONDS) GROUP BY id`)
		w.limit("OUT", 1000)
		notesAfter := func(time int64, item string) (notes int) {
			w.produce("orders", 0, time, "k", `{"item":"`+item+`"}`)
			w.shake()
			for _, m := range w.last() {
				require.NoError(t, m.cfg.State.Store(state.OwnStore).ScanCommitted([]byte("refused\x00"), []byte("refusee"), func(_, _ []byte) bool {
					notes++
					return true
				}))
			}
			return notes
		}
		large := strings.Repeat("x", 2000)
		require.Equal(t, []int{1, 2, 2, 1, 0},
			[]int{notesAfter(0, large), notesAfter(50, large), notesAfter(95, ""), notesAfter(120, ""), notesAfter(500, "")}, window)
	}
}
