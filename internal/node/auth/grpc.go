package auth

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	oldreflection "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/internal/node/keepalive"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// methodRoles gives the least role for each RPC. One that is not here is refused to everyone.
var methodRoles = map[string]Role{
	health.Health_Check_FullMethodName: Nobody,
	health.Health_List_FullMethodName:  Read,
	health.Health_Watch_FullMethodName: Read,

	reflection.ServerReflection_ServerReflectionInfo_FullMethodName:    Read,
	oldreflection.ServerReflection_ServerReflectionInfo_FullMethodName: Read,

	pb.SluiceService_Execute_FullMethodName:  Read, // and then by the kind of each statement
	pb.SluiceService_Query_FullMethodName:    Read,
	pb.SluiceService_Lookup_FullMethodName:   Read,
	pb.SluiceService_Describe_FullMethodName: Read,
	pb.SluiceService_Insert_FullMethodName:   Write,
	pb.SluiceService_Apply_FullMethodName:    Read, // and then by each step that changes something

	pb.AdminService_GetServerInfo_FullMethodName:      Read,
	pb.AdminService_ListChanges_FullMethodName:        Read,
	pb.AdminService_GetClusterStatus_FullMethodName:   Read,
	pb.AdminService_Drain_FullMethodName:              Admin,
	pb.AdminService_AddCoordinator_FullMethodName:     Admin,
	pb.AdminService_RemoveCoordinator_FullMethodName:  Admin,
	pb.AdminService_TransferLeadership_FullMethodName: Admin,
	pb.AdminService_Backup_FullMethodName:             Admin,
	pb.AdminService_Restore_FullMethodName:            Admin,

	pb.ControlService_Attach_FullMethodName:        Node,
	pb.ControlService_Confirm_FullMethodName:       Node,
	pb.ControlService_GetModule_FullMethodName:     Node,
	pb.WorkerService_Push_FullMethodName:           Node,
	pb.WorkerService_Batch_FullMethodName:          Node,
	pb.WorkerService_Pull_FullMethodName:           Node,
	pb.WorkerService_ListMissedKeys_FullMethodName: Node,
	pb.WorkerService_PullBatch_FullMethodName:      Node,
	pb.ReplicaService_Tunnel_FullMethodName:        Node,
	pb.ReplicaService_Propose_FullMethodName:       Node,
	pb.ReplicaService_ReadIndex_FullMethodName:     Node,
	pb.ReplicaService_GetVersions_FullMethodName:   Node,
	pb.PeerService_Identify_FullMethodName:         Node,
	pb.PeerService_Observe_FullMethodName:          Node,
	pb.PeerService_Settle_FullMethodName:           Node,
	pb.PeerService_PushQueries_FullMethodName:      Node,
}

// Server is a gRPC server whose every call passes a Guard.
type Server struct{ *grpc.Server }

// NewServer refuses any unary method that has not come through Server.RegisterService.
func (g *Guard) NewServer(options ...grpc.ServerOption) Server {
	refuse := func(_ context.Context, _ any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		return nil, unlisted(info.FullMethod)
	}
	options = append(keepalive.Serve(), options...)
	return Server{grpc.NewServer(append(options, grpc.ChainStreamInterceptor(g.intercept), grpc.ChainUnaryInterceptor(refuse))...)}
}

func unlisted(method string) error {
	return status.Errorf(codes.PermissionDenied, "no role may call %s", method)
}

// RegisterService serves unary methods as streams of one message, which is the same on the wire.
// gRPC would otherwise read a stranger's whole request into memory before the Guard saw the call.
func (s Server) RegisterService(service *grpc.ServiceDesc, implementation any) {
	streamed := *service
	streamed.Methods, streamed.Streams = nil, slices.Clone(service.Streams)
	for _, method := range service.Methods {
		streamed.Streams = append(streamed.Streams, grpc.StreamDesc{StreamName: method.MethodName, ServerStreams: true, Handler: func(server any, stream grpc.ServerStream) error {
			response, err := method.Handler(server, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(response)
		}})
	}
	s.Server.RegisterService(&streamed, implementation)
}

func (g *Guard) intercept(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx := stream.Context()
	role, listed := methodRoles[info.FullMethod]
	if !listed {
		return unlisted(info.FullMethod)
	}
	if fromNode(ctx) {
		return handle(server, stream)
	}
	authorization, users := metadata.ValueFromIncomingContext(ctx, "authorization"), g.Users.current()
	caller, err := g.Admit(ctx, authorization, role)
	if err != nil {
		return err
	}
	open := &admitted{ServerStream: stream, ctx: context.WithValue(ctx, callerKey{}, caller), guard: g, authorization: authorization, role: role}
	open.users.Store(users)
	call := func() error { return handle(server, open) }
	if role == Node {
		return call()
	}
	return g.quotaOf(caller.Name).run(call)
}

func fromNode(ctx context.Context) bool {
	if from, ok := peer.FromContext(ctx); ok {
		info, secure := from.AuthInfo.(credentials.TLSInfo)
		return secure && certs.IsNode(info.State)
	}
	return false
}

// admitted is a stream that ends at its next message once its user has lost the role.
type admitted struct {
	grpc.ServerStream
	ctx           context.Context
	guard         *Guard
	authorization []string
	role          Role
	// users are those against which it was last checked.
	users atomic.Pointer[map[string]*user]
}

func (a *admitted) Context() context.Context { return a.ctx }

func (a *admitted) recheck() error {
	users := a.guard.Users.current()
	if users == a.users.Load() {
		return nil
	}
	_, err := a.guard.Admit(a.ctx, a.authorization, a.role)
	if err == nil {
		a.users.Store(users)
	}
	return err
}

func (a *admitted) RecvMsg(message any) error {
	if err := a.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return a.recheck()
}

func (a *admitted) SendMsg(message any) error {
	if err := a.recheck(); err != nil {
		return err
	}
	return a.ServerStream.SendMsg(message)
}
