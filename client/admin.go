package client

import (
	"context"

	"google.golang.org/grpc"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Admin returns the calls that operate the cluster: status, drain, membership, backup
// and restore. They are retried like the client's own, and fail with an *Error.
func (c *Client) Admin() pb.AdminServiceClient {
	return pb.NewAdminServiceClient(retryingConn{c.conn, c})
}

type retryingConn struct {
	grpc.ClientConnInterface
	client *Client
}

func (r retryingConn) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	return asError(r.client.retry(ctx, true, func(grpc.CallOption) error {
		return r.ClientConnInterface.Invoke(ctx, method, request, reply, opts...)
	}))
}
