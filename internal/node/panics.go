package node

import (
	"context"
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// containPanics makes a bug that a call runs into fail that call alone. Otherwise one statement,
// retried by its client, could end every coordinator in turn.
func containPanics(logger *slog.Logger) []grpc.ServerOption {
	contain := func(method string, err *error) {
		if value := recover(); value != nil {
			logger.Error("a call has run into a bug", "method", method, "panic", value, "stack", string(debug.Stack()))
			*err = status.Error(codes.Internal, "internal error: the server's log has the details")
		}
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (_ any, err error) {
			defer contain(info.FullMethod, &err)
			return handler(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
			defer contain(info.FullMethod, &err)
			return handler(server, stream)
		}),
	}
}
