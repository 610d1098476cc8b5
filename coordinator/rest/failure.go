package rest

import (
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The error codes. A hundredth of each is its HTTP status.
const (
	codeBadRequest      = 40000
	codeBadStatement    = 40001
	codeQueryEndpoint   = 40002
	codeUnauthenticated = 40100
	codeForbidden       = 40300
	codeNotFound        = 40400
	codeWrongMethod     = 40500
	codeNotAcceptable   = 40600
	codeTooLarge        = 41300
	codeAssertFailed    = 41700
	codeMisdirected     = 42100
	codeRateLimited     = 42900
	codeServerError     = 50000
	codeUnavailable     = 50300
	codeCommandTimeout  = 50301
)

var errorCodes = map[codes.Code]int{
	codes.InvalidArgument:    codeBadRequest,
	codes.FailedPrecondition: codeBadRequest,
	codes.AlreadyExists:      codeBadRequest,
	codes.NotFound:           codeNotFound,
	codes.Unauthenticated:    codeUnauthenticated,
	codes.PermissionDenied:   codeForbidden,
	codes.ResourceExhausted:  codeRateLimited,
	codes.Unavailable:        codeUnavailable,
}

// failure is the body of an error.
type failure struct {
	Type          string   `json:"@type"`
	Code          int      `json:"error_code"`
	Message       string   `json:"message"`
	StatementText string   `json:"statementText,omitempty"`
	Entities      []entity `json:"entities,omitzero"`
}

func (f *failure) Error() string { return f.Message }

func failf(code int, format string, args ...any) *failure {
	return &failure{Type: "generic_error", Code: code, Message: fmt.Sprintf(format, args...)}
}

// failureOf translates the error of a gRPC call.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	s := status.Convert(err)
	f := failf(codeServerError, "%s", s.Message())
	if code, ok := errorCodes[s.Code()]; ok {
		f.Code = code
	}
	if mistake := rpc.DetailOf[pb.SqlError](err); mistake != nil {
		f.Type, f.StatementText, f.Entities = "statement_error", mistake.Statement, []entity{}
		if f.Code == codeBadRequest {
			f.Code = codeBadStatement
		}
	}
	return f
}

// executeFailure also gives the results of earlier statements, and the codes that only /ksql has.
func executeFailure(err error, variables map[string]string) *failure {
	f := failureOf(err)
	if f.Entities == nil {
		return f
	}
	translator := newTranslator(variables)
	f.Entities = translator.entities(rpc.DetailOf[pb.ExecuteResponse](err).GetResults())
	switch translator.parse(f.StatementText).(type) {
	case *syntax.Query, *syntax.Print:
		if f.Code == codeBadStatement {
			f.Code, f.Message = codeQueryEndpoint, "/ksql does not run SELECT or PRINT; send it to /query or /query-stream"
		}
	case *syntax.AssertTopic, *syntax.AssertSchema:
		if status.Code(err) == codes.FailedPrecondition {
			f.Code = codeAssertFailed
		}
	}
	return f
}

// Challenge is the WWW-Authenticate header, which makes a browser ask for a name and a password.
const Challenge = `Basic realm="Sluice"`

func writeFailure(w http.ResponseWriter, err error) {
	f := failureOf(err)
	if f.Code == codeUnauthenticated {
		w.Header().Set("WWW-Authenticate", Challenge)
	}
	writeJSON(w, f.Code/100, mediaJSON, f)
}
