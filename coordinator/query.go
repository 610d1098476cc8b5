package coordinator

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// sender delivers one response to a query's client. It blocks while the client is behind.
type sender func(*pb.QueryResponse) error

// unpacking returns a sender that passes packed rows on as plain ones.
func unpacking(send sender) sender {
	return func(response *pb.QueryResponse) error {
		rows, err := packed.Decode(response.PackedRows)
		if err != nil {
			return status.Errorf(codes.Internal, "a worker's rows cannot be read: %v", err)
		}
		return send(&pb.QueryResponse{Header: response.Header, Rows: append(response.Rows, rows...)})
	}
}

func (s sluiceService) Query(request *pb.QueryRequest, stream pb.SluiceService_QueryServer) error {
	ctx, cancel := s.c.whileOpen(stream.Context())
	defer cancel(nil)
	send := sender(stream.Send)
	if !request.Packed {
		send = unpacking(send)
	}
	for {
		if at, err := s.c.query(ctx, request, send); !errors.Is(err, errReplaced) {
			return statementStatus(ctx, err, at)
		}
	}
}

// query also returns where the statement is in the request.
func (c *Coordinator) query(ctx context.Context, request *pb.QueryRequest, send sender) (syntax.Range, error) {
	state := c.store.State()
	if pull, ok := c.plans.find(request, state); ok {
		return pull.at, c.pull(ctx, state, pull, send)
	}
	parsed, at, err := parseQuery(request, state)
	switch parsed := parsed.(type) {
	case *syntax.Query:
		err = c.selectRows(ctx, request, parsed, at, state, send)
	case *syntax.Print:
		err = c.print(ctx, parsed, send)
	}
	return at, err
}

// parseQuery returns a SELECT or a PRINT.
func parseQuery(request *pb.QueryRequest, state *metastore.State) (syntax.Statement, syntax.Range, error) {
	pieces := syntax.Split(request.Sql).Statements
	if len(pieces) != 1 {
		return nil, syntax.Range{}, syntax.Errorf(nil, "Query takes one SELECT or PRINT, not %d statements", len(pieces))
	}
	at := pieces[0].Range
	parsed, err := pieces[0].Parse(plan.Variables(state.Catalog, request.Session))
	if err != nil {
		return nil, at, err
	}
	switch parsed.(type) {
	case *syntax.Query, *syntax.Print:
		return parsed, at, nil
	default:
		return nil, at, syntax.Errorf(parsed, "Query runs only SELECT and PRINT").Suggest("send other statements to Execute")
	}
}

// selectRows first tries this replica's own catalog, so that a pull query costs no Raft round trip.
// If the table has since been dropped or replaced, its workers refuse and the query starts again.
func (c *Coordinator) selectRows(ctx context.Context, request *pb.QueryRequest, query *syntax.Query, at syntax.Range, state *metastore.State, send sender) error {
	s := statement{Statement: query, session: request.Session, parameters: request.Parameters}
	action, err := c.compile(ctx, s, state)
	if _, isPull := action.(*plan.Pull); !isPull {
		latest, readErr := c.read(ctx)
		if readErr != nil {
			return readErr
		}
		if latest.Catalog != state.Catalog {
			action, err = c.compile(ctx, s, latest)
		}
		state = latest
	}
	switch action := action.(type) {
	case *plan.Pull:
		pull, err := c.plans.add(request, at, state, action)
		if err != nil {
			return err
		}
		return c.pull(ctx, state, pull, send)
	case *plan.Push:
		if action.Summary != nil {
			return summarize(action.Summary, false, send, func(send sender) error { return c.push(ctx, action, send) })
		}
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
