package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ErrTerminated ends a push query without an error.
var ErrTerminated = errors.New("the query was terminated")

// PushQueries tracks the push queries that this coordinator serves, and lists or ends those of the whole cluster.
type PushQueries struct {
	Store *metastore.Store
	Conns *conns.Pool

	mu      sync.Mutex
	running map[*pb.QueryDescription]runningPush
}

type runningPush struct {
	owner auth.Caller
	end   context.CancelCauseFunc
}

// StartedBy says whether the caller started this coordinator's query with the id.
func (p *PushQueries) StartedBy(caller auth.Caller, id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for query, push := range p.running {
		if push.owner == caller && strings.EqualFold(query.Id, id) {
			return true
		}
	}
	return false
}

// Add tracks a query until Remove. TERMINATE calls end with ErrTerminated.
func (p *PushQueries) Add(query *pb.QueryDescription, owner auth.Caller, end context.CancelCauseFunc) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.running) >= limits.PushQueries {
		return status.Errorf(codes.ResourceExhausted, "this coordinator already serves its limit of %d push queries", limits.PushQueries)
	}
	if p.running == nil {
		p.running = map[*pb.QueryDescription]runningPush{}
	}
	p.running[query] = runningPush{owner, end}
	return nil
}

// Remove stops tracking a query.
func (p *PushQueries) Remove(query *pb.QueryDescription) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, query)
}

func (p *PushQueries) serve(request *pb.PushQueriesRequest) *pb.PushQueriesResponse {
	p.mu.Lock()
	defer p.mu.Unlock()
	response := &pb.PushQueriesResponse{}
	for query, push := range p.running {
		response.Queries = append(response.Queries, query)
		if request.TerminateAll || strings.EqualFold(query.Id, request.Terminate) {
			push.end(ErrTerminated)
			delete(p.running, query)
		}
	}
	return response
}

// serveEverywhere puts the request to every coordinator. One that does not answer serves none.
func (p *PushQueries) serveEverywhere(ctx context.Context, request *pb.PushQueriesRequest) []*pb.QueryDescription {
	ctx, cancel := context.WithTimeout(ctx, PeerTimeout)
	defer cancel()
	queries := slices.Concat(askAll(p.Store.Members(), func(member metastore.Member) []*pb.QueryDescription {
		if member.ID == p.Store.ID() {
			return p.serve(request).Queries
		}
		conn, err := p.Conns.Get(member.Address)
		if err != nil {
			return nil
		}
		response, _ := pb.NewPeerServiceClient(conn).PushQueries(ctx, request)
		return response.GetQueries()
	})...)
	slices.SortFunc(queries, func(a, b *pb.QueryDescription) int { return cmp.Compare(a.Id, b.Id) })
	return queries
}

// Terminate ends the push queries that a TERMINATE names, and says whether that was all it named.
func (p *PushQueries) Terminate(ctx context.Context, s syntax.Statement, state *metastore.State) bool {
	control, ok := s.(*syntax.ControlQuery)
	if !ok || control.Verb != syntax.Terminate || state.Catalog.Queries[strings.ToUpper(control.ID.Value)] != nil {
		return false
	}
	queries := p.serveEverywhere(ctx, &pb.PushQueriesRequest{Terminate: control.ID.Value, TerminateAll: control.All})
	return slices.ContainsFunc(queries, func(q *pb.QueryDescription) bool { return strings.EqualFold(q.Id, control.ID.Value) })
}

// List describes the push queries of every coordinator that answers.
func (p *PushQueries) List(ctx context.Context) []*pb.QueryDescription {
	return p.serveEverywhere(ctx, &pb.PushQueriesRequest{})
}
