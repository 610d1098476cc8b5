package coordinator

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// peerTimeout bounds a question to another coordinator that can go unanswered.
const peerTimeout = 2 * time.Second

// peerService is what other coordinators call. This one calls its methods directly.
type peerService struct {
	pb.UnimplementedPeerServiceServer
	c *Coordinator
}

func (s peerService) Identify(context.Context, *pb.IdentifyRequest) (*pb.IdentifyResponse, error) {
	response := &pb.IdentifyResponse{Id: s.c.store.ID(), ServiceId: s.c.config.ServiceID}
	for _, member := range s.c.store.Members() {
		response.Members = append(response.Members, member.ID)
	}
	return response, nil
}

func (s peerService) Observe(ctx context.Context, request *pb.ObserveRequest) (*pb.ObserveResponse, error) {
	return atLeader(ctx, s.c, func(_ context.Context, leader *reconcile.Leader) (*pb.ObserveResponse, error) {
		return &pb.ObserveResponse{Queries: leader.Describe(request.QueryIds, request.Tasks)}, nil
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.ObserveResponse, error) {
		return pb.NewPeerServiceClient(conn).Observe(ctx, request)
	})
}

func (s peerService) Settle(ctx context.Context, request *pb.SettleRequest) (*pb.SettleResponse, error) {
	return atLeader(ctx, s.c, func(ctx context.Context, leader *reconcile.Leader) (*pb.SettleResponse, error) {
		return &pb.SettleResponse{}, leader.Settle(ctx, request.QueryUids)
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.SettleResponse, error) {
		return pb.NewPeerServiceClient(conn).Settle(ctx, request)
	})
}

func (s peerService) PushQueries(_ context.Context, request *pb.PushQueriesRequest) (*pb.PushQueriesResponse, error) {
	return s.c.pushes.serve(request), nil
}

// identify asks whoever is at an address who it is. A connection that has been failing may take a moment to recover.
func (c *Coordinator) identify(ctx context.Context, address string) (*pb.IdentifyResponse, error) {
	conn, err := c.conns.Get(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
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
