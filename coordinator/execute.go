package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type sluiceService struct {
	pb.UnimplementedSluiceServiceServer
	c *Coordinator
}

// statement is a parsed statement with all that it runs with.
type statement struct {
	syntax.Statement
	session    *pb.Session
	parameters []*pb.Value
	// key is the same for each retry of the statement, and for no other.
	key []byte
}

func (c *Coordinator) compile(ctx context.Context, s statement, state *metastore.State) (plan.Action, error) {
	return plan.Compile(ctx, s.Statement, state.Catalog, s.session, s.parameters, environment{c})
}

func (s sluiceService) Execute(ctx context.Context, request *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	ctx, cancel := s.c.whileOpen(ctx)
	defer cancel(nil)
	statements, err := s.c.parseScript(ctx, request)
	if err != nil {
		return nil, err
	}
	response := &pb.ExecuteResponse{Session: cmp.Or(request.Session, &pb.Session{})}
	for _, statement := range statements {
		statement.session = response.Session
		result, err := s.c.execute(ctx, &statement)
		if err != nil {
			err = statementStatus(ctx, err, statement.Span())
			if len(response.Results) > 0 {
				err = withDetail(err, response)
			}
			return nil, err
		}
		result.Statement = shownText(statement.Statement) + ";"
		response.Results, response.Session = append(response.Results, result), statement.session
	}
	return response, nil
}

// parseScript parses all the statements before any runs, so that a typing mistake changes nothing.
func (c *Coordinator) parseScript(ctx context.Context, request *pb.ExecuteRequest) ([]statement, error) {
	requestKey := cmp.Or(request.IdempotencyKey, rand.Text())
	session, parameters := request.Session, request.Parameters
	var statements []statement
	for i, piece := range syntax.Split(request.Sql).Statements {
		parsed, err := piece.Parse(plan.Variables(c.store.State().Catalog, session))
		if err != nil {
			return nil, statementStatus(ctx, err, piece.Range)
		}
		if err := c.authorize(ctx, parsed); err != nil {
			return nil, statementStatus(ctx, err, piece.Range)
		}
		own := parameters[:min(syntax.CountParameters(piece), len(parameters))]
		parameters = parameters[len(own):]
		key := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", requestKey, i, syntax.Format(parsed)))
		s := statement{Statement: parsed, session: session, parameters: own, key: key[:16]}
		statements = append(statements, s)
		switch parsed.(type) {
		case *syntax.Query, *syntax.Print:
			return nil, statementStatus(ctx, syntax.Errorf(parsed, "Execute does not run SELECT or PRINT").Suggest("send it to Query"), piece.Range)
		case *syntax.Define, *syntax.Undefine, *syntax.Set, *syntax.Unset:
			action, err := c.compile(ctx, s, c.store.State())
			if err != nil {
				return nil, statementStatus(ctx, err, piece.Range)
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
func (c *Coordinator) execute(ctx context.Context, s *statement) (*pb.StatementResult, error) {
	for {
		state, err := c.read(ctx)
		if err != nil {
			return nil, err
		}
		// This comes before compiling, which would find that the statement's own work is in its way.
		if receipt := state.Receipt(s.key); receipt != nil {
			return resultOf(receipt), nil
		}
		if c.terminatePush(ctx, s.Statement, state) {
			return &pb.StatementResult{Message: "Query terminated.", Detail: &pb.StatementResult_Command{Command: &pb.CommandOutcome{}}}, nil
		}
		if err := c.refuseIfHeadless(s.Statement); err != nil {
			return nil, err
		}
		action, err := c.compile(ctx, *s, state)
		if err != nil {
			return nil, err
		}
		result, err := c.perform(ctx, s, state, action)
		if status.Code(err) != codes.Aborted {
			return result, err
		}
	}
}

func (c *Coordinator) perform(ctx context.Context, s *statement, state *metastore.State, action plan.Action) (*pb.StatementResult, error) {
	switch action := action.(type) {
	case *plan.Change:
		return c.change(ctx, s, state, action)
	case *plan.Insert:
		return &pb.StatementResult{Message: action.Message}, c.insertValues(ctx, s, action)
	case *plan.SessionChange:
		s.session = action.Session
		return &pb.StatementResult{Message: action.Message, Warnings: action.Warnings}, nil
	case *plan.Explain:
		return c.explain(ctx, state, action)
	default:
		return c.inspect(ctx, s, state)
	}
}
