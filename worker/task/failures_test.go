package task_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/task"
)

func (w *world) records(topic string) []record.Record {
	return slices.Concat(w.topics[record.Partition{Topic: topic}], w.topics[record.Partition{Topic: topic, Index: 1}])
}

func label(r record.Record, name string) string {
	for key, value := range r.Headers.All() {
		if key == "sluice.error."+name {
			return string(value)
		}
	}
	return ""
}

// In a join, decoding runs ahead of the position that is committed.
func TestEachRecordIsOneResultOrOneDeadLetter(t *testing.T) {
	for seed := range uint64(60) {
		table, holds := "prices", "record"
		if seed%2 == 1 {
			table, holds = "items", "row"
		}
		w := newWorld(t, seed, prices("BROADCAST=true")+`CREATE STREAM out WITH (dead_letter_topic='dead') AS
			SELECT o.id, 10 / n AS a, 20 / n AS b, price FROM orders o LEFT JOIN `+table+` i ON o.id = i.id`)
		var want, got []string
		const records = 120
		for i := range int64(records) {
			partition, value := int32(i%2), `{"item": "x", "n": 5}`
			switch w.random.IntN(4) {
			case 0:
				value, want = "{", append(want, fmt.Sprintf("%d@%d undecodable record", partition, i/2))
			case 1:
				value, want = `{"item": "x", "n": 0}`, append(want, fmt.Sprintf("%d@%d expression %s", partition, i/2, holds))
			}
			w.produce("orders", partition, i, "x", value)
			w.produce("items", partition, i, "x", `{"price": 1}`)
		}
		w.shake()
		for _, r := range w.records("dead") {
			got = append(got, fmt.Sprintf("%s@%s %s %s", label(r, "partition"), label(r, "offset"), label(r, "reason"), label(r, "content")))
		}
		require.ElementsMatch(t, want, got, "seed %d", seed)
		if holds == "record" {
			byPartition := func(a, b string) int { return cmp.Compare(a[0], b[0]) }
			require.Equal(t, slices.SortedStableFunc(slices.Values(want), byPartition), slices.SortedStableFunc(slices.Values(got), byPartition), "seed %d", seed)
		}
		require.Len(t, w.records("OUT"), records-len(want), "seed %d", seed)
	}
}

func TestADeadLetterThatIsTooLargeKeepsItsPosition(t *testing.T) {
	w := newWorld(t, 0, `CREATE STREAM out WITH (dead_letter_topic='dead') AS SELECT * FROM orders`)
	w.produce("orders", 1, 0, "x", strings.Repeat("{", 2*limits.RecordBytes))
	w.settle()
	letters := w.records("dead")
	require.Len(t, letters, 1)
	require.Nil(t, letters[0].Value)
	require.Equal(t, []string{"1", "0", "none"}, []string{label(letters[0], "partition"), label(letters[0], "offset"), label(letters[0], "content")})
}

// attempt runs a task as a worker does, until it is idle or has stopped for good.
func (m *member) attempt() error {
	for {
		worked, err := true, error(nil)
		for worked && err == nil {
			worked, err = m.Step()
		}
		if err == nil || errors.As(err, new(*task.InputError)) {
			if failed := m.Prepare(func(_, _ []byte) {}); failed != nil {
				err = failed
			} else {
				m.cfg.State.Commit(1, m.w.now)
				for _, write := range m.staged {
					write()
				}
			}
		}
		var closer bool
		m.cfg.StopAfter, closer = task.NextStopAfter(err, m.cfg.StopAfter)
		if m.restart(); !closer {
			return err
		}
	}
}

func TestFailCommitsAllBeforeTheRecordAndNothingAfter(t *testing.T) {
	for name, c := range map[string]struct{ query, bad string }{
		"decoding":        {"STREAM out WITH (on_error='fail') AS SELECT id, n FROM orders", `{`},
		"an expression":   {"STREAM out WITH (on_error='fail') AS SELECT id, n * n / n AS n FROM orders", `{"n": 0}`},
		"writing":         {"STREAM out WITH (on_error='fail', timestamp='n') AS SELECT id, CAST(n AS BIGINT) AS n FROM orders", `{"n": -1}`},
		"after a shuffle": {"STREAM out WITH (on_error='fail') AS SELECT item, n * n / n AS n FROM orders LEFT JOIN items i ON item = i.id", `{"item": "x", "n": 0}`},
		"a merged update": {"TABLE out WITH (on_error='fail') AS SELECT id, MAX(n) * MAX(n) / MAX(n) AS n FROM orders GROUP BY id", `{"n": 2147483647}`},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				w := newWorld(t, seed, "CREATE "+c.query)
				bad := 1 + w.random.IntN(80)
				for i := range 100 {
					value := fmt.Sprintf(`{"item": "x", "n": %d}`, i+1)
					if i == bad {
						value = c.bad
					}
					w.produce("orders", 0, int64(i), "x", value)
				}
				var failure error
				for range 3 {
					for _, m := range w.tasks {
						if err := m.attempt(); err != nil {
							failure = err
						}
					}
				}
				require.ErrorContains(t, failure, fmt.Sprintf("orders partition 0 offset %d: ", bad), "seed %d", seed)
				out := w.records("OUT")
				require.JSONEq(t, fmt.Sprintf(`{"N": %d}`, bad), string(out[len(out)-1].Value), "seed %d", seed)
				if strings.HasPrefix(c.query, "STREAM") {
					require.Len(t, out, bad, "seed %d", seed)
				}
			}
		})
	}
}

// BenchmarkOnError gives the time to decode, compute and encode a record, with no broker.
func BenchmarkOnError(b *testing.B) {
	const records = 100_000
	for _, input := range []struct{ name, value string }{{"good", `"n": 5}`}, {"undecodable", `"n": }`}, {"expression", `"n": 0}`}} {
		batch := make([]record.Record, records)
		for i := range batch {
			batch[i] = record.Record{Key: []byte("key"), Value: fmt.Appendf(nil, `{"item": "%0100d", %s`, i, input.value), Offset: int64(i)}
		}
		for _, policy := range []string{"value_format='JSON'", "on_error='skip'", "on_error='fail'", "dead_letter_topic='dead'"} {
			if input.name != "good" && strings.Contains(policy, "fail") {
				continue
			}
			query := new(plantest.Planner).Query(b, sources+"CREATE STREAM out WITH ("+policy+") AS SELECT id, item, 10 / n AS share FROM orders")
			b.Run(input.name+"/"+policy, func(b *testing.B) {
				for b.Loop() {
					runner, err := local.New(query, local.Config{OnePartition: true, DeadLetterTopic: "letters", Open: func(task.Input) record.Source { return &backlog{batch} }})
					require.NoError(b, err)
					require.NoError(b, errors.Join(runner.Commit(), runner.Drop()))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
			})
		}
	}
}

// backlog gives all its records at the first read.
type backlog struct{ records []record.Record }

func (s *backlog) Read() (record.Batch, error) {
	records := s.records
	s.records = nil
	return record.Batch{Records: records, Next: math.MaxInt32, End: math.MaxInt32}, nil
}

func (*backlog) MoveTo(int64) {}
func (*backlog) Close()       {}
