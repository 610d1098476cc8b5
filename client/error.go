package client

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Error is a call that the server refused or that did not reach it.
type Error struct {
	// Code is codes.InvalidArgument for a mistake in the SQL or in a row.
	Code    codes.Code
	Message string
	// SQL points at the mistake in a statement, if that is the cause.
	SQL *pb.SqlError
	// Row names the bad row of an insert, if that is the cause.
	Row *pb.RowError

	status *status.Status
}

func (e *Error) Error() string {
	if e.Code == codes.Unavailable {
		return fmt.Sprintf("Sluice is unavailable: %s", e.Message)
	}
	return e.Message
}

// GRPCStatus lets status.FromError see the original status.
func (e *Error) GRPCStatus() *status.Status { return e.status }

// Is matches the context's errors, for a call that its context ended.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Code == codes.Canceled ||
		target == context.DeadlineExceeded && e.Code == codes.DeadlineExceeded
}

func asError(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	return &Error{Code: s.Code(), Message: s.Message(), SQL: detail[*pb.SqlError](s), Row: detail[*pb.RowError](s), status: s}
}

func detail[T any](s *status.Status) (none T) {
	for _, d := range s.Details() {
		if found, ok := d.(T); ok {
			return found
		}
	}
	return none
}
