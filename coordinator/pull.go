package coordinator

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/route"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	// errEnough ends the reads of a pull query that has reached its LIMIT.
	errEnough = errors.New("the limit is reached")
	// errReplaced says that the table has changed before anything was sent, so the query can be planned again.
	errReplaced = errors.New("the table's query was dropped or replaced")
)

// pullQuery reads a table from the workers that hold its partitions. Each response of a worker
// says how far it has got, so another can go on from there with no row lost or repeated.
type pullQuery struct {
	boundPull
	c *Coordinator

	mu   sync.Mutex
	send sender
	// header is nil once it has been sent.
	header *pb.QueryHeader
	// wanted is the rows left before the LIMIT, or negative without one.
	wanted int64
	// unread is the work that no worker is doing.
	unread []*pb.PartitionRead
	// absent has the keys that were not where they were looked for.
	absent []*pb.ValueList
	// advanced says that a worker has responded since the last failure.
	advanced bool
}

// pull sends packed rows.
func (c *Coordinator) pull(ctx context.Context, state *metastore.State, pull boundPull, send sender) error {
	if spec := pull.Plan.Summary; spec != nil {
		return summarize(spec, true, send, func(send sender) error { return c.pullRows(ctx, state, pull, send) })
	}
	return c.pullRows(ctx, state, pull, send)
}

func (c *Coordinator) pullRows(ctx context.Context, state *metastore.State, pull boundPull, send sender) error {
	p := &pullQuery{boundPull: pull, c: c, send: send, header: pull.newHeader(), wanted: pull.limit}
	if err := p.run(ctx, state); err != nil && !errors.Is(err, errEnough) {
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
	router := p.c.routerOf(ctx, p.query)
	var guessed bool
	p.unread, guessed = router.First(p.keys, partitions)
	if err := p.readAll(ctx, state); err != nil || !guessed || len(p.absent) == 0 {
		return err
	}
	p.unread = router.Others(p.absent, partitions)
	return p.readAll(ctx, state)
}

func (c *Coordinator) routerOf(ctx context.Context, query *pb.Query) *route.Router {
	router, ok := c.routers.Get(query)
	if !ok {
		router = route.New(ctx, query.Plan, c.config.Registry)
		c.routers.Add(query, router)
	}
	return router
}

// readAll does the unread work, and tries again those partitions that are between workers.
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
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		if state, err = p.c.read(ctx); err != nil {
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

// final is a failure after which a read cannot go on elsewhere.
type final struct{ error }

func (e final) Unwrap() error { return e.error }

func resumable(err error) bool {
	return err != nil && status.Code(err) == codes.Unavailable && !errors.As(err, &final{})
}

// share is one worker's part of the work.
type share struct {
	worker *pb.Worker
	reads  []*pb.PartitionRead
}

func (p *pullQuery) shareOut(state *metastore.State) (shares []share, err error) {
	if failure := state.Runs[p.query.Uid].GetFailure(); failure != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "query %s has stopped: %s", p.query.Id, failure)
	}
	tasks := state.Tasks(p.query.Uid, p.query.Plan.Materialization.GetFragment())
	for _, read := range p.unread {
		holder := state.Workers[tasks[read.Partition].Holder]
		if holder == nil || holder.Revoked {
			return nil, status.Errorf(codes.Unavailable, "partition %d of query %s has no worker", read.Partition, p.query.Id)
		}
		i := slices.IndexFunc(shares, func(s share) bool { return s.worker == holder })
		if i < 0 {
			i, shares = len(shares), append(shares, share{worker: holder})
		}
		shares[i].reads = append(shares[i].reads, read)
	}
	p.unread = nil
	return shares, nil
}

// readOnce asks all the workers at once. The loss of one leaves the others to finish.
func (p *pullQuery) readOnce(ctx context.Context, state *metastore.State) error {
	shares, err := p.shareOut(state)
	if len(shares) == 0 {
		return err
	}
	if len(shares) == 1 {
		return p.readFrom(ctx, shares[0])
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group errgroup.Group
	for _, s := range shares {
		group.Go(func() error {
			err := bug.Contain(p.c.config.Logger, "read a table", func() error { return p.readFrom(ctx, s) })
			if err != nil && !resumable(err) {
				stop(err)
			}
			return err
		})
	}
	err = group.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

func (p *pullQuery) readFrom(ctx context.Context, s share) error {
	request := &pb.PullRequest{QueryUid: p.query.Uid, Generation: p.query.Generation, Plan: p.encoded, Reads: s.reads}
	if p.pipelined() {
		if response := p.c.pullBatched(ctx, s.worker, request); response != nil {
			return p.deliver(response)
		}
	}
	last, err := p.stream(ctx, s.worker, request)
	if last.GetOvershoots() && err != nil {
		return final{err}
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
	conn, err := p.c.conns.Get(worker.Address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := p.c.whileLive(ctx, worker)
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
			return final{err}
		}
	}
	if p.wanted == 0 {
		return errEnough
	}
	return nil
}
