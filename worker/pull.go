package worker

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
)

const (
	// A table's cache of compiled pull queries is emptied when it has this many.
	maxPullPlans = 256
	// overshootBytes of rows are sent even between two places at which a read can resume.
	overshootBytes = 4 << 20
	// batchedBytes bounds the rows of one answer of PullBatch.
	batchedBytes = 64 << 10
)

var errNotSmall = errors.New("the answer is too large for a batch")

// tables lists the tasks whose committed state can be read. It is safe to share.
type tables struct {
	mu      sync.RWMutex
	byQuery map[queryVersion]*table
}

type queryVersion struct {
	uid        string
	generation uint64
}

// table is the partitions of one query's result that are here. The lock of tables guards its maps.
type table struct {
	plan       *pb.Plan
	partitions map[int32]*state.Task
	// pulls goes by PullRequest.plan.
	pulls map[string]*compiledPull
}

// compiledPull keeps the idle readers of one pull query.
type compiledPull struct {
	table   *pb.Plan
	plan    *pb.PullPlan
	readers sync.Pool
}

func (ts *tables) publish(key taskKey, query *pb.Query, task *state.Task) {
	if m := query.Plan.GetMaterialization(); m == nil || m.Fragment != key.fragment {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byQuery == nil {
		ts.byQuery = map[queryVersion]*table{}
	}
	version := queryVersion{key.query, query.Generation}
	if ts.byQuery[version] == nil {
		ts.byQuery[version] = &table{plan: query.Plan, partitions: map[int32]*state.Task{}, pulls: map[string]*compiledPull{}}
	}
	ts.byQuery[version].partitions[key.partition] = task
}

func (ts *tables) withdraw(key taskKey) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for version, t := range ts.byQuery {
		if version.uid == key.query && t.plan.Materialization.Fragment == key.fragment {
			if delete(t.partitions, key.partition); len(t.partitions) == 0 {
				delete(ts.byQuery, version)
			}
		}
	}
}

// find returns the task of a read, and the request's plan.
func (ts *tables) find(request *pb.PullRequest, partition int32) (task *state.Task, pull *compiledPull, err error) {
	ts.mu.RLock()
	t := ts.byQuery[queryVersion{request.QueryUid, request.Generation}]
	if t != nil {
		task, pull = t.partitions[partition], t.pulls[string(request.Plan)]
	}
	ts.mu.RUnlock()
	if task == nil {
		return nil, nil, status.Errorf(codes.Unavailable, "partition %d of the table is not running on this worker", partition)
	}
	if pull != nil {
		return task, pull, nil
	}
	pull = &compiledPull{table: t.plan, plan: &pb.PullPlan{}}
	if proto.Unmarshal(request.Plan, pull.plan) != nil || pull.plan.Fragment == nil {
		return nil, nil, status.Error(codes.InvalidArgument, "the request has no plan")
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(t.pulls) >= maxPullPlans {
		clear(t.pulls)
	}
	t.pulls[string(request.Plan)] = pull
	return task, pull, nil
}

func (c *compiledPull) read(task *state.Task, read *pb.PartitionRead, to operator.Receiver) (err error) {
	reader, _ := c.readers.Get().(*operator.TableReader)
	if reader == nil {
		if reader, err = operator.NewTableReader(c.table, c.plan); err != nil {
			return err
		}
	}
	if err = reader.Read(task, read, to); err == nil || errors.Is(err, errLimit) {
		c.readers.Put(reader)
	}
	return err
}

// pullCall turns what readers find into responses, which end where a read can resume.
type pullCall struct {
	ctx  context.Context
	send func(*pb.PullResponse) error
	// overshootAt is the most bytes of rows that it holds.
	overshootAt int

	rows     rowPacker
	absent   []*pb.ValueList
	finished int32
	// overshot says that the last response ended where no read can resume.
	overshot bool
}

// run returns the last response, unsent.
func (p *pullCall) run(ts *tables, request *pb.PullRequest) (*pb.PullResponse, error) {
	for i, read := range request.Reads {
		task, pull, err := ts.find(request, read.GetPartition())
		if err != nil {
			return nil, err
		}
		if i == 0 {
			p.rows.left = limitOf(pull.plan.Fragment)
		} else if err := p.Mark(read.From); err != nil {
			return nil, err
		}
		if err := p.read(pull, task, read); errors.Is(err, errLimit) {
			break
		} else if err != nil {
			return nil, err
		}
		p.finished++
	}
	return &pb.PullResponse{Rows: p.rows.data, Finished: int32(len(request.Reads)), Absent: p.absent}, nil
}

func (p *pullCall) Rows(b *vector.Batch) error {
	return p.rows.add(b, p.overshootAt, func() error { return p.flush(nil, true) })
}

func (p *pullCall) Absent(key *pb.ValueList) { p.absent = append(p.absent, key) }

func (p *pullCall) Mark(next *pb.ReadPosition) error {
	if len(p.rows.data) < responseBytes && !p.overshot {
		return context.Cause(p.ctx)
	}
	return p.flush(next, false)
}

func (p *pullCall) flush(next *pb.ReadPosition, overshoots bool) error {
	response := &pb.PullResponse{Rows: p.rows.take(), Finished: p.finished, Next: next, Overshoots: overshoots, Absent: p.absent}
	p.absent, p.overshot = nil, overshoots
	if err := p.send(response); err != nil {
		return err
	}
	return context.Cause(p.ctx)
}

// Pull implements WorkerService.
func (s *service) Pull(request *pb.PullRequest, stream pb.WorkerService_PullServer) error {
	ctx, cancel := s.whileRunning(stream.Context())
	defer cancel()
	return s.serve(func() error {
		last, err := (&pullCall{ctx: ctx, send: stream.Send, overshootAt: overshootBytes}).run(&s.w.tables, request)
		if err != nil {
			return err
		}
		return stream.Send(last)
	})
}

// PullBatch implements WorkerService.
func (s *service) PullBatch(stream pb.WorkerService_PullBatchServer) error {
	ctx, cancel := s.whileRunning(stream.Context())
	defer cancel()
	return pipeline.Serve(ctx, pipeline.Stream[*pb.PullBatchResponse_Answer, *pb.PullBatchRequest_Call]{
		Send: func(answers []*pb.PullBatchResponse_Answer) error {
			return stream.Send(&pb.PullBatchResponse{Answers: answers})
		},
		Recv: func() ([]*pb.PullBatchRequest_Call, error) {
			request, err := stream.Recv()
			return request.GetCalls(), err
		},
	}, s.pullSmall)
}

func (s *service) pullSmall(ctx context.Context, call *pb.PullBatchRequest_Call) *pb.PullBatchResponse_Answer {
	answer := &pb.PullBatchResponse_Answer{Id: call.Id}
	if call.Pull != nil {
		// A failure is for Pull to report.
		_ = s.serve(func() (err error) {
			small := &pullCall{ctx: ctx, send: func(*pb.PullResponse) error { return errNotSmall }, overshootAt: batchedBytes}
			answer.Result, err = small.run(&s.w.tables, call.Pull)
			return err
		})
	}
	return answer
}
