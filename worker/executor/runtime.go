// Package executor runs the tasks of persistent queries exactly once. It owns their Kafka I/O,
// their commits and the restoring of their state. Open a Runtime for the life of the worker, and
// run an Incarnation of it for each registration with the coordinators. Both are safe to share.
//
// An incarnation has a slot for each assigned task, whose goroutine restores the task's state or
// follows its changelog. A restored task goes to an executor, which steps many tasks on one
// goroutine and commits them with one transactional producer. Whatever goes wrong, the task goes
// back to its slot and starts again from what Kafka has committed. docs/guarantees.md gives the protocol.
package executor

import (
	"log/slog"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/processinglog"
	"github.com/sluice-sql/sluice/worker/state"
)

// Config is all that a Runtime needs. It has no defaults.
type Config struct {
	Kafka kafka.Settings
	Names kafka.Names
	// Aux mirrors offsets and trims shuffles.
	Aux *kafka.AuxClient
	// Registry may be nil if no format needs one.
	Registry      registry.Client
	DB            *state.DB
	Tables        Tables
	ProcessingLog *processinglog.Log
	// Executors is the number that queries share.
	Executors int
	// CommitInterval is for tasks that have caught up, unless their query sets one.
	CommitInterval time.Duration
	// LoadWindow is the time over which a task's load is averaged.
	LoadWindow time.Duration
	Budget     Budget
	Logger     *slog.Logger
}

// Budget bounds, in bytes, the records that are on their way in and out.
type Budget struct {
	// These are for each executor: fetched records; and the records and the changed state of
	// one transaction, of which one is being committed while the next is filled.
	Fetch, Output, Dirty int64
	// Shuffle is for each shuffle that a task reads.
	Shuffle int64
	// Unread is for what each task has committed to shuffles and their readers have yet to process. That is on Kafka's disks.
	Unread int64
}

// Tables is told which tasks' state pull queries may read: that which holds just what Kafka has committed.
type Tables interface {
	Publish(id *pb.TaskId, query *pb.Query, committed *state.Task)
	Withdraw(id *pb.TaskId)
}

// Runtime holds what a worker's incarnations use one after the other.
type Runtime struct {
	cfg Config
	// fetchers has one for each shared executor.
	fetchers   []*kafka.Fetcher
	compressor kafka.Compressor
	lookups    lookups
	rules      kafka.TopicRules
	commits    commitTimes
	// removing keeps a task that comes back from opening its state while that is deleted.
	removing sync.RWMutex
}

// Open does not wait for a connection to Kafka.
func Open(cfg Config) (*Runtime, error) {
	compressor, err := cfg.Kafka.Compressor()
	if err != nil {
		return nil, err
	}
	rt := &Runtime{cfg: cfg, compressor: compressor, commits: newCommitTimes(), rules: kafka.TopicRules{Client: cfg.Aux}}
	for range cfg.Executors {
		fetcher, err := kafka.NewFetcher(cfg.Kafka, int(cfg.Budget.Fetch))
		if err != nil {
			rt.Close()
			return nil, err
		}
		rt.fetchers = append(rt.fetchers, fetcher)
	}
	return rt, nil
}

// Close drops the connections, once no incarnation runs.
func (rt *Runtime) Close() {
	for _, fetcher := range rt.fetchers {
		fetcher.Close()
	}
}

func (rt *Runtime) openState(key taskKey) (*state.Task, error) {
	rt.removing.RLock()
	defer rt.removing.RUnlock()
	return rt.cfg.DB.Task(key.String())
}

// removeState deletes the state of the stored tasks that are unwanted, none of which may be open.
func (rt *Runtime) removeState(unwanted func(taskKey, state.Position) bool) error {
	rt.removing.Lock()
	defer rt.removing.Unlock()
	stored, err := rt.cfg.DB.Stored()
	for name, position := range stored {
		if key, ok := parseTaskKey(name); ok && err == nil && unwanted(key, position) {
			err = rt.cfg.DB.Remove(name)
		}
	}
	return err
}
