// Package serve answers pull and push queries on a worker. A pull query reads the committed state
// of the tasks that are published in Tables. A push query runs its whole plan here, outside any
// transaction, and simple ones share a reader of their source. Package batch computes the pull
// queries that join or nest.
package serve

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/processinglog"
	"github.com/sluice-sql/sluice/worker/state"
)

var errStopping = status.Error(codes.Unavailable, "the worker is stopping")

// Config is all that a Service needs. It has no defaults.
type Config struct {
	Tables *Tables
	// MissedKeys returns the keys that the joins of a persistent query have lately not found.
	MissedKeys func(queryUID string) ([]*pb.MissedKey, error)
	// DB holds the state of push queries, and Fetcher reads their sources.
	DB      *state.DB
	Fetcher *kafka.Fetcher
	// Registry may be nil if no format needs one.
	Registry      registry.Client
	ProcessingLog *processinglog.Log
	// FlushInterval is how long a push query merges updates, unless it sets a commit interval.
	FlushInterval time.Duration
	Logger        *slog.Logger
}

// Service is WorkerService. It is safe to share.
type Service struct {
	pb.UnimplementedWorkerServiceServer
	cfg     Config
	readers sharedReaders
	pushes  atomic.Int64
	// batches has an element for each pull query that is being computed.
	batches chan struct{}
	// calls is held for reading by each call; stopping ends them.
	calls    sync.RWMutex
	stopping context.Context
	stop     context.CancelFunc
}

// New first deletes the state that the push queries of an earlier process have left.
func New(cfg Config) (*Service, error) {
	stored, err := cfg.DB.Stored()
	for name := range stored {
		if err == nil && strings.HasPrefix(name, local.TransientPrefix) {
			err = cfg.DB.Remove(name)
		}
	}
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, batches: make(chan struct{}, limits.BatchQueries)}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.readers = sharedReaders{ctx: s.stopping, fetcher: cfg.Fetcher, registry: cfg.Registry, byKey: map[string]*sharedReader{}}
	return s, nil
}

// Close ends all calls, and returns once none uses the disk or the clients.
// A call that waits for a client which does not read ends only when its server stops.
func (s *Service) Close() {
	s.stop()
	s.calls.Lock()
	defer s.calls.Unlock()
}

// serve runs a call, which keeps the worker's disk and clients open, and gives its error a code.
func (s *Service) serve(call func() error) error {
	if !s.calls.TryRLock() {
		return errStopping
	}
	defer s.calls.RUnlock()
	if s.stopping.Err() != nil {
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
		s.cfg.Logger.Error("a transient query has failed", "error", err, "stack", string(panicked.Stack))
		return status.Error(codes.Internal, rowerror.Text(err))
	case errors.Is(err, state.ErrClosed) || errors.Is(err, registry.ErrUnavailable):
		return status.Error(codes.Unavailable, rowerror.Text(err))
	default:
		return status.Error(codes.FailedPrecondition, rowerror.Text(err))
	}
}

// whileRunning returns a context for a call that may last: it also ends when the worker stops.
func (s *Service) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.stopping, func() { cancel(errStopping) })
	return ctx, func() { stop(); cancel(nil) }
}

// ListMissedKeys implements WorkerService.
func (s *Service) ListMissedKeys(_ context.Context, request *pb.ListMissedKeysRequest) (*pb.ListMissedKeysResponse, error) {
	response := new(pb.ListMissedKeysResponse)
	return response, s.serve(func() (err error) {
		response.Keys, err = s.cfg.MissedKeys(request.QueryUid)
		return err
	})
}
