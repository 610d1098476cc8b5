// Package node is a Sluice server process: a coordinator, a worker or both, behind one gRPC
// port and optional ones for HTTP and PostgreSQL. Start one, and Stop it at the end. A Node is safe to share.
package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/coordinator/postgres"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/worker"
)

// DefaultServiceID is also ksqlDB's, so the processing log has the topic that its users know.
const DefaultServiceID = "default_"

// stopGrace is how long calls have to send their last status before their connections close.
const stopGrace = time.Second

// Config is what the roles of a node share. Port 0 in an address takes a free port.
type Config struct {
	// Listen is the gRPC address, and Advertise is where other nodes reach it, if that differs.
	Listen, Advertise string
	// HTTPListen is empty for no HTTP port.
	HTTPListen string
	// PostgresListen is empty for no port that speaks PostgreSQL's protocol. Only a coordinator has one.
	PostgresListen string
	// HTTPHosts are the names, beside localhost, that the HTTP port answers to. With none, one beyond loopback answers to any.
	HTTPHosts []string
	// TLS secures all ports and the connections to other nodes. Users need it. Either may be nil.
	TLS   *certs.Identity
	Users *auth.Users
	// Insecure allows addresses other than loopback without them.
	Insecure bool
	// Pprof serves Go's profiles under /debug/pprof/.
	Pprof bool

	ServiceID string
	Kafka     kafka.Settings
	// Registry is nil if there is no schema registry. RegistryURL says where it is, with no password.
	Registry    registry.Client
	RegistryURL string
	// RegistryAuth is for ConnectRegistry.
	RegistryAuth registry.Auth
	// EmbeddedRegistry takes their place with one in memory, which is served on the HTTP port.
	EmbeddedRegistry bool
	// DataDir gets a subfolder for each role. Empty: all is kept in memory.
	DataDir string
	Logger  *slog.Logger
}

// Roles holds the settings of each role that a node has. Start fills in those that are in
// Config. A worker beside a coordinator joins that one.
type Roles struct {
	Coordinator *coordinator.Config
	Worker      *worker.Config
}

// Node is a running server.
type Node struct {
	// Address is where it serves gRPC, and HTTPAddress where it serves Mux, if it does.
	Address, HTTPAddress string
	// PostgresAddress is empty unless it speaks PostgreSQL's protocol.
	PostgresAddress string
	// Bound is the address of the gRPC port itself, which differs if Config.Advertise is set.
	Bound string
	// RegistryURL is empty if there is no schema registry.
	RegistryURL string
	// ConsoleURL is empty unless it is a coordinator with an HTTP port.
	ConsoleURL string
	// Mux takes further handlers, which need the role read.
	Mux *http.ServeMux
	// Either is nil if the node does not have the role.
	Coordinator *coordinator.Coordinator
	Worker      *worker.Worker

	guard *auth.Guard
	// running ends when the node starts to stop, and stopped is closed once it has, with the cause in err.
	running context.Context
	stop    context.CancelFunc
	stopped chan struct{}
	err     error
}

// Start opens the ports and the data directory. It waits neither for Kafka nor for other nodes.
func Start(config Config, roles Roles) (*Node, error) {
	config.ServiceID, config.Logger = cmp.Or(config.ServiceID, DefaultServiceID), cmp.Or(config.Logger, slog.Default())
	guard, err := newGuard(config, roles)
	if err != nil {
		return nil, err
	}
	ports, err := openPorts(config, config.mayLeaveLoopback(guard))
	if err != nil {
		return nil, err
	}
	n := &Node{Address: ports.address, Bound: ports.grpc.Addr().String(), Mux: http.NewServeMux(), guard: guard, stopped: make(chan struct{})}
	n.running, n.stop = context.WithCancel(context.Background())
	if ports.http != nil {
		n.HTTPAddress = ports.http.Addr().String()
	}
	if ports.postgres != nil {
		n.PostgresAddress = ports.postgres.Addr().String()
	}
	if n.RegistryURL = config.RegistryURL; config.EmbeddedRegistry {
		config.Registry = n.embedRegistry(config)
	}
	if err := n.openRoles(config, roles); err != nil {
		n.stop()
		ports.close()
		return nil, errors.Join(err, n.runRoles())
	}
	n.mount(config, ports)
	go n.serve(config, ports)
	return n, nil
}

func (c Config) subfolder(role string) string {
	if c.DataDir == "" {
		return ""
	}
	return filepath.Join(c.DataDir, role)
}

func (n *Node) openRoles(config Config, roles Roles) (err error) {
	if roles.Coordinator != nil {
		c := *roles.Coordinator
		c.ServiceID, c.Kafka, c.Registry, c.Logger = config.ServiceID, config.Kafka, config.Registry, config.Logger
		c.Address, c.RegistryURL, c.DataDir = n.Address, n.RegistryURL, config.subfolder("coordinator")
		c.DialOptions = slices.Concat(c.DialOptions, config.dialOptions())
		if n.Coordinator, err = coordinator.New(c); err != nil {
			return err
		}
	}
	if roles.Worker != nil {
		w := *roles.Worker
		w.ServiceID, w.Kafka, w.Registry, w.Logger = config.ServiceID, config.Kafka, config.Registry, config.Logger
		w.Address, w.DataDir = n.Address, config.subfolder("worker")
		w.DialOptions = slices.Concat(w.DialOptions, config.dialOptions())
		if n.Coordinator != nil {
			w.Coordinators = []string{n.Address}
		}
		n.Worker, err = worker.New(w)
	}
	return err
}

// runRoles returns when both roles have ended. The worker goes first, so that its last commit is reported.
func (n *Node) runRoles() error {
	var group errgroup.Group
	coordinating := n.running
	if n.Worker != nil {
		var workerEnded context.CancelFunc
		coordinating, workerEnded = context.WithCancel(context.Background())
		group.Go(func() error {
			defer workerEnded()
			defer n.stop()
			return n.Worker.Run(n.running)
		})
	}
	if n.Coordinator != nil {
		group.Go(func() error {
			defer n.stop()
			return n.Coordinator.Run(coordinating)
		})
	}
	return group.Wait()
}

func (n *Node) serve(config Config, ports *ports) {
	defer close(n.stopped)
	rpc := n.guard.NewServer(containPanics(config.Logger), grpc.Creds(config.serverCredentials(ports.inner)), grpc.MaxRecvMsgSize(limits.MessageBytes),
		grpc.StaticStreamWindowSize(limits.StreamWindowBytes), grpc.StaticConnWindowSize(limits.ConnectionWindowBytes))
	reflection.Register(rpc)
	if n.Coordinator != nil {
		n.Coordinator.Register(rpc)
	}
	if n.Worker != nil {
		n.Worker.Register(rpc)
	}
	web := newHTTPServer(http.HandlerFunc(n.authenticated), config, ports)
	serveWeb := web.Serve
	var forClients *tls.Config
	if config.TLS != nil {
		forClients = config.TLS.ForClients()
		web.TLSConfig = forClients.Clone()
		serveWeb = func(listener net.Listener) error { return web.ServeTLS(listener, "", "") }
	}
	servePostgres := func(listener net.Listener) error {
		return postgres.New(ports.self, forClients, config.Logger).Serve(n.running, listener)
	}

	var servers errgroup.Group
	for listener, serve := range map[net.Listener]func(net.Listener) error{ports.grpc: rpc.Serve, ports.inner: rpc.Serve, ports.http: serveWeb, ports.postgres: servePostgres} {
		if listener != nil {
			servers.Go(func() error {
				defer n.stop()
				if err := serve(listener); n.running.Err() == nil {
					return err
				}
				return nil
			})
		}
	}
	err := n.runRoles()
	force := time.AfterFunc(stopGrace, rpc.Stop)
	defer force.Stop()
	rpc.GracefulStop()
	n.err = errors.Join(err, web.Close(), ports.self.Close(), ports.sdk.Close(), servers.Wait())
}

// Ready says why the node cannot do its work yet, or returns nil.
func (n *Node) Ready(ctx context.Context) error {
	if n.running.Err() != nil {
		return errors.New("the node is stopping")
	}
	if n.Coordinator != nil {
		if err := n.Coordinator.Ready(ctx); err != nil {
			return err
		}
		select {
		case <-n.Coordinator.ScriptDone():
		default:
			return errors.New("the queries file has not been applied yet")
		}
	}
	if n.Worker != nil {
		select {
		case <-n.Worker.Attached():
		default:
			return errors.New("the worker has not reached a coordinator")
		}
	}
	return nil
}

// Done is closed once the node has stopped: by Stop, by a drain of its worker, or by a failure.
func (n *Node) Done() <-chan struct{} { return n.stopped }

// Stop ends the node after a last commit, and returns the failure that had stopped it, if any.
func (n *Node) Stop() error {
	n.stop()
	<-n.stopped
	return n.err
}
