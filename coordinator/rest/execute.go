package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (s *server) execute(w http.ResponseWriter, r *http.Request) error {
	return Document(func(r *http.Request) (any, error) {
		var body request
		if err := ReadBody(w, r, &body); err != nil {
			return nil, err
		}
		session, err := s.session(r.Context(), body, "ksql")
		if err != nil {
			return nil, err
		}
		response, err := s.sql.Execute(r.Context(), &pb.ExecuteRequest{Sql: body.SQL, Session: session})
		if err != nil {
			return nil, executeFailure(err, body.Variables)
		}
		return newTranslator(body.Variables).entities(response.Results), nil
	})(w, r)
}

// run executes one statement that this package has written.
func (s *server) run(ctx context.Context, statement syntax.Statement) (*pb.StatementResult, error) {
	response, err := s.sql.Execute(ctx, &pb.ExecuteRequest{Sql: syntax.Format(statement)})
	if mistake := rpc.DetailOf[pb.SqlError](err); mistake != nil {
		// The client has not seen the statement, so a place in it would only confuse.
		text := &syntax.Error{Message: mistake.Message, Suggestion: mistake.Suggestion}
		return nil, failf(failureOf(err).Code/100*100, "%v", text)
	} else if err != nil {
		return nil, err
	}
	return response.Results[0], nil
}

func (s *server) closeQuery(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		QueryID string `json:"queryId"`
	}
	if err := ReadBody(w, r, &body); err != nil {
		return err
	}
	// TERMINATE alone would also end a persistent query.
	running, err := s.run(r.Context(), &syntax.Show{What: syntax.Queries})
	if err != nil {
		return err
	}
	named := func(q *pb.QueryDescription) bool { return q.Push && strings.EqualFold(q.Id, body.QueryID) }
	if !slices.ContainsFunc(running.GetQueries().GetQueries(), named) {
		return failf(codeBadRequest, "there is no push query with the id %q", body.QueryID)
	}
	_, err = s.run(r.Context(), &syntax.ControlQuery{Verb: syntax.Terminate, ID: syntax.Name{Value: body.QueryID}})
	return err
}

func (s *server) isValidProperty(r *http.Request) (any, error) {
	_, err := s.run(r.Context(), &syntax.Unset{Name: syntax.Name{Value: strings.ToValidUTF8(r.PathValue("name"), "\uFFFD")}})
	return true, err
}
