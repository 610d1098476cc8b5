package serve

import (
	"context"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// overshootBytes of rows are sent even between two places at which a read can resume.
	overshootBytes = 4 << 20
	// batchedBytes bounds the rows of one answer of PullBatch.
	batchedBytes = 64 << 10
)

var errNotSmall = errors.New("the answer is too large for a batch")

// pullCall turns what readers find into responses, which end where a read can resume.
type pullCall struct {
	ctx     context.Context
	schemas registry.Client
	send    func(*pb.PullResponse) error
	// overshootAt is the most bytes of rows that it holds.
	overshootAt int

	rows     rowPacker
	absent   []*pb.ValueList
	finished int32
	// overshot says that the last response ended where no read can resume.
	overshot bool
}

// run returns the last response, unsent.
func (p *pullCall) run(ts *Tables, request *pb.PullRequest) (*pb.PullResponse, error) {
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

// Mark sends the rows so far if they fill a response, or if the client has rows past its last position.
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
func (s *Service) Pull(request *pb.PullRequest, stream pb.WorkerService_PullServer) error {
	ctx, cancel := s.whileRunning(stream.Context())
	defer cancel()
	return s.serve(func() error {
		last, err := (&pullCall{ctx: ctx, schemas: s.cfg.Registry, send: stream.Send, overshootAt: overshootBytes}).run(s.cfg.Tables, request)
		if err != nil {
			return err
		}
		return stream.Send(last)
	})
}

// PullBatch implements WorkerService.
func (s *Service) PullBatch(stream pb.WorkerService_PullBatchServer) error {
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

func (s *Service) pullSmall(ctx context.Context, call *pb.PullBatchRequest_Call) *pb.PullBatchResponse_Answer {
	answer := &pb.PullBatchResponse_Answer{Id: call.Id}
	if call.Pull != nil {
		// A failure is for Pull to report.
		_ = s.serve(func() (err error) {
			small := &pullCall{ctx: ctx, schemas: s.cfg.Registry, send: func(*pb.PullResponse) error { return errNotSmall }, overshootAt: batchedBytes}
			answer.Result, err = small.run(s.cfg.Tables, call.Pull)
			return err
		})
	}
	return answer
}
