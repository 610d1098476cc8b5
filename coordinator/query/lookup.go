package query

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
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
	// lookupTimeout is how long Lookup holds a call, so that one silent worker cannot take up a whole stream.
	lookupTimeout = time.Second
)

var errTooLarge = errors.New("the answer is too large for a lookup")

// Lookup answers small pull queries by key, many at once on one stream.
func (s *Service) Lookup(stream pb.SluiceService_LookupServer) error {
	ctx, cancel := s.shutdown.Interrupt(stream.Context())
	defer cancel(nil)
	return rpc.Status(ctx, pipeline.Serve(ctx, pipeline.Stream[*pb.LookupResponse_Answer, *pb.LookupRequest_Call]{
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
		_ = bug.Contain(s.logger, "look keys up", func() error {
			answer.Result = s.lookUp(ctx, call.Query)
			return nil
		})
		return answer
	}))
}

// lookUp returns nil if the request must go to Query instead.
func (s *Service) lookUp(ctx context.Context, request *pb.QueryRequest) (result *pb.QueryResponse) {
	if request == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	state := s.store.State()
	pull, ok := s.plans.find(request, state)
	if !ok {
		pull, ok = s.planLookup(ctx, request, state)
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
	if s.puller.pull(ctx, state, pull, func(response *pb.QueryResponse) error {
		if size += len(response.PackedRows); size > pipelinedBytes {
			return errTooLarge
		}
		return gather(response)
	}) != nil {
		return nil
	}
	return result
}

func (s *Service) planLookup(ctx context.Context, request *pb.QueryRequest, state *metastore.State) (boundPull, bool) {
	parsed, at, _ := parseQuery(request, state)
	if query, ok := parsed.(*syntax.Query); ok && query.Emit == nil {
		action, _ := s.compiler.Compile(ctx, compile.Statement{Statement: query, Session: request.Session, Parameters: request.Parameters}, state)
		if action, ok := action.(*plan.Pull); ok {
			pull, err := s.plans.add(request, at, state, action)
			return pull, err == nil
		}
	}
	return boundPull{}, false
}

func (p boundPull) pipelined() bool { return !p.Plan.Scan && len(p.keys) <= pipelinedKeys }
