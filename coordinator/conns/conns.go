// Package conns keeps a coordinator's gRPC connections to other nodes, one for each address.
package conns

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/node/keepalive"
)

// Pool is safe to share. It owns the connections that it returns.
type Pool struct {
	options []grpc.DialOption

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // nil once closed
}

// NewPool dials in clear text unless the options say otherwise.
func NewPool(options ...grpc.DialOption) *Pool {
	defaults := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		keepalive.Dial(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.MessageBytes)),
		// Fixed windows bound what a slow client's query holds here, and save the pings that would size them.
		grpc.WithStaticStreamWindowSize(limits.StreamWindowBytes), grpc.WithStaticConnWindowSize(limits.ConnectionWindowBytes),
		// gRPC's own backoff grows to two minutes, and a node that is back should be used at once.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 300 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
	}
	return &Pool{options: append(defaults, options...), conns: map[string]*grpc.ClientConn{}}
}

// Get returns the connection to an address. It does not wait for the other end.
func (p *Pool) Get(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		return nil, status.Error(codes.Unavailable, "the coordinator is shutting down")
	}
	if conn := p.conns[address]; conn != nil {
		return conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address, p.options...)
	if err == nil {
		p.conns[address] = conn
	}
	return conn, err
}

// Retain closes the connections to all other addresses.
func (p *Pool) Retain(addresses []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, conn := range p.conns {
		if !slices.Contains(addresses, address) {
			_ = conn.Close()
			delete(p.conns, address)
		}
	}
}

// Close closes every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}
