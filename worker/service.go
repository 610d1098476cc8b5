package worker

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

var errStopping = status.Error(codes.Unavailable, "the worker is stopping")

// service is WorkerService.
type service struct {
	pb.UnimplementedWorkerServiceServer
	w *Worker
}

// serve runs a call, which keeps the worker's disk and clients open, and gives its error a code.
func (s *service) serve(call func() error) error {
	if !s.w.calls.TryRLock() {
		return errStopping
	}
	defer s.w.calls.RUnlock()
	if s.w.stopping.Err() != nil {
		return errStopping
	}
	err := func() (err error) {
		defer bug.Recover(&err)
		return call()
	}()
	var panicked *bug.Panic
	switch {
	case err == nil || errors.Is(err, errLimit):
		return nil
	case status.Code(err) != codes.Unknown:
		return err
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case errors.As(err, &panicked):
		s.w.cfg.Logger.Error("a transient query has failed", "error", err, "stack", string(panicked.Stack))
		return status.Error(codes.Internal, rowerror.Text(err))
	case errors.Is(err, state.ErrClosed) || errors.Is(err, registry.ErrUnavailable):
		return status.Error(codes.Unavailable, rowerror.Text(err))
	default:
		return status.Error(codes.FailedPrecondition, rowerror.Text(err))
	}
}

// whileRunning returns a context for a call that may last: it also ends when the worker stops.
func (s *service) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.w.stopping, func() { cancel(errStopping) })
	return ctx, func() { stop(); cancel(nil) }
}
