package coordinator

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var errShuttingDown = status.Error(codes.Unavailable, "the coordinator is shutting down")

// statusOf gives the error of a call its gRPC status. If ctx has ended, that is the cause.
func statusOf(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	var mistake *syntax.Error
	switch s, isStatus := status.FromError(err); {
	case isStatus:
		return s.Err()
	case errors.Is(err, kafka.ErrUnreachable), errors.Is(err, registry.ErrUnavailable):
		return status.Error(codes.Unavailable, err.Error())
	case errors.As(err, &mistake):
		return status.Error(codes.InvalidArgument, mistake.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case kafka.Denied(err):
		return status.Error(codes.PermissionDenied, err.Error())
	default:
		// What is left is Kafka or the registry refusing something.
		return status.Error(codes.FailedPrecondition, err.Error())
	}
}

// statementStatus is statusOf with a SqlError that names the statement, and the place in it if there is one.
func statementStatus(ctx context.Context, err error, statement syntax.Range) error {
	if err == nil {
		return nil
	}
	result := statusOf(ctx, err)
	detail := &pb.SqlError{Message: status.Convert(result).Message(), Statement: statement.PublicText()}
	var mistake *syntax.Error
	if errors.As(err, &mistake) {
		detail.Line, detail.Column, detail.Message, detail.Suggestion = int32(mistake.Line), int32(mistake.Column), mistake.Message, mistake.Suggestion
	}
	if detail.Line == 0 {
		line, column := statement.Position()
		detail.Line, detail.Column = int32(line), int32(column)
	}
	return withDetail(result, detail)
}

func withDetail(err error, detail protoadapt.MessageV1) error {
	detailed, failure := status.Convert(err).WithDetails(detail)
	if failure != nil {
		return err
	}
	return detailed.Err()
}
