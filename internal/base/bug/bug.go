// Package bug keeps a panic in a server from ending its process. Otherwise one statement,
// retried by its client or by the next leader, could end every coordinator in turn.
package bug

import (
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Err is all that a caller is told, as the value of a panic may hold anything.
var Err = status.Error(codes.Internal, "internal error: the server's log has the details")

// Contain returns the error of work. If work panics, it logs that with what was being done, and returns Err.
func Contain(logger *slog.Logger, doing string, work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			logger.Error("Sluice has run into a bug", "doing", doing, "panic", value, "stack", string(debug.Stack()))
			err = Err
		}
	}()
	return work()
}
