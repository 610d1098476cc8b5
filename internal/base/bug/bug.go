// Package bug turns a panic into an error, so that it does not end the process. Otherwise one
// statement or record, retried elsewhere, could end every coordinator or worker in turn.
package bug

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Panic is a panic that has been recovered.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprint("internal error: ", p.Value) }

// Recover, when deferred, sets err to a *Panic if the function panics.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &Panic{Value: value, Stack: debug.Stack()}
	}
}

// Err is all that a caller of Contain is told, as the value of a panic may hold anything.
var Err = status.Error(codes.Internal, "internal error: the server's log has the details")

// Contain returns the error of work. If work panics, it logs that with what was being done, and returns Err.
func Contain(logger *slog.Logger, doing string, work func() error) (err error) {
	defer func() {
		if p, ok := errors.AsType[*Panic](err); ok {
			logger.Error("Sluice has run into a bug", "doing", doing, "panic", p.Value, "stack", string(p.Stack))
			err = Err
		}
	}()
	defer Recover(&err)
	return work()
}
