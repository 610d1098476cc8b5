// Package worker wires a worker together. Build a Worker with New, Register it on a gRPC server, and Run it.
//
// Package session takes assignments from the coordinators, package executor runs their tasks
// exactly once, and package serve answers pull and push queries.
package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/executor"
	"github.com/sluice-sql/sluice/worker/processinglog"
	"github.com/sluice-sql/sluice/worker/serve"
	"github.com/sluice-sql/sluice/worker/session"
	"github.com/sluice-sql/sluice/worker/state"
)

// A worker whose incarnation has been revoked waits this long before it joins again.
const rejoinPause = 50 * time.Millisecond

// Worker is one worker process.
type Worker struct {
	cfg          Config
	id           string
	budget       budget
	db           *state.DB
	coordinators *session.Coordinators
	runtime      *executor.Runtime
	service      *serve.Service
	current      atomic.Pointer[executor.Incarnation]
	// closers release what has been opened, the last first.
	closers []func()

	attached chan struct{}
	attach   func()
	draining context.Context
	drain    context.CancelFunc
}

// New opens the worker's disk. Call Run afterwards, which releases it again.
func New(cfg Config) (*Worker, error) {
	cfg = cfg.withDefaults()
	if err := cfg.check(); err != nil {
		return nil, err
	}
	w := &Worker{cfg: cfg, budget: cfg.budget(), attached: make(chan struct{})}
	w.attach = sync.OnceFunc(func() { close(w.attached) })
	w.draining, w.drain = context.WithCancel(context.Background())
	for _, open := range []func() error{w.openState, w.fitCache, w.openParts} {
		if err := open(); err != nil {
			w.close()
			return nil, err
		}
	}
	return w, nil
}

func (w *Worker) openParts() (err error) {
	cfg, names, tables := w.cfg, kafka.Names{ServiceID: w.cfg.ServiceID}, new(serve.Tables)
	if w.coordinators, err = session.Dial(cfg.Coordinators, cfg.DialOptions); err != nil {
		return err
	}
	w.closers = append(w.closers, w.coordinators.Close, wasm.AddSource(w.coordinators.Module))

	aux, err := kafka.NewAuxClient(cfg.Kafka)
	if err != nil {
		return err
	}
	w.closers = append(w.closers, aux.Close)
	log := processinglog.New(aux, names.ProcessingLog(), cfg.Logger)

	w.runtime, err = executor.Open(executor.Config{
		Kafka: cfg.Kafka, Names: names, Aux: aux, Registry: cfg.Registry, DB: w.db, Tables: tables, ProcessingLog: log,
		Executors: cfg.Executors, CommitInterval: cfg.CommitInterval, LoadWindow: cfg.LoadWindow, Budget: w.budget.records, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.runtime.Close)

	pushFetcher, err := kafka.NewFetcher(cfg.Kafka, int(w.budget.records.Fetch))
	if err != nil {
		return err
	}
	w.closers = append(w.closers, pushFetcher.Close)

	w.service, err = serve.New(serve.Config{
		Tables: tables, MissedKeys: w.missedKeys, DB: w.db, Fetcher: pushFetcher, Registry: cfg.Registry, ProcessingLog: log,
		FlushInterval: cfg.CommitInterval, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.service.Close)
	return nil
}

func (w *Worker) missedKeys(queryUID string) ([]*pb.MissedKey, error) {
	if inc := w.current.Load(); inc != nil {
		return inc.MissedKeys(queryUID)
	}
	return nil, nil
}

func (w *Worker) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for _, release := range slices.Backward(w.closers) {
			release()
		}
	}()
	// The service may wait for a call that ends only when its server stops.
	select {
	case <-closed:
	case <-time.After(executor.StopTimeout):
	}
}

// Register adds WorkerService to a server.
func (w *Worker) Register(server grpc.ServiceRegistrar) {
	pb.RegisterWorkerServiceServer(server, w.service)
}

// Attached is closed once the worker has had its first assignment.
func (w *Worker) Attached() <-chan struct{} { return w.attached }

// Drain asks the coordinators to move all tasks to other workers. Run returns when they have.
func (w *Worker) Drain() { w.drain() }

// Run works until ctx ends, when tasks first commit what they have done, or until the worker is
// drained. It returns an error only if the coordinators refuse it or its disk fails. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	defer w.close()
	for {
		err := w.runIncarnation(ctx.Done())
		switch {
		case errors.Is(err, session.ErrRefused) || errors.Is(err, executor.ErrDisk):
			return err
		case !errors.Is(err, session.ErrRevoked) || ctx.Err() != nil || w.draining.Err() != nil:
			return nil
		}
		w.cfg.Logger.Warn("the coordinators have given this worker's tasks away; it joins again")
		_ = sleep.For(ctx, rejoinPause)
	}
}

// runIncarnation registers with the coordinators under a new name, and returns why that registration ended.
func (w *Worker) runIncarnation(stop <-chan struct{}) error {
	// The incarnation outlives stop, for its tasks' last commits.
	ctx, end := context.WithCancelCause(context.Background())
	name := randomID()
	s := session.New(session.Config{
		Coordinators: w.coordinators, ServiceID: w.cfg.ServiceID, WorkerID: w.id, Incarnation: name,
		Address: w.cfg.Address, Zone: w.cfg.Zone, Draining: w.draining, Attached: w.attach, End: end, Logger: w.cfg.Logger,
	})
	inc := w.runtime.NewIncarnation(ctx, end, name, s.Confirm)
	w.current.Store(inc)
	var attached sync.WaitGroup
	attached.Go(func() { s.Run(ctx, inc) })
	inc.Run(stop)
	attached.Wait()
	return context.Cause(ctx)
}
