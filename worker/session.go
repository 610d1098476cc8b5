package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	reportInterval = 500 * time.Millisecond
	// Changes that come together share a report.
	reportPause    = 5 * time.Millisecond
	reattachPause  = 50 * time.Millisecond
	confirmTimeout = 3 * time.Second
	// A coordinator that has not answered a hello in this time, or has since been silent for this long, is passed over.
	helloTimeout = 3 * time.Second
	silenceLimit = 2 * time.Second
	// A worker on its own says so this often.
	detachedWarning = 10 * time.Second
)

// The ways in which an incarnation ends, beside its context.
var (
	errRevoked = errors.New("the incarnation has been revoked")
	errRefused = errors.New("the coordinator refuses this worker")
	errDisk    = errors.New("the worker's disk has failed: make room on it or empty the data directory, and start again")
	errDrained = errors.New("the worker has been drained")
)

// verdict returns the error that ends the incarnation, if a call's error is one.
func verdict(err error) error {
	switch status.Code(err) {
	case codes.FailedPrecondition:
		return errRevoked
	case codes.PermissionDenied, codes.Unauthenticated, codes.InvalidArgument:
		return fmt.Errorf("%w: %s", errRefused, status.Convert(err).Message())
	default:
		return nil
	}
}

// stayAttached keeps a session open with some coordinator. Tasks carry on while there is none.
func (inc *incarnation) stayAttached() {
	var warned time.Time
	for since := time.Now(); inc.ctx.Err() == nil; inc.control.passOver() {
		conn := inc.control.conn()
		answered, err := inc.session(conn)
		if end := verdict(err); end != nil {
			inc.end(end)
			return
		}
		if answered {
			since = time.Now()
		}
		if time.Since(since) > helloTimeout && time.Since(warned) > detachedWarning {
			warned = time.Now()
			inc.cfg.Logger.Warn("no coordinator answers; running tasks carry on", "coordinator", conn.Target(), "error", err)
		}
		sleep(inc.ctx, reattachPause)
	}
}

func (inc *incarnation) session(conn *grpc.ClientConn) (answered bool, err error) {
	ctx, cancel := context.WithCancel(inc.ctx)
	defer cancel()
	silence := time.AfterFunc(helloTimeout, cancel)
	defer silence.Stop()
	stream, err := pb.NewControlServiceClient(conn).Attach(ctx)
	if err != nil {
		return false, err
	}
	// A failed Send shows in Recv, with its reason.
	_ = stream.Send(&pb.AttachRequest{Message: &pb.AttachRequest_Hello{Hello: inc.hello()}})
	inc.running.Go(func() { inc.sendReports(ctx, stream) })
	for {
		response, err := stream.Recv()
		if err != nil {
			return answered, err
		}
		silence.Reset(silenceLimit)
		if len(response.Coordinators) > 0 {
			inc.control.learn(response.Coordinators)
		}
		if answered = true; response.Assignment != nil {
			inc.apply(response.Assignment)
			inc.attach()
		}
	}
}

func (inc *incarnation) hello() *pb.WorkerHello {
	hello := &pb.WorkerHello{
		ServiceId: inc.cfg.ServiceID, WorkerId: inc.id, Incarnation: inc.name,
		Address: inc.cfg.Address, Zone: inc.cfg.Zone, PlanVersion: task.PlanVersion,
	}
	inc.mu.Lock()
	hello.Resuming = inc.live != nil
	inc.mu.Unlock()
	stored, err := inc.db.Stored()
	if err != nil {
		inc.cfg.Logger.Warn("cannot list the local state", "error", err)
	}
	for name, position := range stored {
		if key, ok := parseTaskKey(name); ok && usable(position) {
			hello.LocalState = append(hello.LocalState, &pb.LocalState{Task: key.proto(), ChangelogOffset: position.Offset})
		}
	}
	return hello
}

func (inc *incarnation) sendReports(ctx context.Context, stream pb.ControlService_AttachClient) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	draining := inc.draining.Done()
	for first := true; ctx.Err() == nil; first = false {
		if stream.Send(&pb.AttachRequest{Message: &pb.AttachRequest_Report{Report: inc.report(first)}}) != nil {
			return
		}
		sleep(ctx, reportPause)
		select {
		case <-ticker.C:
		case <-inc.news:
		case <-draining:
			draining = nil
		case <-ctx.Done():
		}
	}
}

// confirm has a transactional id recorded in the Raft log, and adopts the assignment at that entry.
func (inc *incarnation) confirm(ctx context.Context, transactionalID string) error {
	request := &pb.ConfirmRequest{WorkerId: inc.id, Incarnation: inc.name, TransactionalId: transactionalID}
	var err error
	for range 2 * inc.control.size() {
		call, cancel := context.WithTimeout(ctx, confirmTimeout)
		var response *pb.ConfirmResponse
		response, err = pb.NewControlServiceClient(inc.control.conn()).Confirm(call, request)
		cancel()
		if err == nil {
			inc.apply(response.Assignment)
			return nil
		}
		if end := verdict(err); end != nil {
			inc.end(end)
			return end
		}
		sleep(ctx, reattachPause)
	}
	return fmt.Errorf("waiting for the coordinators to confirm this worker: %w", err)
}
