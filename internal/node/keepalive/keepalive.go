// Package keepalive has the gRPC options with which nodes ping silent connections. A peer that
// vanished without closing its connection is then noticed, and a proxy does not drop an idle one.
package keepalive

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

const (
	// A connection is pinged after this much silence, and closed if no answer comes within timeout.
	interval = 10 * time.Second
	timeout  = 20 * time.Second
)

// Dial returns the option for a connection to another node.
func Dial() grpc.DialOption {
	return grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: interval, Timeout: timeout, PermitWithoutStream: true})
}

// Serve returns a server's options. By default gRPC hangs up on a client that pings more than once in 5 minutes.
func Serve() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: interval, Timeout: timeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: interval / 2, PermitWithoutStream: true}),
	}
}
