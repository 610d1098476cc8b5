package keepalive_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/test/bufconn"

	"github.com/sluice-sql/sluice/internal/node/keepalive"
)

// lossy drops what is written once it is cut, and stays open.
type lossy struct {
	net.Conn
	cut *atomic.Bool
}

func (c lossy) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestAnIdleStreamLastsUntilItsPeerFallsSilent(t *testing.T) {
	for name, options := range map[string][]grpc.ServerOption{"both ping": keepalive.Serve(), "only the client pings": keepalive.Serve()[1:]} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { testIdleStream(t, options) }) })
	}
}

func testIdleStream(t *testing.T, options []grpc.ServerOption) {
	listener, server := bufconn.Listen(1<<16), grpc.NewServer(options...)
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	var cut atomic.Bool
	conn, err := grpc.NewClient("passthrough:///server", keepalive.Dial(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := listener.DialContext(ctx)
			return lossy{conn, &cut}, err
		}))
	require.NoError(t, err)
	defer conn.Close()
	stream, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	var ended atomic.Bool
	go func() {
		for err := error(nil); err == nil; {
			_, err = stream.Recv()
		}
		ended.Store(true)
	}()
	time.Sleep(10 * time.Minute)
	require.False(t, ended.Load())
	cut.Store(true)
	time.Sleep(time.Minute)
	require.True(t, ended.Load())
}
