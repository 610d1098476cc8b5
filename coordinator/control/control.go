// Package control serves the calls that workers make. It passes a worker's session to the
// leader, and confirms assignments through Raft.
package control

import (
	"context"
	"errors"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Service is the ControlService of the worker protocol. It is safe to share.
type Service struct {
	pb.UnimplementedControlServiceServer
	Names      kafka.Names
	Store      *metastore.Store
	Leadership *cluster.Leadership
	Shutdown   *rpc.Shutdown
}

// sessionEnd is how a session ended. It travels as a result so that it is not tried again:
// a new session starts with the worker's next hello.
type sessionEnd struct{ err error }

func (s *Service) Attach(stream pb.ControlService_AttachServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetHello() == nil {
		return status.Error(codes.InvalidArgument, "a session starts with a hello")
	}
	ctx, cancel := s.Shutdown.Interrupt(stream.Context())
	defer cancel(nil)
	end, err := cluster.AtLeader(ctx, s.Leadership, func(_ context.Context, leader *reconcile.Leader) (sessionEnd, error) {
		return sessionEnd{leader.Attach(first.GetHello(), stream)}, nil
	}, func(ctx context.Context, conn *grpc.ClientConn) (sessionEnd, error) {
		upstream, err := pb.NewControlServiceClient(conn).Attach(ctx)
		if err != nil {
			return sessionEnd{}, err
		}
		return sessionEnd{relay(first, stream, upstream)}, nil
	})
	if err == nil {
		err = end.err
	}
	if status.Code(err) == codes.Canceled {
		return metastore.ErrNotLeader
	}
	return err
}

// relay passes a worker's session through to the leader.
func relay(request *pb.AttachRequest, worker pb.ControlService_AttachServer, leader pb.ControlService_AttachClient) error {
	go func() {
		for err := error(nil); err == nil && leader.Send(request) == nil; {
			request, err = worker.Recv()
		}
		_ = leader.CloseSend()
	}()
	for {
		response, err := leader.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = worker.Send(response)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Service) Confirm(ctx context.Context, request *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	// An id outside the prefix would escape the fencing of a restore, or be another cluster's.
	if prefix := s.Names.TransactionalPrefix(); !strings.HasPrefix(request.TransactionalId, prefix) {
		return nil, status.Errorf(codes.PermissionDenied, "this cluster's transactional ids start with %q", prefix)
	}
	confirm := &pb.Command_Confirm{Incarnation: request.Incarnation, TransactionalId: request.TransactionalId}
	state, err := s.Store.Propose(ctx, &pb.Command{Kind: &pb.Command_Confirm_{Confirm: confirm}})
	if err != nil {
		return nil, err
	}
	assignment := state.Assignment(request.Incarnation)
	if assignment == nil {
		return nil, metastore.ErrRevoked
	}
	return &pb.ConfirmResponse{Assignment: assignment}, nil
}

func (s *Service) GetModule(ctx context.Context, request *pb.GetModuleRequest) (*pb.GetModuleResponse, error) {
	code := s.Store.State().Catalog.GetModules()[request.Hash]
	if code == nil { // This coordinator may be behind the one that planned the query.
		state, err := s.Store.Read(ctx)
		if err != nil {
			return nil, err
		}
		code = state.Catalog.GetModules()[request.Hash]
	}
	if code == nil {
		return nil, status.Error(codes.NotFound, "no function or query has this module any more")
	}
	return &pb.GetModuleResponse{Module: code}, nil
}
