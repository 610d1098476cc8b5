// Package coordinator is the node that clients talk to. It compiles statements, keeps the
// catalog in a Raft metastore, assigns tasks to workers and routes queries to them.
//
// Call [New], then [Coordinator.Register] with a gRPC server, serve it, and call
// [Coordinator.Run]. Every coordinator takes every call, and asks the leader where it must.
// A Coordinator is safe to share.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	"github.com/sluice-sql/sluice/coordinator/route"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Coordinator is one coordinator.
type Coordinator struct {
	config    Config
	names     kafka.Names
	conns     *conns.Pool
	store     *metastore.Store
	kafka     *kafka.Admin
	producers producers

	// open ends when the coordinator starts to shut down.
	open  context.Context
	close context.CancelFunc
	// leader is set while this coordinator leads.
	leader atomic.Pointer[reconcile.Leader]
	// changing has room for one: statements on this node take turns rather than collide in Raft.
	changing chan struct{}
	pushes   pushQueries
	plans    planCache
	routers  *lru.Cache[*pb.Query, *route.Router]
	callers  pullCallers
	logTail  logTail
	// scriptDone is closed once the queries file, if any, has run.
	scriptDone chan struct{}
}

// New opens the metastore. It does not wait for Kafka or for other coordinators.
// Run must follow, since it is what closes the coordinator.
func New(config Config) (*Coordinator, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	c := &Coordinator{
		config:     config,
		names:      kafka.Names{ServiceID: config.ServiceID},
		conns:      conns.NewPool(config.DialOptions...),
		changing:   make(chan struct{}, 1),
		scriptDone: make(chan struct{}),
		plans:      planCache{newLRU[planKey, *pullPlan](cachedPlans)},
		routers:    newLRU[*pb.Query, *route.Router](cachedPlans),
	}
	var err error
	if c.kafka, err = kafka.NewAdmin(config.Kafka); err != nil {
		return nil, err
	}
	c.store, err = metastore.Open(metastore.Config{
		ServiceID: config.ServiceID, Address: config.Address, Dir: config.DataDir, Founders: config.Peers,
		ElectionTimeout: config.ElectionTimeout, Conns: c.conns, Logger: config.Logger,
	})
	if err != nil {
		c.closeClients()
		return nil, err
	}
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Register adds the coordinator's services, and gRPC's health service, to a server.
// Raft's traffic comes through it too.
func (c *Coordinator) Register(server grpc.ServiceRegistrar) {
	c.store.Register(server)
	pb.RegisterSluiceServiceServer(server, c.SluiceService())
	pb.RegisterAdminServiceServer(server, c.AdminService())
	pb.RegisterControlServiceServer(server, controlService{c: c})
	pb.RegisterPeerServiceServer(server, peerService{c: c})
	grpc_health_v1.RegisterHealthServer(server, healthService{c: c})
}

// SluiceService returns the service that runs SQL, for callers in the same process.
func (c *Coordinator) SluiceService() pb.SluiceServiceServer { return sluiceService{c: c} }

// AdminService returns the service that operates the cluster, for callers in the same process.
func (c *Coordinator) AdminService() pb.AdminServiceServer { return adminService{c: c} }

// Run works until ctx ends, and then hands over the leadership, ends the calls that are
// under way and closes the coordinator. It returns nil unless something else stopped it.
func (c *Coordinator) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(c.open)
	group.Go(func() error { return c.join(running) })
	group.Go(func() error { return c.runScript(running) })
	group.Go(func() error { c.lead(running); return nil })
	group.Go(func() error { c.pruneConns(running); return nil })
	select {
	case <-ctx.Done():
		c.stepDown()
	case <-running.Done():
	case <-c.store.Halted().Done():
	}
	c.close()
	err := errors.Join(group.Wait(), context.Cause(c.store.Halted()), c.store.Close())
	c.closeClients()
	return err
}

func (c *Coordinator) closeClients() {
	c.conns.Close()
	c.producers.closeAll()
	c.kafka.Close()
}

// stepDown spares the others an election timeout. If it fails, they hold the election anyway.
func (c *Coordinator) stepDown() {
	if c.store.Leadership().Own {
		ctx, cancel := context.WithTimeout(c.open, time.Second)
		defer cancel()
		_ = c.handOver(ctx, c.store.Members())
	}
}

// whileOpen returns a context for a call that may last: it ends at shutdown too, with a cause that says so.
func (c *Coordinator) whileOpen(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.open, func() { cancel(errShuttingDown) })
	return ctx, func(cause error) { stop(); cancel(cause) }
}

// join asks the cluster to add this coordinator, until it does or refuses.
func (c *Coordinator) join(ctx context.Context) error {
	for attempt := 0; len(c.config.Join) > 0; attempt++ {
		conn, err := c.conns.Get(c.config.Join[attempt%len(c.config.Join)])
		if err == nil {
			bounded, cancel := context.WithTimeout(ctx, 15*time.Second)
			_, err = pb.NewAdminServiceClient(conn).AddCoordinator(bounded, &pb.AddCoordinatorRequest{Address: c.config.Address})
			cancel()
		}
		switch status.Code(err) {
		case codes.OK:
			return nil
		case codes.PermissionDenied, codes.Unauthenticated:
			return fmt.Errorf("cannot join %s: %s", strings.Join(c.config.Join, ", "), status.Convert(err).Message())
		}
		if attempt%20 == 0 {
			c.config.Logger.Warn("waiting to join the cluster", "error", err)
		}
		if sleep(ctx, 250*time.Millisecond) != nil {
			break
		}
	}
	return nil
}

// lead runs the reconcile loop whenever this coordinator is the leader.
func (c *Coordinator) lead(ctx context.Context) {
	// The last term's jobs may still be ending when the next begins.
	var terms sync.WaitGroup
	defer terms.Wait()
	for ctx.Err() == nil {
		leadership := c.store.Leadership()
		lasting, end := context.WithCancel(ctx)
		stop := context.AfterFunc(leadership.Lasting, end)
		if leadership.Own && c.takeOffice(lasting) == nil {
			leader := reconcile.New(lasting, reconcile.Config{
				Names: c.names, Store: c.store, Kafka: c.kafka, Registry: c.config.Registry, Logger: c.config.Logger,
				Standbys: c.config.Standbys, InternalReplicas: c.config.InternalReplicas,
				WorkerTimeout: c.config.WorkerTimeout, PartitionCheck: c.config.PartitionCheck,
			})
			c.leader.Store(leader)
			terms.Go(leader.Run)
		}
		<-lasting.Done()
		c.leader.Store(nil)
		stop()
	}
}

// takeOffice commits an entry, after which this replica has applied all that earlier leaders
// committed, and corrects its address if it has been restarted at another.
func (c *Coordinator) takeOffice(ctx context.Context) error {
	for {
		_, err := c.store.Commit(ctx, &pb.Command{Kind: &pb.Command_Initialize_{Initialize: &pb.Command_Initialize{ServiceId: c.config.ServiceID}}})
		if err == nil {
			err = c.store.AddMember(ctx, metastore.Member{ID: c.store.ID(), Address: c.config.Address})
		}
		if err == nil {
			c.config.Logger.Info("this coordinator leads", "address", c.config.Address)
			return nil
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// atLeader is metastore.AtLeader for work that needs the reconcile loop.
func atLeader[T any](ctx context.Context, c *Coordinator, local func(context.Context, *reconcile.Leader) (T, error), remote func(context.Context, *grpc.ClientConn) (T, error)) (T, error) {
	return metastore.AtLeader(ctx, c.store, func(ctx context.Context) (T, error) {
		if leader := c.leader.Load(); leader != nil {
			return local(ctx, leader)
		}
		return *new(T), metastore.ErrNotLeader
	}, remote)
}

// pruneConns stops dialling nodes that have left.
func (c *Coordinator) pruneConns(ctx context.Context) {
	for sleep(ctx, time.Minute) == nil {
		addresses := append([]string{c.store.Leadership().Address}, c.config.Join...)
		for _, member := range c.store.Members() {
			addresses = append(addresses, member.Address)
		}
		for _, worker := range c.store.State().Workers {
			addresses = append(addresses, worker.Address)
		}
		c.conns.Retain(addresses)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
