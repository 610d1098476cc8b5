package metastore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/coordinator/conns"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Config says how to open a replica.
type Config struct {
	ServiceID string
	// Address is where other nodes reach this one's gRPC server.
	Address string
	// Dir holds the log and snapshots. Empty: they are kept in memory.
	Dir string
	// Founders are the addresses of a new cluster's members, this one's among them. Empty: the
	// replica waits to be added to a cluster. A replica that has been in one ignores them.
	Founders []string
	// ElectionTimeout is how long a follower does without a leader. Zero: 500 ms.
	ElectionTimeout time.Duration
	Conns           *conns.Pool
	Logger          *slog.Logger
}

// Store is one replica of the metastore.
type Store struct {
	config    Config
	id        string
	fsm       *fsm
	storage   *storage
	tunnels   *tunnels
	transport *raft.NetworkTransport
	raft      *raft.Raft

	leadership atomic.Pointer[Leadership]
	// caughtUpTerm is the last term in which this replica, as leader, had applied all earlier entries.
	caughtUpTerm atomic.Uint64
	stopWatching func()

	// joining is held for reading while a node is added, and for writing while the cluster
	// version rises, so that no older node gets in between the check and the rise.
	joining        sync.RWMutex
	workerVersions workerVersions
}

// Open starts a replica. It takes part in a cluster once Register's server is serving.
func Open(config Config) (*Store, error) {
	if len(config.Founders) > 0 && !slices.Contains(config.Founders, config.Address) {
		return nil, fmt.Errorf("this coordinator's address, %s, is not among its peers: %s", config.Address, strings.Join(config.Founders, ", "))
	}
	logger := newRaftLogger(config.Logger)
	storage, err := openStorage(config.Dir, logger)
	if err != nil {
		return nil, fmt.Errorf("the metastore in %s: %w", config.Dir, err)
	}
	s := &Store{config: config, fsm: newFSM(), storage: storage, tunnels: newTunnels(config)}
	s.transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{Stream: s.tunnels, Logger: logger, MaxPool: 3, Timeout: 10 * time.Second})
	if err := s.start(logger); err != nil {
		err = fmt.Errorf("the metastore in %s: %w", config.Dir, cmp.Or(context.Cause(s.fsm.halted), err))
		return nil, errors.Join(err, s.transport.Close(), storage.close())
	}
	return s, nil
}

func (s *Store) start(logger hclog.Logger) (err error) {
	// Founders must agree on one another's ids before they have met. Any other replica is
	// new even at an old address, and must not be taken for one that has promised a vote.
	newID := s.config.Address
	if len(s.config.Founders) == 0 {
		newID = strings.ToLower(rand.Text()[:10])
	}
	if s.id, err = s.storage.claim(s.config.ServiceID, newID); err != nil {
		return err
	}
	timeout := cmp.Or(s.config.ElectionTimeout, 500*time.Millisecond)
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(s.id)
	settings.Logger = logger
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = 2*timeout, 2*timeout, timeout
	// Followers learn of a commit this soon, and their reads wait for it.
	settings.CommitTimeout = 20 * time.Millisecond
	settings.SnapshotThreshold, settings.TrailingLogs = 1024, 1024
	settings.ShutdownOnRemove = false

	if len(s.config.Founders) > 0 {
		var founders raft.Configuration
		for _, address := range slices.Compact(slices.Sorted(slices.Values(s.config.Founders))) {
			founders.Servers = append(founders.Servers, raft.Server{ID: raft.ServerID(address), Address: raft.ServerAddress(address)})
		}
		err := raft.BootstrapCluster(settings, s.storage.log, s.storage.stable, s.storage.snapshots, s.transport, founders)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	if s.raft, err = raft.NewRaft(settings, s.fsm, s.storage.log, s.storage.stable, s.storage.snapshots, s.transport); err != nil {
		return err
	}
	s.watchLeadership()
	// Shortening the timeout makes Raft check it now, so a lone replica elects itself without
	// a wait. One that has peers only asks for pre-votes, which do not disturb a leader.
	reloaded := s.raft.ReloadableConfig()
	reloaded.HeartbeatTimeout, reloaded.ElectionTimeout = timeout, timeout
	return s.raft.ReloadConfig(reloaded)
}

// Register adds the service that replicas call on one another.
func (s *Store) Register(server grpc.ServiceRegistrar) {
	pb.RegisterReplicaServiceServer(server, replicaService{store: s})
}

// Close stops the replica.
func (s *Store) Close() error {
	// Raft waits for its goroutines, and closing the transport ends their dials.
	shutdown := s.raft.Shutdown()
	err := errors.Join(s.transport.Close(), shutdown.Error())
	s.stopWatching()
	return errors.Join(err, s.storage.close())
}

// ID is the replica's name in the cluster.
func (s *Store) ID() string { return s.id }

// Halted ends, with the cause, if the replica meets a format that it cannot read.
func (s *Store) Halted() context.Context { return s.fsm.halted }

// State returns what this replica has applied, which may be behind the cluster.
func (s *Store) State() *State { return s.fsm.state.Load() }

// Await returns the first state of this replica that meets the condition.
func (s *Store) Await(ctx context.Context, condition func(*State) bool) (*State, error) {
	for {
		state := s.State()
		if condition(state) {
			return state, nil
		}
		select {
		case <-state.Superseded():
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.tunnels.open.Done():
			return nil, errClosed
		}
	}
}
