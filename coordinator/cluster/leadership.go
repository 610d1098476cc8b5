// Package cluster is a coordinator's part in the group of coordinators: joining it, leading it,
// and asking the leader or the other members. Its types are safe to share.
package cluster

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Leadership runs the reconcile loop while this coordinator leads, and takes calls to whichever does.
type Leadership struct {
	Store *metastore.Store
	// ServiceID and Address are this coordinator's.
	ServiceID, Address string
	// Reconcile configures the loop.
	Reconcile reconcile.Config
	Logger    *slog.Logger

	// leader is set while this coordinator leads.
	leader atomic.Pointer[reconcile.Leader]
}

// Run runs the reconcile loop whenever this coordinator is the leader.
func (l *Leadership) Run(ctx context.Context) {
	// The previous loop may still be stopping when the next starts.
	var loops sync.WaitGroup
	defer loops.Wait()
	for ctx.Err() == nil {
		leadership := l.Store.Leadership()
		unchanged, end := context.WithCancel(ctx)
		stop := context.AfterFunc(leadership.Lasting, end)
		if leadership.Own && l.catchUp(unchanged) == nil {
			leader := reconcile.New(unchanged, l.Reconcile)
			l.leader.Store(leader)
			loops.Go(leader.Run)
		}
		<-unchanged.Done()
		l.leader.Store(nil)
		stop()
	}
}

// catchUp commits an entry, after which this replica has applied all that earlier leaders
// committed, and corrects its address if it has been restarted at another.
func (l *Leadership) catchUp(ctx context.Context) error {
	for {
		_, err := l.Store.Commit(ctx, &pb.Command{Kind: &pb.Command_Initialize_{Initialize: &pb.Command_Initialize{ServiceId: l.ServiceID}}})
		if err == nil {
			err = l.Store.AddMember(ctx, metastore.Member{ID: l.Store.ID(), Address: l.Address})
		}
		if err == nil {
			l.Logger.Info("this coordinator leads", "address", l.Address)
			return nil
		}
		if err := sleep.For(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// AtLeader is metastore.AtLeader for work that needs the reconcile loop.
func AtLeader[T any](ctx context.Context, l *Leadership, local func(context.Context, *reconcile.Leader) (T, error), remote func(context.Context, *grpc.ClientConn) (T, error)) (T, error) {
	return metastore.AtLeader(ctx, l.Store, func(ctx context.Context) (T, error) {
		if leader := l.leader.Load(); leader != nil {
			return local(ctx, leader)
		}
		return *new(T), metastore.ErrNotLeader
	}, remote)
}

// Observe asks the leader how those of the persistent queries that still exist are doing.
func (l *Leadership) Observe(ctx context.Context, queryIDs []string, withTasks bool) ([]*pb.QueryDescription, error) {
	return AtLeader(ctx, l, func(_ context.Context, leader *reconcile.Leader) ([]*pb.QueryDescription, error) {
		return leader.Describe(queryIDs, withTasks), nil
	}, func(ctx context.Context, conn *grpc.ClientConn) ([]*pb.QueryDescription, error) {
		response, err := pb.NewPeerServiceClient(conn).Observe(ctx, &pb.ObserveRequest{QueryIds: queryIDs, Tasks: withTasks})
		return response.GetQueries(), err
	})
}

// Settle waits until the workers have acted on the latest changes to the queries with these uids.
func (l *Leadership) Settle(ctx context.Context, queryUIDs []string) error {
	_, err := AtLeader(ctx, l, func(ctx context.Context, leader *reconcile.Leader) (*pb.SettleResponse, error) {
		return nil, leader.Settle(ctx, queryUIDs)
	}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.SettleResponse, error) {
		return pb.NewPeerServiceClient(conn).Settle(ctx, &pb.SettleRequest{QueryUids: queryUIDs})
	})
	return err
}
