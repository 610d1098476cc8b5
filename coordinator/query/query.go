// Package query serves the Query, Lookup and Describe calls. It sends pull queries to the workers that
// hold their keys, relays push queries from a worker, and reads topics for PRINT.
package query

import (
	"context"
	"errors"
	"log/slog"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/route"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Config is what a Service needs.
type Config struct {
	Store    *metastore.Store
	Catalog  *ddl.Catalog
	Compiler *compile.Compiler
	Pushes   *cluster.PushQueries
	Conns    *conns.Pool
	Kafka    *kafka.Admin
	Settings kafka.Settings
	// Registry is nil if there is no schema registry.
	Registry registry.Client
	Shutdown *rpc.Shutdown
	Logger   *slog.Logger
}

// Service is safe to share.
type Service struct {
	store    *metastore.Store
	catalog  *ddl.Catalog
	compiler *compile.Compiler
	shutdown *rpc.Shutdown
	logger   *slog.Logger

	plans   planCache
	puller  *puller
	pusher  *pusher
	printer *printer
}

// New returns a service with empty caches.
func New(config Config) *Service {
	workers := &workerClients{store: config.Store, conns: config.Conns, shutdown: config.Shutdown}
	tables := &puller{catalog: config.Catalog, workers: workers, routers: route.NewCache(config.Registry, cachedPlans), logger: config.Logger}
	return &Service{
		store: config.Store, catalog: config.Catalog, compiler: config.Compiler, shutdown: config.Shutdown, logger: config.Logger,
		plans:   newPlanCache(),
		puller:  tables,
		pusher:  &pusher{store: config.Store, compiler: config.Compiler, running: config.Pushes, workers: workers, puller: tables},
		printer: &printer{kafka: config.Kafka, settings: config.Settings, registry: config.Registry},
	}
}

// sender delivers one response to a query's client. It blocks while the client is behind.
type sender func(*pb.QueryResponse) error

// unpacking returns a sender that passes packed rows on as plain ones.
func unpacking(send sender) sender {
	return func(response *pb.QueryResponse) error {
		rows, err := packed.Decode(response.PackedRows)
		if err != nil {
			return status.Errorf(codes.Internal, "a worker's rows cannot be read: %v", err)
		}
		return send(&pb.QueryResponse{Header: response.Header, Rows: append(response.Rows, rows...), Skipped: response.Skipped})
	}
}

// Query runs one SELECT or PRINT.
func (s *Service) Query(request *pb.QueryRequest, stream pb.SluiceService_QueryServer) error {
	ctx, cancel := s.shutdown.Interrupt(stream.Context())
	defer cancel(nil)
	send := sender(stream.Send)
	if !request.Packed {
		send = unpacking(send)
	}
	for {
		if at, err := s.query(ctx, request, send); !errors.Is(err, errReplaced) {
			return rpc.StatementStatus(ctx, err, at)
		}
	}
}

// query also returns where the statement is in the request.
func (s *Service) query(ctx context.Context, request *pb.QueryRequest, send sender) (syntax.Range, error) {
	state := s.store.State()
	if pull, ok := s.plans.find(request, state); ok {
		return pull.at, s.puller.pull(ctx, state, pull, send)
	}
	parsed, at, err := parseQuery(request, state)
	switch parsed := parsed.(type) {
	case *syntax.Query:
		err = s.selectRows(ctx, request, parsed, at, state, send)
	case *syntax.Print:
		err = s.printer.print(ctx, parsed, send)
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
func (s *Service) selectRows(ctx context.Context, request *pb.QueryRequest, query *syntax.Query, at syntax.Range, state *metastore.State, send sender) error {
	statement := compile.Statement{Statement: query, Session: request.Session, Parameters: request.Parameters}
	action, err := s.compiler.Compile(ctx, statement, state)
	if _, isPull := action.(*plan.Pull); !isPull {
		latest, readErr := s.catalog.Read(ctx)
		if readErr != nil {
			return readErr
		}
		if latest.Catalog != state.Catalog {
			action, err = s.compiler.Compile(ctx, statement, latest)
		}
		state = latest
	}
	switch action := action.(type) {
	case *plan.Pull:
		pull, err := s.plans.add(request, at, state, action)
		if err != nil {
			return err
		}
		return s.puller.pull(ctx, state, pull, send)
	case *plan.Answer:
		return send(&pb.QueryResponse{Header: action.Header, PackedRows: action.PackedRows})
	case *plan.Push:
		if action.Summary != nil {
			return summarize(action.Summary, false, send, func(send sender) error { return s.pusher.push(ctx, state, action, send) })
		}
		return s.pusher.push(ctx, state, action, send)
	default:
		return err
	}
}
