package query

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// batchCall has a worker compute a pull query, and reads for it the stored tables that it asks for.
type batchCall struct {
	puller *puller
	// state is that for which the query was planned.
	state  *metastore.State
	push   *plan.Push
	stream pb.WorkerService_BatchClient
}

// run passes on the answer, and returns io.EOF after it. The header waits for the
// first rows, so that until then the query can start again elsewhere.
func (c *batchCall) run(ctx context.Context, worker pb.WorkerServiceClient, send sender) (started bool, err error) {
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if c.stream, err = worker.Batch(ctx); err != nil {
		return false, err
	}
	// After io.EOF, Recv has the reason.
	if err := c.stream.Send(&pb.BatchRequest{Query: c.push.Query, Plan: c.push.Batch}); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	next := &pb.QueryResponse{Header: c.push.Header}
	for {
		response, err := c.stream.Recv()
		if errors.Is(err, io.EOF) && (next.Header != nil || next.Skipped != nil) {
			return true, cmp.Or(send(next), err)
		}
		if err != nil {
			return started, c.failure(ctx, err, started)
		}
		if response.Skipped != nil {
			next.Skipped = response.Skipped
		}
		if next.PackedRows = response.Rows; len(next.PackedRows) > 0 {
			if err := send(next); err != nil {
				return true, err
			}
			started, next = true, &pb.QueryResponse{}
		}
		if response.Read != nil {
			reading.Wait()
			reading.Go(func() {
				err := bug.Contain(c.puller.logger, "read a table", func() error { return c.read(ctx, response.Read) })
				if err != nil && !errors.Is(err, io.EOF) {
					fail(err)
				}
			})
		}
	}
}

// failure prefers the error of a read, for which the call was ended.
func (*batchCall) failure(ctx context.Context, err error, started bool) error {
	if errors.Is(err, io.EOF) {
		return err
	}
	if err = cmp.Or(context.Cause(ctx), err); started && errors.Is(err, errReplaced) {
		return status.Error(codes.Unavailable, err.Error())
	}
	return err
}

// read sends the worker the partial rows of a stored table. It returns io.EOF if the worker has finished without them.
func (c *batchCall) read(ctx context.Context, request *pb.StoredRequest) error {
	steps := c.push.Batch.Steps
	if int(request.Step) >= len(steps) || steps[request.Step].GetStored() == nil {
		return status.Error(codes.Internal, "a worker asked for rows that the query does not read")
	}
	read := proto.CloneOf(steps[request.Step].GetStored().Plan)
	if len(request.Keys) > 0 {
		read.Scan, read.Keys = false, request.Keys
	}
	compiled, err := newPullPlan(syntax.Range{}, c.state, &plan.Pull{Plan: read, Header: c.push.Header})
	if err != nil {
		return err
	}
	err = c.puller.pullRows(ctx, c.state, boundPull{compiled, read.Keys}, func(response *pb.QueryResponse) error {
		return c.stream.Send(&pb.BatchRequest{Rows: response.PackedRows})
	})
	if err != nil {
		return err
	}
	return c.stream.Send(&pb.BatchRequest{Last: true})
}
