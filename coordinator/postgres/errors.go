package postgres

import (
	"cmp"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	errCanceled = pgsql.Errorf(pgsql.QueryCanceled, "canceling statement due to user request")
	errTimedOut = pgsql.Errorf(pgsql.QueryCanceled, "canceling statement due to statement timeout")
	// Drivers know these words, and prepare the statement again.
	errColumnsChanged = pgsql.Errorf(pgsql.FeatureNotSupported, "cached plan must not change result type").Suggest("prepare the statement again")
)

var statusCodes = map[codes.Code]pgsql.Code{
	codes.InvalidArgument:    pgsql.SyntaxOrAccessRule,
	codes.FailedPrecondition: pgsql.NotInPrerequisiteState,
	codes.AlreadyExists:      pgsql.DuplicateObject,
	codes.NotFound:           pgsql.UndefinedObject,
	codes.OutOfRange:         pgsql.DataException,
	codes.Unauthenticated:    pgsql.InvalidPassword,
	codes.PermissionDenied:   pgsql.InsufficientPrivilege,
	codes.ResourceExhausted:  pgsql.ConfigurationLimit,
	codes.Aborted:            pgsql.OperatorIntervention,
	codes.Canceled:           pgsql.QueryCanceled,
	codes.DeadlineExceeded:   pgsql.QueryCanceled,
	codes.Unavailable:        pgsql.SystemError,
}

var mistakeCodes = map[pb.SqlError_Kind]pgsql.Code{
	pb.SqlError_KIND_SYNTAX:           pgsql.SyntaxError,
	pb.SqlError_KIND_UNKNOWN_SOURCE:   pgsql.UndefinedTable,
	pb.SqlError_KIND_UNKNOWN_COLUMN:   pgsql.UndefinedColumn,
	pb.SqlError_KIND_UNKNOWN_FUNCTION: pgsql.UndefinedFunction,
	pb.SqlError_KIND_AMBIGUOUS_COLUMN: pgsql.AmbiguousColumn,
	pb.SqlError_KIND_DUPLICATE_SOURCE: pgsql.DuplicateTable,
}

// clientError translates the error of a gRPC call, and leaves one of this package's as it is.
func clientError(err error) *pgsql.Error {
	if e, ok := errors.AsType[*pgsql.Error](err); ok {
		return e
	}
	s := status.Convert(err)
	e := &pgsql.Error{Code: cmp.Or(statusCodes[s.Code()], pgsql.InternalError), Message: s.Message()}
	if mistake := rpc.DetailOf[pb.SqlError](err); mistake != nil {
		e.Code, e.Message, e.Hint = cmp.Or(mistakeCodes[mistake.Kind], e.Code), mistake.Message, mistake.Suggestion
	}
	return e
}

// placed is clientError with a place in the client's text, for a call whose SQL was these translations, joined.
func placed(err error, texts ...*translation) error {
	mistake := rpc.DetailOf[pb.SqlError](err)
	if mistake == nil {
		return err
	}
	e := clientError(err)
	e.Position = locate(texts, int(mistake.Line), int(mistake.Column))
	return e
}

func protocolError(err error) error {
	if large, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return pgsql.Errorf(pgsql.ProgramLimitExceeded, "the message is longer than the limit of %d bytes", large.MaxExpectedBodyLen)
	}
	return pgsql.Errorf(pgsql.ProtocolViolation, "%v", err)
}
