package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// maxApplyRestarts ends a call whose coordinator can plan but never carry a step out.
const maxApplyRestarts = 5

// Apply makes the cluster match files of definitions, and tells report of the plan, each step that is done and
// the progress of a wait. If the coordinator goes away, another takes over and reports a plan of what is left.
// The client's own session plays no part.
func (c *Client) Apply(ctx context.Context, request *pb.ApplyRequest, report func(*pb.ApplyResponse)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A call may last for hours, so the time for retries starts again whenever a coordinator has answered.
	for restarts := 0; ; restarts++ {
		var stream pb.SluiceService_ApplyClient
		var event *pb.ApplyResponse
		err := c.retry(ctx, true, func(grpc.CallOption) (err error) {
			if stream, err = c.sluice.Apply(ctx, request); err == nil {
				event, err = stream.Recv()
			}
			return err
		})
		if err != nil {
			return asError(err)
		}
		for ; err == nil; event, err = stream.Recv() {
			report(event)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if status.Code(err) != codes.Unavailable || restarts == maxApplyRestarts {
			return asError(err)
		}
	}
}
