package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/state"
)

const patience = time.Minute

// cluster is a broker and a stand-in for the coordinators, which assigns what a test tells it to.
// In SQL and topic names, '#' stands for a prefix that is the test's own.
type cluster struct {
	pb.UnimplementedControlServiceServer
	testing.TB
	settings kafka.Settings
	names    kafka.Names
	admin    *kadm.Client
	client   *kgo.Client
	planner  plantest.Planner
	created  map[string]bool
	address  string

	mu      sync.Mutex
	changed chan struct{}
	version uint64
	queries map[string]*pb.Query
	members map[string]*member
	// down makes every call fail, as without a quorum.
	down bool
}

// member is a worker, by its address. The cluster's lock guards what the coordinators know of it.
type member struct {
	*worker.Worker
	pb.WorkerServiceClient
	disk state.Disk
	// stop ends Run, and wait waits for it to end.
	stop, wait func() error

	hello            *pb.WorkerHello
	revoked          []string
	active, standby  []*pb.TaskId
	transactionalIDs []string
	report           *pb.WorkerReport
	// deaf workers get no assignments and do not learn of a revocation by their session.
	deaf bool
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return newClusterOn(t, kafkatest.Brokers(t))
}

func newClusterOn(t testing.TB, brokers []string) *cluster {
	c := &cluster{
		TB: t, settings: kafka.Settings{Brokers: brokers}, names: kafka.Names{ServiceID: kafkatest.Name("test")},
		admin: kafkatest.Admin(t, brokers), created: map[string]bool{},
		changed: make(chan struct{}), queries: map[string]*pb.Query{}, members: map[string]*member{},
	}
	var err error
	c.client, err = c.settings.NewClient(kgo.MetadataMinAge(10*time.Millisecond), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	t.Cleanup(c.client.Close)
	c.createTopic(c.names.ProcessingLog(), 1, nil)
	c.createTopic(c.names.DeadLetters(), 1, nil)
	listener := c.listen()
	c.address = listener.Addr().String()
	c.serve(listener, func(server grpc.ServiceRegistrar) { pb.RegisterControlServiceServer(server, c) })
	return c
}

func (c *cluster) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(c, err)
	return listener
}

func (c *cluster) serve(listener net.Listener, register func(grpc.ServiceRegistrar)) {
	server := grpc.NewServer()
	register(server)
	go func() { _ = server.Serve(listener) }()
	c.Cleanup(server.Stop)
}

func (c *cluster) expand(text string) string {
	return strings.ReplaceAll(text, "#", c.names.ServiceID+"_")
}

func (c *cluster) eventually(check func(t *assert.CollectT)) {
	c.Helper()
	require.EventuallyWithT(c, check, patience, 20*time.Millisecond)
}

func (c *cluster) createTopic(name string, partitions int32, configs map[string]*string) {
	if !c.created[name] {
		c.created[name] = true
		_, err := c.admin.CreateTopic(c.Context(), partitions, 1, configs, name)
		require.NoError(c, err)
	}
}

// sql runs statements, creates their topics and returns the last one's query.
func (c *cluster) sql(statements string) *pb.Query {
	query := c.planner.Query(c, c.expand(statements))
	for name, partitions := range c.planner.Topics {
		c.createTopic(name, partitions, nil)
	}
	return query
}

// start makes a persistent query live, or replaces it.
func (c *cluster) start(statements string) *pb.Query {
	query := c.sql(statements)
	for _, fragment := range query.Plan.Fragments {
		c.createTopic(c.names.Changelog(query.Uid, fragment.Id), fragment.Partitions, map[string]*string{"cleanup.policy": kadm.StringPtr("compact")})
	}
	for _, shuffle := range query.Plan.Shuffles {
		c.createTopic(c.names.Shuffle(query.Uid, shuffle.Id), query.Plan.Fragments[shuffle.ToFragment].Partitions, nil)
	}
	c.change(func() { c.queries[query.Uid] = query })
	return query
}

func (c *cluster) setPaused(query *pb.Query, paused bool) {
	query = proto.CloneOf(query)
	query.Paused = paused
	c.change(func() { c.queries[query.Uid] = query })
}

func (c *cluster) change(edit func()) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	c.version++
	close(c.changed)
	c.changed = make(chan struct{})
	return c.version
}

func tasksOf(queries ...*pb.Query) (ids []*pb.TaskId) {
	for _, query := range queries {
		for _, fragment := range query.Plan.Fragments {
			for partition := range fragment.Partitions {
				ids = append(ids, &pb.TaskId{QueryUid: query.Uid, Fragment: fragment.Id, Partition: partition})
			}
		}
	}
	return ids
}

// assign returns once the worker has let go of all other tasks.
func (c *cluster) assign(m *member, active, standby []*pb.TaskId) {
	version := c.change(func() { m.active, m.standby = active, standby })
	c.eventually(func(t *assert.CollectT) {
		report := c.reportOf(m)
		require.GreaterOrEqual(t, report.GetAssignmentVersion(), version)
		for _, task := range report.Tasks {
			held := slices.ContainsFunc(active, func(id *pb.TaskId) bool { return proto.Equal(id, task.Task) })
			require.Equal(t, held, task.State != pb.TaskState_TASK_STATE_STANDBY)
		}
	})
}

func (c *cluster) reportOf(m *member) *pb.WorkerReport {
	c.mu.Lock()
	defer c.mu.Unlock()
	return m.report
}

// await waits until check holds for each of a query's tasks on a worker, and returns their reports.
func (c *cluster) await(m *member, query *pb.Query, check func(*pb.TaskReport) bool) (reports []*pb.TaskReport) {
	c.Helper()
	c.eventually(func(t *assert.CollectT) {
		reports = nil
		for _, task := range c.reportOf(m).GetTasks() {
			if task.Task.QueryUid == query.Uid {
				require.True(t, check(task), "%v", task)
				reports = append(reports, task)
			}
		}
		require.NotEmpty(t, reports)
	})
	return reports
}

func in(state pb.TaskState) func(*pb.TaskReport) bool {
	return func(r *pb.TaskReport) bool { return r.State == state }
}

// revoke takes all tasks from a worker's incarnation, and fences its producers.
func (c *cluster) revoke(m *member) {
	c.change(func() { m.revoked, m.active, m.standby = append(m.revoked, m.hello.Incarnation), nil, nil })
	c.fence(m)
}

func (c *cluster) fence(m *member) {
	c.mu.Lock()
	ids := slices.Clone(m.transactionalIDs)
	c.mu.Unlock()
	for _, id := range ids {
		c.eventually(func(t *assert.CollectT) {
			producer, err := kafka.NewProducer(c.Context(), c.settings, id)
			require.NoError(t, err)
			producer.Close()
		})
	}
}

type keptDisk struct{ state.Disk }

func (keptDisk) Close() {}

// join starts a worker, on an empty disk unless an option gives it one.
func (c *cluster) join(options ...func(*worker.Config, *member)) *member {
	listener, m := c.listen(), &member{disk: state.NewMemoryDisk()}
	cfg := worker.Config{
		ServiceID: c.names.ServiceID, Coordinators: []string{c.address}, Address: listener.Addr().String(),
		Kafka: c.settings, Registry: c.planner.Schemas, Executors: 2, CommitInterval: 20 * time.Millisecond,
		DataDir: c.TempDir(), OpenDisk: func(string, int64) (worker.Disk, error) { return keptDisk{m.disk}, nil },
		Logger: slog.New(slog.NewTextHandler(c.Output(), nil)),
	}
	for _, option := range options {
		option(&cfg, m)
	}
	var err error
	m.Worker, err = worker.New(cfg)
	require.NoError(c, err)
	c.change(func() { c.members[cfg.Address] = m })
	c.serve(listener, m.Register)
	conn, err := grpc.NewClient(cfg.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(c, err)
	m.WorkerServiceClient = pb.NewWorkerServiceClient(conn)

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- m.Run(ctx) }()
	m.wait = sync.OnceValue(func() error { return <-ended })
	m.stop = func() error { cancel(); return m.wait() }
	c.Cleanup(func() { _, _ = conn.Close(), m.stop() })
	return m
}

// assignment is called with the lock held.
func (c *cluster) assignment(m *member, incarnation string) (*pb.Assignment, error) {
	switch {
	case c.down:
		return nil, status.Error(codes.Unavailable, "no leader")
	case slices.Contains(m.revoked, incarnation):
		return nil, status.Error(codes.FailedPrecondition, "revoked")
	}
	return &pb.Assignment{
		Version: c.version, Active: m.active, Standby: m.standby, Drained: m.report.GetDraining() && len(m.report.Tasks) == 0,
		Queries: slices.Collect(maps.Values(c.queries)), LiveQueryUids: slices.Collect(maps.Keys(c.queries)),
	}, nil
}

func (c *cluster) Attach(stream pb.ControlService_AttachServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	hello := request.GetHello()
	if hello.ServiceId != c.names.ServiceID {
		return status.Error(codes.PermissionDenied, "another service id")
	}
	c.mu.Lock()
	m := c.members[hello.Address]
	m.hello = hello
	c.mu.Unlock()
	go c.receive(m, stream)
	for {
		c.mu.Lock()
		assignment, err := c.assignment(m, hello.Incarnation)
		changed, deaf := c.changed, m.deaf
		c.mu.Unlock()
		if deaf {
			assignment, err = nil, nil
		}
		if err == nil {
			err = stream.Send(&pb.AttachResponse{Assignment: assignment})
		}
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(500 * time.Millisecond):
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (c *cluster) receive(m *member, stream pb.ControlService_AttachServer) {
	for {
		request, err := stream.Recv()
		if err != nil {
			return
		}
		report := request.GetReport()
		c.mu.Lock()
		if !report.Complete {
			report.Tasks = m.report.Tasks
		}
		m.report = report
		c.mu.Unlock()
		if report.Draining {
			c.change(func() { m.active, m.standby = nil, nil })
		}
	}
}

func (c *cluster) Confirm(_ context.Context, request *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.hello.GetIncarnation() == request.Incarnation {
			assignment, err := c.assignment(m, request.Incarnation)
			if err == nil && !slices.Contains(m.transactionalIDs, request.TransactionalId) {
				m.transactionalIDs = append(m.transactionalIDs, request.TransactionalId)
			}
			return &pb.ConfirmResponse{Assignment: assignment}, err
		}
	}
	return nil, status.Error(codes.FailedPrecondition, "unknown incarnation")
}

// produce writes records that are each given as "key value".
func (c *cluster) produce(topic string, records ...string) {
	var batch []*kgo.Record
	for _, text := range records {
		key, value, _ := strings.Cut(text, " ")
		batch = append(batch, &kgo.Record{Topic: c.expand(topic), Key: []byte(key), Value: []byte(value)})
	}
	require.NoError(c, c.client.ProduceSync(c.Context(), batch...).FirstErr())
}

// expect waits until a topic's committed records are exactly those given as "key value", in any order.
func (c *cluster) expect(topic string, want ...string) {
	c.Helper()
	var got []string
	for _, r := range kafkatest.Consume(c, c.settings.Brokers, c.expand(topic), len(want)) {
		got = append(got, fmt.Sprintf("%s %s", r.Key, r.Value))
	}
	require.Equal(c, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}
