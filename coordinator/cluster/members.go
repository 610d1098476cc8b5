package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// PeerTimeout bounds a question to another coordinator that can go unanswered.
const PeerTimeout = 2 * time.Second

// Members reaches the other coordinators.
type Members struct {
	Store *metastore.Store
	Conns *conns.Pool
	// Address is this coordinator's.
	Address string
	// Seeds are the addresses of a running cluster that this coordinator is to join, if any.
	Seeds  []string
	Logger *slog.Logger
}

// Join asks the cluster to add this coordinator, until it does or refuses.
func (m *Members) Join(ctx context.Context) error {
	for attempt := 0; len(m.Seeds) > 0; attempt++ {
		conn, err := m.Conns.Get(m.Seeds[attempt%len(m.Seeds)])
		if err == nil {
			bounded, cancel := context.WithTimeout(ctx, 15*time.Second)
			_, err = pb.NewAdminServiceClient(conn).AddCoordinator(bounded, &pb.AddCoordinatorRequest{Address: m.Address})
			cancel()
		}
		switch status.Code(err) {
		case codes.OK:
			return nil
		case codes.PermissionDenied, codes.Unauthenticated:
			return fmt.Errorf("cannot join %s: %s", strings.Join(m.Seeds, ", "), status.Convert(err).Message())
		}
		if attempt%20 == 0 {
			m.Logger.Warn("waiting to join the cluster", "error", err)
		}
		if sleep.For(ctx, 250*time.Millisecond) != nil {
			break
		}
	}
	return nil
}

// PruneConns stops dialling nodes that have left.
func (m *Members) PruneConns(ctx context.Context) {
	for sleep.For(ctx, time.Minute) == nil {
		addresses := append([]string{m.Store.Leadership().Address}, m.Seeds...)
		for _, member := range m.Store.Members() {
			addresses = append(addresses, member.Address)
		}
		for _, worker := range m.Store.State().Workers {
			addresses = append(addresses, worker.Address)
		}
		m.Conns.Retain(addresses)
	}
}

// StepDown hands over the leadership, so that the others need not wait for an election timeout. If it fails, they hold the election anyway.
func (m *Members) StepDown(ctx context.Context) {
	if m.Store.Leadership().Own {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = m.HandOver(ctx, m.Store.Members())
	}
}

// HandOver passes the leadership to whichever other candidate answers first. Raft's own choice may be one that is down.
func (m *Members) HandOver(ctx context.Context, candidates []metastore.Member) error {
	answered := make(chan *metastore.Member, len(candidates))
	for _, member := range candidates {
		go func() {
			if member.ID != m.Store.ID() && m.reachable(ctx, member) {
				answered <- &member
			} else {
				answered <- nil
			}
		}()
	}
	for range candidates {
		if member := <-answered; member != nil {
			return m.Store.TransferLeadership(ctx, *member)
		}
	}
	return status.Error(codes.FailedPrecondition, "no coordinator that could take over answers")
}

// Describe describes the members, as the leader sees them.
func (m *Members) Describe(ctx context.Context) []*pb.CoordinatorStatus {
	return askAll(m.Store.Members(), func(member metastore.Member) *pb.CoordinatorStatus {
		own := member.ID == m.Store.ID()
		return &pb.CoordinatorStatus{Id: member.ID, Address: member.Address, Leader: own, Reachable: own || m.reachable(ctx, member)}
	})
}

func (m *Members) reachable(ctx context.Context, member metastore.Member) bool {
	identity, err := m.Identify(ctx, member.Address)
	return err == nil && identity.Id == member.ID
}

// Identify asks whoever is at an address who it is. A connection that has been failing may take a moment to recover.
func (m *Members) Identify(ctx context.Context, address string) (*pb.IdentifyResponse, error) {
	conn, err := m.Conns.Get(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, PeerTimeout)
	defer cancel()
	return pb.NewPeerServiceClient(conn).Identify(ctx, &pb.IdentifyRequest{}, grpc.WaitForReady(true))
}

// askAll puts a question to all the members at once, and returns their answers in order.
func askAll[T any](members []metastore.Member, ask func(metastore.Member) T) []T {
	answers := make([]T, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { answers[i] = ask(member) })
	}
	asking.Wait()
	return answers
}
