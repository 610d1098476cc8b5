package query

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/route"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	// errLimitReached ends the reads of a pull query that has reached its LIMIT.
	errLimitReached = errors.New("the limit is reached")
	// errReplaced says that the table has changed before anything was sent, so the query can be planned again.
	errReplaced = errors.New("the table's query was dropped or replaced")
)

// puller runs pull queries on tables. It is safe to share.
type puller struct {
	catalog *ddl.Catalog
	workers *workerClients
	routers *route.Cache
	logger  *slog.Logger
}

// pullQuery reads a table from the workers that hold its partitions. Each response of a worker
// says how far it has got, so another can go on from there with no row lost or repeated.
type pullQuery struct {
	boundPull
	puller *puller

	mu   sync.Mutex
	send sender
	// header is nil once it has been sent.
	header *pb.QueryHeader
	// wanted is the rows left before the LIMIT, or negative without one.
	wanted int64
	// unread has the reads that no worker is doing.
	unread []*pb.PartitionRead
	// absent has the keys that were not where they were looked for.
	absent []*pb.ValueList
	// advanced says that a worker has responded since the last failure.
	advanced bool
}

// pull sends packed rows.
func (r *puller) pull(ctx context.Context, state *metastore.State, pull boundPull, send sender) error {
	if spec := pull.Plan.Summary; spec != nil {
		return summarize(spec, true, send, func(send sender) error { return r.pullRows(ctx, state, pull, send) })
	}
	return r.pullRows(ctx, state, pull, send)
}

func (r *puller) pullRows(ctx context.Context, state *metastore.State, pull boundPull, send sender) error {
	p := &pullQuery{boundPull: pull, puller: r, send: send, header: pull.newHeader(), wanted: pull.limit}
	if err := p.run(ctx, state); err != nil && !errors.Is(err, errLimitReached) {
		return err
	}
	if p.header != nil {
		return send(&pb.QueryResponse{Header: p.header})
	}
	return nil
}

func (p *pullQuery) run(ctx context.Context, state *metastore.State) error {
	partitions := len(state.Tasks(p.query.Uid, p.query.Plan.Materialization.GetFragment()))
	if p.Plan.Scan {
		p.unread = route.Everywhere(nil, partitions)
		return p.readAll(ctx, state)
	}
	router := p.puller.routers.Get(ctx, p.query)
	var guessed bool
	p.unread, guessed = router.First(p.keys, partitions)
	if err := p.readAll(ctx, state); err != nil || !guessed || len(p.absent) == 0 {
		return err
	}
	p.unread = router.Others(p.absent, partitions)
	return p.readAll(ctx, state)
}

// readAll does the unread reads, and retries the partitions that are moving to another worker.
func (p *pullQuery) readAll(ctx context.Context, state *metastore.State) error {
	var failingSince time.Time
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := p.readOnce(ctx, state)
		if !resumable(err) {
			return err
		}
		if failingSince.IsZero() || p.advanced {
			failingSince, p.advanced = time.Now(), false
		}
		if time.Since(failingSince) > routingWait {
			return err
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
		if state, err = p.puller.catalog.Read(ctx); err != nil {
			return err
		}
		if now := state.Query(p.query.Uid); now != nil && now.Generation == p.query.Generation {
			continue
		}
		if p.header == nil {
			return status.Errorf(codes.Unavailable, "query %s was dropped or replaced while it was being read", p.query.Id)
		}
		return errReplaced
	}
}

// fatalError is a failure after which a read cannot go on elsewhere.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func resumable(err error) bool {
	return err != nil && status.Code(err) == codes.Unavailable && !errors.As(err, &fatalError{})
}

// workerReads is the partitions to read from one worker.
type workerReads struct {
	worker *pb.Worker
	reads  []*pb.PartitionRead
}

func (p *pullQuery) groupByWorker(state *metastore.State) (groups []workerReads, err error) {
	if failure := state.Runs[p.query.Uid].GetFailure(); failure != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "query %s has stopped: %s", p.query.Id, failure)
	}
	tasks := state.Tasks(p.query.Uid, p.query.Plan.Materialization.GetFragment())
	for _, read := range p.unread {
		holder := state.Workers[tasks[read.Partition].Holder]
		if holder == nil || holder.Revoked {
			return nil, status.Errorf(codes.Unavailable, "partition %d of query %s has no worker", read.Partition, p.query.Id)
		}
		i := slices.IndexFunc(groups, func(s workerReads) bool { return s.worker == holder })
		if i < 0 {
			i, groups = len(groups), append(groups, workerReads{worker: holder})
		}
		groups[i].reads = append(groups[i].reads, read)
	}
	p.unread = nil
	return groups, nil
}

// readOnce asks all the workers at once. The loss of one leaves the others to finish.
func (p *pullQuery) readOnce(ctx context.Context, state *metastore.State) error {
	groups, err := p.groupByWorker(state)
	if len(groups) == 0 {
		return err
	}
	if len(groups) == 1 {
		return p.readFrom(ctx, groups[0])
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group errgroup.Group
	for _, s := range groups {
		group.Go(func() error {
			err := bug.Contain(p.puller.logger, "read a table", func() error { return p.readFrom(ctx, s) })
			if err != nil && !resumable(err) {
				stop(err)
			}
			return err
		})
	}
	err = group.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

func (p *pullQuery) readFrom(ctx context.Context, s workerReads) error {
	request := &pb.PullRequest{QueryUid: p.query.Uid, Generation: p.query.Generation, Plan: p.encoded, Reads: s.reads}
	if p.pipelined() {
		if response := p.puller.workers.pullBatched(ctx, s.worker, request); response != nil {
			return p.deliver(response)
		}
	}
	last, err := p.stream(ctx, s.worker, request)
	if last.GetOvershoots() && err != nil {
		return fatalError{err}
	}
	if int(last.GetFinished()) >= len(s.reads) && resumable(err) {
		return nil
	}
	if resumable(err) {
		rest := slices.Clone(s.reads[last.GetFinished():])
		if last.GetNext() != nil {
			rest[0] = &pb.PartitionRead{Partition: rest[0].Partition, Keys: rest[0].Keys, From: last.Next}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unread = append(p.unread, rest...)
	}
	return err
}

// stream also returns the last response that it delivered.
func (p *pullQuery) stream(ctx context.Context, worker *pb.Worker, request *pb.PullRequest) (last *pb.PullResponse, err error) {
	conn, err := p.puller.workers.conns.Get(worker.Address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := p.puller.workers.whileLive(ctx, worker)
	defer cancel()
	stream, err := pb.NewWorkerServiceClient(conn).Pull(ctx, request)
	for err == nil {
		var response *pb.PullResponse
		if response, err = stream.Recv(); err == nil {
			if err := p.deliver(response); err != nil {
				return response, err
			}
			last = response
		}
	}
	if errors.Is(err, io.EOF) {
		return last, nil
	}
	return last, cmp.Or(context.Cause(ctx), err)
}

// deliver sends rows, up to the LIMIT, with the header if that has not gone yet.
func (p *pullQuery) deliver(response *pb.PullResponse) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.absent, p.advanced = append(p.absent, response.Absent...), true
	rows := response.Rows
	if p.wanted >= 0 {
		var n int64
		rows, n = packed.Truncate(rows, p.wanted)
		p.wanted -= n
	}
	if len(rows) > 0 {
		header := p.header
		p.header = nil
		if err := p.send(&pb.QueryResponse{Header: header, PackedRows: rows}); err != nil {
			return fatalError{err}
		}
	}
	if p.wanted == 0 {
		return errLimitReached
	}
	return nil
}
