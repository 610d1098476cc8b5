package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/batch"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/processinglog"
	"github.com/sluice-sql/sluice/worker/task"
)

// turnWait is how long a pull query waits for others to finish.
const turnWait = 10 * time.Second

// Batch implements WorkerService.
func (s *Service) Batch(stream pb.WorkerService_BatchServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	if request.Query.GetPlan() == nil || len(request.Plan.GetSteps()) == 0 {
		return status.Error(codes.InvalidArgument, "the request has no plan")
	}
	ctx, cancel := s.whileRunning(stream.Context())
	defer cancel()
	select {
	case s.batches <- struct{}{}:
		defer func() { <-s.batches }()
	case <-time.After(turnWait):
		return status.Errorf(codes.ResourceExhausted, "the worker has been computing %d other pull queries, which is its limit, for %v", limits.BatchQueries, turnWait)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return s.serve(func() error {
		c := &batchCall{cfg: &s.cfg, stream: stream, query: request.Query, logLimit: processinglog.NewLimiter()}
		return c.run(ctx, request.Plan)
	})
}

// batchCall connects a pull query that package batch computes to Kafka and to its coordinator.
type batchCall struct {
	cfg      *Config
	stream   pb.WorkerService_BatchServer
	query    *pb.Query
	rows     rowPacker
	skipped  skipCounts
	logLimit *rate.Limiter
}

func (c *batchCall) run(ctx context.Context, plan *pb.BatchPlan) (err error) {
	if c.rows.left = *cmp.Or(plan.Limit, new(int64(-1))); c.rows.left == 0 {
		return nil
	}
	var ends record.Ends
	if partitions := scannedPartitions(c.query.Plan); len(partitions) > 0 {
		if ends, err = c.cfg.Fetcher.Ends(ctx, partitions, true); err != nil {
			return err
		}
	}
	c.query.Uid = local.TransientPrefix + rand.Text()
	err = batch.Run(ctx, c.query, plan, batch.Config{
		State: c.cfg.DB, StateBytes: limits.PullStateBytes, Registry: c.cfg.Registry, Ends: ends, ReadStored: c.readStored, Report: c.report,
		Open:    func(in task.Input, notify func()) record.Source { return openBounded(c.cfg.Fetcher, in, ends, notify) },
		Deliver: func(b *vector.Batch) error { return c.rows.add(b, responseBytes, c.flush) },
	})
	if err != nil && !errors.Is(err, errLimit) {
		return err
	}
	return c.flush()
}

func (c *batchCall) flush() error {
	return c.stream.Send(&pb.BatchResponse{Rows: c.rows.take(), Skipped: c.skipped.changes()})
}

func (c *batchCall) readStored(request *pb.StoredRequest, take func(key, payload []byte) error) error {
	if err := c.stream.Send(&pb.BatchResponse{Read: request}); err != nil {
		return err
	}
	for {
		part, err := c.stream.Recv()
		if err != nil || part.Last {
			return err
		}
		rows, err := packed.Decode(part.Rows)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if len(row.Values) != 2 {
				return status.Error(codes.Internal, "a worker sent other rows than the query needs: upgrade it")
			}
			if err := take(row.Values[0].GetBytes(), row.Values[1].GetBytes()); err != nil {
				return err
			}
		}
	}
}

func (c *batchCall) report(reason rowerror.Reason, meta vector.Meta, err error) {
	if reason.LeavesOut() {
		c.skipped.add(c.query.Plan, reason, meta, err)
	}
	if c.logLimit.Allow() {
		c.cfg.ProcessingLog.Write(c.query, reason, meta, err)
	}
}
