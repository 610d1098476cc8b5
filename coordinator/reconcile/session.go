package reconcile

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// warmLag is the changelog records that a follower may have left to read when it takes a task over.
const warmLag = 20_000

// heartbeatInterval is how often a worker is shown that its coordinator has not hung.
const heartbeatInterval = 500 * time.Millisecond

// taskKey is a TaskId that can be a map key.
type taskKey struct {
	query     string
	fragment  uint32
	partition int32
}

func keyOf(id *pb.TaskId) taskKey {
	return taskKey{id.GetQueryUid(), id.GetFragment(), id.GetPartition()}
}

// session is what a leader knows of one incarnation beyond the metastore. Leader.mu guards it.
type session struct {
	// stream is the one that it is attached by, or nil.
	stream pb.ControlService_AttachServer
	// heard is when it was last heard from, or when this leader began to wait for it.
	heard time.Time
	// broken is when its last stream ended; zero if it has had none with this leader.
	broken time.Time
	// exited says that since then nothing has listened at its address.
	exited bool
	// version is the assignment that tasks reflects.
	version uint64
	// tasks is nil until the stream has brought a complete report.
	tasks map[taskKey]*pb.TaskReport
	// local holds the tasks that have left state on its disk.
	local map[taskKey]bool
	// executors is zero if the worker has not said.
	executors int
}

// present says that the worker is attached and that all its tasks are known.
func (s *session) present() bool { return s != nil && s.stream != nil && s.tasks != nil }

// session returns the incarnation's, which starts to wait for it if it is new. The caller holds mu.
func (l *Leader) session(incarnation string) *session {
	if l.sessions[incarnation] == nil {
		l.sessions[incarnation] = &session{heard: l.Clock()}
	}
	return l.sessions[incarnation]
}

// Attach serves a worker's session until the stream, the incarnation or the leadership ends.
func (l *Leader) Attach(hello *pb.WorkerHello, stream pb.ControlService_AttachServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	defer context.AfterFunc(l.lasting, func() { end(metastore.ErrNotLeader) })()
	if err := l.register(ctx, hello); err != nil {
		if l.lasting.Err() != nil {
			return metastore.ErrNotLeader
		}
		return err
	}
	s := l.open(hello, stream)
	defer l.detach(hello.Address, s, stream)
	go func() { end(l.receive(ctx, hello.Incarnation, s, stream)) }()

	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	var told []string
	send := func(response *pb.AttachResponse) error {
		if members := l.memberAddresses(); !slices.Equal(members, told) {
			response.Coordinators, told = members, members
		}
		return stream.Send(response)
	}
	for sent := uint64(0); ; {
		state := l.Store.State()
		assignment := state.Assignment(hello.Incarnation)
		if assignment == nil {
			return metastore.ErrRevoked
		}
		if assignment.Version != sent {
			if err := send(&pb.AttachResponse{Assignment: assignment, Readers: &pb.ReaderOffsets{}}); err != nil {
				return err
			}
			sent = assignment.Version
		}
		select {
		case <-state.Superseded():
		case <-heartbeat.C:
			if err := send(&pb.AttachResponse{Readers: l.readerOffsets(state, s)}); err != nil {
				return err
			}
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
	}
}

func (l *Leader) memberAddresses() (addresses []string) {
	for _, member := range l.Store.Members() {
		addresses = append(addresses, member.Address)
	}
	return addresses
}

func (l *Leader) register(ctx context.Context, hello *pb.WorkerHello) error {
	if hello.GetServiceId() != l.Names.ServiceID {
		return status.Errorf(codes.PermissionDenied, "the worker's service id is %q, and this cluster's is %q", hello.GetServiceId(), l.Names.ServiceID)
	}
	if l.Store.State().Assignment(hello.Incarnation) != nil {
		l.Store.NoteWorkerVersion(hello.Incarnation, hello.SupportedVersion)
		return nil
	}
	if hello.Resuming {
		return metastore.ErrRevoked
	}
	worker := &pb.Worker{Incarnation: hello.Incarnation, WorkerId: hello.WorkerId, Address: hello.Address, Zone: hello.Zone}
	if err := l.Store.AddWorker(ctx, worker, hello.SupportedVersion); err != nil {
		return err
	}
	l.Logger.Info("a worker has joined", "worker", hello.WorkerId, "address", hello.Address)
	// A worker that restarts with a wiped disk has a new id, but its address shows that the old one is gone.
	for incarnation, earlier := range l.Store.State().Workers {
		if incarnation != hello.Incarnation && earlier.Address == hello.Address && !earlier.Revoked && !l.attached(incarnation) {
			l.revoke(ctx, earlier, "another worker has its address")
		}
	}
	return nil
}

func (l *Leader) attached(incarnation string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session(incarnation).stream != nil
}

func (l *Leader) open(hello *pb.WorkerHello, stream pb.ControlService_AttachServer) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.session(hello.Incarnation)
	*s = session{stream: stream, heard: l.Clock(), local: map[taskKey]bool{}}
	for _, local := range hello.LocalState {
		s.local[keyOf(local.Task)] = true
	}
	return s
}

func (l *Leader) detach(address string, s *session, stream pb.ControlService_AttachServer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.stream == stream {
		s.stream, s.broken = nil, l.Clock()
		l.announce()
		go l.noticeExit(address, s, s.broken)
	}
}

func (l *Leader) receive(ctx context.Context, incarnation string, s *session, stream pb.ControlService_AttachServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		report := request.GetReport()
		if report == nil {
			return status.Error(codes.InvalidArgument, "only reports may follow the hello")
		}
		// The drain comes first, so that a worker on its way out is given nothing.
		if w := l.Store.State().Workers[incarnation]; report.Draining && w != nil && !w.Draining {
			if err := l.commit(ctx, &pb.Command{Kind: &pb.Command_Drain{Drain: incarnation}}); err != nil {
				return err
			}
		}
		if !l.record(s, stream, report) {
			return status.Error(codes.Aborted, "the worker has attached again")
		}
	}
}

// record takes a report in, unless its stream has been replaced. Most reports change only
// counts, and cause no pass.
func (l *Leader) record(s *session, stream pb.ControlService_AttachServer, report *pb.WorkerReport) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.stream != stream {
		return false
	}
	s.heard = l.Clock()
	before := s.tasks
	if report.Complete {
		s.tasks = make(map[taskKey]*pb.TaskReport, len(report.Tasks))
	} else if before == nil {
		return true
	}
	changed := before == nil || report.AssignmentVersion != s.version
	s.version, s.executors = report.AssignmentVersion, int(report.Executors)
	for _, task := range report.Tasks {
		key := keyOf(task.Task)
		last := before[key]
		changed = changed || last == nil || last.State != task.State || last.Generation != task.Generation || warm(last) != warm(task) || last.Mark != task.Mark
		s.tasks[key] = task
	}
	if changed || len(before) != len(s.tasks) {
		l.announce()
	}
	return true
}

// warm says that a follower could take the task over with no pause to speak of.
func warm(report *pb.TaskReport) bool {
	return report.GetState() == pb.TaskState_TASK_STATE_STANDBY && report.RestoreLag >= 0 && report.RestoreLag <= warmLag
}

// active says that the worker may still write for the task.
func active(report *pb.TaskReport) bool {
	return report != nil && report.State != pb.TaskState_TASK_STATE_STANDBY
}
