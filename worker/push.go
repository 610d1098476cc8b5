package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/internal/limits"
	"github.com/sluice-sql/sluice/internal/rowerror"
	"github.com/sluice-sql/sluice/internal/vector"
	sluicev1 "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/task"
)

// A push query's state shares the worker's budget and disk, under a name that starts with this.
const pushStatePrefix = "~"

func isPushState(name string) bool { return strings.HasPrefix(name, pushStatePrefix) }

// Push implements WorkerService.
func (s *service) Push(request *sluicev1.PushRequest, stream sluicev1.WorkerService_PushServer) error {
	defer s.w.pushes.Add(-1)
	if s.w.pushes.Add(1) > limits.PushQueries {
		return status.Errorf(codes.ResourceExhausted, "the worker already runs %d push queries, which is its limit", limits.PushQueries)
	}
	if request.Query.GetPlan() == nil {
		return status.Error(codes.InvalidArgument, "the request has no plan")
	}
	return s.serve(func() error {
		send := func(rows []*sluicev1.Row) error { return stream.Send(&sluicev1.PushResponse{Rows: rows}) }
		p := &push{
			Worker: s.w, query: request.Query, fetcher: s.w.fetchers[len(s.w.fetchers)-1],
			rows: newRowSender(request.Query.Plan.Fragments, send), arrived: newBell(),
		}
		return p.run(stream.Context(), request.Bounded)
	})
}

// push is one push query, which runs on its call's goroutine.
type push struct {
	*Worker
	query   *sluicev1.Query
	fetcher *kafka.Fetcher
	rows    *rowSender
	arrived bell
	// ends is where a bounded query stops.
	ends   record.Ends
	runner *local.Runner
}

func (p *push) run(ctx context.Context, bounded bool) (err error) {
	if bounded {
		if p.ends, err = p.fetcher.Ends(ctx, scannedPartitions(p.query.Plan), true); err != nil {
			return err
		}
	}
	p.query.Uid = pushStatePrefix + randomID()
	logLimit := rate.NewLimiter(loggedPerSecond, loggedBurst)
	p.runner, err = local.New(p.query, local.Config{
		State: p.db, Registry: p.cfg.Registry, Open: p.open, Deliver: p.rows.add,
		Report: func(reason rowerror.Reason, meta vector.Meta, err error) {
			if logLimit.Allow() {
				p.logRecord(p.query, reason, meta, err)
			}
		},
	})
	if err != nil {
		return err
	}
	defer func() {
		if err := p.runner.Drop(); err != nil {
			p.cfg.Logger.Warn("cannot delete a push query's state", "error", err)
		}
	}()
	if err := p.rows.send(nil); err != nil {
		return err
	}
	// The rows before a failure are still the client's.
	if err = p.loop(ctx); errors.As(err, new(*task.InputError)) {
		_ = p.rows.flush()
	}
	return err
}

func (p *push) loop(ctx context.Context) error {
	interval := p.cfg.CommitInterval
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
		if err := p.rows.flush(); err != nil || finished {
			return err
		}
		if worked {
			p.arrived.ring()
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
			return ctx.Err()
		case <-p.stopping.Done():
			return errStopping
		}
	}
}

func (p *push) unfinished(at task.Position) bool {
	return !at.Shuffle && at.Offset < p.ends[at.Partition]
}

func (p *push) open(in task.Input) record.Source {
	if p.ends == nil {
		return openInput(p.fetcher, in, p.arrived.ring)
	}
	in.Watch = nil
	return &boundedSource{openInput(p.fetcher, in, p.arrived.ring), p.ends[in.Partition], false}
}

func scannedPartitions(plan *sluicev1.Plan) (partitions []record.Partition) {
	for _, fragment := range plan.Fragments {
		for _, node := range fragment.Nodes {
			topic := node.GetScan().GetTopic()
			for index := range topic.GetPartitions() {
				partitions = append(partitions, record.Partition{Topic: topic.Name, Index: index})
			}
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
