package node

import (
	"log/slog"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/internal/base/bug"
)

// containPanics makes a bug that a call runs into fail that call alone. An auth.Server serves every call as a stream.
func containPanics(logger *slog.Logger) grpc.ServerOption {
	return grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return bug.Contain(logger, info.FullMethod, func() error { return handler(server, stream) })
	})
}
