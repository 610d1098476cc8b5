package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// A lookup of more keys or bytes than these gets a stream of its own, where it holds up no other.
	pipelinedKeys  = 256
	pipelinedBytes = 64 << 10
	// lookupPatience is how long Lookup holds a call, so that one silent worker cannot take up a whole stream.
	lookupPatience = time.Second
)

var errNotSmall = errors.New("the answer is too large for a lookup")

func (s sluiceService) Lookup(stream pb.SluiceService_LookupServer) error {
	ctx, cancel := s.c.whileOpen(stream.Context())
	defer cancel(nil)
	return statusOf(ctx, pipeline.Serve(ctx, pipeline.Stream[*pb.LookupResponse_Answer, *pb.LookupRequest_Call]{
		Send: func(answers []*pb.LookupResponse_Answer) error {
			return stream.Send(&pb.LookupResponse{Answers: answers})
		},
		Recv: func() ([]*pb.LookupRequest_Call, error) {
			request, err := stream.Recv()
			return request.GetCalls(), err
		},
	}, func(ctx context.Context, call *pb.LookupRequest_Call) *pb.LookupResponse_Answer {
		answer := &pb.LookupResponse_Answer{Id: call.Id}
		// The client takes a call that has no result to Query, which reports the failure.
		_ = bug.Contain(s.c.config.Logger, "look keys up", func() error {
			answer.Result = s.c.lookUp(ctx, call.Query)
			return nil
		})
		return answer
	}))
}

// lookUp returns nil to decline.
func (c *Coordinator) lookUp(ctx context.Context, request *pb.QueryRequest) (result *pb.QueryResponse) {
	if request == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	state := c.store.State()
	pull, ok := c.plans.find(request, state)
	if !ok {
		pull, ok = c.planLookup(ctx, request, state)
	}
	if !ok || !pull.pipelined() {
		return nil
	}
	size := 0
	gather := sender(func(response *pb.QueryResponse) error {
		if result == nil {
			result = response
		} else {
			result.Rows, result.PackedRows = append(result.Rows, response.Rows...), append(result.PackedRows, response.PackedRows...)
		}
		return nil
	})
	if !request.Packed {
		gather = unpacking(gather)
	}
	if c.pull(ctx, state, pull, func(response *pb.QueryResponse) error {
		if size += len(response.PackedRows); size > pipelinedBytes {
			return errNotSmall
		}
		return gather(response)
	}) != nil {
		return nil
	}
	return result
}

func (c *Coordinator) planLookup(ctx context.Context, request *pb.QueryRequest, state *metastore.State) (boundPull, bool) {
	parsed, at, _ := parseQuery(request, state)
	if query, ok := parsed.(*syntax.Query); ok && query.Emit == nil {
		action, _ := c.compile(ctx, statement{Statement: query, session: request.Session, parameters: request.Parameters}, state)
		if action, ok := action.(*plan.Pull); ok {
			pull, err := c.plans.add(request, at, state, action)
			return pull, err == nil
		}
	}
	return boundPull{}, false
}

func (p boundPull) pipelined() bool { return !p.Plan.Scan && len(p.keys) <= pipelinedKeys }

type pullCaller = pipeline.Caller[*pb.PullBatchRequest_Call, *pb.PullBatchResponse_Answer]

// pullCallers holds a pipeline to each live worker that has been asked. It is safe to share.
type pullCallers struct{ byIncarnation sync.Map }

// pullBatched returns nil if the request must go to Pull.
func (c *Coordinator) pullBatched(ctx context.Context, worker *pb.Worker, request *pb.PullRequest) *pb.PullResponse {
	return c.callerOf(worker).Call(ctx, func(id uint64) *pb.PullBatchRequest_Call {
		return &pb.PullBatchRequest_Call{Id: id, Pull: request}
	}).GetResult()
}

func (c *Coordinator) callerOf(worker *pb.Worker) *pullCaller {
	callers := &c.callers.byIncarnation
	if caller, ok := callers.Load(worker.Incarnation); ok {
		return caller.(*pullCaller)
	}
	live, cancel := c.whileLive(c.open, worker)
	caller, lost := callers.LoadOrStore(worker.Incarnation, pipeline.NewCaller(live,
		func(ctx context.Context) (s pipeline.Stream[*pb.PullBatchRequest_Call, *pb.PullBatchResponse_Answer], err error) {
			conn, err := c.conns.Get(worker.Address)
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
	if lost {
		cancel()
	} else {
		context.AfterFunc(live, func() { callers.Delete(worker.Incarnation) })
	}
	return caller.(*pullCaller)
}
