// Package session is a worker's side of the control protocol. It keeps one incarnation attached to
// some coordinator, passes assignments down and reports up, and has transactional ids confirmed.
package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/base/version"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	reportInterval = 500 * time.Millisecond
	// Changes that come together share a report.
	reportPause    = 5 * time.Millisecond
	reattachPause  = 50 * time.Millisecond
	confirmTimeout = 3 * time.Second
	// A coordinator that has not answered a hello in this time, or has since been silent for this long, is left for the next.
	helloTimeout = 3 * time.Second
	silenceLimit = 2 * time.Second
	// A worker on its own says so this often.
	detachedWarning = 10 * time.Second
)

// The ways in which the coordinators end an incarnation.
var (
	ErrRevoked = errors.New("the incarnation has been revoked")
	ErrRefused = errors.New("the coordinator refuses this worker")
)

// Config is all that a Session needs.
type Config struct {
	Coordinators                     *Coordinators
	ServiceID, WorkerID, Incarnation string
	// Address is where coordinators reach the worker.
	Address, Zone string
	// Draining ends when the worker is to ask for its tasks to be moved away.
	Draining context.Context
	// Attached is called after each assignment that the stream brings.
	Attached func()
	// End is called with an ErrRevoked or ErrRefused. It must end the context of Run.
	End    context.CancelCauseFunc
	Logger *slog.Logger
}

// Tasks is the part of an incarnation that carries assignments out.
type Tasks interface {
	Apply(*pb.Assignment)
	// NoteReaders takes the offsets that a leader passes on.
	NoteReaders(*pb.ReaderOffsets)
	// Assigned reports whether any assignment has been applied.
	Assigned() bool
	// LocalState lists the stored state that tasks could go on from.
	LocalState() []*pb.LocalState
	// Report lists the tasks if complete is set or they have changed.
	Report(complete bool) *pb.WorkerReport
	// ReportDue gets a value when a report should not wait for the next regular one.
	ReportDue() <-chan struct{}
}

// Session is one incarnation's link to the coordinators. It is safe to share.
type Session struct {
	cfg Config
	// reporting counts the goroutines that send reports.
	reporting sync.WaitGroup
}

// New returns a session that attaches when it is run.
func New(cfg Config) *Session { return &Session{cfg: cfg} }

// fatalError returns the error that ends the incarnation, if a call's error is one.
func fatalError(err error) error {
	switch status.Code(err) {
	case codes.FailedPrecondition:
		return ErrRevoked
	case codes.PermissionDenied, codes.Unauthenticated, codes.InvalidArgument:
		return fmt.Errorf("%w: %s", ErrRefused, status.Convert(err).Message())
	default:
		return nil
	}
}

// Run keeps a stream open with some coordinator until ctx ends. Tasks carry on while there is none.
func (s *Session) Run(ctx context.Context, tasks Tasks) {
	defer s.reporting.Wait()
	var warned time.Time
	for since := time.Now(); ctx.Err() == nil; s.cfg.Coordinators.rotate() {
		conn := s.cfg.Coordinators.conn()
		answered, err := s.attach(ctx, conn, tasks)
		if end := fatalError(err); end != nil {
			s.cfg.End(end)
			return
		}
		if answered {
			since = time.Now()
		}
		if time.Since(since) > helloTimeout && time.Since(warned) > detachedWarning {
			warned = time.Now()
			s.cfg.Logger.Warn("no coordinator answers; running tasks carry on", "coordinator", conn.Target(), "error", err)
		}
		_ = sleep.For(ctx, reattachPause)
	}
}

// attach runs one stream, and returns why it ended.
func (s *Session) attach(ctx context.Context, conn *grpc.ClientConn, tasks Tasks) (answered bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(helloTimeout, cancel)
	defer silence.Stop()
	stream, err := pb.NewControlServiceClient(conn).Attach(ctx)
	if err != nil {
		return false, err
	}
	// A failed Send shows in Recv, with its reason.
	_ = stream.Send(&pb.AttachRequest{Message: &pb.AttachRequest_Hello{Hello: s.hello(tasks)}})
	s.reporting.Go(func() { s.sendReports(ctx, stream, tasks) })
	for {
		response, err := stream.Recv()
		if err != nil {
			return answered, err
		}
		silence.Reset(silenceLimit)
		if len(response.Coordinators) > 0 {
			s.cfg.Coordinators.learn(response.Coordinators)
		}
		answered = true
		if response.Readers != nil {
			tasks.NoteReaders(response.Readers)
		}
		if response.Assignment != nil {
			tasks.Apply(response.Assignment)
			s.cfg.Attached()
		}
	}
}

func (s *Session) hello(tasks Tasks) *pb.WorkerHello {
	return &pb.WorkerHello{
		ServiceId: s.cfg.ServiceID, WorkerId: s.cfg.WorkerID, Incarnation: s.cfg.Incarnation,
		Address: s.cfg.Address, Zone: s.cfg.Zone, PlanVersion: task.PlanVersion, SupportedVersion: version.Cluster,
		Resuming: tasks.Assigned(), LocalState: tasks.LocalState(),
	}
}

func (s *Session) sendReports(ctx context.Context, stream pb.ControlService_AttachClient, tasks Tasks) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	draining := s.cfg.Draining.Done()
	for first := true; ctx.Err() == nil; first = false {
		report := tasks.Report(first)
		report.Draining = s.cfg.Draining.Err() != nil
		if stream.Send(&pb.AttachRequest{Message: &pb.AttachRequest_Report{Report: report}}) != nil {
			return
		}
		_ = sleep.For(ctx, reportPause)
		select {
		case <-ticker.C:
		case <-tasks.ReportDue():
		case <-draining:
			draining = nil
		case <-ctx.Done():
		}
	}
}

// Confirm has a transactional id recorded in the Raft log, and returns the assignment at that entry.
func (s *Session) Confirm(ctx context.Context, transactionalID string) (*pb.Assignment, error) {
	request := &pb.ConfirmRequest{WorkerId: s.cfg.WorkerID, Incarnation: s.cfg.Incarnation, TransactionalId: transactionalID}
	var err error
	for range 2 * s.cfg.Coordinators.size() {
		call, cancel := context.WithTimeout(ctx, confirmTimeout)
		var response *pb.ConfirmResponse
		response, err = pb.NewControlServiceClient(s.cfg.Coordinators.conn()).Confirm(call, request)
		cancel()
		if err == nil {
			return response.Assignment, nil
		}
		if end := fatalError(err); end != nil {
			s.cfg.End(end)
			return nil, end
		}
		_ = sleep.For(ctx, reattachPause)
	}
	return nil, fmt.Errorf("waiting for the coordinators to confirm this worker: %w", err)
}
