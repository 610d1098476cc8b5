package admin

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

// AddCoordinator first checks who is at the address: a member that cannot vote could cost the cluster its quorum.
func (s *Service) AddCoordinator(ctx context.Context, request *pb.AddCoordinatorRequest) (*pb.AddCoordinatorResponse, error) {
	store := s.Store
	return metastore.AtLeader(ctx, store, func(ctx context.Context) (*pb.AddCoordinatorResponse, error) {
		identity, err := s.Members.Identify(ctx, request.Address)
		if err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "the leader finds no coordinator at %q: %s", request.Address, status.Convert(err).Message())
		}
		if identity.ServiceId != s.ServiceID {
			return nil, status.Errorf(codes.PermissionDenied, "the coordinator at %s has service id %q, and this cluster's is %q", request.Address, identity.ServiceId, s.ServiceID)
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

func (s *Service) RemoveCoordinator(ctx context.Context, request *pb.RemoveCoordinatorRequest) (*pb.RemoveCoordinatorResponse, error) {
	store := s.Store
	_, unknown := store.Member(request.Coordinator)
	_, err := metastore.AtLeader(ctx, store, func(ctx context.Context) (*pb.RemoveCoordinatorResponse, error) {
		member, err := store.Member(request.Coordinator)
		if err != nil {
			return nil, err
		}
		staying := slices.DeleteFunc(s.Members.Describe(ctx), func(c *pb.CoordinatorStatus) bool { return c.Id == member.ID })
		reachable := len(slices.DeleteFunc(slices.Clone(staying), func(c *pb.CoordinatorStatus) bool { return !c.Reachable }))
		if reachable <= len(staying)/2 {
			return nil, status.Errorf(codes.FailedPrecondition, "that would leave %d coordinators running of %d, which is no majority", reachable, len(staying))
		}
		// A leader that removed itself could not learn that it had.
		if member.ID == store.ID() {
			return nil, cmp.Or(s.Members.HandOver(ctx, store.Members()), metastore.ErrNotLeader)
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

func (s *Service) TransferLeadership(ctx context.Context, request *pb.TransferLeadershipRequest) (*pb.TransferLeadershipResponse, error) {
	store, done := s.Store, &pb.TransferLeadershipResponse{}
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
		return nil, cmp.Or(s.Members.HandOver(ctx, candidates), metastore.ErrNotLeader)
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.TransferLeadershipResponse, error) {
		if moved() {
			return done, nil
		}
		return pb.NewAdminServiceClient(conn).TransferLeadership(ctx, request)
	})
}
