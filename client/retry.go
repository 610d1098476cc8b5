package client

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

const (
	firstRetryPause = 50 * time.Millisecond
	maxRetryPause   = time.Second
)

// retry repeats an attempt while the cluster is unavailable. One that is not repeatable
// is tried again only if it reached no server, which the call option finds out.
func (c *Client) retry(ctx context.Context, repeatable bool, attempt func(grpc.CallOption) error) error {
	start := time.Now()
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		var server peer.Peer
		err := attempt(grpc.Peer(&server))
		if status.Code(err) != codes.Unavailable || !repeatable && server.Addr != nil || time.Since(start)+pause > c.retryFor {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
