// Package coordinator is the node that clients talk to. It compiles statements, keeps the
// catalog in a Raft metastore, assigns tasks to workers and routes queries to them. The packages
// below it do that work, and this one connects them.
//
// Call [New], then [Coordinator.Register] with a gRPC server, serve it, and call
// [Coordinator.Run]. Every coordinator takes every call, and asks the leader where it must.
// A Coordinator is safe to share.
package coordinator

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/coordinator/admin"
	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/control"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/deploy"
	"github.com/sluice-sql/sluice/coordinator/execute"
	"github.com/sluice-sql/sluice/coordinator/headless"
	"github.com/sluice-sql/sluice/coordinator/ingest"
	"github.com/sluice-sql/sluice/coordinator/inspect"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/query"
	"github.com/sluice-sql/sluice/coordinator/reconcile"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/kafka"
)

// Coordinator is one coordinator.
type Coordinator struct {
	shutdown *rpc.Shutdown
	conns    *conns.Pool
	store    *metastore.Store
	kafka    *kafka.Admin
	writers  *kafka.TopicWriters

	leadership *cluster.Leadership
	members    *cluster.Members
	pushes     *cluster.PushQueries
	// script is nil if there is no queries file.
	script     *headless.Runner
	scriptDone chan struct{}

	sluice  sluiceService
	admin   *admin.Service
	health  *admin.Health
	control *control.Service
	peer    *cluster.PeerService
}

// New opens the metastore. It does not wait for Kafka or for other coordinators.
// Run must follow, since it is what closes the coordinator.
func New(config Config) (*Coordinator, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	c := &Coordinator{
		shutdown:   rpc.NewShutdown(),
		conns:      conns.NewPool(config.DialOptions...),
		writers:    &kafka.TopicWriters{Settings: config.Kafka},
		scriptDone: make(chan struct{}),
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
	c.wireCluster(config)
	c.wireServices(config)
	return c, nil
}

// wireCluster builds the parts that deal with workers and other coordinators.
func (c *Coordinator) wireCluster(config Config) {
	c.leadership = &cluster.Leadership{
		Store: c.store, ServiceID: config.ServiceID, Address: config.Address, Logger: config.Logger,
		Reconcile: reconcile.Config{
			Names: config.names(), Store: c.store, Kafka: c.kafka, Registry: config.Registry, Logger: config.Logger,
			Standbys: config.Standbys, InternalReplicas: config.InternalReplicas,
			WorkerTimeout: config.WorkerTimeout, PartitionCheck: config.PartitionCheck, LoadCheck: config.LoadCheck,
			Exited: reconcile.PortRefuses,
		},
	}
	c.members = &cluster.Members{Store: c.store, Conns: c.conns, Address: config.Address, Seeds: config.Join, Logger: config.Logger}
	c.pushes = &cluster.PushQueries{Store: c.store, Conns: c.conns}
	c.peer = &cluster.PeerService{ServiceID: config.ServiceID, Store: c.store, Leadership: c.leadership, Pushes: c.pushes}
	c.control = &control.Service{Names: config.names(), Store: c.store, Leadership: c.leadership, Shutdown: c.shutdown}
}

// wireServices builds the parts that serve clients.
func (c *Coordinator) wireServices(config Config) {
	compiler := &compile.Compiler{Store: c.store, Kafka: c.kafka, Registry: config.Registry}
	catalog := ddl.NewCatalog(c.store, c.kafka, config.Registry, config.names(), compiler, c.leadership, config.InternalReplicas)
	inspector := &inspect.Inspector{
		Leadership: c.leadership, Pushes: c.pushes, Conns: c.conns, Compiler: compiler, Kafka: c.kafka, Settings: config.Kafka, Registry: config.Registry, Connect: config.Connect,
		ServiceID: config.ServiceID, Brokers: config.Kafka.Address(), RegistryURL: config.RegistryURL,
	}
	c.sluice.ingest = &ingest.Service{
		Store: c.store, Catalog: catalog, Kafka: c.kafka, Settings: config.Kafka, Writers: c.writers, Registry: config.Registry,
		Shutdown: c.shutdown, Logger: config.Logger,
	}
	deployer := &deploy.Deployer{Catalog: catalog, Compiler: compiler, Inspector: inspector, Leadership: c.leadership, Kafka: c.kafka}
	c.sluice.execute = &execute.Service{
		Store: c.store, Catalog: catalog, Compiler: compiler, Inspector: inspector, Ingest: c.sluice.ingest,
		Pushes: c.pushes, Connect: config.Connect, Deployer: deployer, Headless: config.Script != nil, Shutdown: c.shutdown,
	}
	c.sluice.query = query.New(query.Config{
		Store: c.store, Catalog: catalog, Compiler: compiler, Pushes: c.pushes, Conns: c.conns,
		Kafka: c.kafka, Settings: config.Kafka, Registry: config.Registry, Shutdown: c.shutdown, Logger: config.Logger,
	})
	c.health = &admin.Health{Store: c.store, Catalog: catalog, Kafka: c.kafka, Shutdown: c.shutdown}
	c.admin = &admin.Service{
		ServiceID: config.ServiceID, Headless: config.Script != nil, Store: c.store, Catalog: catalog,
		Leadership: c.leadership, Members: c.members, Health: c.health, Shutdown: c.shutdown,
	}
	if config.Script != nil {
		c.script = &headless.Runner{
			File: config.Script, Deployer: deployer, Store: c.store, Catalog: catalog, Compiler: compiler,
			Ingest: c.sluice.ingest, Kafka: c.kafka, Settings: config.Kafka, Logger: config.Logger,
		}
	}
}

// Run works until ctx ends, and then hands over the leadership, ends the calls that are
// under way and closes the coordinator. It returns nil unless something else stopped it.
func (c *Coordinator) Run(ctx context.Context) error {
	defer wasm.AddSource(func(hash string) ([]byte, error) { return c.store.State().Catalog.GetModules()[hash], nil })()
	group, running := errgroup.WithContext(c.shutdown.Context())
	group.Go(func() error { return c.members.Join(running) })
	group.Go(func() error { return c.runScript(running) })
	group.Go(func() error { c.leadership.Run(running); return nil })
	group.Go(func() error { c.members.PruneConns(running); return nil })
	select {
	case <-ctx.Done():
		c.members.StepDown(c.shutdown.Context())
	case <-running.Done():
	case <-c.store.Halted().Done():
	}
	c.shutdown.Begin()
	err := errors.Join(group.Wait(), context.Cause(c.store.Halted()), c.store.Close())
	c.closeClients()
	return err
}

func (c *Coordinator) runScript(ctx context.Context) error {
	ready := sync.OnceFunc(func() { close(c.scriptDone) })
	if c.script == nil {
		ready()
		return nil
	}
	return c.script.Run(ctx, ready)
}

func (c *Coordinator) closeClients() {
	c.conns.Close()
	c.writers.Close()
	c.kafka.Close()
}
