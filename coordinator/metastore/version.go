package metastore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/version"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// Version is the newest cluster version that this build supports.
	Version = version.Cluster
	// firstVersion is that of the nodes that state none.
	firstVersion = 1
	// riseWait is how long a command waits for a cluster version that may be about to rise.
	riseWait = 3 * time.Second
)

// versionFor returns the version to stamp on a command.
func (s *Store) versionFor(ctx context.Context, command *pb.Command) (uint32, error) {
	if command.GetInitialize() == nil {
		return s.State().Version, nil
	}
	// An old cluster looks like a new one until its leader has applied the log.
	if _, err := s.readIndex(ctx); err != nil {
		return 0, err
	}
	if state := s.State(); state.ServiceId != "" {
		return state.Version, nil
	}
	return Version, nil
}

// CheckChange refuses a change that the cluster's version does not allow, as committing it would.
// It is for callers that have work to do first, such as creating topics.
func (s *Store) CheckChange(ctx context.Context, change *pb.CatalogChange) error {
	return s.checkVersion(ctx, &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: &pb.Command_ChangeCatalog{Change: change}}})
}

// checkVersion refuses a command that nodes of the cluster's version could not apply or run,
// and names the nodes to upgrade. Every command passes it before it is committed.
func (s *Store) checkVersion(ctx context.Context, command *pb.Command) error {
	allowed := func(state *State) bool { return tooNew(command, state.Version) == "" }
	if allowed(s.State()) {
		return nil
	}
	// A follower may not have heard yet that the version has risen.
	if state, err := s.Read(ctx); err == nil && allowed(state) {
		return nil
	}
	older, silent := s.askVersions(ctx, s.Members()).behind(s.Members(), s.State())
	if len(older) == 0 {
		bounded, cancel := context.WithTimeout(ctx, riseWait)
		defer cancel()
		_, _ = s.Await(bounded, allowed)
	}
	state := s.State()
	if allowed(state) {
		return nil
	}
	text := fmt.Sprintf("this change needs a newer cluster version than %d, because of %s", state.Version, tooNew(command, state.Version))
	if len(older) > 0 {
		text += ". Upgrade " + strings.Join(older, ", ")
	}
	if len(silent) > 0 {
		text += ". The version is not known of " + strings.Join(silent, ", ")
	}
	return status.Error(codes.FailedPrecondition, text)
}

// RaiseVersion, on the leader, raises the cluster version to this build's if every coordinator
// and every live worker is known to support it. Otherwise it does nothing.
func (s *Store) RaiseVersion(ctx context.Context) error {
	versions := s.askVersions(ctx, s.Members())
	ready := func() bool {
		older, silent := versions.behind(s.Members(), s.State())
		return len(older)+len(silent) == 0
	}
	if !ready() {
		return nil
	}
	s.joining.Lock()
	defer s.joining.Unlock()
	// The barrier brings in any node that was joining while the others were asked.
	if err := wait(ctx, s.raft.Barrier(leaderWait)); err != nil || !ready() {
		return err
	}
	// The stamp raises the version, and Initialize changes nothing else in a cluster that has its name.
	initialize := &pb.Command_Initialize{ServiceId: s.config.ServiceID}
	if _, err := s.commitAt(ctx, Version, &pb.Command{Kind: &pb.Command_Initialize_{Initialize: initialize}}); err != nil {
		return err
	}
	s.config.Logger.Info("the cluster version has risen", "version", Version)
	return nil
}

// AddWorker, on a leader that has caught up, registers a worker unless it is too old for the
// cluster. supported is the version in its hello.
func (s *Store) AddWorker(ctx context.Context, worker *pb.Worker, supported uint32) error {
	s.joining.RLock()
	defer s.joining.RUnlock()
	if err := s.checkNodeVersion("the worker", max(supported, firstVersion)); err != nil {
		return err
	}
	if _, err := s.Commit(ctx, &pb.Command{Kind: &pb.Command_Register_{Register: &pb.Command_Register{Worker: worker}}}); err != nil {
		return err
	}
	s.NoteWorkerVersion(worker.Incarnation, supported)
	return nil
}

func (s *Store) checkMemberVersion(ctx context.Context, member Member) error {
	if _, err := s.readIndex(ctx); err != nil {
		return err
	}
	answer, err := s.askMember(ctx, member)
	if err != nil {
		return status.Errorf(codes.Unavailable, "the coordinator at %s does not answer: %s", member.Address, status.Convert(err).Message())
	}
	return s.checkNodeVersion("the coordinator at "+member.Address, answer.Version)
}

// checkNodeVersion gives PERMISSION_DENIED, at which a joining node of any version stops and prints the message.
func (s *Store) checkNodeVersion(node string, supported uint32) error {
	if current := s.State().Version; supported < current {
		return status.Errorf(codes.PermissionDenied, "%s supports cluster version %d, and this cluster is at version %d: upgrade it", node, supported, current)
	}
	return nil
}
