package sluicetest

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/worker"
)

const freePort = "127.0.0.1:0"

// ClusterConfig shapes a cluster. Node, Coordinator and Worker are the settings that each node starts from.
type ClusterConfig struct {
	// Coordinators is at least one.
	Coordinators, Workers int
	Node                  node.Config
	Coordinator           coordinator.Config
	Worker                worker.Config
	// Log, if set, also gets what the nodes log, on the goroutine that logs it.
	Log slog.Handler
}

// Cluster is coordinators and workers in the test's process, over kafkatest's broker and a schema
// registry in memory. That broker may be shared, so take topic names from kafkatest.Name.
// Use a Cluster from the test's goroutine.
type Cluster struct {
	Brokers      []string
	Coordinators []*node.Node
	Workers      []*Worker
	// Client knows every coordinator.
	Client *client.Client

	t      testing.TB
	config ClusterConfig
	log    *slog.Logger
}

// Worker is a worker whose connections with the coordinators can be made to fail. Those to Kafka cannot.
type Worker struct {
	*node.Node
	network *network
}

// StartCluster returns once every node is ready.
func StartCluster(t testing.TB, config ClusterConfig) *Cluster {
	t.Helper()
	c := &Cluster{t: t, config: config, Brokers: kafkatest.Brokers(t), log: slog.New(slog.NewTextHandler(newLog(t, "the cluster"), nil))}
	if config.Log != nil {
		c.log = slog.New(slog.NewMultiHandler(c.log.Handler(), config.Log))
	}
	shared := &c.config.Node
	shared.ServiceID, shared.Listen, shared.Kafka = kafkatest.Name("test"), freePort, kafka.Settings{Brokers: c.Brokers}
	if shared.Registry == nil {
		shared.Registry = registry.NewMemory()
	}
	c.startNodes()
	return c
}

func (c *Cluster) startNodes() {
	for i := range max(c.config.Coordinators, 1) {
		role := c.config.Coordinator
		role.Join = c.Addresses()
		c.Coordinators = append(c.Coordinators, c.start(fmt.Sprint("coordinator ", i), c.config.Node, node.Roles{Coordinator: &role}))
		c.awaitReady(c.Coordinators[i])
	}
	c.Client = Connect(c.t, c.Addresses()...)
	for range c.config.Workers {
		c.AddWorker()
	}
}

// StartAfresh kills every node, and starts a cluster of the same service that has lost its catalog and its disks.
func (c *Cluster) StartAfresh() {
	for _, w := range c.Workers {
		w.Kill()
	}
	for _, n := range c.Coordinators {
		_ = n.Stop() // The test's clean-up reports a failure.
	}
	c.Coordinators, c.Workers = nil, nil
	c.startNodes()
}

// Addresses lists the coordinators' gRPC addresses.
func (c *Cluster) Addresses() (addresses []string) {
	for _, n := range c.Coordinators {
		addresses = append(addresses, n.Address)
	}
	return addresses
}

func (c *Cluster) start(name string, config node.Config, roles node.Roles) *node.Node {
	c.t.Helper()
	config.Logger = c.log.With("node", name)
	n, err := node.Start(config, roles)
	if err != nil {
		c.t.Fatalf("start %s: %v", name, err)
	}
	c.t.Cleanup(func() {
		if err := n.Stop(); err != nil {
			c.t.Errorf("%s failed: %v", name, err)
		}
	})
	return n
}

func (c *Cluster) awaitReady(n *node.Node) {
	c.t.Helper()
	Eventually(c.t, func() error { return n.Ready(c.t.Context()) })
}

// AddWorker starts another worker, and returns once it has attached.
func (c *Cluster) AddWorker() *Worker {
	c.t.Helper()
	w := &Worker{network: newNetwork(c.t)}
	config, role := c.config.Node, c.config.Worker
	for _, address := range c.Addresses() {
		role.Coordinators = append(role.Coordinators, w.network.relay(func() string { return address }))
	}
	listening := make(chan struct{})
	config.Advertise = w.network.relay(func() string { <-listening; return w.Bound })
	w.Node = c.start(fmt.Sprint("worker ", len(c.Workers)), config, node.Roles{Worker: &role})
	close(listening)
	c.awaitReady(w.Node)
	c.Workers = append(c.Workers, w)
	return w
}

// Kill stops the worker without a word to the coordinators, whose connections to it close.
func (w *Worker) Kill() {
	w.network.cut()
	_ = w.Stop() // The test's clean-up reports a failure.
}

// Isolate holds up all that the worker and the coordinators send each other, and leaves their
// connections open, until the function that it returns is called.
func (w *Worker) Isolate() (reconnect func()) { return w.network.hold() }

// Status returns the cluster's status, with each task.
func (c *Cluster) Status() *pb.GetClusterStatusResponse {
	c.t.Helper()
	status, err := c.Client.Admin().GetClusterStatus(c.t.Context(), &pb.GetClusterStatusRequest{Tasks: true})
	if err != nil {
		c.t.Fatalf("get the cluster's status: %v", err)
	}
	return status
}

// AwaitBalance waits until each live worker has an active task.
func (c *Cluster) AwaitBalance() {
	c.t.Helper()
	Eventually(c.t, func() error {
		var idle []string
		for _, w := range c.Status().Workers {
			if w.State == pb.WorkerStatus_STATE_LIVE && w.ActiveTasks == 0 {
				idle = append(idle, w.Address)
			}
		}
		if len(idle) > 0 {
			return fmt.Errorf("no task runs at %s", strings.Join(idle, ", "))
		}
		return nil
	})
}
