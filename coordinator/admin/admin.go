// Package admin serves the calls that operate a cluster: its status and health, its members,
// draining a worker, backup and restore. Its services are safe to share.
package admin

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/internal/node/auth"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Service is the AdminService of the gRPC API.
type Service struct {
	pb.UnimplementedAdminServiceServer
	ServiceID string
	// Headless says that the coordinator runs a queries file, which rules out a restore.
	Headless   bool
	Store      *metastore.Store
	Catalog    *ddl.Catalog
	Leadership *cluster.Leadership
	Members    *cluster.Members
	Health     *Health
	Shutdown   *rpc.Shutdown
}

func (s *Service) GetServerInfo(ctx context.Context, _ *pb.GetServerInfoRequest) (*pb.GetServerInfoResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.PeerTimeout)
	defer cancel()
	kafkaID, _ := s.Health.KafkaClusterID(ctx)
	info := &pb.GetServerInfoResponse{Version: version.Number, ServiceId: s.ServiceID, KafkaClusterId: kafkaID}
	if caller := auth.CallerOf(ctx); caller.Name != "" {
		info.User, info.Role = caller.Name, caller.Role.String()
	}
	return info, nil
}

func (s *Service) ListChanges(ctx context.Context, request *pb.ListChangesRequest) (*pb.ListChangesResponse, error) {
	ctx, cancel := s.Shutdown.Interrupt(ctx)
	defer cancel(nil)
	state, err := s.Catalog.Read(ctx)
	if err == nil {
		state, err = s.Store.Await(ctx, func(state *metastore.State) bool { return state.Catalog.Revision >= request.FromRevision })
	}
	if err != nil {
		return nil, rpc.Status(ctx, err)
	}
	response := &pb.ListChangesResponse{}
	for _, receipt := range state.Receipts {
		if receipt.CommandId != "" && receipt.Revision >= request.FromRevision {
			response.Changes = append(response.Changes, &pb.ListChangesResponse_Change{Command: ddl.ResultOf(receipt).GetCommand(), Message: receipt.Message, QueryId: receipt.QueryId})
		}
	}
	return response, nil
}

func (s *Service) GetClusterStatus(ctx context.Context, request *pb.GetClusterStatusRequest) (*pb.GetClusterStatusResponse, error) {
	return cluster.AtLeader(ctx, s.Leadership, func(ctx context.Context, leader *reconcile.Leader) (*pb.GetClusterStatusResponse, error) {
		coordinators := s.Members.Describe(ctx)
		state, err := s.Store.Read(ctx)
		if err != nil {
			return nil, err
		}
		queries := leader.Describe(slices.Sorted(maps.Keys(state.Catalog.Queries)), request.Tasks)
		if request.SamplesAfter != nil {
			leader.AddSamples(queries, request.GetSamplesAfter())
		}
		return s.Store.WithVersions(ctx, &pb.GetClusterStatusResponse{
			ServiceId:    s.ServiceID,
			Coordinators: coordinators,
			Workers:      leader.Workers(),
			Queries:      queries,
			Problems:     leader.Problems(),
		}), nil
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.GetClusterStatusResponse, error) {
		return pb.NewAdminServiceClient(conn).GetClusterStatus(ctx, request)
	})
}

func (s *Service) Drain(ctx context.Context, request *pb.DrainRequest) (*pb.DrainResponse, error) {
	ctx, cancel := s.Shutdown.Interrupt(ctx)
	defer cancel(nil)
	state, err := s.Store.Read(ctx)
	if err != nil {
		return nil, err
	}
	var named *pb.Worker
	others := 0
	for _, worker := range state.Workers {
		switch {
		case worker.Revoked:
		case worker.WorkerId == request.Worker || worker.Address == request.Worker:
			named = worker
		case !worker.Draining:
			others++
		}
	}
	if named == nil {
		return nil, status.Errorf(codes.NotFound, "no worker has the id or address %q", request.Worker)
	}
	if others == 0 && len(state.Assignment(named.Incarnation).Active) > 0 {
		return nil, status.Error(codes.FailedPrecondition, "no other worker could take its tasks: start one first")
	}
	if _, err := s.Store.Propose(ctx, &pb.Command{Kind: &pb.Command_Drain{Drain: named.Incarnation}}); err != nil {
		return nil, err
	}
	_, err = s.Store.Await(ctx, func(state *metastore.State) bool {
		return state.Workers[named.Incarnation] == nil || state.Assignment(named.Incarnation).GetDrained()
	})
	return &pb.DrainResponse{}, rpc.Status(ctx, err)
}

func (s *Service) Backup(ctx context.Context, _ *pb.BackupRequest) (*pb.BackupResponse, error) {
	state, err := s.Catalog.Read(ctx)
	if err != nil {
		return nil, rpc.Status(ctx, err)
	}
	backup, err := state.Backup()
	return &pb.BackupResponse{Backup: backup}, rpc.Status(ctx, err)
}

func (s *Service) Restore(ctx context.Context, request *pb.RestoreRequest) (*pb.RestoreResponse, error) {
	ctx, cancel := s.Shutdown.Interrupt(ctx)
	defer cancel(nil)
	if s.Headless {
		return nil, status.Error(codes.FailedPrecondition, "this server runs a queries file: restore with the server started without it")
	}
	backup, err := metastore.ReadBackup(request.Backup)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "cannot read the backup: %v", err)
	}
	// The cluster has its service id once it has had a leader.
	if _, err := s.Leadership.Observe(ctx, nil, false); err != nil {
		return nil, err
	}
	restore := &pb.Command_Restore{Backup: backup, Key: []byte(rand.Text())}
	if _, err := s.Store.Propose(ctx, &pb.Command{Kind: &pb.Command_Restore_{Restore: restore}}); err != nil {
		return nil, err
	}
	_, err = s.Store.Await(ctx, func(state *metastore.State) bool { return state.RestoreIndex == 0 })
	return &pb.RestoreResponse{Sources: int32(len(backup.Catalog.Sources)), Queries: int32(len(backup.Catalog.Queries))}, rpc.Status(ctx, err)
}
