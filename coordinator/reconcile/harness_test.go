package reconcile_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const workerTimeout, loadCheck = 5 * time.Second, 30 * time.Second

var names = kafka.Names{ServiceID: "s"}

// cluster is a leader with a real metastore of one replica, a scripted Kafka and scripted workers.
// Its time is virtual, and each step returns once all that follows from it has happened.
type cluster struct {
	t     *testing.T
	store *metastore.Store
	kafka *fakeKafka
	// skew is added to the leader's clock.
	skew atomic.Int64
	// exited has the addresses at which nothing listens.
	exited sync.Map

	leader     *reconcile.Leader
	stopLeader func()
}

// script runs steps on a new cluster, or on the one that a metastore's directory holds.
func script(t *testing.T, dir string, steps func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		pool := conns.NewPool()
		defer pool.Close()
		store, err := metastore.Open(metastore.Config{ServiceID: "s", Address: "self", Founders: []string{"self"}, Dir: dir, Conns: pool, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer store.Close()
		c := &cluster{t: t, store: store, kafka: &fakeKafka{topics: map[string]int32{}, faults: map[string]fault{}}}
		c.propose(`initialize {service_id: "s"}`)
		c.elect()
		defer func() { c.stopLeader() }()
		steps(c)
	})
}

// elect starts a leader that knows only what the metastore holds, in place of any other.
func (c *cluster) elect() {
	if c.stopLeader != nil {
		c.stopLeader()
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.leader = reconcile.New(ctx, reconcile.Config{
		Names: names, Store: c.store, Kafka: c.kafka, Logger: slog.New(slog.DiscardHandler), WorkerTimeout: workerTimeout, PartitionCheck: time.Hour, LoadCheck: loadCheck,
		Exited: func(_ context.Context, address string) bool { _, gone := c.exited.Load(address); return gone },
		Clock:  func() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) },
	})
	var running sync.WaitGroup
	running.Go(c.leader.Run)
	c.stopLeader = func() { cancel(); running.Wait(); synctest.Wait() }
	synctest.Wait()
}

func (c *cluster) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *cluster) try(format string, args ...any) error {
	c.t.Helper()
	command := &pb.Command{}
	require.NoError(c.t, prototext.Unmarshal(fmt.Appendf(nil, format, args...), command))
	_, err := c.store.Propose(c.t.Context(), command)
	synctest.Wait()
	return err
}

func (c *cluster) propose(format string, args ...any) {
	c.t.Helper()
	require.NoError(c.t, c.try(format, args...))
}

// change commits a catalog change, with more fields of its command.
func (c *cluster) change(change, more string) {
	c.t.Helper()
	c.propose(`change_catalog {receipt {key: "at %d"} change {base_revision: %[1]d %s} %s}`, c.store.State().Catalog.Revision, change, more)
}

// createQuery adds query q, which has one task.
func (c *cluster) createQuery() {
	c.change(`put_queries {id: "q" uid: "q" plan {fragments {partitions: 1}}}`, "")
}

// want checks who holds q's task: nobody, an incarnation, or one that is marked "revoked".
func (c *cluster) want(holder string) {
	c.t.Helper()
	state := c.store.State()
	got := state.Tasks("q", 0)[0].Holder
	if state.Workers[got].GetRevoked() {
		got += " revoked"
	}
	require.Equal(c.t, holder, got)
}

// wantCalls checks what Kafka has been asked to change since the last check.
func (c *cluster) wantCalls(calls ...string) {
	c.t.Helper()
	require.Equal(c.t, calls, c.kafka.takeCalls())
}

// worker is one session. It reports the tasks of its last assignment as running.
type worker struct {
	grpc.ServerStream
	ctx        context.Context
	disconnect context.CancelFunc
	assignment atomic.Pointer[pb.Assignment]
	// A silent worker sends no reports, and a stuck one goes on reporting the assignment that it has.
	silent, stuck atomic.Bool
	ended         chan error
}

// attach opens a session of an incarnation such as a1, which is a run of worker a, and confirms the id txn-a1.
func (c *cluster) attach(incarnation string) *worker {
	w := c.attachAt(incarnation, metastore.Version)
	c.propose(`confirm {incarnation: %q transactional_id: "txn-%[1]s"}`, incarnation)
	return w
}

func (c *cluster) attachAt(incarnation string, version uint32) *worker {
	w := &worker{ended: make(chan error, 1)}
	w.ctx, w.disconnect = context.WithCancel(c.t.Context())
	hello := &pb.WorkerHello{ServiceId: "s", WorkerId: incarnation[:1], Address: incarnation[:1], Incarnation: incarnation, SupportedVersion: version}
	leader := c.leader
	go func() {
		defer w.disconnect()
		w.ended <- leader.Attach(hello, w)
	}()
	c.pass(2 * reportInterval)
	return w
}

const reportInterval = 100 * time.Millisecond

func (w *worker) Context() context.Context { return w.ctx }

func (w *worker) Send(response *pb.AttachResponse) error {
	if response.Assignment != nil && !w.stuck.Load() {
		w.assignment.Store(response.Assignment)
	}
	return nil
}

func (w *worker) Recv() (*pb.AttachRequest, error) {
	for waiting := true; waiting; waiting = w.silent.Load() {
		select {
		case <-time.After(reportInterval):
		case <-w.ctx.Done():
			return nil, io.EOF
		}
	}
	assignment := w.assignment.Load()
	report := &pb.WorkerReport{AssignmentVersion: assignment.GetVersion(), Complete: true}
	for _, task := range assignment.GetActive() {
		report.Tasks = append(report.Tasks, &pb.TaskReport{Task: task, State: pb.TaskState_TASK_STATE_RUNNING})
	}
	return &pb.AttachRequest{Message: &pb.AttachRequest_Report{Report: report}}, nil
}

// A fault gives the answer to a call that Kafka has carried out.
type fault func(context.Context) error

func hangs(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func fails(context.Context) error { return io.ErrUnexpectedEOF }

// fakeKafka records the calls that change something.
type fakeKafka struct {
	mu     sync.Mutex
	topics map[string]int32
	calls  []string
	faults map[string]fault
}

func (k *fakeKafka) EndsTogether(context.Context, []string) (map[string][]int64, time.Duration, error) {
	return nil, 0, nil
}

// inject sets the fault of a kind of call. Nil ends it.
func (k *fakeKafka) inject(kind string, f fault) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.faults[kind] = f
}

func (k *fakeKafka) takeCalls() (calls []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	calls, k.calls = k.calls, nil
	return calls
}

func (k *fakeKafka) call(ctx context.Context, kind string, args []string, effect func()) error {
	k.mu.Lock()
	k.calls = append(k.calls, strings.Join(append([]string{kind}, args...), " "))
	effect()
	f := k.faults[kind]
	k.mu.Unlock()
	if f == nil {
		return nil
	}
	return f(ctx)
}

func (k *fakeKafka) Topics(context.Context) (topics []kafka.Topic, _ error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(k.topics)) {
		topics = append(topics, kafka.Topic{Name: name, Replicas: make([]int32, k.topics[name])})
	}
	return topics, nil
}

func (k *fakeKafka) CreateTopic(ctx context.Context, spec kafka.TopicSpec) (*kafka.Topic, error) {
	topic := &kafka.Topic{Name: spec.Name}
	if spec.Name == names.DeadLetters() {
		// Every leader makes sure of this topic, so the lists of calls leave it out.
		topic.Replicas = make([]int32, spec.Partitions)
		return topic, nil
	}
	return topic, k.call(ctx, "create", []string{spec.Name}, func() {
		if k.topics[spec.Name] == 0 {
			k.topics[spec.Name] = spec.Partitions
		}
		topic.Replicas = make([]int32, k.topics[spec.Name])
	})
}

func (*fakeKafka) TopicConfigs(context.Context, string) (map[string]string, error) { return nil, nil }

func (k *fakeKafka) GrowTopic(ctx context.Context, name string, partitions int32) error {
	return k.call(ctx, "grow", []string{name}, func() { k.topics[name] = partitions })
}

func (k *fakeKafka) DeleteTopics(ctx context.Context, names []string) error {
	return k.call(ctx, "delete", names, func() {
		maps.DeleteFunc(k.topics, func(name string, _ int32) bool { return slices.Contains(names, name) })
	})
}

func (k *fakeKafka) DeleteGroup(ctx context.Context, group string) error {
	return k.call(ctx, "delete-group", []string{group}, func() {})
}

func (k *fakeKafka) TransactionalIDs(_ context.Context, prefix string) ([]string, error) {
	return []string{prefix + "survivor"}, nil
}

func (k *fakeKafka) Fence(ctx context.Context, ids []string) error {
	return k.call(ctx, "fence", ids, func() {})
}
