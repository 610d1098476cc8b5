package metastore

import (
	"bytes"
	"context"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	serviceIDKey = "sluice-service-id"
	// dialWait is long because Raft backs off for up to 10 s after failed dials. A dial
	// that waits instead reaches a restarted replica the moment that it is back.
	dialWait = time.Minute
)

// tunnels is a raft.StreamLayer whose connections are gRPC streams, so that a node has one
// port and one set of credentials. Raft holds one end of a net.Pipe, which gives it deadlines.
type tunnels struct {
	config   Config
	incoming chan net.Conn
	open     context.Context
	close    context.CancelFunc
}

func newTunnels(config Config) *tunnels {
	t := &tunnels{config: config, incoming: make(chan net.Conn)}
	t.open, t.close = context.WithCancel(context.Background())
	return t
}

func (t *tunnels) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := t.config.Conns.Get(string(address))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(t.open, serviceIDKey, t.config.ServiceID))
	timer := time.AfterFunc(dialWait, cancel)
	stream, err := pb.NewReplicaServiceClient(conn).Tunnel(ctx, grpc.WaitForReady(true))
	timer.Stop()
	if err != nil {
		cancel()
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		defer cancel()
		pump(ctx, far, func(data []byte) error { return stream.Send(&pb.TunnelRequest{Data: data}) }, func() ([]byte, error) {
			response, err := stream.Recv()
			if status.Code(err) == codes.PermissionDenied {
				t.config.Logger.Warn("a peer refuses this coordinator", "peer", address, "error", err)
			}
			return response.GetData(), err
		})
	}()
	return closingConn{Conn: near, cancel: cancel}, nil
}

// closingConn also ends its stream when closed, even if that is blocked on a stalled peer.
type closingConn struct {
	net.Conn
	cancel context.CancelFunc
}

func (c closingConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}

func (r replicaService) Tunnel(stream grpc.BidiStreamingServer[pb.TunnelRequest, pb.TunnelResponse]) error {
	t := r.store.tunnels
	if !slices.Contains(metadata.ValueFromIncomingContext(stream.Context(), serviceIDKey), t.config.ServiceID) {
		return status.Errorf(codes.PermissionDenied, "the service id here is %q", t.config.ServiceID)
	}
	near, far := net.Pipe()
	select {
	case t.incoming <- near:
	case <-t.open.Done():
		return errClosed
	}
	pump(t.open, far, func(data []byte) error { return stream.Send(&pb.TunnelResponse{Data: data}) }, func() ([]byte, error) {
		request, err := stream.Recv()
		return request.GetData(), err
	})
	return nil
}

// pump copies both ways between conn and a stream until one of them, or ctx, ends.
func pump(ctx context.Context, conn net.Conn, send func([]byte) error, receive func() ([]byte, error)) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	go func() {
		defer hangUp()
		for {
			data, err := receive()
			if err != nil {
				return
			}
			if _, err := conn.Write(data); err != nil {
				return
			}
		}
	}()
	buffer := make([]byte, 32<<10)
	for {
		n, err := conn.Read(buffer)
		if err != nil || send(bytes.Clone(buffer[:n])) != nil {
			return
		}
	}
}

func (t *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.incoming:
		return conn, nil
	case <-t.open.Done():
		return nil, net.ErrClosed
	}
}

func (t *tunnels) Close() error {
	t.close()
	return nil
}

func (t *tunnels) Addr() net.Addr { return tunnelAddress(t.config.Address) }

type tunnelAddress string

func (tunnelAddress) Network() string { return "grpc" }

func (a tunnelAddress) String() string { return string(a) }
