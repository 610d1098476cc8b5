package node

import (
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/node/auth"
)

type buggyService struct {
	health.UnimplementedHealthServer
}

func (buggyService) Check(context.Context, *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	panic("bug")
}

func (buggyService) Watch(*health.HealthCheckRequest, health.Health_WatchServer) error { panic("bug") }

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := (&auth.Guard{Anonymous: auth.Read}).NewServer(containPanics(slog.New(slog.DiscardHandler)))
	health.RegisterHealthServer(server, buggyService{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })

	client := health.NewHealthClient(conn)
	_, err = client.Check(t.Context(), &health.HealthCheckRequest{})
	require.Equal(t, codes.Internal, status.Code(err))
	stream, err := client.Watch(t.Context(), &health.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.Equal(t, codes.Internal, status.Code(err))
}
