// Package rpc has what the coordinator's gRPC services share: the status that an error gets,
// and the interruption of calls at shutdown.
package rpc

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

// Status gives the error of a call its gRPC status. If ctx has ended, that is the cause.
func Status(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	var sqlErr *syntax.Error
	switch s, isStatus := status.FromError(err); {
	case isStatus:
		return s.Err()
	case errors.Is(err, kafka.ErrUnreachable), errors.Is(err, registry.ErrUnavailable):
		return status.Error(codes.Unavailable, err.Error())
	case errors.As(err, &sqlErr):
		return status.Error(codes.InvalidArgument, sqlErr.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case kafka.Denied(err):
		return status.Error(codes.PermissionDenied, err.Error())
	default:
		// What is left is Kafka or the registry refusing something.
		return status.Error(codes.FailedPrecondition, err.Error())
	}
}

// StatementStatus is Status with a SqlError that names the statement, and the place in it if there is one.
func StatementStatus(ctx context.Context, err error, statement syntax.Range) error {
	if err == nil {
		return nil
	}
	result := Status(ctx, err)
	detail := &pb.SqlError{Message: status.Convert(result).Message(), Statement: statement.PublicText()}
	var sqlErr *syntax.Error
	if errors.As(err, &sqlErr) {
		detail.Line, detail.Column, detail.Message, detail.Suggestion = int32(sqlErr.Line), int32(sqlErr.Column), sqlErr.Message, sqlErr.Suggestion
		detail.Kind = sqlErr.Kind
	}
	if detail.Line == 0 {
		line, column := statement.Position()
		detail.Line, detail.Column = int32(line), int32(column)
	}
	return WithDetail(result, detail)
}

// WithDetail attaches a message to the status of err.
func WithDetail(err error, detail protoadapt.MessageV1) error {
	detailed, failure := status.Convert(err).WithDetails(detail)
	if failure != nil {
		return err
	}
	return detailed.Err()
}

// DetailOf returns nil if a gRPC error has no such detail.
func DetailOf[T any](err error) *T {
	for _, detail := range status.Convert(err).Details() {
		if found, ok := detail.(*T); ok {
			return found
		}
	}
	return nil
}
