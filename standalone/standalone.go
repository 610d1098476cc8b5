// Package standalone runs a coordinator and a worker in one process, over the same gRPC
// protocol as a cluster. Without a Kafka of the user's it is a sandbox: the broker and the
// schema registry are embedded, and everything is kept in memory. A Server is safe to share.
package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/worker"
)

const (
	freePort = "127.0.0.1:0"
	// A coordinator that is alone has nobody to wait for before it elects itself.
	electionTimeout = 50 * time.Millisecond
)

// Config is a server's settings. The zero value is a sandbox on free loopback ports.
type Config struct {
	node.Config
	// KafkaListen is the address of the sandbox's broker.
	KafkaListen string
	// These hold the settings of each role that node.Config does not.
	Coordinator coordinator.Config
	Worker      worker.Config
}

// Sandbox reports whether the settings name no Kafka.
func (c Config) Sandbox() bool { return c.Kafka.Address() == "" }

// Server is a running standalone server.
type Server struct {
	*node.Node
	// Kafka lists the brokers that it uses.
	Kafka string

	broker *kfake.Cluster
}

// Start returns once the server can run queries. The context bounds only that.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	config.Listen, config.HTTPListen = cmp.Or(config.Listen, freePort), cmp.Or(config.HTTPListen, freePort)
	config.Coordinator.ElectionTimeout = cmp.Or(config.Coordinator.ElectionTimeout, electionTimeout)
	if host, _, _ := net.SplitHostPort(config.Listen); config.Advertise == "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		config.Advertise = "127.0.0.1"
	}
	s := &Server{}
	defer func() {
		if err != nil {
			err = cmp.Or(s.Stop(), err)
		}
	}()
	if config.Sandbox() {
		if s.broker, err = startBroker(config); err != nil {
			return nil, err
		}
		config.Kafka.Brokers, config.Kafka.Properties = s.broker.ListenAddrs(), nil
		config.EmbeddedRegistry = config.Registry == nil
	}
	s.Kafka = config.Kafka.Address()
	if s.Node, err = node.Start(config.Config, node.Roles{Coordinator: &config.Coordinator, Worker: &config.Worker}); err != nil {
		return nil, err
	}
	if err := s.awaitReady(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func startBroker(config Config) (*kfake.Cluster, error) {
	if config.DataDir != "" {
		return nil, errors.New("--data-dir needs --kafka: the sandbox's broker keeps nothing, so its queries could not resume")
	}
	broker, err := kfake.NewCluster(
		kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) {
			return node.Listen(cmp.Or(config.KafkaListen, freePort), config.Insecure)
		}))
	if err != nil {
		return nil, fmt.Errorf("the sandbox's broker (--kafka-listen): %w", err)
	}
	return broker, nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	if err := s.Coordinator.Ready(ctx); err != nil {
		return err
	}
	for _, step := range []<-chan struct{}{s.Worker.Attached(), s.Coordinator.ScriptDone()} {
		select {
		case <-step:
		case <-s.Done():
			return errors.New("the server stopped as it started")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Stop ends the server after a last commit, and returns the failure that had stopped it, if any.
func (s *Server) Stop() (err error) {
	if s.Node != nil {
		err = s.Node.Stop()
	}
	if s.broker != nil {
		s.broker.Close()
	}
	return err
}
