package query

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// routingWait is how long a query waits for a worker that can answer it: long enough for a failover.
const routingWait = 15 * time.Second

type pullCaller = pipeline.Caller[*pb.PullBatchRequest_Call, *pb.PullBatchResponse_Answer]

// workerClients reaches the workers. It is safe to share.
type workerClients struct {
	store    *metastore.Store
	conns    *conns.Pool
	shutdown *rpc.Shutdown
	// callers has a *pullCaller for each live worker that has been asked, by its incarnation.
	callers sync.Map
}

// whileLive returns a context for a call to a worker, which ends if the worker is revoked:
// one that hangs would otherwise hold the call for ever.
func (w *workerClients) whileLive(ctx context.Context, worker *pb.Worker) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, err := w.store.Await(ctx, func(state *metastore.State) bool {
			now := state.Workers[worker.Incarnation]
			return now == nil || now.Revoked
		})
		if err == nil {
			cancel(status.Errorf(codes.Unavailable, "the worker at %s has been lost", worker.Address))
		}
	}()
	return ctx, func() { cancel(nil) }
}

// pullBatched returns nil if the request must go to Pull.
func (w *workerClients) pullBatched(ctx context.Context, worker *pb.Worker, request *pb.PullRequest) *pb.PullResponse {
	return w.callerOf(worker).Call(ctx, func(id uint64) *pb.PullBatchRequest_Call {
		return &pb.PullBatchRequest_Call{Id: id, Pull: request}
	}).GetResult()
}

func (w *workerClients) callerOf(worker *pb.Worker) *pullCaller {
	callers := &w.callers
	if caller, ok := callers.Load(worker.Incarnation); ok {
		return caller.(*pullCaller)
	}
	live, cancel := w.whileLive(w.shutdown.Context(), worker)
	caller, existed := callers.LoadOrStore(worker.Incarnation, pipeline.NewCaller(live,
		func(ctx context.Context) (s pipeline.Stream[*pb.PullBatchRequest_Call, *pb.PullBatchResponse_Answer], err error) {
			conn, err := w.conns.Get(worker.Address)
			if err != nil {
				return s, err
			}
			stream, err := pb.NewWorkerServiceClient(conn).PullBatch(ctx)
			s.Send = func(calls []*pb.PullBatchRequest_Call) error { return stream.Send(&pb.PullBatchRequest{Calls: calls}) }
			s.Recv = func() ([]*pb.PullBatchResponse_Answer, error) {
				response, err := stream.Recv()
				return response.GetAnswers(), err
			}
			return s, err
		}))
	if existed {
		cancel()
	} else {
		context.AfterFunc(live, func() { callers.Delete(worker.Incarnation) })
	}
	return caller.(*pullCaller)
}
