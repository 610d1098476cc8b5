package cluster

import (
	"context"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// PeerService is what other coordinators call.
type PeerService struct {
	pb.UnimplementedPeerServiceServer
	ServiceID  string
	Store      *metastore.Store
	Leadership *Leadership
	Pushes     *PushQueries
}

func (s *PeerService) Observe(ctx context.Context, request *pb.ObserveRequest) (*pb.ObserveResponse, error) {
	queries, err := s.Leadership.Observe(ctx, request.QueryIds, request.Tasks)
	return &pb.ObserveResponse{Queries: queries}, err
}

func (s *PeerService) Settle(ctx context.Context, request *pb.SettleRequest) (*pb.SettleResponse, error) {
	return &pb.SettleResponse{}, s.Leadership.Settle(ctx, request.QueryUids)
}

func (s *PeerService) Identify(context.Context, *pb.IdentifyRequest) (*pb.IdentifyResponse, error) {
	response := &pb.IdentifyResponse{Id: s.Store.ID(), ServiceId: s.ServiceID}
	for _, member := range s.Store.Members() {
		response.Members = append(response.Members, member.ID)
	}
	return response, nil
}

func (s *PeerService) PushQueries(_ context.Context, request *pb.PushQueriesRequest) (*pb.PushQueriesResponse, error) {
	return s.Pushes.serve(request), nil
}
