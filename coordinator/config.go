package coordinator

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/coordinator/connect"
	"github.com/sluice-sql/sluice/coordinator/headless"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
)

// NoStandbys is the value of Config.Standbys that keeps none.
const NoStandbys = -1

// Config is a coordinator's settings. ServiceID, Address and Kafka are required.
type Config struct {
	// ServiceID names the cluster. Clusters with different ids share a Kafka and nothing else.
	ServiceID string
	// Address is where other nodes reach the gRPC server that is given to Register.
	Address string
	// DataDir holds the metastore. Empty: it is kept in memory and lost at the end.
	DataDir string
	// Peers are the addresses of all the coordinators that found a cluster together, this one
	// included. Join instead has the addresses of a running cluster's. With neither, the
	// coordinator founds a cluster of one. Peers only matters at the first start.
	Peers, Join []string

	Kafka kafka.Settings
	// Registry is nil if there is no schema registry.
	Registry registry.Client
	// RegistryURL is shown to clients and to workers that join, so it must hold no password.
	RegistryURL string
	// Connect is nil if there is no Kafka Connect.
	Connect *connect.Client
	// InternalReplicas is the replication factor of changelogs and shuffles.
	// Zero: 3, or the number of brokers if that is less.
	InternalReplicas int32

	// Script makes the coordinator headless: it applies this, and refuses statements that change a definition.
	Script *headless.File

	// Standbys is how many other workers keep a copy of each stateful task's state. Zero: one.
	Standbys int
	// WorkerTimeout is how long a worker may be silent before it loses its tasks. One whose
	// connection closes gets a fifth of that. Zero: 5 s.
	WorkerTimeout time.Duration
	// ElectionTimeout is how long coordinators do without a leader before they elect one. Zero: 500 ms.
	ElectionTimeout time.Duration
	// PartitionCheck is how often topics are checked for added partitions. Zero: 10 s.
	PartitionCheck time.Duration
	// LoadCheck is how often tasks may be moved for their load. Zero: 30 s.
	LoadCheck time.Duration

	// DialOptions apply to every connection to another node. Without credentials among them, it is in clear text.
	DialOptions []grpc.DialOption
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// complete checks the settings and fills in the defaults.
func (c *Config) complete() error {
	switch {
	case c.Address == "":
		return errors.New("a coordinator needs an address")
	case len(c.Peers) > 0 && len(c.Join) > 0:
		return errors.New("a coordinator either founds a cluster with its peers or joins one, not both")
	case c.WorkerTimeout != 0 && c.WorkerTimeout < 100*time.Millisecond:
		return errors.New("the worker timeout must be 100 ms or more")
	case len(c.Peers) == 0 && len(c.Join) == 0:
		c.Peers = []string{c.Address}
	}
	c.Standbys = max(0, cmp.Or(c.Standbys, 1))
	c.WorkerTimeout = cmp.Or(c.WorkerTimeout, 5*time.Second)
	c.PartitionCheck = cmp.Or(c.PartitionCheck, 10*time.Second)
	c.LoadCheck = cmp.Or(c.LoadCheck, 30*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return kafka.CheckServiceID(c.ServiceID)
}

func (c *Config) names() kafka.Names { return kafka.Names{ServiceID: c.ServiceID} }
