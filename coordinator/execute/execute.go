// Package execute serves the Execute and Apply calls. It parses a script, checks the rights of the caller,
// compiles each statement and passes it to the package that carries it out.
package execute

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/connect"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/deploy"
	"github.com/sluice-sql/sluice/coordinator/ingest"
	"github.com/sluice-sql/sluice/coordinator/inspect"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Service is safe to share.
type Service struct {
	Store     *metastore.Store
	Catalog   *ddl.Catalog
	Compiler  *compile.Compiler
	Inspector *inspect.Inspector
	Ingest    *ingest.Service
	Pushes    *cluster.PushQueries
	// Connect is nil if there is no Kafka Connect.
	Connect  *connect.Client
	Deployer *deploy.Deployer
	// Headless refuses the statements that change a definition.
	Headless bool
	Shutdown *rpc.Shutdown
}

// Execute runs the statements in order, and stops at the first that fails.
func (e *Service) Execute(ctx context.Context, request *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	ctx, cancel := e.Shutdown.Interrupt(ctx)
	defer cancel(nil)
	statements, err := e.parseScript(ctx, request)
	if err != nil {
		return nil, err
	}
	response := &pb.ExecuteResponse{Session: cmp.Or(request.Session, &pb.Session{})}
	for _, statement := range statements {
		statement.Session = response.Session
		result, err := e.execute(ctx, &statement)
		if err != nil {
			err = rpc.StatementStatus(ctx, err, statement.Span())
			if len(response.Results) > 0 {
				err = rpc.WithDetail(err, response)
			}
			return nil, err
		}
		result.Statement = connect.ShownText(statement.Statement) + ";"
		response.Results, response.Session = append(response.Results, result), statement.Session
	}
	return response, nil
}

// parseScript parses all the statements before any runs, so that a typing mistake changes nothing.
func (e *Service) parseScript(ctx context.Context, request *pb.ExecuteRequest) ([]compile.Statement, error) {
	requestKey := cmp.Or(request.IdempotencyKey, rand.Text())
	session, parameters := request.Session, request.Parameters
	var statements []compile.Statement
	pieces := syntax.Split(request.Sql).Statements
	joined := append(syntax.JoinedTables(pieces, session.GetVariables()), request.JoinedTables...)
	for i, piece := range pieces {
		parsed, err := piece.Parse(plan.Variables(e.Store.State().Catalog, session))
		if err != nil {
			return nil, rpc.StatementStatus(ctx, err, piece.Range)
		}
		if err := e.authorize(ctx, parsed); err != nil {
			return nil, rpc.StatementStatus(ctx, err, piece.Range)
		}
		syntax.MarkJoined(parsed, joined)
		if create, ok := parsed.(*syntax.CreateFunction); ok && create.File != nil {
			create.Module = request.Modules[create.File.Text]
		}
		own := parameters[:min(syntax.CountParameters(piece), len(parameters))]
		parameters = parameters[len(own):]
		key := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", requestKey, i, syntax.Format(parsed)))
		s := compile.Statement{Statement: parsed, Session: session, Parameters: own, Key: key[:16]}
		statements = append(statements, s)
		switch parsed.(type) {
		case *syntax.Query, *syntax.Print:
			return nil, rpc.StatementStatus(ctx, syntax.Errorf(parsed, "Execute does not run SELECT or PRINT").Suggest("send it to Query"), piece.Range)
		case *syntax.Define, *syntax.Undefine, *syntax.Set, *syntax.Unset:
			action, err := e.Compiler.Compile(ctx, s, e.Store.State())
			if err != nil {
				return nil, rpc.StatementStatus(ctx, err, piece.Range)
			}
			if change, ok := action.(*plan.SessionChange); ok {
				session = change.Session
			}
		}
	}
	if len(parameters) > 0 {
		return nil, status.Errorf(codes.InvalidArgument, "there are %d parameters, but the SQL has %d ?", len(request.Parameters), len(request.Parameters)-len(parameters))
	}
	return statements, nil
}

// execute runs one statement, and leaves in it the session for the next.
func (e *Service) execute(ctx context.Context, s *compile.Statement) (*pb.StatementResult, error) {
	for {
		state, err := e.Catalog.Read(ctx)
		if err != nil {
			return nil, err
		}
		// This comes before compiling, which would fail on what the first attempt has created.
		if receipt := state.Receipt(s.Key); receipt != nil {
			return ddl.ResultOf(receipt), nil
		}
		if e.Pushes.Terminate(ctx, s.Statement, state) {
			return &pb.StatementResult{Message: "Query terminated.", Detail: &pb.StatementResult_Command{Command: &pb.CommandOutcome{}}}, nil
		}
		if err := e.refuseIfHeadless(s.Statement); err != nil {
			return nil, err
		}
		action, err := e.Compiler.Compile(ctx, *s, state)
		if err != nil {
			return nil, err
		}
		result, err := e.perform(ctx, s, state, action)
		if status.Code(err) != codes.Aborted {
			return result, err
		}
	}
}

func (e *Service) perform(ctx context.Context, s *compile.Statement, state *metastore.State, action plan.Action) (*pb.StatementResult, error) {
	switch action := action.(type) {
	case *plan.Change:
		return e.Catalog.Change(ctx, s, state, action)
	case *plan.Insert:
		return &pb.StatementResult{Message: action.Message, Records: int64(action.Batch.Len())}, e.Ingest.InsertValues(ctx, s, action)
	case *plan.SessionChange:
		s.Session = action.Session
		return &pb.StatementResult{Message: action.Message, Warnings: action.Warnings}, nil
	case *plan.Explain:
		return e.Inspector.Explain(ctx, state, action)
	}
	switch s.Statement.(type) {
	case *syntax.CreateConnector, *syntax.DropConnector:
		return connect.Execute(ctx, e.Connect, s.Statement, state.Catalog)
	default:
		return e.Inspector.Run(ctx, s, state)
	}
}
