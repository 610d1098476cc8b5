// Package worker runs the tasks that the coordinators assign, exactly once, and serves push
// and pull queries. Build a Worker with New, Register it on a gRPC server, and Run it.
//
// An incarnation is one registration with the coordinators. It has a slot for each assigned
// task, whose goroutine restores the task's state or follows its changelog. A restored task
// goes to an executor, which steps many tasks on one goroutine and commits them with one
// transactional producer. Whatever goes wrong, the task goes back to its slot and starts
// again from what Kafka has committed. docs/guarantees.md gives the protocol.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The defaults of a Config.
const (
	DefaultMemoryBytes    = 1 << 30
	DefaultCommitInterval = 100 * time.Millisecond

	minMemoryBytes = 16 << 20
	maxExecutors   = 16
)

// Disk is a state.Disk that the worker closes when it stops.
type Disk interface {
	state.Disk
	Close()
}

// Config is all that a worker needs. Zero values are the defaults.
type Config struct {
	ServiceID string
	// Coordinators lists the gRPC addresses of any of the coordinators.
	Coordinators []string
	// DialOptions secure the connections to them. Without any they are plain text.
	DialOptions []grpc.DialOption
	// Address is where coordinators reach the server that the worker is registered on.
	Address string
	Zone    string

	Kafka kafka.Settings
	// Registry may be nil if no format needs one.
	Registry registry.Client

	// DataDir keeps the worker's id and the cache of its state, which OpenDisk opens in a
	// directory under it with a share of the memory. Without it, both are kept in memory.
	DataDir  string
	OpenDisk func(dir string, memoryBytes int64) (Disk, error)
	// MemoryBytes is the one budget for state and for records on their way in and out.
	MemoryBytes int64
	// Executors is the number of goroutines that run tasks: by default GOMAXPROCS, up to 16.
	Executors int
	// CommitInterval is for tasks that have caught up, unless their query sets one.
	CommitInterval time.Duration
	Logger         *slog.Logger
}

// budget divides a worker's memory. What is left over is for the garbage collector's slack.
type budget struct {
	cache, disk int64
	// These are for each executor: fetched records; and the records and the changed state of
	// one transaction, of which one is being committed while the next is filled.
	fetch, output, dirty int64
	// shuffle is for each shuffle that a task reads.
	shuffle int64
}

func divide(memory int64, executors int) budget {
	each := memory / int64(executors)
	return budget{
		cache: memory / 2, disk: memory / 5,
		fetch: min(each/16, 32<<20), output: min(each/32, 16<<20), dirty: each / 32, shuffle: min(memory/128, 8<<20),
	}
}

// Worker is one worker process.
type Worker struct {
	cfg    Config
	id     string
	names  kafka.Names
	budget budget
	db     *state.DB
	// removing keeps a task that comes back from opening its state while that is deleted.
	removing sync.RWMutex
	// fetchers has one for each executor, and then one that the push queries share.
	fetchers   []*kafka.Fetcher
	aux        *kafka.AuxClient
	compressor kafka.Compressor
	control    *control
	tables     tables
	feeds      feeds
	lookups    lookups
	pushes     atomic.Int64
	commits    commitTimes
	current    atomic.Pointer[incarnation]
	// logFailures keeps a broken processing log from flooding the worker's own.
	logFailures rate.Sometimes
	// calls is held for reading by each call of WorkerService; stopping ends them.
	calls    sync.RWMutex
	stopping context.Context
	closers  []func()

	attached  chan struct{}
	attach    func()
	draining  context.Context
	drain     context.CancelFunc
	stopCalls context.CancelFunc
}

// New opens the worker's disk. Call Run afterwards, which releases it again.
func New(cfg Config) (_ *Worker, err error) {
	cfg.MemoryBytes = cmp.Or(cfg.MemoryBytes, DefaultMemoryBytes)
	cfg.Executors = cmp.Or(cfg.Executors, min(runtime.GOMAXPROCS(0), maxExecutors))
	cfg.CommitInterval = cmp.Or(cfg.CommitInterval, DefaultCommitInterval)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if len(cfg.DialOptions) == 0 {
		cfg.DialOptions = []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	}
	if err := cfg.check(); err != nil {
		return nil, err
	}
	w := &Worker{cfg: cfg, names: kafka.Names{ServiceID: cfg.ServiceID}, budget: divide(cfg.MemoryBytes, cfg.Executors), attached: make(chan struct{})}
	w.logFailures.Interval, w.commits = time.Minute, newCommitTimes()
	w.attach = sync.OnceFunc(func() { close(w.attached) })
	w.draining, w.drain = context.WithCancel(context.Background())
	w.stopping, w.stopCalls = context.WithCancel(context.Background())
	for _, open := range []func() error{w.openState, w.connect} {
		if err := open(); err != nil {
			w.close()
			return nil, err
		}
	}
	return w, nil
}

func (c Config) check() error {
	switch {
	case len(c.Coordinators) == 0:
		return errors.New("a worker needs the address of a coordinator")
	case c.MemoryBytes < minMemoryBytes:
		return fmt.Errorf("a worker needs at least %d MiB of memory", minMemoryBytes>>20)
	case c.Executors < 0 || c.CommitInterval < 0:
		return errors.New("the number of executors and the commit interval cannot be negative")
	case c.DataDir != "" && c.OpenDisk == nil:
		return errors.New("a worker with a data directory needs OpenDisk")
	default:
		return kafka.CheckServiceID(c.ServiceID)
	}
}

func (w *Worker) openState() error {
	if w.cfg.DataDir == "" {
		w.id, w.db = randomID(), state.Open(state.NewMemoryDisk(), w.budget.cache)
		return nil
	}
	if err := os.MkdirAll(w.cfg.DataDir, 0o700); err != nil {
		return err
	}
	// The disk's lock keeps a second process from taking the id.
	disk, err := w.cfg.OpenDisk(filepath.Join(w.cfg.DataDir, "state"), w.budget.disk)
	if err != nil {
		return err
	}
	w.closers = append(w.closers, disk.Close)
	if err := state.CheckLayout(disk); err != nil {
		return err
	}
	w.db = state.Open(disk, w.budget.cache)
	if w.id, err = loadID(filepath.Join(w.cfg.DataDir, "worker-id")); err != nil {
		return err
	}
	return w.removeState(func(name string, _ state.Position) bool { return isPushState(name) })
}

func loadID(path string) (string, error) {
	stored, err := os.ReadFile(path)
	if id := strings.TrimSpace(string(stored)); id != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	id := randomID()
	return id, os.WriteFile(path, []byte(id+"\n"), 0o600)
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

// removeState deletes the stored tasks whose names it is told to, none of which may be open.
func (w *Worker) removeState(unwanted func(name string, position state.Position) bool) error {
	w.removing.Lock()
	defer w.removing.Unlock()
	stored, err := w.db.Stored()
	for name, position := range stored {
		if err == nil && unwanted(name, position) {
			err = w.db.Remove(name)
		}
	}
	return err
}

func (w *Worker) connect() (err error) {
	for range w.cfg.Executors + 1 {
		fetcher, err := kafka.NewFetcher(w.cfg.Kafka, int(w.budget.fetch))
		if err != nil {
			return err
		}
		w.fetchers, w.closers = append(w.fetchers, fetcher), append(w.closers, fetcher.Close)
	}
	if w.compressor, err = w.cfg.Kafka.Compressor(); err != nil {
		return err
	}
	if w.aux, err = kafka.NewAuxClient(w.cfg.Kafka); err != nil {
		return err
	}
	w.control, err = dialControl(w.cfg.Coordinators, w.cfg.DialOptions)
	w.closers = append(w.closers, w.aux.Close, w.control.close)
	return err
}

func (w *Worker) close() {
	w.stopCalls()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		w.calls.Lock()
		defer w.calls.Unlock()
		for _, release := range w.closers {
			release()
		}
	}()
	// A call that waits for a client which does not read ends only when its server stops.
	select {
	case <-closed:
	case <-time.After(lastCommitTimeout):
	}
}

// Register adds WorkerService to a server.
func (w *Worker) Register(server grpc.ServiceRegistrar) {
	pb.RegisterWorkerServiceServer(server, &service{w: w})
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
		w.current.Store(newIncarnation(w))
		err := w.current.Load().run(ctx)
		switch {
		case errors.Is(err, errRefused) || errors.Is(err, errDisk):
			return err
		case !errors.Is(err, errRevoked) || ctx.Err() != nil || w.draining.Err() != nil:
			return nil
		}
		w.cfg.Logger.Warn("the coordinators have given this worker's tasks away; it joins again")
		sleep(ctx, reattachPause)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// A bell wakes one goroutine. Rings that come before it wakes count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
