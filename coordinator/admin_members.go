package coordinator

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// coordinators describes the members, as the leader sees them.
func (c *Coordinator) coordinators(ctx context.Context) []*pb.CoordinatorStatus {
	return askAll(c.store.Members(), func(member metastore.Member) *pb.CoordinatorStatus {
		own := member.ID == c.store.ID()
		return &pb.CoordinatorStatus{Id: member.ID, Address: member.Address, Leader: own, Reachable: own || c.answers(ctx, member)}
	})
}

func (c *Coordinator) answers(ctx context.Context, member metastore.Member) bool {
	identity, err := c.identify(ctx, member.Address)
	return err == nil && identity.Id == member.ID
}

// handOver passes the leadership to whichever other candidate answers first. Raft's own choice may be one that is down.
func (c *Coordinator) handOver(ctx context.Context, candidates []metastore.Member) error {
	answered := make(chan *metastore.Member, len(candidates))
	for _, member := range candidates {
		go func() {
			if member.ID != c.store.ID() && c.answers(ctx, member) {
				answered <- &member
			} else {
				answered <- nil
			}
		}()
	}
	for range candidates {
		if member := <-answered; member != nil {
			return c.store.TransferLeadership(ctx, *member)
		}
	}
	return status.Error(codes.FailedPrecondition, "no coordinator that could take over answers")
}

// AddCoordinator first makes sure of the newcomer: a member that cannot vote could cost the cluster its quorum.
func (s adminService) AddCoordinator(ctx context.Context, request *pb.AddCoordinatorRequest) (*pb.AddCoordinatorResponse, error) {
	store := s.c.store
	return metastore.AtLeader(ctx, store, func(ctx context.Context) (*pb.AddCoordinatorResponse, error) {
		identity, err := s.c.identify(ctx, request.Address)
		if err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "the leader finds no coordinator at %q: %s", request.Address, status.Convert(err).Message())
		}
		if identity.ServiceId != s.c.config.ServiceID {
			return nil, status.Errorf(codes.PermissionDenied, "the coordinator at %s has service id %q, and this cluster's is %q", request.Address, identity.ServiceId, s.c.config.ServiceID)
		}
		shared := func(member metastore.Member) bool { return slices.Contains(identity.Members, member.ID) }
		if len(identity.Members) > 0 && !slices.ContainsFunc(store.Members(), shared) {
			return nil, status.Errorf(codes.PermissionDenied, "the coordinator at %s belongs to another cluster: start it with an empty data directory", request.Address)
		}
		return &pb.AddCoordinatorResponse{}, store.AddMember(ctx, metastore.Member{ID: identity.Id, Address: request.Address})
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.AddCoordinatorResponse, error) {
		return pb.NewAdminServiceClient(conn).AddCoordinator(ctx, request)
	})
}

func (s adminService) RemoveCoordinator(ctx context.Context, request *pb.RemoveCoordinatorRequest) (*pb.RemoveCoordinatorResponse, error) {
	store := s.c.store
	_, unknown := store.Member(request.Coordinator)
	_, err := metastore.AtLeader(ctx, store, func(ctx context.Context) (*pb.RemoveCoordinatorResponse, error) {
		member, err := store.Member(request.Coordinator)
		if err != nil {
			return nil, err
		}
		staying := slices.DeleteFunc(s.c.coordinators(ctx), func(c *pb.CoordinatorStatus) bool { return c.Id == member.ID })
		reachable := len(slices.DeleteFunc(slices.Clone(staying), func(c *pb.CoordinatorStatus) bool { return !c.Reachable }))
		if reachable <= len(staying)/2 {
			return nil, status.Errorf(codes.FailedPrecondition, "that would leave %d coordinators running of %d, which is no majority", reachable, len(staying))
		}
		// A leader that removed itself could not learn that it had.
		if member.ID == store.ID() {
			return nil, cmp.Or(s.c.handOver(ctx, store.Members()), metastore.ErrNotLeader)
		}
		return nil, store.RemoveMember(ctx, member)
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.RemoveCoordinatorResponse, error) {
		return pb.NewAdminServiceClient(conn).RemoveCoordinator(ctx, request)
	})
	// An attempt whose answer was lost has removed it.
	if status.Code(err) == codes.NotFound && unknown == nil {
		err = nil
	}
	return &pb.RemoveCoordinatorResponse{}, err
}

func (s adminService) TransferLeadership(ctx context.Context, request *pb.TransferLeadershipRequest) (*pb.TransferLeadershipResponse, error) {
	store, done := s.c.store, &pb.TransferLeadershipResponse{}
	// The transfer itself interrupts the attempt, and the next must not pass the leadership on again.
	first := ""
	moved := func() bool {
		leader := store.Leadership().ID
		if first == "" {
			first = leader
		}
		return request.Coordinator == "" && leader != first
	}
	return metastore.AtLeader(ctx, store, func(ctx context.Context) (*pb.TransferLeadershipResponse, error) {
		candidates := store.Members()
		if request.Coordinator != "" {
			to, err := store.Member(request.Coordinator)
			if err != nil || to.ID == store.ID() {
				return done, err
			}
			candidates = []metastore.Member{to}
		}
		if moved() {
			return done, nil
		}
		return nil, cmp.Or(s.c.handOver(ctx, candidates), metastore.ErrNotLeader)
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.TransferLeadershipResponse, error) {
		if moved() {
			return done, nil
		}
		return pb.NewAdminServiceClient(conn).TransferLeadership(ctx, request)
	})
}
