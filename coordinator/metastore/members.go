package metastore

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Member is one replica of the cluster.
type Member struct{ ID, Address string }

// Members lists the replicas that this one knows of.
func (s *Store) Members() []Member {
	var members []Member
	for _, server := range s.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{ID: string(server.ID), Address: string(server.Address)})
	}
	return members
}

// Member finds a replica by its id or else its address.
func (s *Store) Member(name string) (Member, error) {
	members := s.Members()
	i := slices.IndexFunc(members, func(m Member) bool { return m.ID == name })
	if i < 0 {
		i = slices.IndexFunc(members, func(m Member) bool { return m.Address == name })
	}
	if i < 0 {
		return Member{}, status.Errorf(codes.NotFound, "no coordinator has the id or address %q", name)
	}
	return members[i], nil
}

// AddMember, on the leader, adds a replica or changes its address. A replica that had the
// address before is gone, and is removed. One that is too old for the cluster is refused.
func (s *Store) AddMember(ctx context.Context, member Member) error {
	if slices.Contains(s.Members(), member) {
		return nil
	}
	s.joining.RLock()
	defer s.joining.RUnlock()
	if err := s.checkMemberVersion(ctx, member); err != nil {
		return err
	}
	for _, m := range s.Members() {
		if m == member {
			return nil
		}
		if m.Address == member.Address {
			if err := s.RemoveMember(ctx, m); err != nil {
				return err
			}
		}
	}
	return wait(ctx, s.raft.AddVoter(raft.ServerID(member.ID), raft.ServerAddress(member.Address), 0, leaderWait))
}

// RemoveMember, on the leader, removes a replica.
func (s *Store) RemoveMember(ctx context.Context, member Member) error {
	return wait(ctx, s.raft.RemoveServer(raft.ServerID(member.ID), 0, leaderWait))
}

// TransferLeadership, on the leader, hands over to another replica.
func (s *Store) TransferLeadership(ctx context.Context, to Member) error {
	return wait(ctx, s.raft.LeadershipTransferToServer(raft.ServerID(to.ID), raft.ServerAddress(to.Address)))
}
