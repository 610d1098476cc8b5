package coordinator

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// sender delivers one response to a query's client. It blocks while the client is behind.
type sender func(*pb.QueryResponse) error

func (s sluiceService) Query(request *pb.QueryRequest, stream pb.SluiceService_QueryServer) error {
	ctx, cancel := s.c.whileOpen(stream.Context())
	defer cancel(nil)
	pieces := syntax.Split(request.Sql).Statements
	if len(pieces) != 1 {
		return statementStatus(ctx, syntax.Errorf(nil, "Query takes one SELECT or PRINT, not %d statements", len(pieces)), syntax.Range{})
	}
	parsed, err := pieces[0].Parse(plan.Variables(s.c.store.State().Catalog, request.Session))
	if err == nil {
		switch parsed := parsed.(type) {
		case *syntax.Query:
			err = s.c.query(ctx, statement{Statement: parsed, session: request.Session, parameters: request.Parameters}, stream.Send)
		case *syntax.Print:
			err = s.c.print(ctx, parsed, stream.Send)
		default:
			err = syntax.Errorf(parsed, "Query runs only SELECT and PRINT").Suggest("send other statements to Execute")
		}
	}
	return statementStatus(ctx, err, pieces[0].Range)
}

// query first tries this replica's own catalog, so that a pull query costs no Raft round trip.
// If the table has since been dropped or replaced, its workers refuse and the query starts again.
func (c *Coordinator) query(ctx context.Context, s statement, send sender) error {
	state := c.store.State()
	action, err := c.compile(ctx, s, state)
	if pull, ok := action.(*plan.Pull); ok && err == nil {
		return c.pull(ctx, s, state, pull, send)
	}
	latest, readErr := c.read(ctx)
	if readErr != nil {
		return readErr
	}
	if latest.Catalog != state.Catalog {
		action, err = c.compile(ctx, s, latest)
	}
	switch action := action.(type) {
	case *plan.Pull:
		return c.pull(ctx, s, latest, action, send)
	case *plan.Push:
		return c.push(ctx, action, send)
	default:
		return err
	}
}

// whileLive returns a context for a call to a worker, which ends if the worker is revoked:
// one that hangs would otherwise hold the call for ever.
func (c *Coordinator) whileLive(ctx context.Context, worker *pb.Worker) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, err := c.store.Await(ctx, func(state *metastore.State) bool {
			now := state.Workers[worker.Incarnation]
			return now == nil || now.Revoked
		})
		if err == nil {
			cancel(status.Errorf(codes.Unavailable, "the worker at %s has been lost", worker.Address))
		}
	}()
	return ctx, func() { cancel(nil) }
}
