package task_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// newTimedWorld runs windows with a timeout of a second.
func newTimedWorld(t *testing.T, seed uint64) *world {
	w := newWorld(t, seed, strings.Replace(windows, " AS ", " WITH (IDLE_TIMEOUT='1 SECOND') AS ", 1))
	for _, m := range w.tasks {
		m.cfg.ListEnds = w.listEnds
		m.restart()
	}
	return w
}

// listEnds fails while the topic orders is unfetched.
func (w *world) listEnds(partitions []record.Partition) <-chan record.Ends {
	answer, ends := make(chan record.Ends, 1), record.Ends{}
	for _, partition := range partitions {
		ends[partition] = int64(len(w.topics[partition]))
	}
	if w.unfetched["orders"] {
		ends = nil
	}
	answer <- ends
	return answer
}

func (w *world) wait(d time.Duration, held ...*member) {
	w.now = w.now.Add(d)
	w.settle(held...)
}

func TestATimeoutWaitsForInputThatAStoppedTaskHasNotRead(t *testing.T) {
	w := newTimedWorld(t, 0)
	w.produce("orders", 0, 1, "k", `{"item":"x"}`)
	w.settle()
	w.produce("orders", 1, 2, "k", `{"item":"x"}`)
	w.wait(time.Hour, w.tasks[1])
	require.Empty(t, w.results())
	w.settle()
	w.wait(time.Second)
	require.Equal(t, []string{`{"C":2}`}, w.results())
}

func TestAnOutageOfTheBrokerIsNoQuietTime(t *testing.T) {
	w := newTimedWorld(t, 0)
	w.produce("orders", 0, 1, "k", `{"item":"x"}`)
	w.settle()
	w.unfetched["orders"] = true
	w.wait(time.Hour)
	clear(w.unfetched)
	w.wait(999 * time.Millisecond)
	require.Empty(t, w.results())
	require.True(t, slices.ContainsFunc(w.tasks, func(m *member) bool { return m.WaitsUntil().Equal(w.now.Add(time.Millisecond)) }))
	w.wait(time.Millisecond)
	require.Equal(t, []string{`{"C":1}`}, w.results())
}

func TestEachWindowTimesOutOnceAcrossRestarts(t *testing.T) {
	for seed := range uint64(20) {
		w := newTimedWorld(t, seed)
		for round := range int64(3) {
			for at := range int64(20) {
				w.produce("orders", int32(at%2), 20*round+at, "k", `{"item":"x"}`)
			}
			for range 3 {
				w.now = w.now.Add(time.Second)
				w.shake()
			}
			w.wait(time.Second)
		}
		require.Empty(t, w.drops, "seed %d", seed)
		for _, m := range w.tasks {
			m.restart()
		}
		w.produce("orders", 0, 59, "k", `{"item":"x"}`)
		w.settle()
		w.wait(time.Second)
		require.Equal(t, []string{"late 0@30"}, w.drops, "seed %d", seed)
		require.Equal(t, slices.Repeat([]string{`{"C":10}`}, 6), w.results(), "seed %d", seed)
	}
}
