package worker_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker"
	"github.com/sluice-sql/sluice/worker/state"
)

const copyEvents = `CREATE STREAM copied WITH (kafka_topic='#copied') AS SELECT id, kind FROM events;`

func oneExecutor(cfg *worker.Config, _ *member) { cfg.Executors = 1 }

func TestQueriesOfOneSourceAreNotHeldUpByOneThatPausesOrFails(t *testing.T) {
	c := newCluster(t)
	c.sql(`CREATE STREAM numbers (id STRING KEY, n INT) WITH (kafka_topic='#numbers', value_format='JSON', partitions=1)`)
	const count, every = 60_000, 1000
	var records []string
	for n := range count {
		records = append(records, fmt.Sprintf(`%d {"N":%[1]d}`, n))
	}
	c.produce("#numbers", records...)
	var queries []*pb.Query
	for i := range 4 {
		queries = append(queries, c.start(fmt.Sprintf(`CREATE STREAM out%d WITH (kafka_topic='#out%[1]d') AS SELECT * FROM numbers WHERE n %% %d = %[1]d`, i, every)))
	}
	failing := c.start(`CREATE STREAM failing WITH (kafka_topic='#failing', on_error='fail') AS SELECT * FROM numbers WHERE 1 / (n - 9000) = 7`)
	c.setPaused(queries[0], true)
	m := c.join(oneExecutor)
	c.assign(m, tasksOf(append(queries, failing)...), nil)
	expect := func(i int) {
		var want []string
		for n := i; n < count; n += every {
			want = append(want, records[n])
		}
		c.expect(fmt.Sprint("#out", i), want...)
	}
	expect(1)
	expect(2)
	expect(3)
	require.Contains(t, c.await(m, failing, in(failed))[0].LastError, "offset 9000")
	c.setPaused(queries[0], false)
	expect(0)
}

func TestAQueryThatCannotWriteFailsAloneAndRecovers(t *testing.T) {
	c := newCluster(t)
	good := c.start(events + copyEvents)
	c.created[c.expand("#missing")] = true // so that it is not created
	bad := c.start(`CREATE STREAM missing WITH (kafka_topic='#missing') AS SELECT id, kind FROM events`)
	m := c.join(oneExecutor)
	c.assign(m, tasksOf(good, bad), nil)
	c.await(m, good, in(running))
	var records []string
	for key := range 8 {
		records = append(records, fmt.Sprintf(`%d {"KIND":%q}`, key, rand.Text()+rand.Text()+rand.Text()+rand.Text()))
	}
	c.produce("#events", records...)
	c.expect("#copied", records...)
	require.Contains(t, c.await(m, bad, in(failed))[0].LastError, c.expand("#missing"))
	c.await(m, good, in(running))
	c.eventually(func(t *assert.CollectT) {
		c.mu.Lock()
		defer c.mu.Unlock()
		require.Len(t, m.transactionalIDs, 2, "the failing query retries on a producer of its own")
	})

	_, err := c.admin.CreateTopic(t.Context(), 2, 1, nil, c.expand("#missing"))
	require.NoError(t, err)
	c.expect("#missing", records...)
	c.await(m, bad, in(running))
}

func TestAQueryThatIsIsolatedKeepsItsParallelism(t *testing.T) {
	c := newCluster(t)
	c.created[c.expand("#copied")] = true // so that it is not created
	query, m := c.start(events+copyEvents), c.join()
	c.assign(m, tasksOf(query), nil)
	for key := range 8 {
		c.produce("#events", fmt.Sprintf(`%d {"KIND":%q}`, key, rand.Text()+rand.Text()+rand.Text()+rand.Text()))
	}
	c.eventually(func(t *assert.CollectT) {
		c.mu.Lock()
		defer c.mu.Unlock()
		require.Len(t, m.transactionalIDs, 4, "two shared producers, and one for each of the query's tasks")
	})
}

func TestABacklogOfSmallRowsGetsIntoATopicWithALowLimit(t *testing.T) {
	c := newCluster(t)
	c.createTopic(c.expand("#copied"), 2, map[string]*string{"max.message.bytes": kadm.StringPtr("2000")})
	query, m := c.start(events+copyEvents), c.join()
	var records []string
	for range 500 {
		records = append(records, fmt.Sprintf(`a {"KIND":%q}`, rand.Text()))
	}
	c.produce("#events", records...)
	c.assign(m, tasksOf(query), nil)
	c.expect("#copied", records...)
}

func TestLostInputIsAnErrorOfTheQuery(t *testing.T) {
	c := newCluster(t)
	c.sql(`CREATE STREAM events (id STRING KEY, kind STRING) WITH (kafka_topic='#events', value_format='JSON', partitions=1)`)
	c.produce("#events", `a {}`, `b {}`)
	var first kadm.Offsets
	first.AddOffset(c.expand("#events"), 0, 1, -1)
	_, err := c.admin.DeleteRecords(t.Context(), first)
	require.NoError(t, err)

	m := c.join()
	for message, start := range map[string]*pb.StartPosition{
		"removed": {Offsets: []int64{0}}, "created again": {Offsets: []int64{1}, TopicId: []byte("another topic id")},
	} {
		query := c.start(fmt.Sprintf(`CREATE STREAM out%d WITH (kafka_topic='#out') AS SELECT * FROM events`, len(message)))
		start.Node = query.Plan.Fragments[0].Nodes[0].Id
		started := &pb.Query{Id: query.Id, Uid: query.Uid, Plan: query.Plan, Start: []*pb.StartPosition{start}}
		c.change(func() { c.queries[query.Uid] = started })
		c.assign(m, tasksOf(query), nil)
		require.Contains(t, c.await(m, query, in(failed))[0].LastError, message)
	}
}

func TestBadRecordsAreAllCountedAndLoggedUpToALimit(t *testing.T) {
	c := newCluster(t)
	query, m := c.start(events+copyEvents), c.join()
	const bad = 3000
	c.produce("#events", append(slices.Repeat([]string{`a {"kind"`}, bad), `a {"KIND":"x"}`)...)
	c.assign(m, tasksOf(query), nil)
	c.expect("#copied", `a {"KIND":"x"}`)
	c.eventually(func(t *assert.CollectT) {
		var counted int64
		for _, task := range c.reportOf(m).Tasks {
			counted += task.Drops["undecodable"]
		}
		require.EqualValues(t, bad, counted)
	})

	logged := kafkatest.Consume(t, c.settings.Brokers, c.names.ProcessingLog(), 2)
	require.Less(t, len(logged), bad)
	var entry struct {
		Logger, Reason string
		Message        struct {
			DeserializationError struct{ Target, ErrorMessage string }
		}
		Source struct {
			Topic  string
			Offset int64
		}
	}
	require.NoError(t, json.Unmarshal(logged[1].Value, &entry))
	require.Equal(t, []any{"processing." + query.Id, "undecodable", "value", c.expand("#events"), int64(1)},
		[]any{entry.Logger, entry.Reason, entry.Message.DeserializationError.Target, entry.Source.Topic, entry.Source.Offset})
	require.NotEmpty(t, entry.Message.DeserializationError.ErrorMessage)
}

type flakyRegistry struct {
	registry.Client
	down atomic.Bool
	// Without outage, a registry that is down does not answer.
	outage func() error
}

func (r *flakyRegistry) ByID(ctx context.Context, subject string, id int) (*registry.Schema, error) {
	for r.outage == nil && r.down.Load() {
		time.Sleep(10 * time.Millisecond)
	}
	if r.down.Load() {
		return nil, r.outage()
	}
	return r.Client.ByID(ctx, subject, id)
}

func TestARegistryOutagePausesAndLosesNothing(t *testing.T) {
	testOutage(t, paused, func() error { return registry.ErrUnavailable })
}

func TestASilentRegistryHoldsNoOtherQueryUp(t *testing.T) {
	testOutage(t, paused, nil)
}

func TestAPanicFailsOneQueryAndLosesNothing(t *testing.T) {
	testOutage(t, failed, func() error { panic("bug") })
}

func testOutage(t *testing.T, shown pb.TaskState, outage func() error) {
	c, schemas := newCluster(t), &flakyRegistry{Client: registry.NewMemory(), outage: outage}
	c.planner.Schemas = schemas
	writer := c.start(events + `CREATE STREAM binary_events WITH (kafka_topic='#avro', value_format='AVRO') AS SELECT * FROM events`)
	reader := c.start(`CREATE STREAM back WITH (kafka_topic='#back', value_format='JSON') AS SELECT * FROM binary_events`)
	bystander, m := c.start(copyEvents), c.join(oneExecutor)
	schemas.down.Store(true)
	c.assign(m, tasksOf(writer, reader, bystander), nil)
	c.produce("#events", `a {"KIND":"x"}`)
	c.eventually(func(t *assert.CollectT) {
		require.True(t, slices.ContainsFunc(c.reportOf(m).Tasks, in(shown)))
	})
	c.produce("#events", `a {"KIND":"y"}`)
	c.expect("#copied", `a {"KIND":"x"}`, `a {"KIND":"y"}`)
	c.await(m, bystander, func(r *pb.TaskReport) bool { return r.State == running && r.LastError == "" })
	schemas.down.Store(false)
	c.expect("#back", `a {"KIND":"x"}`, `a {"KIND":"y"}`)
	c.await(m, reader, func(r *pb.TaskReport) bool { return r.State == running && len(r.Drops) == 0 })
}

func TestPauseResumeAndReplace(t *testing.T) {
	c := newCluster(t)
	query, m := c.start(events+copyEvents), c.join()
	c.assign(m, tasksOf(query), nil)
	c.produce("#events", `a {"kind":"1"}`)
	c.expect("#copied", `a {"KIND":"1"}`)

	c.setPaused(query, true)
	c.await(m, query, in(paused))
	c.produce("#events", `a {"kind":"2"}`)
	c.eventually(func(t *assert.CollectT) {
		require.True(t, slices.ContainsFunc(c.reportOf(m).Tasks, func(r *pb.TaskReport) bool { return r.Lag == 1 }))
	})
	replaced := c.start(`CREATE OR REPLACE STREAM copied WITH (kafka_topic='#copied') AS SELECT id, kind, 7 n FROM events`)
	c.expect("#copied", `a {"KIND":"1"}`, `a {"KIND":"2","N":7}`)
	c.await(m, query, func(r *pb.TaskReport) bool { return r.State == running && r.Generation == replaced.Generation })
}

func TestOffsetsAreMirroredShufflesTrimmedAndAnIdleQueryWritesNothing(t *testing.T) {
	c := newCounter(newCluster(t))
	m := c.join()
	c.assign(m, c.tasks, nil)
	c.check()
	shuffle := c.names.Shuffle(c.query.Uid, 0)
	c.eventually(func(t *assert.CollectT) {
		committed, err := c.admin.FetchOffsets(c.Context(), c.names.Group(c.query.Id))
		require.NoError(t, err)
		total := 0
		committed.Each(func(o kadm.OffsetResponse) { total += int(o.At) })
		require.Equal(t, len(c.want), total)
	})
	c.await(m, c.query, func(r *pb.TaskReport) bool { return r.Lag == 0 && r.RecordsPerSecond == 0 })
	ends := func() kadm.ListedOffsets {
		ends, err := c.admin.ListEndOffsets(c.Context(), shuffle, c.names.Changelog(c.query.Uid, 0), c.names.Changelog(c.query.Uid, 1))
		require.NoError(t, err)
		return ends
	}
	before := ends()
	c.eventually(func(t *assert.CollectT) {
		starts, err := c.admin.ListStartOffsets(c.Context(), shuffle)
		require.NoError(t, err)
		starts.Each(func(start kadm.ListedOffset) { require.Equal(t, before[shuffle][start.Partition].Offset, start.Offset) })
	})
	require.Equal(t, before, ends())
	c.check()
}

func TestADroppedQueryLeavesNoLocalStateAndItsSinkCanComeBack(t *testing.T) {
	c := newCounter(newCluster(t))
	m := c.join()
	c.assign(m, c.tasks, nil)
	c.check()
	stored := func(n int) {
		c.eventually(func(t *assert.CollectT) {
			names, err := state.Open(m.disk, 0).Stored()
			require.NoError(t, err)
			require.Len(t, names, n)
		})
	}
	c.assign(m, c.tasks[1:], nil)
	stored(1)
	c.change(func() { m.active = nil; clear(c.queries) })
	stored(0)

	_, err := c.admin.DeleteTopic(t.Context(), c.expand("#counts"))
	require.NoError(t, err)
	c.eventually(func(t *assert.CollectT) {
		_, err := c.admin.CreateTopic(c.Context(), 2, 1, nil, c.expand("#counts"))
		require.NoError(t, err)
	})
	again := c.start(`DROP TABLE counts; CREATE TABLE again WITH (kafka_topic='#counts') AS SELECT kind, COUNT(*) n FROM events GROUP BY kind`)
	c.assign(m, tasksOf(again), nil)
	c.check()
}

func TestAStandbyFollowsAndADrainedWorkerExits(t *testing.T) {
	c := newCounter(newCluster(t))
	leaving, standby := c.join(), c.join()
	c.assign(leaving, c.tasks, nil)
	c.assign(standby, nil, c.tasks)
	c.check()
	c.await(standby, c.query, func(r *pb.TaskReport) bool { return r.RestoreLag == 0 && r.StateBytes > 0 })
	c.send(100)
	leaving.Drain()
	require.NoError(t, leaving.wait())
	c.assign(standby, c.tasks, nil)
	c.check()
}

func TestAWorkerOfAnotherServiceIsRefused(t *testing.T) {
	c := newCluster(t)
	gone := c.listen()
	require.NoError(t, gone.Close())
	m := c.join(func(cfg *worker.Config, _ *member) {
		cfg.ServiceID, cfg.Coordinators = "other", []string{gone.Addr().String(), c.address}
	})
	require.ErrorContains(t, m.wait(), "another service id")
}

// receive returns up to n rows of a call, as text.
func receive[T any, R interface {
	*T
	GetRows() []byte
}](stream grpc.ServerStreamingClient[T], n int) (rows []string, err error) {
	for len(rows) != n {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		decoded, err := packed.Decode(R(response).GetRows())
		if err != nil {
			return rows, err
		}
		for _, row := range decoded {
			rows = append(rows, fmt.Sprint(row.Values[0].GetString_(), " ", row.Values[1].GetInteger()))
		}
	}
	return rows, nil
}

const all = -1

func pullRows(ctx context.Context, m *member, query *pb.Query, pull *pb.PullPlan) ([]string, error) {
	plan, err := proto.Marshal(pull)
	if err != nil {
		return nil, err
	}
	reads := []*pb.PartitionRead{{Partition: 0, Keys: pull.Keys}, {Partition: 1, Keys: pull.Keys}}
	stream, err := m.Pull(ctx, &pb.PullRequest{QueryUid: query.Uid, Generation: query.Generation, Plan: plan, Reads: reads})
	if err != nil {
		return nil, err
	}
	return receive(stream, all)
}

func TestPullQueriesReadCommittedStateWhereTheTaskRuns(t *testing.T) {
	c := newCounter(newCluster(t))
	m := c.join()
	c.assign(m, c.tasks, nil)
	c.check()
	lookup := c.planner.Pull(t, `SELECT kind, n * 10 FROM counts WHERE kind IN ('kind1', 'kind2', 'none')`)
	c.eventually(func(t *assert.CollectT) {
		rows, err := pullRows(c.Context(), m, c.query, lookup)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"kind1 20", "kind2 20"}, rows)
	})
	c.setPaused(c.query, true)
	c.await(m, c.query, in(paused))
	rows, err := pullRows(t.Context(), m, c.query, c.planner.Pull(t, `SELECT * FROM counts LIMIT 6`))
	require.NoError(t, err)
	require.Len(t, rows, 6)

	c.assign(m, nil, c.tasks)
	c.eventually(func(t *assert.CollectT) {
		_, err = pullRows(c.Context(), m, c.query, lookup)
		require.Equal(t, codes.Unavailable, status.Code(err))
	})
}

func TestPushQueries(t *testing.T) {
	c := newCluster(t)
	c.sql(events)
	m := c.join()
	c.produce("#events", `1 {"kind":"a"}`, `2 {"kind":"bb"}`, `3 {"kind":"a"}`)
	push := func(sql string, bounded bool) pb.WorkerService_PushClient {
		stream, err := m.Push(t.Context(), &pb.PushRequest{Query: c.sql(sql), Bounded: bounded})
		require.NoError(t, err)
		first, err := stream.Recv()
		require.NoError(t, err)
		require.Empty(t, first.Rows)
		return stream
	}
	expect := func(stream pb.WorkerService_PushClient, n int, want ...string) {
		rows, err := receive(stream, n)
		require.NoError(t, err)
		require.ElementsMatch(t, want, rows)
	}
	expect(push(`SELECT id, LEN(kind) FROM events`, true), all, "1 1", "2 2", "3 1")
	expect(push(`SELECT kind, 1 FROM events WHERE kind = 'a' EMIT CHANGES LIMIT 1`, false), all, "a 1")

	// This client never reads, and is sent far more than the connection holds.
	push(`SELECT id, kind FROM events EMIT CHANGES`, false)
	counts := push(`SELECT kind, COUNT(*) FROM events WHERE LEN(kind) = 2 GROUP BY kind EMIT CHANGES`, false)
	expect(counts, 1, "bb 1")
	c.produce("#events", slices.Repeat([]string{`4 {"kind":"` + strings.Repeat("x", 100_000) + `"}`}, 200)...)
	c.produce("#events", `4 {"kind":"bb"}`)
	expect(counts, 1, "bb 2")
}

func TestAPushQueryKeepsItsPartitionTime(t *testing.T) {
	c := newCluster(t)
	query := c.sql(events + `SELECT id, ROWTIME FROM events EMIT CHANGES`)
	query.Plan.Settings.UsePartitionTime = true
	query.Start = []*pb.StartPosition{{Node: query.Plan.Fragments[0].Nodes[0].Id, Offsets: []int64{0, 0}}}
	produceAt := func(millis int64) {
		record := &kgo.Record{Topic: c.expand("#events"), Key: []byte("a"), Value: []byte("{}"), Timestamp: time.UnixMilli(millis)}
		require.NoError(t, c.client.ProduceSync(t.Context(), record).FirstErr())
	}
	produceAt(100)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// It reads the first record alone, and once caught up moves to a shared reader if it can.
	stream, err := c.join().Push(ctx, &pb.PushRequest{Query: query})
	require.NoError(t, err)
	for range 4 {
		rows, err := receive(stream, 1)
		require.NoError(t, err)
		require.Equal(t, []string{"a 100"}, rows)
		produceAt(-1)
	}
}

func TestInputFarLargerThanTheBudgetGetsThrough(t *testing.T) {
	c := newCluster(t)
	query := c.start(events + `CREATE TABLE latest WITH (kafka_topic='#latest') AS
		SELECT id, LATEST_BY_OFFSET(kind) kind, COUNT(*) n FROM events GROUP BY id HAVING COUNT(*) = 2`)
	const keys = 4000
	var records []*kgo.Record
	var want []string
	for i := range 2 * keys {
		kind := strings.Repeat("x", 4000*(1-i/keys))
		records = append(records, &kgo.Record{Topic: c.expand("#events"), Key: fmt.Append(nil, i%keys), Value: fmt.Appendf(nil, `{"kind":%q}`, kind)})
		if i >= keys {
			want = append(want, fmt.Sprintf(`%d {"KIND":"","N":2}`, i%keys))
		}
	}
	require.NoError(t, c.client.ProduceSync(t.Context(), records...).FirstErr())
	m := c.join(func(cfg *worker.Config, _ *member) { cfg.MemoryBytes = 16 << 20 })
	c.assign(m, tasksOf(query), nil)
	c.expect("#latest", want...)
}
