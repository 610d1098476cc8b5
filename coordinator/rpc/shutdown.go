package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errShuttingDown = status.Error(codes.Unavailable, "the coordinator is shutting down")

// Shutdown tells a coordinator's calls and background work that it is stopping. It is safe to share.
type Shutdown struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// NewShutdown returns one that has not begun.
func NewShutdown() *Shutdown {
	ctx, cancel := context.WithCancel(context.Background())
	return &Shutdown{ctx, cancel}
}

// Begin ends Context and every context that Interrupt has returned.
func (s *Shutdown) Begin() { s.cancel() }

// Context is for work that outlives a call. It ends when the shutdown begins.
func (s *Shutdown) Context() context.Context { return s.ctx }

// Interrupt returns a context for a long call. It ends with ctx, or at shutdown with an Unavailable cause.
func (s *Shutdown) Interrupt(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.ctx, func() { cancel(errShuttingDown) })
	return ctx, func(cause error) { stop(); cancel(cause) }
}
