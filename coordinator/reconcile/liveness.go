package reconcile

import (
	"context"
	"errors"
	"maps"
	"net"
	"syscall"
	"time"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// A broken stream nearly always means a dead worker, but it may be the follower in between
	// that died. The worker gets this share of WorkerTimeout to attach again.
	reattachShare = 5
	// A worker that reports but does not let go of a task is given up after this many WorkerTimeouts.
	releaseTimeouts = 12
	// checksPerTimeout is how often in a WorkerTimeout the deadlines are checked.
	checksPerTimeout = 50
	// A process closes its sockets one by one as it ends, so its port is tried a few times.
	exitProbes, exitProbePause = 5, 20 * time.Millisecond
)

// watchWorkers revokes the workers that miss a deadline.
func (l *Leader) watchWorkers() {
	ticker := time.NewTicker(l.WorkerTimeout / checksPerTimeout)
	defer ticker.Stop()
	for last := l.Clock(); ; {
		select {
		case <-ticker.C:
		case <-l.exits:
		case <-l.lasting.Done():
			return
		}
		now := l.Clock()
		// If this process has stood still, the silence says nothing about the workers.
		stalled := now.Sub(last) > l.WorkerTimeout/2
		last = now
		for worker, why := range l.overdue(now, stalled) {
			l.revoke(l.lasting, worker, why)
		}
	}
}

func (l *Leader) overdue(now time.Time, stalled bool) map[*pb.Worker]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.Store.State()
	maps.DeleteFunc(l.sessions, func(incarnation string, _ *session) bool { return state.Workers[incarnation] == nil })
	overdue := map[*pb.Worker]string{}
	for incarnation, worker := range state.Workers {
		switch s := l.session(incarnation); {
		case worker.Revoked:
		case s.exited:
			overdue[worker] = "its process has ended"
		case stalled:
			s.heard = now
		case now.Sub(s.heard) > l.WorkerTimeout:
			overdue[worker] = "it is silent"
		case s.stream == nil && !s.broken.IsZero() && now.Sub(s.broken) > l.WorkerTimeout/reattachShare:
			overdue[worker] = "its connection has closed"
		}
	}
	for r, since := range l.releasedAt {
		if worker := state.Workers[r.holder]; worker != nil && !worker.Revoked && !stalled && now.Sub(since) > releaseTimeouts*l.WorkerTimeout {
			overdue[worker] = "it does not release a task"
		}
	}
	return overdue
}

// noticeExit spares a worker whose stream has broken the wait to attach again, if its machine says that it is gone.
// To be wrong about that costs only a needless failover.
func (l *Leader) noticeExit(address string, s *session, broken time.Time) {
	if l.Exited == nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.lasting, l.WorkerTimeout/reattachShare)
	defer cancel()
	for probes := 1; !l.Exited(ctx, address); probes++ {
		if probes == exitProbes || sleep.For(ctx, exitProbePause) != nil {
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.exited = s.exited || s.stream == nil && s.broken.Equal(broken)
	l.exits.Notify()
}

// PortRefuses is a Config.Exited that tries to connect.
func PortRefuses(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// revoke leaves a failure to the next check of the deadlines.
func (l *Leader) revoke(ctx context.Context, worker *pb.Worker, why string) {
	if l.commit(ctx, &pb.Command{Kind: &pb.Command_Revoke{Revoke: worker.Incarnation}}) == nil {
		l.Logger.Info("a worker has been revoked", "worker", worker.WorkerId, "address", worker.Address, "reason", why)
	}
}

// fencingJobs fences revoked workers, whose ids can no longer change, and after a restore every id of the service.
func (l *Leader) fencingJobs(state *metastore.State, work map[string]func(context.Context) error) {
	for incarnation, worker := range state.Workers {
		if worker.Revoked {
			work["fence the worker at "+worker.Address+", incarnation "+incarnation] = func(ctx context.Context) error {
				return l.fence(ctx, worker.TransactionalIds, &pb.Command{Kind: &pb.Command_Fenced{Fenced: incarnation}})
			}
		}
	}
	if state.RestoreIndex != 0 {
		work["fence the cluster that made the backup"] = func(ctx context.Context) error {
			ids, err := l.Kafka.TransactionalIDs(ctx, l.Names.TransactionalPrefix())
			if err != nil {
				return err
			}
			return l.fence(ctx, ids, &pb.Command{Kind: &pb.Command_RestoreFenced{RestoreFenced: state.RestoreIndex}})
		}
	}
}

func (l *Leader) fence(ctx context.Context, transactionalIDs []string, done *pb.Command) error {
	if fencing {
		if err := l.Kafka.Fence(ctx, transactionalIDs); err != nil {
			return err
		}
	}
	return l.commit(ctx, done)
}
