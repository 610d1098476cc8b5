package batch_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/batch"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	partitions = 3
	// null stands for NULL in a test's rows.
	null = -1
)

type row struct{ id, k, v, time int64 }

// world has the streams A and B and the table T, all with the columns ID, K and V.
type world struct {
	t       testing.TB
	planner plantest.Planner
	records map[record.Partition][]record.Record
	db      *state.DB
	// stateBytes is the limit on temporary state, and peak the most memory that it has held.
	stateBytes, peak int64
}

func newWorld(t testing.TB, budget int64) *world {
	w := &world{t: t, records: map[record.Partition][]record.Record{}, db: state.Open(state.NewMemoryDisk(), budget), stateBytes: 1 << 30}
	for _, source := range []string{"STREAM a (id BIGINT KEY", "STREAM b (id BIGINT KEY", "TABLE t (id BIGINT PRIMARY KEY"} {
		w.planner.Query(t, fmt.Sprintf("CREATE %s, k BIGINT, v BIGINT) WITH (KAFKA_TOPIC='%s', PARTITIONS=%d, FORMAT='JSON')",
			source, strings.Fields(source)[1], partitions))
	}
	return w
}

// write adds a record, which has no value if V is NULL.
func (w *world) write(topic string, partition int, r row) {
	to := record.Partition{Topic: topic, Index: int32(partition)}
	written := record.Record{Key: fmt.Append(nil, r.id), Time: r.time, Offset: int64(len(w.records[to]))}
	if r.v != null {
		written.Value = fmt.Appendf(nil, `{"k": %s, "v": %d}`, strings.Replace(fmt.Sprint(r.k), "-1", "null", 1), r.v)
	}
	w.records[to] = append(w.records[to], written)
}

// run gives take each row of a query whose columns are all integers. It fails the test if any state is left.
func (w *world) run(ctx context.Context, sql string, take func([]int64)) error {
	query, plan := w.planner.Batch(w.t, sql)
	ends := record.Ends{}
	for partition, records := range w.records {
		ends[partition] = int64(len(records))
	}
	err := batch.Run(ctx, query, plan, batch.Config{
		State: w.db, StateBytes: w.stateBytes, Ends: ends, Report: func(rowerror.Reason, vector.Meta, error) {},
		Open: func(in task.Input, _ func()) record.Source {
			log := record.NewLog(0)
			for _, r := range w.records[in.Partition] {
				log.Append(r)
			}
			return measured{log, w}
		},
		Deliver: func(b *vector.Batch) error {
			w.peak = max(w.peak, w.db.Used())
			for _, at := range b.Sel {
				values := slices.Repeat([]int64{null}, len(b.Columns))
				for i, column := range b.Columns {
					if !column.IsNull(int(at)) {
						values[i] = column.Ints[at]
					}
				}
				take(values)
			}
			return nil
		},
	})
	stored, listErr := w.db.Stored()
	require.NoError(w.t, listErr)
	require.Empty(w.t, stored)
	require.Zero(w.t, w.db.Used())
	return err
}

// measured notes the memory in use whenever a partition is read.
type measured struct {
	record.Source
	w *world
}

func (m measured) Read() (record.Batch, error) {
	m.w.peak = max(m.w.peak, m.w.db.Used())
	return m.Source.Read()
}

func (w *world) expect(sql string, want [][]int64) {
	w.t.Helper()
	var got [][]int64
	require.NoError(w.t, w.run(w.t.Context(), sql, func(values []int64) { got = append(got, values) }), sql)
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	require.True(w.t, slices.EqualFunc(got, want, slices.Equal), "%s gives %d rows, and %d others are right", sql, len(got), len(want))
}

// fill writes random records, in disorder, and returns the rows that a query should see.
func (w *world) fill(random *rand.Rand, topic string, records int, keys int64) (rows []row) {
	latest := map[int64]row{}
	for i, time := range random.Perm(records) {
		r := row{id: int64(i), k: random.Int64N(keys) - 1, v: random.Int64N(20) - 1, time: int64(time)}
		if topic == "t" {
			r.id, r.time = random.Int64N(int64(records/2)), int64(i)
		}
		w.write(topic, random.IntN(partitions), r)
		latest[r.id] = r
	}
	for _, r := range latest {
		if r.v != null {
			rows = append(rows, r)
		}
	}
	return rows
}

func nestedLoop(kind string, left, right []row, on func(l, r row) bool) (rows [][]int64) {
	rightMatched := make([]bool, len(right))
	for _, l := range left {
		before := len(rows)
		for i, r := range right {
			if on(l, r) {
				rows, rightMatched[i] = append(rows, []int64{l.id, r.id}), true
			}
		}
		if len(rows) == before && (kind == "LEFT" || kind == "FULL") {
			rows = append(rows, []int64{l.id, null})
		}
	}
	for i, r := range right {
		if !rightMatched[i] && (kind == "RIGHT" || kind == "FULL") {
			rows = append(rows, []int64{null, r.id})
		}
	}
	return rows
}

func TestJoinsMatchANestedLoop(t *testing.T) {
	sameKey := func(l, r row) bool { return l.k == r.k && l.k != null }
	conditions := map[string]func(l, r row) bool{
		"ON l.k = r.k": sameKey,
		"ON r.k = CAST(l.k AS INT) AND l.v < r.v":   func(l, r row) bool { return sameKey(l, r) && l.v < r.v },
		"ON l.k = r.k AND l.v > 9 AND r.v > 4":      func(l, r row) bool { return sameKey(l, r) && l.v > 9 && r.v > 4 },
		"ON l.id < 3 AND r.id BETWEEN l.v AND l.id": func(l, r row) bool { return l.id < 3 && l.v <= r.id && r.id <= l.id },
		"WITHIN (5 MILLISECONDS, 40 MILLISECONDS) ON l.k = r.k": func(l, r row) bool {
			return sameKey(l, r) && l.time-5 <= r.time && r.time <= l.time+40
		},
	}
	// The small budget keeps next to nothing in memory.
	for seed, budget := range []int64{1 << 30, 1 << 10} {
		random, w := rand.New(rand.NewPCG(uint64(seed), 1)), newWorld(t, budget)
		rows := map[string][]row{"a": w.fill(random, "a", 100, 40), "b": w.fill(random, "b", 2200, 300), "t": w.fill(random, "t", 2400, 50)}
		for _, sides := range [][2]string{{"a", "b"}, {"a", "t"}, {"t", "a"}} {
			for _, least := range []int64{0, 12} {
				var marked [][]int64
				for _, l := range rows[sides[0]] {
					if !slices.ContainsFunc(rows[sides[1]], func(r row) bool { return sameKey(l, r) && (least == 0 || r.v-l.v > least) }) {
						marked = append(marked, []int64{l.id})
					}
				}
				further := map[int64]string{12: " AND r.v - l.v > 12"}[least]
				w.expect(fmt.Sprintf("SELECT id FROM %s l WHERE NOT EXISTS (SELECT 1 FROM %s r WHERE l.k = r.k%s)", sides[0], sides[1], further), marked)
			}
			for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
				for on, holds := range conditions {
					if !strings.HasPrefix(on, "WITHIN") || sides[1] == "b" {
						sql := fmt.Sprintf("SELECT l.id, r.id FROM %s l %s JOIN %s r %s", sides[0], kind, sides[1], on)
						w.expect(sql, nestedLoop(kind, rows[sides[0]], rows[sides[1]], holds))
					}
				}
			}
		}
	}
}

func TestChangesComeFromATablesTopic(t *testing.T) {
	w := newWorld(t, 1<<20)
	for i, v := range []int64{5, 7, null, null, 9} {
		w.write("t", i%partitions, row{id: 1, v: v, time: int64(i)})
	}
	w.expect("SELECT ROWTIME, v, PREVIOUS->v AS was FROM CHANGES(t)", [][]int64{{0, 5, null}, {1, 7, 5}, {2, 7, 7}, {4, 9, null}})
}

func TestAnAggregateGetsAStreamsPartitionsInOrderOfTime(t *testing.T) {
	w := newWorld(t, 1<<20)
	for i := range int64(partitions) {
		w.write("a", int(i), row{v: i, time: partitions - i})
	}
	w.expect("SELECT EARLIEST_BY_OFFSET(v), LATEST_BY_OFFSET(v) FROM a", [][]int64{{partitions - 1, 0}})
}

func TestStateStaysNearTheBudget(t *testing.T) {
	const budget, records = 256 << 10, 30_000
	w := newWorld(t, budget)
	for i := range int64(records) {
		// Each record is half a day older than the one before it.
		for _, topic := range []string{"a", "t"} {
			w.write(topic, int(i%partitions), row{id: i, k: 7, v: 1, time: (records - i) * 86_400_000 / 2})
		}
	}
	w.write("b", 0, row{k: 7})
	defer func() { require.Positive(t, w.db.Misses(), "the rows of one key never left memory") }()
	for sql, want := range map[string]int64{
		"SELECT SUM(v) FROM t": records,
		"SELECT COUNT(*) FROM a FULL JOIN t ON a.id = t.id + 100":                                                    records + 100,
		"SELECT COUNT(*) FROM b LEFT JOIN t ON b.k = t.k":                                                            records,
		"SELECT MAX(n + r) FROM (SELECT SUM(v) OVER () n, SUM(v) OVER (ORDER BY -id) r FROM a)":                      2 * records,
		"SELECT SUM(n) FROM (SELECT RANK() OVER (PARTITION BY id / 2 ORDER BY id) n FROM t)":                         3 * records / 2,
		"SELECT SUM(n) FROM (SELECT COUNT(*) n FROM a WINDOW HOPPING (SIZE 2 HOURS, ADVANCE BY 1 HOUR) GROUP BY id)": 2 * records,
		"SELECT COUNT(*) FROM (SELECT COUNT(*) n FROM a WINDOW SESSION (1 HOUR) GROUP BY k)":                         records,
	} {
		w.peak = 0
		w.expect(sql, [][]int64{{want}})
		require.Less(t, w.peak, int64(4*budget), sql)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.ErrorIs(t, w.run(ctx, "SELECT a.id FROM a JOIN t ON a.k = t.k", func([]int64) { cancel() }), context.Canceled)

	w.stateBytes = 1 << 20
	require.ErrorContains(t, w.run(t.Context(), "SELECT * FROM t JOIN a ON t.id = a.id", func([]int64) {}), "temporary state is past the limit of 1 MiB")
}
