package node

import (
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// containPanics makes a bug that a call runs into fail that call alone. Otherwise one statement,
// retried by its client, could end every coordinator in turn. An auth.Server serves every call as a stream.
func containPanics(logger *slog.Logger) grpc.ServerOption {
	return grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
		defer func() {
			if value := recover(); value != nil {
				logger.Error("a call has run into a bug", "method", info.FullMethod, "panic", value, "stack", string(debug.Stack()))
				err = status.Error(codes.Internal, "internal error: the server's log has the details")
			}
		}()
		return handler(server, stream)
	})
}
