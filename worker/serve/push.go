package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/cursors"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/processinglog"
	"github.com/sluice-sql/sluice/worker/task"
)

// shareRetryPause is how long a query that is behind a shared reader reads on its own before it tries again.
const shareRetryPause = 100 * time.Millisecond

// Push implements WorkerService.
func (s *Service) Push(request *pb.PushRequest, stream pb.WorkerService_PushServer) error {
	defer s.pushes.Add(-1)
	if s.pushes.Add(1) > limits.PushQueries {
		return status.Errorf(codes.ResourceExhausted, "the worker already runs %d push queries, which is its limit", limits.PushQueries)
	}
	if request.Query.GetPlan() == nil {
		return status.Error(codes.InvalidArgument, "the request has no plan")
	}
	ctx, cancel := s.whileRunning(stream.Context())
	defer cancel()
	return s.serve(func() error {
		p := &push{
			cfg: &s.cfg, readers: &s.readers, query: request.Query, stream: stream, arrived: wake.NewSignal(),
			rows: rowPacker{left: limitOf(request.Query.Plan.Fragments...)}, logLimit: processinglog.NewLimiter(),
		}
		return p.run(ctx, request.Bounded)
	})
}

// push is one push query, which runs on its call's goroutine. A send waits for the client, so
// a slow one holds up only its own query.
type push struct {
	cfg      *Config
	readers  *sharedReaders
	query    *pb.Query
	stream   pb.WorkerService_PushServer
	rows     rowPacker
	started  bool
	logLimit *rate.Limiter
	skipped  skipCounts
	arrived  wake.Signal
	// ends is where a bounded query stops.
	ends   record.Ends
	runner *local.Runner

	// sharedQuery is set if the query can share a reader, which it does not try before shareAfter.
	sharedQuery *pb.Query
	sharedKey   string
	shareAfter  time.Time
}

// errCaughtUp ends a simple query's reading on its own, so that it can try to share.
var errCaughtUp = errors.New("the query has caught up")

func (p *push) run(ctx context.Context, bounded bool) (err error) {
	if bounded {
		if p.ends, err = p.cfg.Fetcher.Ends(ctx, scannedPartitions(p.query.Plan), true); err != nil {
			return err
		}
	} else if p.sharedQuery = sharedQuery(p.query); p.sharedQuery != nil {
		key, err := proto.MarshalOptions{Deterministic: true}.Marshal(p.sharedQuery)
		if p.sharedKey = string(key); err != nil {
			return err
		}
	}
	share := p.sharedQuery != nil && p.query.Plan.Fragments[0].Nodes[0].GetScan().FromLatest
	for ; ; share = true {
		if share {
			if err := p.runShared(ctx); err != nil {
				return err
			}
		}
		if err := p.runAlone(ctx); !errors.Is(err, errCaughtUp) {
			return err
		}
	}
}

// runShared returns nil once the query must go on alone from its start offsets, which it moves.
func (p *push) runShared(ctx context.Context) error {
	s, err := newSubscription(p, p.query.Start[0].Offsets)
	if err != nil {
		return err
	}
	if !p.readers.join(s) {
		p.shareAfter = time.Now().Add(shareRetryPause)
		return nil
	}
	defer p.readers.leave(s)
	for {
		var ended bool
		p.rows, ended = s.take()
		if err := p.flush(); err != nil {
			return err
		}
		if ended {
			p.query.Start[0].Offsets, p.shareAfter = s.start, time.Now().Add(s.aloneFor)
			return nil
		}
		select {
		case <-s.updated:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *push) runAlone(ctx context.Context) (err error) {
	p.query.Uid = local.TransientPrefix + rand.Text()
	p.runner, err = local.New(p.query, local.Config{
		State: p.cfg.DB, Registry: p.cfg.Registry, Open: p.open, Report: p.report,
		ListEnds: func(partitions []record.Partition) <-chan record.Ends {
			return cursors.ListEnds(ctx, p.cfg.Fetcher, partitions, p.arrived.Notify)
		},
		Deliver: func(b *vector.Batch) error { return p.rows.add(b, responseBytes, p.flush) },
	})
	if err != nil {
		return err
	}
	defer func() {
		if err := p.runner.Drop(); err != nil {
			p.cfg.Logger.Warn("cannot delete a push query's state", "error", err)
		}
		p.runner = nil
	}()
	if err := p.flush(); err != nil {
		return err
	}
	// The rows before a failure are still the client's.
	if err = p.loop(ctx); errors.Is(err, errLimit) || errors.As(err, new(*task.InputError)) {
		return cmp.Or(p.flush(), err)
	}
	return err
}

func (p *push) report(reason rowerror.Reason, meta vector.Meta, err error) {
	if reason.LeavesOut() {
		p.skipped.add(p.query.Plan, reason, meta, err)
	}
	if p.logLimit.Allow() {
		p.cfg.ProcessingLog.Write(p.query, reason, meta, err)
	}
}

// flush returns errLimit once it has sent the last row that is wanted. The first response says that the query is reading.
func (p *push) flush() error {
	if skipped := p.skipped.changes(); len(p.rows.data) > 0 || skipped != nil || !p.started {
		p.started = true
		if err := p.stream.Send(&pb.PushResponse{Rows: p.rows.take(), Skipped: skipped}); err != nil {
			return err
		}
	}
	if p.rows.left == 0 {
		return errLimit
	}
	return nil
}

// caughtUp reports whether it is time to try to share, and if so moves the start offsets to where the query is.
func (p *push) caughtUp() bool {
	if p.sharedQuery == nil || time.Now().Before(p.shareAfter) {
		return false
	}
	positions := p.runner.Positions()
	if slices.ContainsFunc(positions, func(at task.Position) bool { return at.Offset < at.End }) {
		return false
	}
	for _, at := range positions {
		p.query.Start[0].Offsets[at.Partition.Index] = at.Offset
	}
	return true
}

func (p *push) loop(ctx context.Context) error {
	interval := p.cfg.FlushInterval
	if ms := p.query.Plan.GetSettings().GetCommitIntervalMs(); ms > 0 {
		interval = time.Duration(ms) * time.Millisecond
	}
	// flush is set while merged updates may be waiting.
	var flush <-chan time.Time
	for {
		worked, err := p.runner.Round()
		if err != nil {
			return err
		}
		finished := !worked && p.ends != nil && !slices.ContainsFunc(p.runner.Positions(), p.unfinished)
		if finished {
			if err := p.runner.Commit(); err != nil {
				return err
			}
		}
		if err := p.flush(); err != nil || finished {
			return err
		}
		if !worked && p.caughtUp() {
			return errCaughtUp
		}
		if worked {
			p.arrived.Notify()
			if flush == nil {
				flush = time.After(interval)
			}
		}
		select {
		case <-p.arrived:
		case <-flush:
			if flush, err = nil, p.runner.Flush(); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *push) unfinished(at task.Position) bool {
	return !at.Shuffle && at.Offset < p.ends[at.Partition]
}

func (p *push) open(in task.Input) record.Source {
	if p.ends == nil {
		return cursors.Open(p.cfg.Fetcher, in, 0, p.arrived.Notify)
	}
	return openBounded(p.cfg.Fetcher, in, p.ends, p.arrived.Notify)
}

func openBounded(fetcher *kafka.Fetcher, in task.Input, ends record.Ends, notify func()) record.Source {
	in.Watch = nil
	return &boundedSource{cursors.Open(fetcher, in, 0, notify), ends[in.Partition], false}
}

func scannedPartitions(plan *pb.Plan) (partitions []record.Partition) {
	for _, node := range plannode.Scans(plan) {
		topic := node.GetScan().GetTopic()
		for index := range topic.GetPartitions() {
			partitions = append(partitions, record.Partition{Topic: topic.Name, Index: index})
		}
	}
	return partitions
}

// boundedSource is a partition that ends at a fixed offset.
type boundedSource struct {
	record.Source
	end     int64
	reached bool
}

func (s *boundedSource) Read() (record.Batch, error) {
	if s.reached {
		return record.Batch{Next: s.end, End: s.end}, nil
	}
	batch, err := s.Source.Read()
	if i := slices.IndexFunc(batch.Records, func(r record.Record) bool { return r.Offset >= s.end }); i >= 0 {
		batch.Records = batch.Records[:i]
	}
	s.reached = err == nil && batch.Next >= s.end
	return record.Batch{Records: batch.Records, Next: min(batch.Next, s.end), End: s.end}, err
}
