package client

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"

	"google.golang.org/grpc"
)

// WithToken sends a bearer token with each call. Beyond loopback it needs WithTLS.
func WithToken(token string) Option {
	return func(o *options) { o.authorization = "Bearer " + token }
}

// WithBasicAuth sends a user's name and password with each call. Beyond loopback it needs WithTLS.
func WithBasicAuth(user, password string) Option {
	return func(o *options) {
		o.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
}

func (o *options) addAuthorization(addresses []string) error {
	if o.authorization == "" {
		return nil
	}
	for _, address := range addresses {
		if o.transport.Info().SecurityProtocol != "tls" && !IsLoopback(address) {
			return fmt.Errorf("sluice: credentials for %s need TLS, or they would cross the network in clear text", address)
		}
	}
	o.dial = append(o.dial, grpc.WithPerRPCCredentials(authorization(o.authorization)))
	return nil
}

// IsLoopback reports whether a host:port address can only be this machine's own.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

type authorization string

func (a authorization) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": string(a)}, nil
}

// RequireTransportSecurity is false because Connect makes that check, and allows clear text on loopback.
func (authorization) RequireTransportSecurity() bool { return false }
