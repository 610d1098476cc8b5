package executor

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/eval/wasm/wasmtest"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/state"
)

const patience = time.Minute

// copier is an incarnation with one executor, and a query of one task that copies a topic of one record.
type copier struct {
	inc     *Incarnation
	brokers []string
	query   *pb.Query
	sink    string
	version uint64
}

type noTables struct{}

func (noTables) Publish(*pb.TaskId, *pb.Query, *state.Task) {}
func (noTables) Withdraw(*pb.TaskId)                        {}

func newCopier(t *testing.T, compressor kafka.Compressor) *copier {
	return newCopierOf(t, compressor, "*")
}

// newCopierOf takes the select list, which may call the WebAssembly function zero.
func newCopierOf(t *testing.T, compressor kafka.Compressor, items string) *copier {
	t.Parallel()
	c := &copier{brokers: kafkatest.Brokers(t), sink: kafkatest.Name("sink")}
	source, names := kafkatest.Name("source"), kafka.Names{ServiceID: kafkatest.Name("test")}
	planner := &plantest.Planner{Module: wasmtest.Module{Result: "INTEGER", Response: make([]byte, 4+1+8)}.Code()}
	c.query = planner.Query(t, fmt.Sprintf(`
		CREATE FUNCTION zero() RETURNS INT LANGUAGE WASM FROM 'module' AS 'f';
		CREATE STREAM events (kind STRING) WITH (kafka_topic='%s', value_format='JSON', partitions=1);
		CREATE STREAM copied WITH (kafka_topic='%s') AS SELECT %s FROM events`, source, c.sink, items))
	_, err := kafkatest.Admin(t, c.brokers).CreateTopics(t.Context(), 1, 1, nil, source, c.sink, names.Changelog(c.query.Uid, 0))
	require.NoError(t, err)
	kafkatest.Produce(t, c.brokers, &kgo.Record{Topic: source, Value: []byte(`{"kind":"a"}`)})

	settings := kafka.Settings{Brokers: c.brokers}
	aux, err := kafka.NewAuxClient(settings)
	require.NoError(t, err)
	t.Cleanup(aux.Close)
	rt, err := Open(Config{
		Kafka: settings, Names: names, Aux: aux, DB: state.Open(state.NewMemoryDisk(), 1<<20), Tables: noTables{},
		Executors: 1, CommitInterval: 10 * time.Millisecond, LoadWindow: time.Minute,
		Budget: Budget{Unread: 1 << 20, Fetch: 1 << 20, Output: 1 << 20, Dirty: 1 << 20},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	require.NoError(t, err)
	t.Cleanup(rt.Close)
	rt.compressor = compressor

	ctx, end := context.WithCancelCause(context.Background())
	c.inc = rt.NewIncarnation(ctx, end, "first", func(context.Context, string) (*pb.Assignment, error) { return nil, nil })
	var running sync.WaitGroup
	running.Go(func() { c.inc.Run(t.Context().Done()) })
	t.Cleanup(running.Wait)
	return c
}

func (c *copier) assign(active ...*pb.TaskId) {
	c.version++
	c.inc.Apply(&pb.Assignment{Version: c.version, Queries: []*pb.Query{c.query}, LiveQueryUids: []string{c.query.Uid}, Active: active})
}

// panicOnce is a compressor, which a commit calls for each partition's last batch.
type panicOnce struct{ done atomic.Bool }

func (p *panicOnce) Compress(_ *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if !p.done.Swap(true) {
		panic("bug")
	}
	return src, kgo.CodecNone
}

func TestAPanicInACommitCostsOnlyARollback(t *testing.T) {
	c := newCopier(t, new(panicOnce))
	c.assign(&pb.TaskId{QueryUid: c.query.Uid})
	require.Len(t, kafkatest.Consume(t, c.brokers, c.sink, 1), 1)
	require.Equal(t, "internal error: bug", c.inc.Report(true).Tasks[0].LastError)
}

func TestAnIsolatedExecutorStopsWhenItsTasksLeaveAndStartsAgain(t *testing.T) {
	c := newCopier(t, nil)
	c.inc.isolate(c.query.Uid)
	for range 2 {
		c.assign(&pb.TaskId{QueryUid: c.query.Uid})
		require.Eventually(t, func() bool {
			return c.inc.Report(true).Tasks[0].State == pb.TaskState_TASK_STATE_RUNNING
		}, patience, 5*time.Millisecond)
		require.Len(t, kafkatest.Consume(t, c.brokers, c.sink, 1), 1)
		c.inc.mu.Lock()
		loop := c.inc.isolated[1].current.Load()
		c.inc.mu.Unlock()

		c.assign()
		select {
		case <-loop.ended:
			require.ErrorIs(t, loop.err, errUnused)
		case <-time.After(patience):
			t.Fatal("the executor still runs")
		}
	}
}

func TestAQueryThatCallsWebAssemblySharesNoExecutor(t *testing.T) {
	c := newCopierOf(t, nil, "zero() AS n")
	c.assign(&pb.TaskId{QueryUid: c.query.Uid})
	require.JSONEq(t, `{"N": 0}`, string(kafkatest.Consume(t, c.brokers, c.sink, 1)[0].Value))
	c.inc.mu.Lock()
	defer c.inc.mu.Unlock()
	require.Len(t, c.inc.slots, 1)
	for _, s := range c.inc.slots {
		require.NotSame(t, c.inc.shared[0], s.executor)
	}
}
