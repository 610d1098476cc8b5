package coordinator_test

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/plan/fragment"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// fakeWorker speaks the worker protocol and processes nothing. Its tables have one row in each
// partition, which holds the partition's number.
type fakeWorker struct {
	pb.UnimplementedWorkerServiceServer
	cluster *cluster
	hello   *pb.WorkerHello
	kill    func()
	// refused gets the error with which the cluster turns it away.
	refused chan error

	mu           sync.Mutex
	assignment   *pb.Assignment
	coordinators []string
	// silent stops its reports, cold keeps its standbys behind, and failure fails its tasks.
	silent, cold bool
	failure      string
}

// startWorker attaches to the nodes in turn.
func (c *cluster) startWorker(id string, nodes ...*node) *fakeWorker {
	listener := listen(c.t, "127.0.0.1:0")
	w := &fakeWorker{cluster: c, refused: make(chan error, 1), hello: &pb.WorkerHello{
		ServiceId: c.config.ServiceID, WorkerId: id, Incarnation: kafkatest.Name(id), Address: listener.Addr().String(), PlanVersion: fragment.Version,
		SupportedVersion: version.Cluster,
	}}
	server := grpc.NewServer()
	pb.RegisterWorkerServiceServer(server, w)
	go func() { _ = server.Serve(listener) }()
	ctx, cancel := context.WithCancel(c.t.Context())
	w.kill = func() { cancel(); server.Stop() }
	c.t.Cleanup(w.kill)
	go func() {
		for i := 0; ctx.Err() == nil; i++ {
			if err := w.attach(ctx, nodes[i%len(nodes)]); status.Code(err) == codes.FailedPrecondition || status.Code(err) == codes.PermissionDenied {
				w.refused <- err
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return w
}

func (w *fakeWorker) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *fakeWorker) assigned() *pb.Assignment {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.assignment
}

func (w *fakeWorker) attach(ctx context.Context, n *node) error {
	stream, err := pb.NewControlServiceClient(n.conn).Attach(ctx)
	if err != nil {
		return err
	}
	hello := proto.CloneOf(w.hello)
	hello.Resuming = w.assigned() != nil
	go func() {
		for err := stream.Send(&pb.AttachRequest{Message: &pb.AttachRequest_Hello{Hello: hello}}); err == nil && stream.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			if report := w.report(); report != nil {
				err = stream.Send(&pb.AttachRequest{Message: &pb.AttachRequest_Report{Report: report}})
			}
		}
	}()
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		w.set(func() {
			if w.assignment = cmp.Or(response.Assignment, w.assignment); response.Coordinators != nil {
				w.coordinators = response.Coordinators
			}
		})
	}
}

func (w *fakeWorker) report() *pb.WorkerReport {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.silent {
		return nil
	}
	report := &pb.WorkerReport{AssignmentVersion: w.assignment.GetVersion(), Complete: true}
	for _, id := range w.assignment.GetActive() {
		query := w.assignment.Queries[slices.IndexFunc(w.assignment.Queries, func(q *pb.Query) bool { return q.Uid == id.QueryUid })]
		task := &pb.TaskReport{Task: id, State: pb.TaskState_TASK_STATE_RUNNING, Generation: query.Generation, Lag: 5, RecordsPerSecond: 3, LastError: w.failure}
		task.NodeRows = map[uint32]int64{query.Plan.Fragments[id.Fragment].Nodes[0].Id: 10}
		if w.failure != "" {
			task.State = pb.TaskState_TASK_STATE_FAILED
		} else if query.Paused {
			task.State = pb.TaskState_TASK_STATE_PAUSED
		}
		report.Tasks = append(report.Tasks, task)
	}
	for _, id := range w.assignment.GetStandby() {
		task := &pb.TaskReport{Task: id, State: pb.TaskState_TASK_STATE_STANDBY}
		if w.cold {
			task.RestoreLag = 1 << 30
		}
		report.Tasks = append(report.Tasks, task)
	}
	return report
}

// beginWriting opens a transaction with one record in it, and returns the call that commits it.
func (w *fakeWorker) beginWriting(n *node, topic string) func() error {
	t := w.cluster.t
	id := kafka.Names{ServiceID: w.hello.ServiceId}.TransactionalID(w.hello.Incarnation, 0)
	client := must(w.cluster.config.Kafka.NewClient(kgo.TransactionalID(id)))(t)
	t.Cleanup(client.Close)
	if _, _, err := client.ProducerID(t.Context()); err != nil {
		t.Fatal(err)
	}
	must(pb.NewControlServiceClient(n.conn).Confirm(t.Context(), &pb.ConfirmRequest{WorkerId: w.hello.WorkerId, Incarnation: w.hello.Incarnation, TransactionalId: id}))(t)
	must(0, client.BeginTransaction())(t)
	must(0, client.ProduceSync(t.Context(), &kgo.Record{Topic: w.cluster.expand(topic), Key: []byte("zombie")}).FirstErr())(t)
	return func() error { return client.EndTransaction(t.Context(), kgo.TryCommit) }
}

func numbered(n int64) []byte {
	row, start := packed.BeginRow(nil)
	return packed.EndRow(packed.AppendInteger(row, n), start, false)
}

func (w *fakeWorker) Pull(request *pb.PullRequest, stream pb.WorkerService_PullServer) error {
	for i, read := range request.Reads {
		if !slices.ContainsFunc(w.assigned().GetActive(), func(id *pb.TaskId) bool { return id.QueryUid == request.QueryUid && id.Partition == read.Partition }) {
			return status.Error(codes.Unavailable, "the task is not here")
		}
		if err := stream.Send(&pb.PullResponse{Rows: numbered(int64(read.Partition)), Finished: int32(i + 1)}); err != nil {
			return err
		}
	}
	return nil
}

// Push sends the sum of its start offsets, and then waits for its caller to leave.
func (w *fakeWorker) Push(request *pb.PushRequest, stream pb.WorkerService_PushServer) error {
	var sum int64
	for _, offset := range request.Query.Start[0].Offsets {
		sum += offset
	}
	for _, response := range []*pb.PushResponse{{}, {Rows: numbered(sum)}} {
		if err := stream.Send(response); err != nil {
			return err
		}
	}
	if !request.Bounded {
		<-stream.Context().Done()
	}
	return nil
}
