package worker

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/registry"
	"github.com/sluice-sql/sluice/internal/sqlvalue"
	"github.com/sluice-sql/sluice/internal/vector"
	sluicev1 "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// A response is sent once its rows take this much.
const responseBytes = 128 << 10

var (
	errStopping = status.Error(codes.Unavailable, "the worker is stopping")
	errLimit    = errors.New("the query has reached its LIMIT")
)

// service is WorkerService.
type service struct {
	sluicev1.UnimplementedWorkerServiceServer
	w *Worker
}

// serve runs a call, which keeps the worker's disk and clients open, and gives its error a code.
func (s *service) serve(call func() error) error {
	if !s.w.calls.TryRLock() {
		return errStopping
	}
	defer s.w.calls.RUnlock()
	if s.w.stopping.Err() != nil {
		return errStopping
	}
	err := func() (err error) {
		defer task.Recover(&err)
		return call()
	}()
	var bug *task.PanicError
	switch {
	case err == nil || errors.Is(err, errLimit):
		return nil
	case status.Code(err) != codes.Unknown:
		return err
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case errors.As(err, &bug):
		s.w.cfg.Logger.Error("a transient query has failed", "error", err, "stack", string(bug.Stack))
		return status.Error(codes.Internal, validText(err.Error()))
	case errors.Is(err, state.ErrClosed) || errors.Is(err, registry.ErrUnavailable):
		return status.Error(codes.Unavailable, validText(err.Error()))
	default:
		return status.Error(codes.FailedPrecondition, validText(err.Error()))
	}
}

// rowSender gathers rows into responses. A send waits for the client, so a slow one holds up only its own query.
type rowSender struct {
	send func([]*sluicev1.Row) error
	// left counts down from the LIMIT, and is negative without one.
	left  int64
	rows  []*sluicev1.Row
	bytes int
}

func newRowSender(fragments []*sluicev1.Fragment, send func([]*sluicev1.Row) error) *rowSender {
	r := &rowSender{send: send, left: -1}
	for _, fragment := range fragments {
		for _, node := range fragment.GetNodes() {
			if deliver := node.GetDeliver(); deliver != nil && deliver.Limit != nil {
				r.left = *deliver.Limit
			}
		}
	}
	return r
}

// add returns errLimit once it has sent the last row that is wanted.
func (r *rowSender) add(b *vector.Batch) error {
	for _, i := range b.Sel {
		if r.left == 0 {
			break
		}
		row := &sluicev1.Row{Values: make([]*sluicev1.Value, len(b.Columns)), Tombstone: b.Meta[i].Flags&vector.Delete != 0}
		for c, column := range b.Columns {
			row.Values[c] = sqlvalue.ToProto(column, int(i))
		}
		r.rows, r.left = append(r.rows, row), r.left-1
		if r.bytes += proto.Size(row); r.bytes >= responseBytes {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	if r.left == 0 {
		return r.flush()
	}
	return nil
}

func (r *rowSender) flush() (err error) {
	if len(r.rows) > 0 {
		err = r.send(r.rows)
	}
	if r.rows, r.bytes = nil, 0; err == nil && r.left == 0 {
		return errLimit
	}
	return err
}
