package node

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/limits"
)

// innerBytes is the buffer, each way, between the front ends and the gRPC server.
const innerBytes = 256 << 10

type ports struct {
	grpc, http, postgres net.Listener
	// address is where other nodes reach grpc.
	address string
	// self reaches the gRPC server through inner, in memory, as a client with no identity of its own.
	inner net.Listener
	self  *grpc.ClientConn
	// sdk does the same, for the console.
	sdk *client.Client
}

func openPorts(config Config, anyAddress bool) (p *ports, err error) {
	p = &ports{}
	if p.grpc, err = Listen(config.Listen, anyAddress); err != nil {
		return nil, fmt.Errorf("the gRPC port (--listen): %w", err)
	}
	if config.HTTPListen != "" {
		if p.http, err = Listen(config.HTTPListen, anyAddress); err != nil {
			err = fmt.Errorf("the HTTP port (--http-listen): %w", err)
		}
	}
	if err == nil && config.PostgresListen != "" {
		if p.postgres, err = Listen(config.PostgresListen, anyAddress); err != nil {
			err = fmt.Errorf("the PostgreSQL port (--postgres-listen): %w", err)
		}
	}
	if err == nil {
		p.address, err = advertised(config.Advertise, p.grpc)
	}
	if err == nil {
		err = p.openInner()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *ports) openInner() (err error) {
	pipe := bufconn.Listen(innerBytes)
	p.inner = pipe
	dialer := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) })
	if p.sdk, err = client.Connect([]string{"self:0"}, client.WithDialOptions(dialer), client.WithRetryFor(0)); err != nil {
		return err
	}
	p.self, err = grpc.NewClient("passthrough:///self", dialer,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(limits.StreamWindowBytes), grpc.WithStaticConnWindowSize(limits.ConnectionWindowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.MessageBytes)))
	return err
}

func (p *ports) close() {
	if p.self != nil {
		_ = p.self.Close()
	}
	if p.sdk != nil {
		_ = p.sdk.Close()
	}
	_ = p.grpc.Close()
	if p.http != nil {
		_ = p.http.Close()
	}
	if p.postgres != nil {
		_ = p.postgres.Close()
	}
}

// Listen opens a TCP port. Unless anyAddress is set, it refuses an address that is not loopback.
func Listen(address string, anyAddress bool) (net.Listener, error) {
	resolved, err := checkAddress(address, anyAddress)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}

func checkAddress(address string, anyAddress bool) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	if !anyAddress && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address, and without TLS and authentication anyone who reaches it has full access: give it --tls-ca, --tls-cert, --tls-key and --users, or pass --insecure to accept that", address)
	}
	return resolved, nil
}

// advertised fills in what the user's choice leaves out: a bare host gets the listener's port.
func advertised(choice string, listener net.Listener) (string, error) {
	bound := listener.Addr().(*net.TCPAddr)
	if choice == "" && bound.IP.IsUnspecified() {
		return "", fmt.Errorf("%s does not tell other nodes where to reach this one: pass --advertise", bound)
	}
	if _, _, err := net.SplitHostPort(choice); err == nil {
		return choice, nil
	}
	return net.JoinHostPort(cmp.Or(choice, bound.IP.String()), fmt.Sprint(bound.Port)), nil
}
