package worker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-sql/sluice/internal/base/balance"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/worker/state"
)

// The defaults of a Config.
const (
	DefaultMemoryBytes    = 1 << 30
	DefaultCommitInterval = 100 * time.Millisecond
	DefaultShuffleBacklog = 512 << 20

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
	// ShuffleBacklog is the bytes that a task may have unread in its shuffles before it waits for their readers.
	ShuffleBacklog int64
	// LoadWindow is the time over which a task's load is averaged.
	LoadWindow time.Duration
	Logger     *slog.Logger
}

func (c Config) withDefaults() Config {
	c.MemoryBytes = cmp.Or(c.MemoryBytes, DefaultMemoryBytes)
	c.Executors = cmp.Or(c.Executors, min(runtime.GOMAXPROCS(0), maxExecutors))
	c.CommitInterval = cmp.Or(c.CommitInterval, DefaultCommitInterval)
	c.ShuffleBacklog = cmp.Or(c.ShuffleBacklog, DefaultShuffleBacklog)
	c.LoadWindow = cmp.Or(c.LoadWindow, balance.DefaultWindow)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if len(c.DialOptions) == 0 {
		c.DialOptions = []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	}
	return c
}

func (c Config) check() error {
	switch {
	case len(c.Coordinators) == 0:
		return errors.New("a worker needs the address of a coordinator")
	case c.MemoryBytes < minMemoryBytes:
		return fmt.Errorf("a worker needs at least %d MiB of memory", minMemoryBytes>>20)
	case c.Executors < 0 || c.CommitInterval < 0:
		return errors.New("the number of executors and the commit interval cannot be negative")
	case c.ShuffleBacklog < 0 || c.LoadWindow < time.Second:
		return errors.New("the shuffle backlog cannot be negative, nor the load window under a second")
	case c.DataDir != "" && c.OpenDisk == nil:
		return errors.New("a worker with a data directory needs OpenDisk")
	default:
		return kafka.CheckServiceID(c.ServiceID)
	}
}
