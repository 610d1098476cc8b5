package task_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

const sources = `
	CREATE STREAM orders (id STRING KEY, item STRING, n INT) WITH (kafka_topic='orders', value_format='JSON', partitions=2);
	CREATE TABLE items (id STRING PRIMARY KEY, price INT) WITH (kafka_topic='items', value_format='JSON', partitions=2);`

// world is a broker and the tasks of one query, which a test steps, commits and restarts in any order.
type world struct {
	*testing.T
	planner *plantest.Planner
	query   *pb.Query
	topics  map[record.Partition][]record.Record
	// unfetched partitions give their readers nothing yet.
	unfetched map[string]bool
	tasks     []*member
	drops     []string
	now       time.Time
	random    *rand.Rand
}

type member struct {
	*task.Task
	cfg    task.Config
	staged []func()
	w      *world
}

func newWorld(t *testing.T, seed uint64, sql string) *world {
	planner := new(plantest.Planner)
	w := &world{
		T: t, planner: planner, query: planner.Query(t, sources+sql), topics: map[record.Partition][]record.Record{},
		unfetched: map[string]bool{}, now: time.Unix(1, 0), random: rand.New(rand.NewPCG(seed, 0)),
	}
	db := state.Open(state.NewMemoryDisk(), math.MaxInt64)
	for _, fragment := range w.query.Plan.Fragments {
		for partition := range fragment.Partitions {
			stored, err := db.Task(fmt.Sprint(fragment.Id, "/", partition))
			require.NoError(t, err)
			m := &member{w: w}
			m.cfg = task.Config{
				Query: w.query, Fragment: fragment.Id, Partition: partition, State: stored, Output: m, DeadLetterTopic: "letters",
				ShuffleTopic: func(id uint32) string { return fmt.Sprint("shuffle", id) },
				Open:         func(in task.Input) record.Source { return &source{w, in, max(in.Offset, 0)} },
				Report: func(reason rowerror.Reason, meta vector.Meta, _ error) {
					w.drops = append(w.drops, fmt.Sprintf("%s %d@%d", reason, meta.Partition, meta.Offset))
				},
				BatchRows: 1 + w.random.IntN(12), ShuffleBytes: 1 + w.random.IntN(400), Now: func() time.Time { return w.now },
			}
			m.restart()
			w.tasks = append(w.tasks, m)
		}
	}
	return w
}

type source struct {
	w    *world
	in   task.Input
	next int64
}

func (s *source) Read() (record.Batch, error) {
	if s.w.unfetched[s.in.Partition.Topic] {
		return record.Batch{Next: s.next, End: record.Unknown}, nil
	}
	all := s.w.topics[s.in.Partition]
	batch := record.Batch{End: int64(len(all)), Ends: record.Ends{}}
	batch.Next = min(s.next+1+s.w.random.Int64N(8), batch.End)
	batch.Records, s.next = all[s.next:batch.Next], batch.Next
	for _, watched := range s.in.Watch {
		batch.Ends[watched] = int64(len(s.w.topics[watched]))
	}
	return batch, nil
}

func (s *source) MoveTo(offset int64) { s.next = offset }
func (*source) Close()                {}

func (w *world) append(to record.Partition, r record.Record) {
	r.Offset = int64(len(w.topics[to]))
	w.topics[to] = append(w.topics[to], r)
}

func (w *world) produce(topic string, partition int32, time int64, key, value string) {
	w.append(record.Partition{Topic: topic, Index: partition}, record.Record{Key: []byte(key), Value: []byte(value), Time: time})
}

func (m *member) Write(to record.Partition, written *record.Record) {
	r := *written
	r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
	m.staged = append(m.staged, func() { m.w.append(to, r) })
}

func (m *member) restart() {
	m.cfg.State.Abort()
	var err error
	m.Task, err = task.New(m.cfg)
	require.NoError(m.w, err)
	m.staged = nil
}

func (m *member) step() bool {
	worked, err := m.Step()
	require.NoError(m.w, err)
	return worked
}

func (m *member) commit() bool {
	if !m.Dirty() {
		return false
	}
	require.NoError(m.w, m.Prepare(func(_, _ []byte) {}))
	m.cfg.State.Commit(1, m.w.now)
	for _, write := range m.staged {
		write()
	}
	m.staged = nil
	return true
}

// settle runs all tasks but those that are held until none has anything to do.
func (w *world) settle(held ...*member) {
	for busy := true; busy; {
		busy = false
		for _, m := range w.tasks {
			if !slices.Contains(held, m) {
				for m.step() {
					busy = true
				}
				busy = m.commit() || busy
			}
		}
	}
}

// shake steps, commits and restarts tasks at random, some far more often than others.
func (w *world) shake() {
	for range 30 {
		for m, n := w.tasks[w.random.IntN(len(w.tasks))], w.random.IntN(40); n > 0; n-- {
			switch choice := w.random.IntN(20); {
			case choice == 0:
				m.restart()
			case choice < 6:
				m.commit()
			default:
				m.step()
			}
		}
	}
	w.settle()
}

// last returns the tasks of the last fragment.
func (w *world) last() []*member {
	fragments := w.query.Plan.Fragments
	return w.tasks[len(w.tasks)-int(fragments[len(fragments)-1].Partitions):]
}

func (w *world) results() (values []string) {
	for partition := range int32(2) {
		for _, r := range w.topics[record.Partition{Topic: "OUT", Index: partition}] {
			values = append(values, string(r.Value))
		}
	}
	return values
}

const keyJoin = `CREATE STREAM out AS SELECT o.id, price FROM orders o LEFT JOIN items i ON o.id = i.id`

func TestInputsMergeByTimeWithTablesFirst(t *testing.T) {
	w := newWorld(t, 0, keyJoin)
	for _, time := range []int64{5, 10, 15, 20} {
		w.produce("orders", 0, time, "a", `{}`)
	}
	w.produce("items", 0, 10, "a", `{"price":1}`)
	w.produce("items", 0, 16, "a", `{"price":2}`)
	w.unfetched["items"] = true
	w.settle()
	require.Empty(t, w.results(), "the stream must wait for the table's records")
	clear(w.unfetched)
	w.settle()
	require.Equal(t, []string{`{"PRICE":null}`, `{"PRICE":1}`, `{"PRICE":1}`, `{"PRICE":2}`}, w.results())
}

func TestMaxIdleChangesTheWait(t *testing.T) {
	w := newWorld(t, 0, `SET 'max.task.idle.ms'='-1';`+keyJoin)
	w.produce("orders", 0, 5, "a", `{}`)
	w.unfetched["items"] = true
	w.settle()
	require.Len(t, w.results(), 1)

	w = newWorld(t, 0, `SET 'max.task.idle.ms'='500';`+keyJoin)
	w.produce("orders", 0, 5, "a", `{}`)
	w.settle()
	require.Empty(t, w.results())
	w.now = w.now.Add(500 * time.Millisecond)
	w.settle()
	require.Len(t, w.results(), 1)
}

func TestABacklogThroughShufflesJoinsAsLiveInputWould(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(t, seed, `CREATE STREAM out AS SELECT o.item, n, price FROM orders o LEFT JOIN items i ON o.item = i.id`)
		// Every task has said that it is idle before the backlog comes.
		w.settle()
		var want []string
		prices := map[int]string{0: "null", 1: "null", 2: "null"}
		for n := range 150 {
			if item := w.random.IntN(3); w.random.IntN(3) == 0 {
				prices[item] = fmt.Sprint(n)
				w.produce("items", int32(item%2), int64(n), fmt.Sprint(item), fmt.Sprintf(`{"price":%d}`, n))
			} else {
				w.produce("orders", w.random.Int32N(2), int64(n), "k", fmt.Sprintf(`{"item":"%d","n":%d}`, item, n))
				want = append(want, fmt.Sprintf(`{"N":%d,"PRICE":%s}`, n, prices[item]))
			}
		}
		w.shake()
		require.ElementsMatch(t, want, w.results(), "seed %d", seed)
	}
}

const windows = `CREATE TABLE out AS SELECT item, COUNT(*) c FROM orders WINDOW TUMBLING (SIZE 10 MILLISECONDS, GRACE PERIOD 0 MILLISECONDS) GROUP BY item EMIT FINAL`

func TestNoRecordIsLateBecauseAnotherPartitionRanAhead(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(t, seed, windows)
		w.settle()
		for time := range int64(101) {
			w.produce("orders", 0, time, "k", `{"item":"x"}`)
			w.produce("orders", 1, time, "k", `{"item":"x"}`)
		}
		w.shake()
		require.Empty(t, w.drops, "seed %d", seed)
		require.Equal(t, slices.Repeat([]string{`{"C":20}`}, 10), w.results(), "seed %d", seed)
	}
}

func TestAnIdleSenderHoldsNothingBackButOneWithInputDoes(t *testing.T) {
	w := newWorld(t, 0, windows)
	w.settle()
	second := w.tasks[1]
	w.produce("orders", 0, 1, "k", `{"item":"x"}`)
	w.produce("orders", 0, 11, "k", `{"item":"x"}`)
	w.settle(second)
	require.Equal(t, []string{`{"C":1}`}, w.results())

	w.produce("orders", 1, 12, "k", `{"item":"x"}`)
	w.produce("orders", 0, 21, "k", `{"item":"x"}`)
	w.settle(second)
	require.Len(t, w.results(), 1)
	w.settle()
	require.Equal(t, []string{`{"C":1}`, `{"C":2}`}, w.results())
}

func TestAForeignKeyJoinDoesNotWaitForItself(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, `
			CREATE TABLE lines (id STRING PRIMARY KEY, item STRING) WITH (kafka_topic='lines', value_format='JSON', partitions=2);
			CREATE TABLE out AS SELECT l.id, price FROM lines l JOIN items i ON l.item = i.id`)
		for time := range int64(20) {
			w.produce("lines", 0, time, "line", fmt.Sprintf(`{"item":"%d"}`, time%3))
			w.produce("items", int32(time%3%2), time, fmt.Sprint(time%3), fmt.Sprintf(`{"price":%d}`, time))
		}
		w.shake()
		results := w.results()
		require.Equal(t, `{"PRICE":19}`, results[len(results)-1], "seed %d", seed)
	}
}

func TestDropsNameTheirSourceRecordEvenPastAShuffle(t *testing.T) {
	w := newWorld(t, 0, windows)
	w.produce("orders", 1, 50, "k", `{"item":"x"}`)
	w.produce("orders", 1, 50, "k", `{"item":`)
	w.produce("orders", 1, -1, "k", `{"item":"x"}`)
	w.produce("orders", 1, 3, "k", `{"item":"x"}`)
	w.settle()
	require.ElementsMatch(t, []string{"undecodable 1@1", "bad_timestamp 1@2", "late 1@3"}, w.drops)
}

func TestAnOversizeRowIsARowError(t *testing.T) {
	w := newWorld(t, 0, `CREATE STREAM out AS SELECT id, item a, item b FROM orders`)
	w.produce("orders", 0, 1, "k", `{"item":"`+strings.Repeat("x", limits.RecordBytes)+`"}`)
	w.produce("orders", 0, 1, "k", `{"item":"x"}`)
	w.settle()
	require.Equal(t, []string{"unwritable 0@0"}, w.drops)
	require.Len(t, w.results(), 1)
}

func TestAFatalRecordStopsTheTaskAfterAllBeforeIt(t *testing.T) {
	w := newWorld(t, 3, `SET 'ksql.fail.on.deserialization.error'='true'; CREATE STREAM out AS SELECT id, n FROM orders`)
	for _, value := range []string{`{"n":1}`, `{"n":2}`, `{`, `{"n":3}`} {
		w.produce("orders", 0, 1, "k", value)
	}
	for range 2 {
		m := w.tasks[0]
		var err error
		for worked := true; worked && err == nil; {
			worked, err = m.Step()
		}
		require.True(t, errors.As(err, new(*task.InputError)))
		require.ErrorContains(t, err, "orders partition 0 offset 2")
		m.commit()
		m.restart()
		require.Equal(t, []string{`{"N":1}`, `{"N":2}`}, w.results())
	}
}

func TestAColumnGivesTheTimeAndHeadersPassOn(t *testing.T) {
	w := newWorld(t, 0, `
		CREATE TABLE stamped (id STRING PRIMARY KEY, day_text STRING, h BYTES HEADER('h'))
			WITH (kafka_topic='stamped', value_format='JSON', partitions=1, timestamp='day_text', timestamp_format='yyyy-MM-dd');
		CREATE TABLE out AS SELECT id, ROWTIME t, h FROM stamped`)
	headers := vector.Headers(vector.AppendHeader(vector.AppendHeader(nil, "h", []byte("old")), "h", []byte("new")))
	stamped := record.Partition{Topic: "stamped"}
	w.append(stamped, record.Record{Key: []byte("a"), Value: []byte(`{"day_text":"1970-01-02"}`), Headers: headers, Time: 5})
	w.append(stamped, record.Record{Key: []byte("b"), Value: []byte(`{"day_text":"soon"}`)})
	w.append(stamped, record.Record{Value: []byte(`{"day_text":"1970-01-02"}`)})
	w.append(stamped, record.Record{Key: []byte("c"), Time: 7})
	w.settle()
	require.Equal(t, []record.Record{
		{Key: []byte("a"), Value: []byte(`{"T":86400000,"H":"bmV3"}`), Headers: headers, Time: 86400000},
		{Key: []byte("c"), Time: 7, Offset: 1},
	}, w.topics[record.Partition{Topic: "OUT"}])
	require.Equal(t, []string{"bad_timestamp 0@1", "null_key 0@2"}, w.drops)
}

func TestANewerPlanOrABugFailsOnlyTheTask(t *testing.T) {
	cfg := newWorld(t, 0, keyJoin).tasks[0].cfg
	cfg.Open = func(task.Input) record.Source { panic("bug") }
	_, err := task.New(cfg)
	require.True(t, errors.As(err, new(*bug.Panic)))

	cfg.Query.Plan.Version = task.PlanVersion + 1
	_, err = task.New(cfg)
	require.ErrorContains(t, err, "upgrade this worker")
}
