package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/node/settings"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/worker"
)

var errNoKafka = errors.New("--kafka is needed, or bootstrap.servers in --kafka-config")

func standaloneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "standalone",
		Short: "Run a coordinator and a worker in one process",
		Long: `Run a coordinator and a worker in one process.

With --kafka and --data-dir it is durable. Without --kafka it is a sandbox: the broker and
the schema registry are embedded, and everything is lost when it stops.`,
		Args: cobra.NoArgs,
	}
	var config standalone.Config
	flags := addNodeFlags(cmd.Flags(), defaultAddress, "127.0.0.1:8088")
	flags.addPostgres(cmd.Flags())
	loadCoordinator := addCoordinatorFlags(cmd.Flags(), &config.Coordinator)
	addWorkerFlags(cmd.Flags(), &config.Worker)
	cmd.Flags().StringVar(&config.KafkaListen, "kafka-listen", "127.0.0.1:9092", "the `ADDR` of the sandbox's broker")
	settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Config, err = flags.load(); err != nil {
			return err
		}
		if err := loadCoordinator(); err != nil {
			return err
		}
		switch {
		case config.Sandbox() && flags.kafkaConfig != "":
			return errNoKafka
		case !config.Sandbox() && config.DataDir == "":
			return errors.New("--kafka needs --data-dir, to keep the streams, tables and queries that you create")
		case !config.Sandbox(): // The sandbox's heap also holds its topics, which no budget covers.
			node.TuneGC(config.Worker.MemoryBytes)
		}
		ctx := untilSignal(cmd.Context())
		server, err := standalone.Start(ctx, config)
		if err != nil {
			return err
		}
		if config.Sandbox() {
			config.Logger.Warn("this is an in-memory sandbox, and everything is lost when it stops: pass --kafka and --data-dir to keep it", "schema_registry", server.RegistryURL)
		}
		config.Logger.Info("ready", "grpc", server.Address, "http", server.HTTPAddress, "kafka", server.Kafka, "console", server.ConsoleURL, "postgres", server.PostgresAddress)
		awaitEnd(ctx, server.Node)
		return server.Stop()
	}
	return cmd
}

func coordinatorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "coordinator --kafka ADDRS --data-dir DIR [--peers ADDRS | --join ADDRS]",
		Short: "Run one of a cluster's coordinators",
		Args:  cobra.NoArgs,
	}
	var role coordinator.Config
	flags := addNodeFlags(cmd.Flags(), defaultAddress, "")
	flags.addPostgres(cmd.Flags())
	loadCoordinator := addCoordinatorFlags(cmd.Flags(), &role)
	cmd.Flags().StringSliceVar(&role.Peers, "peers", nil, "found a cluster with the coordinators at these `ADDRS`, this one's included")
	cmd.Flags().StringSliceVar(&role.Join, "join", nil, "join the running cluster at these `ADDRS`")
	cmd.Flags().DurationVar(&role.WorkerTimeout, "worker-timeout", 5*time.Second, "how long a worker may be silent before its tasks move")
	standbys := cmd.Flags().Uint8("standbys", 1, "keep `N` warm copies of each task's state on other workers")
	cmd.MarkFlagsMutuallyExclusive("peers", "join")
	_ = cmd.MarkFlagRequired("data-dir")
	settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := flags.load()
		if err != nil {
			return err
		}
		if err := loadCoordinator(); err != nil {
			return err
		}
		role.Standbys = cmp.Or(int(*standbys), coordinator.NoStandbys)
		ctx := untilSignal(cmd.Context())
		n, err := startNode(config, node.Roles{Coordinator: &role})
		if err != nil {
			return err
		}
		if _, err := n.Coordinator.KafkaClusterID(ctx); err != nil && ctx.Err() == nil {
			config.Logger.Warn("statements will fail until Kafka answers", "error", err)
		}
		awaitEnd(ctx, n)
		return n.Stop()
	}
	return cmd
}

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker --join ADDRS",
		Short: "Run a worker, which takes its share of a cluster's tasks",
		Long: `Run a worker, which takes its share of a cluster's tasks.

At SIGTERM or SIGINT it hands its tasks to the other workers, and then exits.
Without --kafka it uses the coordinators' Kafka and schema registry.
Without --data-dir it keeps its cache of state in a temporary folder.`,
		Args: cobra.NoArgs,
	}
	var role worker.Config
	flags := addNodeFlags(cmd.Flags(), "127.0.0.1:0", "")
	addWorkerFlags(cmd.Flags(), &role)
	cmd.Flags().StringSliceVar(&role.Coordinators, "join", nil, "the coordinators' `ADDRS`")
	cmd.Flags().StringVar(&role.Zone, "zone", "", "the `NAME` of its zone; a task's standby goes to another")
	drainTimeout := cmd.Flags().Duration("drain-timeout", 5*time.Minute, "how long to wait for its tasks to move before it exits anyway")
	_ = cmd.MarkFlagRequired("join")
	settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := flags.load()
		if err != nil {
			return err
		}
		ctx := untilSignal(cmd.Context())
		if config.Kafka.Address() == "" {
			if err := config.Discover(ctx, role.Coordinators); err != nil {
				return err
			}
		}
		if config.DataDir == "" {
			if config.DataDir, err = os.MkdirTemp("", "sluice-worker-"); err != nil {
				return err
			}
			defer os.RemoveAll(config.DataDir)
		}
		node.TuneGC(role.MemoryBytes)
		n, err := startNode(config, node.Roles{Worker: &role})
		if err != nil {
			return err
		}
		if awaitEnd(ctx, n); ctx.Err() != nil {
			config.Logger.Info("handing the tasks over; signal again to exit at once")
			n.Worker.Drain()
			draining, cancel := context.WithTimeout(cmd.Context(), *drainTimeout)
			defer cancel()
			awaitEnd(draining, n)
		}
		return n.Stop()
	}
	return cmd
}

func startNode(config node.Config, roles node.Roles) (*node.Node, error) {
	if config.Kafka.Address() == "" {
		return nil, errNoKafka
	}
	n, err := node.Start(config, roles)
	if err == nil {
		config.Logger.Info("listening", "grpc", n.Address, "http", n.HTTPAddress, "kafka", config.Kafka.Address(), "postgres", n.PostgresAddress)
	}
	return n, err
}

// awaitEnd returns when ctx ends or the node stops by itself.
func awaitEnd(ctx context.Context, n *node.Node) {
	select {
	case <-ctx.Done():
	case <-n.Done():
	}
}
