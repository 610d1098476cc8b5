// Package reconcile is the work of the coordinator that leads. It holds the workers'
// sessions, compares the metastore with what they report, and closes the gap: it revokes
// and fences lost workers, grants and moves tasks, and creates and deletes topics.
//
// A [Leader] lasts for one stretch of leadership, and is safe to share. What it decides
// goes through Raft and every step can be repeated, so its successor needs nothing from it.
package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/balance"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Admin is what a leader asks of Kafka. [kafka.Admin] describes the methods, each of which is safe to repeat.
type Admin interface {
	Topics(ctx context.Context) ([]kafka.Topic, error)
	EndsTogether(ctx context.Context, topics []string) (ends map[string][]int64, spread time.Duration, err error)
	CreateTopic(ctx context.Context, spec kafka.TopicSpec) (*kafka.Topic, error)
	TopicConfigs(ctx context.Context, name string) (map[string]string, error)
	GrowTopic(ctx context.Context, name string, partitions int32) error
	DeleteTopics(ctx context.Context, names []string) error
	DeleteGroup(ctx context.Context, group string) error
	TransactionalIDs(ctx context.Context, prefix string) ([]string, error)
	Fence(ctx context.Context, transactionalIDs []string) error
}

// Config is what a leader works with. Only Registry, Clock, Exited and InternalReplicas may be zero.
type Config struct {
	Names    kafka.Names
	Store    *metastore.Store
	Kafka    Admin
	Registry registry.Client
	Logger   *slog.Logger
	// Clock gives the time by which workers' deadlines are judged. Nil: time.Now.
	Clock func() time.Time
	// Exited reports whether the worker at an address is sure to be gone.
	Exited func(ctx context.Context, address string) bool
	// Standbys is how many each stateful task should have.
	Standbys int
	// InternalReplicas is the replication factor of internal topics. Zero: 3, or the number of brokers if less.
	InternalReplicas int32
	// WorkerTimeout is how long a worker may be silent, and how long it has to find a new leader.
	WorkerTimeout time.Duration
	// PartitionCheck is how often source topics are checked for added partitions.
	PartitionCheck time.Duration
	// LoadCheck is how often tasks may be moved for their load.
	LoadCheck time.Duration
}

// Leader is the state of one stretch of leadership.
type Leader struct {
	Config
	lasting context.Context
	// wanted has room for one request for a pass.
	wanted  chan struct{}
	running sync.WaitGroup
	// exits has the deadlines checked at once.
	exits wake.Signal
	// topicWork bounds the jobs that create or delete topics at once.
	topicWork chan struct{}
	// hasDeadLetters says that the dead-letter topic is known to exist.
	hasDeadLetters atomic.Bool

	mu       sync.Mutex
	sessions map[string]*session // by incarnation
	jobs     map[string]*job
	// releasedAt is when this leader first saw each release that is under way.
	releasedAt map[release]time.Time
	// loads has each task's last reported load, which stands for it until a new holder has measured it.
	loads  map[taskKey]balance.Load
	trends map[string]trend // by query id
	// changed is closed and replaced when a report or a job changes what is known.
	changed chan struct{}
}

// New returns a leader that works, once it is run, until lasting ends. The store must have
// applied all that earlier leaders committed.
func New(lasting context.Context, config Config) *Leader {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	return &Leader{
		Config:    config,
		lasting:   lasting,
		wanted:    make(chan struct{}, 1),
		exits:     wake.NewSignal(),
		topicWork: make(chan struct{}, 8),
		sessions:  map[string]*session{},
		jobs:      map[string]*job{},
		changed:   make(chan struct{}),
	}
}

// Run returns when the leadership and all that it started have ended.
func (l *Leader) Run() {
	defer l.running.Wait()
	l.running.Go(l.watchWorkers)
	l.running.Go(l.watchPartitions)
	l.running.Go(l.watchVersion)
	l.running.Go(l.sampleQueries)
	loadChecks := time.NewTicker(l.LoadCheck)
	defer loadChecks.Stop()
	for byLoad := false; ; {
		state := l.Store.State()
		var retry <-chan time.Time
		if bug.Contain(l.Logger, "place tasks", func() error { return l.pass(state, byLoad) }) != nil {
			retry = time.After(100 * time.Millisecond)
		}
		byLoad = false
		select {
		case <-loadChecks.C:
			byLoad = true
		case <-state.Superseded():
		case <-l.wanted:
		case <-retry:
		case <-l.lasting.Done():
			return
		}
	}
}

// pass does what one state calls for. byLoad is schedule.Cluster.ByLoad.
func (l *Leader) pass(state *metastore.State, byLoad bool) error {
	l.startJobs(state)
	if state.RestoreIndex != 0 {
		return nil
	}
	v := l.view(state)
	v.ByLoad = byLoad
	for _, query := range v.unplaceable {
		if err := l.fail(l.lasting, query, status.Convert(bug.Err).Message()); err != nil {
			return err
		}
	}
	if steps := v.steps(); len(steps) > 0 {
		return l.commit(l.lasting, &pb.Command{Kind: &pb.Command_Place_{Place: &pb.Command_Place{Steps: steps}}})
	}
	return nil
}

// fail stops a query until it is replaced.
func (l *Leader) fail(ctx context.Context, query *pb.Query, reason string) error {
	return l.commit(ctx, &pb.Command{Kind: &pb.Command_Fail_{Fail: &pb.Command_Fail{QueryUid: query.Uid, Generation: query.Generation, Reason: reason}}})
}

func (l *Leader) commit(ctx context.Context, command *pb.Command) error {
	_, err := l.Store.Commit(ctx, command)
	return err
}

// announce asks for a pass and wakes those who wait for a change. The caller holds mu.
func (l *Leader) announce() {
	close(l.changed)
	l.changed = make(chan struct{})
	select {
	case l.wanted <- struct{}{}:
	default:
	}
}

// job is slow work, mostly Kafka's, that runs beside the loop until the state no longer calls for it.
type job struct {
	running  bool
	failures int
	err      error
	// waitsFor is RebuildStatus.waits_for.
	waitsFor string
}

// startJobs starts each job that the state calls for, unless it is running.
func (l *Leader) startJobs(state *metastore.State) {
	work := map[string]func(context.Context) error{}
	l.fencingJobs(state, work)
	l.topicJobs(state, work)
	l.rebuildJobs(state, work)

	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.jobs, func(name string, j *job) bool { return !j.running && work[name] == nil })
	for name, attempt := range work {
		if l.jobs[name] == nil {
			l.jobs[name] = &job{}
		}
		if j := l.jobs[name]; !j.running {
			j.running = true
			l.running.Go(func() { l.runJob(name, j, attempt) })
		}
	}
}

func (l *Leader) runJob(name string, j *job, attempt func(context.Context) error) {
	err := bug.Contain(l.Logger, name, func() error { return attempt(l.lasting) })
	if err != nil && l.lasting.Err() == nil {
		l.Logger.Warn("the leader will try again", "job", name, "error", err)
		l.mu.Lock()
		j.err = err
		j.failures++
		backoff := 50 * time.Millisecond << min(j.failures, 6)
		l.announce()
		l.mu.Unlock()
		select {
		case <-time.After(backoff):
		case <-l.lasting.Done():
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	j.running, j.err = false, err
	l.announce()
}

// Problems lists the jobs whose last attempt failed.
func (l *Leader) Problems() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var problems []string
	for name, j := range l.jobs {
		if j.err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", name, j.err))
		}
	}
	slices.Sort(problems)
	return problems
}
