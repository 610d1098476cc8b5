package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/chains"
	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// pusher runs the queries that one worker computes: all but pull queries on one stored table. It is safe to share.
type pusher struct {
	store    *metastore.Store
	compiler *compile.Compiler
	running  *cluster.PushQueries
	workers  *workerClients
	puller   *puller
}

// push runs a query on a worker and passes its rows on. A slow client slows the worker, through gRPC's flow control.
func (p *pusher) push(ctx context.Context, state *metastore.State, push *plan.Push, send sender) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	query := push.Query
	description := &pb.QueryDescription{
		Id: query.Id, Statement: query.Statement, Push: true, State: pb.QueryState_QUERY_STATE_RUNNING,
		Sources: query.Sources, Properties: query.Properties, Columns: push.Header.Columns,
	}
	if err := p.running.Add(description, auth.CallerOf(ctx), end); err != nil {
		return err
	}
	defer p.running.Remove(description)
	if err := p.compiler.FixStart(ctx, query); err != nil {
		return err
	}
	if !push.Bounded {
		if chains.Stateful(query.Plan) { // Any other shows a topic's records as they lie.
			push.Query = p.store.State().Chained(query)
		}
		go p.endWhenOutdated(ctx, state, query, push.Query.Chain, end)
	}
	err := p.routePush(ctx, state, push, send)
	if errors.Is(context.Cause(ctx), cluster.ErrTerminated) {
		if push.Bounded {
			return status.Error(codes.Aborted, "the query was terminated before its answer was complete")
		}
		return nil
	}
	return err
}

// endWhenOutdated ends a push query that would otherwise miss rows, or wait for them for ever.
func (p *pusher) endWhenOutdated(ctx context.Context, planned *metastore.State, query *pb.Query, chain *pb.Chain, end context.CancelCauseFunc) {
	// The only error is the end of the query.
	_, _ = p.store.Await(ctx, func(now *metastore.State) bool {
		why := outdated(planned, now, query, chain)
		if why != "" {
			end(status.Error(codes.Aborted, why))
		}
		return why != ""
	})
}

// outdated says why a push query cannot go on with the sources, partitions and chain that it started with. It is "" if it can.
func outdated(planned, now *metastore.State, query *pb.Query, chain *pb.Chain) string {
	for _, name := range query.Sources {
		if now.DroppedSince(planned, name) {
			return fmt.Sprintf("the query has ended, because %s was dropped", syntax.QuoteName(name))
		}
	}
	for _, node := range plannode.Scans(query.Plan) {
		read, topic := node.GetScan().Topic, now.Catalog.Sources[node.GetScan().Source].GetTopic()
		if topic.GetName() == read.Name && topic.Partitions > read.Partitions {
			return fmt.Sprintf("topic %s has grown from %d to %d partitions, and the query does not read the new ones: run it again",
				read.Name, read.Partitions, topic.Partitions)
		}
	}
	if len(chain.GetInputs()) > 0 {
		if change := chains.Outdated(chain, now.Chained(query).Chain); change != "" {
			return change + ": run the query again"
		}
	}
	return ""
}

// routePush tries workers at random until one starts the query.
func (p *pusher) routePush(ctx context.Context, state *metastore.State, push *plan.Push, send sender) error {
	err := status.Error(codes.Unavailable, "the cluster has no worker to run the query")
	// During a rolling upgrade some workers may refuse the plan. One without shuffles needs nothing that they lack.
	rolling := p.store.State().Version < push.Query.Plan.Version
	if rolling && push.Batch == nil && len(push.Query.Plan.Shuffles) == 0 {
		push.Query.Plan.Version, rolling = p.store.State().Version, false
	}
	for deadline := time.Now().Add(routingWait); time.Now().Before(deadline); {
		var workers []*pb.Worker
		for _, worker := range p.store.State().Workers {
			if !worker.Revoked && !worker.Draining {
				workers = append(workers, worker)
			}
		}
		if len(workers) > 0 {
			var started bool
			started, err = p.pushAt(ctx, state, workers[rand.IntN(len(workers))], push, send)
			if tryAnother := status.Code(err) == codes.Unavailable || rolling && err != nil; started || !tryAnother {
				return err
			}
		}
		if err := sleep.For(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return err
}

func (p *pusher) pushAt(ctx context.Context, state *metastore.State, worker *pb.Worker, push *plan.Push, send sender) (started bool, err error) {
	conn, err := p.workers.conns.Get(worker.Address)
	if err != nil {
		return false, err
	}
	ctx, cancel := p.workers.whileLive(ctx, worker)
	defer cancel()
	if client := pb.NewWorkerServiceClient(conn); push.Batch != nil {
		started, err = (&batchCall{puller: p.puller, state: state, push: push}).run(ctx, client, send)
	} else {
		started, err = relay(ctx, client, push, send)
	}
	if errors.Is(err, io.EOF) {
		return started, nil
	}
	if err = cmp.Or(context.Cause(ctx), err); started && status.Code(err) == codes.Unavailable {
		err = status.Errorf(codes.Unavailable, "the query has ended on the worker at %s, so run it again: %s", worker.Address, status.Convert(err).Message())
	}
	return started, err
}

// relay passes on the responses of a worker, and returns io.EOF after the last.
func relay(ctx context.Context, worker pb.WorkerServiceClient, push *plan.Push, send sender) (started bool, err error) {
	stream, err := worker.Push(ctx, &pb.PushRequest{Query: push.Query, Bounded: push.Bounded})
	for header := push.Header; err == nil; header = nil {
		var response *pb.PushResponse
		if response, err = stream.Recv(); err == nil && (header != nil || len(response.Rows) > 0 || response.Skipped != nil) {
			started, err = true, send(&pb.QueryResponse{Header: header, PackedRows: response.Rows, Skipped: response.Skipped})
		}
	}
	return started, err
}
