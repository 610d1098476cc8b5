package coordinator

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// heldPullBytes is how much of one worker's answer is held back, so that a lookup or a small scan can be repeated.
const heldPullBytes = 256 << 10

// errEnough ends the reads of a pull query that has reached its LIMIT.
var errEnough = errors.New("the limit is reached")

// pullQuery reads a table from the workers that hold its partitions. Every partition is asked,
// even for one key: only the producer of the source topic knows which partition a key is in.
type pullQuery struct {
	c      *Coordinator
	action *plan.Pull
	query  *pb.Query

	mu   sync.Mutex
	send sender
	// header is nil once it has been sent.
	header *pb.QueryHeader
	// wanted is the rows left before the LIMIT, or negative without one.
	wanted int64
	// read holds the partitions whose rows have been sent.
	read map[int32]bool
}

// pull reads, and tries again those partitions that are between workers.
func (c *Coordinator) pull(ctx context.Context, s statement, state *metastore.State, action *plan.Pull, send sender) error {
	p := c.newPull(state, action, send)
	var failingSince time.Time
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := p.readRest(ctx, state)
		if err == nil || errors.Is(err, errEnough) {
			return p.deliver(nil)
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if status.Code(err) != codes.Unavailable || errors.As(err, &partlyRead{}) || time.Since(failingSince) > routingWait {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		if state, err = c.read(ctx); err != nil {
			return err
		}
		if now := state.Query(p.query.Uid); now != nil && now.Generation == p.query.Generation {
			continue
		}
		if p.header == nil {
			return status.Errorf(codes.Unavailable, "query %s was dropped or replaced while it was being read", p.query.Id)
		}
		return c.query(ctx, s, send)
	}
}

func (c *Coordinator) newPull(state *metastore.State, action *plan.Pull, send sender) *pullQuery {
	p := &pullQuery{c: c, action: action, query: state.Catalog.Queries[action.Plan.QueryId], send: send, header: action.Header, wanted: -1, read: map[int32]bool{}}
	for _, node := range action.Plan.Fragment.GetNodes() {
		if deliver := node.GetDeliver(); deliver != nil && deliver.Limit != nil {
			p.wanted = *deliver.Limit
		}
	}
	return p
}

// readRest reads the partitions that have not been read, from all their workers at once.
// One worker's failure leaves the others to finish, so that none is left partly read.
func (p *pullQuery) readRest(ctx context.Context, state *metastore.State) error {
	run := state.Runs[p.query.Uid]
	if run.Failure != "" {
		return status.Errorf(codes.FailedPrecondition, "query %s has stopped: %s", p.query.Id, run.Failure)
	}
	partitions := map[*pb.Worker][]int32{}
	for _, task := range run.Tasks {
		if task.Task.Fragment != p.query.Plan.Materialization.GetFragment() || p.read[task.Task.Partition] {
			continue
		}
		holder := state.Workers[task.Holder]
		if holder == nil || holder.Revoked {
			return status.Errorf(codes.Unavailable, "partition %d of query %s has no worker", task.Task.Partition, p.query.Id)
		}
		partitions[holder] = append(partitions[holder], task.Task.Partition)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group errgroup.Group
	for worker, partitions := range partitions {
		group.Go(func() error {
			err := p.readFrom(ctx, worker, partitions)
			if err != nil && (status.Code(err) != codes.Unavailable || errors.As(err, &partlyRead{})) {
				stop(err)
			}
			return err
		})
	}
	err := group.Wait()
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// partlyRead is the failure of a scan after some of its rows have been sent. A retry would repeat them.
type partlyRead struct{ error }

func (e partlyRead) Unwrap() error { return e.error }

func (p *pullQuery) readFrom(ctx context.Context, worker *pb.Worker, partitions []int32) error {
	conn, err := p.c.conns.Get(worker.Address)
	if err != nil {
		return err
	}
	ctx, cancel := p.c.whileLive(ctx, worker)
	defer cancel()
	stream, err := pb.NewWorkerServiceClient(conn).Pull(ctx, &pb.PullRequest{QueryUid: p.query.Uid, Plan: p.action.Plan, Partitions: partitions, Generation: p.query.Generation})
	var held []*pb.Row
	heldBytes, sent := 0, false
	for err == nil {
		var response *pb.PullResponse
		response, err = stream.Recv()
		held, heldBytes = append(held, response.GetRows()...), heldBytes+proto.Size(response)
		if err == nil && heldBytes > heldPullBytes {
			err, held, heldBytes, sent = p.deliver(held), nil, 0, true
		}
	}
	if !errors.Is(err, io.EOF) {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if sent {
			return partlyRead{err}
		}
		return err
	}
	p.mu.Lock()
	for _, partition := range partitions {
		p.read[partition] = true
	}
	p.mu.Unlock()
	if len(held) == 0 {
		return nil
	}
	return p.deliver(held)
}

// deliver sends rows, up to the LIMIT, and the header if that has not gone yet.
func (p *pullQuery) deliver(rows []*pb.Row) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wanted >= 0 {
		rows = rows[:min(int64(len(rows)), p.wanted)]
		p.wanted -= int64(len(rows))
	}
	if p.header == nil && len(rows) == 0 {
		return nil
	}
	err := p.send(&pb.QueryResponse{Header: p.header, Rows: rows})
	p.header = nil
	if err == nil && p.wanted == 0 && len(rows) > 0 {
		return errEnough
	}
	return err
}
