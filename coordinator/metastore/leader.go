package metastore

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/bug"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// leaderWait is how long a call keeps looking for a leader, or waits for this replica to catch up.
	leaderWait = 8 * time.Second
	// forwardedKey marks a call that a follower has passed on, so that it is not passed on again.
	forwardedKey = "sluice-forwarded"
)

var (
	errClosed   = status.Error(codes.Unavailable, "the coordinator is shutting down")
	errNoLeader = status.Error(codes.Unavailable, "the coordinators have no leader: more than half of them must be running and in touch")
	// ErrNotLeader is for work that only the leader does. AtLeader tries again after it.
	ErrNotLeader = status.Error(codes.Unavailable, "this coordinator is not the leader")
)

// Leadership is a stretch of time in which this replica knows of one leader, or of none.
type Leadership struct {
	// Lasting ends with it.
	Lasting context.Context
	end     context.CancelFunc
	// ID and Address are empty if there is no leader.
	ID, Address string
	// Own says that this replica is the leader.
	Own bool
}

// Leadership returns who leads now.
func (s *Store) Leadership() *Leadership { return s.leadership.Load() }

func (s *Store) watchLeadership() {
	begin := func(address raft.ServerAddress, id raft.ServerID) {
		next := &Leadership{ID: string(id), Address: string(address), Own: string(id) == s.id}
		next.Lasting, next.end = context.WithCancel(context.Background())
		if last := s.leadership.Swap(next); last != nil {
			last.end()
		}
	}
	changes := make(chan raft.Observation, 16)
	observer := raft.NewObserver(changes, true, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	})
	s.raft.RegisterObserver(observer)
	begin(s.raft.LeaderWithID())
	go func() {
		for change := range changes {
			leader, _ := change.Data.(raft.LeaderObservation)
			begin(leader.LeaderAddr, leader.LeaderID)
		}
		begin("", "")
	}()
	s.stopWatching = func() {
		s.raft.DeregisterObserver(observer)
		close(changes)
	}
}

// AtLeader runs local if this replica leads, and otherwise remote with a connection to the
// leader. Either is cancelled when the leader changes, and is tried again after that or after
// UNAVAILABLE, so it must be safe to repeat.
func AtLeader[T any](ctx context.Context, s *Store, local func(context.Context) (T, error), remote func(context.Context, *grpc.ClientConn) (T, error)) (T, error) {
	forwarded := len(metadata.ValueFromIncomingContext(ctx, forwardedKey)) > 0
	var failingSince time.Time
	for {
		leadership := s.Leadership()
		attempt, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(leadership.Lasting, cancel)
		result, err := *new(T), errNoLeader
		var conn *grpc.ClientConn
		switch {
		case leadership.Own:
			result, err = local(attempt)
		case forwarded:
			err = ErrNotLeader
		case leadership.Address != "":
			if conn, err = s.config.Conns.Get(leadership.Address); err == nil {
				result, err = remote(metadata.AppendToOutgoingContext(attempt, forwardedKey, "1"), conn)
			}
		}
		interrupted := !stop()
		cancel()
		if interrupted && (errors.Is(err, context.Canceled) || status.Code(err) == codes.Canceled) {
			err = ErrNotLeader
		}
		if status.Code(err) != codes.Unavailable || forwarded {
			return result, err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) > leaderWait {
			return result, err
		}
		select {
		case <-leadership.Lasting.Done():
		case <-time.After(20 * time.Millisecond):
		case <-s.tunnels.open.Done():
			return result, errClosed
		case <-ctx.Done():
			return result, status.FromContextError(ctx.Err()).Err()
		}
	}
}

// Propose commits a command, perhaps more than once, and returns a state that has it.
// A command that the metastore refuses gives that gRPC status.
func (s *Store) Propose(ctx context.Context, command *pb.Command) (*State, error) {
	// The leader checks too, unless it is one of the older nodes.
	if err := s.checkVersion(ctx, command); err != nil {
		return nil, err
	}
	response, err := replicaService{store: s}.Propose(ctx, &pb.ProposeRequest{Command: command})
	if err != nil {
		return nil, err
	}
	return s.catchUp(ctx, response.Index)
}

// Read returns a state that has every command committed before the call.
func (s *Store) Read(ctx context.Context) (*State, error) {
	response, err := replicaService{store: s}.ReadIndex(ctx, &pb.ReadIndexRequest{})
	if err != nil {
		return nil, err
	}
	return s.catchUp(ctx, response.Index)
}

func (s *Store) catchUp(ctx context.Context, index uint64) (*State, error) {
	bounded, cancel := context.WithTimeout(ctx, 2*leaderWait)
	defer cancel()
	state, err := s.Await(bounded, func(state *State) bool { return state.Index >= index })
	if err != nil && ctx.Err() == nil {
		return nil, status.Error(codes.Unavailable, "this coordinator has fallen behind the leader")
	}
	return state, err
}

// Commit is Propose for the leader's own decisions, which no other leader is asked to commit.
// It returns the command's index.
func (s *Store) Commit(ctx context.Context, command *pb.Command) (uint64, error) {
	if err := s.checkVersion(ctx, command); err != nil {
		return 0, err
	}
	if err := s.dryRun(command); err != nil {
		return 0, err
	}
	version, err := s.versionFor(ctx, command)
	if err != nil {
		return 0, err
	}
	return s.commitAt(ctx, version, command)
}

// commitAt appends a command to the log with the given cluster version.
func (s *Store) commitAt(ctx context.Context, version uint32, command *pb.Command) (uint64, error) {
	data, err := proto.Marshal(&pb.Command{Version: version, Kind: command.GetKind()})
	if err != nil {
		return 0, err
	}
	future := s.raft.Apply(data, leaderWait)
	if err := wait(ctx, future); err != nil {
		return 0, err
	}
	err, _ = future.Response().(error)
	return future.Index(), err
}

// dryRun keeps a command that carries plans out of the log if applying it panics.
// There it would end every replica, and again at each start.
func (s *Store) dryRun(command *pb.Command) error {
	if command.GetChangeCatalog() == nil && command.GetRestore() == nil {
		return nil
	}
	return bug.Contain(s.config.Logger, "change the catalog", func() error {
		state := s.State()
		_, _ = apply(state.Metastore, state.Index+1, command)
		return nil
	})
}

// readIndex confirms that this replica leads. VerifyLeader alone can pass on a new leader
// that has not yet applied its predecessor's entries, so the first read of a term is a barrier.
func (s *Store) readIndex(ctx context.Context) (uint64, error) {
	term := s.raft.CurrentTerm()
	var err error
	if s.caughtUpTerm.Load() == term {
		err = wait(ctx, s.raft.VerifyLeader())
	} else {
		err = wait(ctx, s.raft.Barrier(leaderWait))
	}
	if err != nil {
		return 0, err
	}
	if s.raft.CurrentTerm() != term {
		return 0, ErrNotLeader
	}
	s.caughtUpTerm.Store(term)
	return s.State().Index, nil
}

// wait gives UNAVAILABLE for every failure of Raft's: each passes with an election or with time.
func wait(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		if err != nil {
			return status.Errorf(codes.Unavailable, "the metastore: %v", err)
		}
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

type replicaService struct {
	pb.UnimplementedReplicaServiceServer
	store *Store
}

func (r replicaService) Propose(ctx context.Context, request *pb.ProposeRequest) (*pb.ProposeResponse, error) {
	return AtLeader(ctx, r.store, func(ctx context.Context) (*pb.ProposeResponse, error) {
		if request.Command.GetVersion() > Version {
			return nil, status.Error(codes.FailedPrecondition, "the leader runs an older Sluice than this coordinator")
		}
		index, err := r.store.Commit(ctx, request.Command)
		return &pb.ProposeResponse{Index: index}, err
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.ProposeResponse, error) {
		command := &pb.Command{Version: r.store.State().Version, Kind: request.Command.GetKind()}
		return pb.NewReplicaServiceClient(conn).Propose(ctx, &pb.ProposeRequest{Command: command})
	})
}

func (r replicaService) ReadIndex(ctx context.Context, request *pb.ReadIndexRequest) (*pb.ReadIndexResponse, error) {
	return AtLeader(ctx, r.store, func(ctx context.Context) (*pb.ReadIndexResponse, error) {
		index, err := r.store.readIndex(ctx)
		return &pb.ReadIndexResponse{Index: index}, err
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.ReadIndexResponse, error) {
		return pb.NewReplicaServiceClient(conn).ReadIndex(ctx, request)
	})
}
