package coordinator

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// routingWait is how long a query waits for a worker that can answer it: long enough for a failover.
const routingWait = 15 * time.Second

// errTerminated ends a push query without an error.
var errTerminated = errors.New("the query was terminated")

// pushQueries are those that this coordinator serves. It is safe to share.
type pushQueries struct {
	mu      sync.Mutex
	running map[*pb.QueryDescription]runningPush
}

type runningPush struct {
	owner auth.Caller
	end   context.CancelCauseFunc
}

func (p *pushQueries) startedBy(caller auth.Caller, id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for query, push := range p.running {
		if push.owner == caller && strings.EqualFold(query.Id, id) {
			return true
		}
	}
	return false
}

func (p *pushQueries) add(query *pb.QueryDescription, push runningPush) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.running) >= limits.PushQueries {
		return status.Errorf(codes.ResourceExhausted, "this coordinator already serves its limit of %d push queries", limits.PushQueries)
	}
	if p.running == nil {
		p.running = map[*pb.QueryDescription]runningPush{}
	}
	p.running[query] = push
	return nil
}

func (p *pushQueries) remove(query *pb.QueryDescription) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, query)
}

func (p *pushQueries) serve(request *pb.PushQueriesRequest) *pb.PushQueriesResponse {
	p.mu.Lock()
	defer p.mu.Unlock()
	response := &pb.PushQueriesResponse{}
	for query, push := range p.running {
		response.Queries = append(response.Queries, query)
		if request.TerminateAll || strings.EqualFold(query.Id, request.Terminate) {
			push.end(errTerminated)
			delete(p.running, query)
		}
	}
	return response
}

// allPushQueries puts the request to every coordinator. One that does not answer serves none.
func (c *Coordinator) allPushQueries(ctx context.Context, request *pb.PushQueriesRequest) []*pb.QueryDescription {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	queries := slices.Concat(askAll(c.store.Members(), func(member metastore.Member) []*pb.QueryDescription {
		if member.ID == c.store.ID() {
			return c.pushes.serve(request).Queries
		}
		conn, err := c.conns.Get(member.Address)
		if err != nil {
			return nil
		}
		response, _ := pb.NewPeerServiceClient(conn).PushQueries(ctx, request)
		return response.GetQueries()
	})...)
	slices.SortFunc(queries, func(a, b *pb.QueryDescription) int { return cmp.Compare(a.Id, b.Id) })
	return queries
}

// terminatePush ends the push queries that a TERMINATE names, and says whether that was all it named.
func (c *Coordinator) terminatePush(ctx context.Context, s syntax.Statement, state *metastore.State) bool {
	control, ok := s.(*syntax.ControlQuery)
	if !ok || control.Verb != syntax.Terminate || state.Catalog.Queries[strings.ToUpper(control.ID.Value)] != nil {
		return false
	}
	queries := c.allPushQueries(ctx, &pb.PushQueriesRequest{Terminate: control.ID.Value, TerminateAll: control.All})
	return slices.ContainsFunc(queries, func(q *pb.QueryDescription) bool { return strings.EqualFold(q.Id, control.ID.Value) })
}

// push runs a query on a worker and passes its rows on. gRPC's flow control carries a slow client back to the worker.
func (c *Coordinator) push(ctx context.Context, push *plan.Push, send sender) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	query := push.Query
	description := &pb.QueryDescription{
		Id: query.Id, Statement: query.Statement, Push: true, State: pb.QueryState_QUERY_STATE_RUNNING,
		Sources: query.Sources, Properties: query.Properties, Columns: push.Header.Columns,
	}
	if err := c.pushes.add(description, runningPush{auth.CallerOf(ctx), end}); err != nil {
		return err
	}
	defer c.pushes.remove(description)
	if err := c.fixStart(ctx, query); err != nil {
		return err
	}
	err := c.routePush(ctx, push, send)
	if errors.Is(context.Cause(ctx), errTerminated) {
		return nil
	}
	return err
}

// routePush tries workers at random until one starts the query.
func (c *Coordinator) routePush(ctx context.Context, push *plan.Push, send sender) error {
	err := status.Error(codes.Unavailable, "the cluster has no worker to run the query")
	for deadline := time.Now().Add(routingWait); time.Now().Before(deadline); {
		var workers []*pb.Worker
		for _, worker := range c.store.State().Workers {
			if !worker.Revoked && !worker.Draining {
				workers = append(workers, worker)
			}
		}
		if len(workers) > 0 {
			var started bool
			if started, err = c.pushAt(ctx, workers[rand.IntN(len(workers))], push, send); started || status.Code(err) != codes.Unavailable {
				return err
			}
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return err
}

func (c *Coordinator) pushAt(ctx context.Context, worker *pb.Worker, push *plan.Push, send sender) (started bool, err error) {
	conn, err := c.conns.Get(worker.Address)
	if err != nil {
		return false, err
	}
	ctx, cancel := c.whileLive(ctx, worker)
	defer cancel()
	stream, err := pb.NewWorkerServiceClient(conn).Push(ctx, &pb.PushRequest{Query: push.Query, Bounded: push.Bounded})
	for header := push.Header; err == nil; header = nil {
		var response *pb.PushResponse
		if response, err = stream.Recv(); err == nil && (header != nil || len(response.Rows) > 0) {
			if err := send(&pb.QueryResponse{Header: header, PackedRows: response.Rows}); err != nil {
				return true, err
			}
			started = true
		}
	}
	if errors.Is(err, io.EOF) {
		return started, nil
	}
	if err = cmp.Or(context.Cause(ctx), err); started && status.Code(err) == codes.Unavailable {
		err = status.Errorf(codes.Unavailable, "the query has ended on the worker at %s, so run it again: %s", worker.Address, status.Convert(err).Message())
	}
	return started, err
}
