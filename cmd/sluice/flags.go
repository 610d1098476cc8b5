package main

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/coordinator/connect"
	"github.com/sluice-sql/sluice/coordinator/headless"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/internal/node/settings"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/worker"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

const (
	defaultAddress = "127.0.0.1:7400"
	// retryFor outlasts an election, and still tells of a wrong address soon.
	retryFor = 4 * time.Second
)

// clientFlags say how a command reaches a cluster.
type clientFlags struct {
	servers     []string
	credentials credentialFlags
}

func addClientFlags(flags *pflag.FlagSet) *clientFlags {
	f := &clientFlags{}
	flags.StringSliceVarP(&f.servers, "server", "s", []string{defaultAddress}, "the coordinators' gRPC `ADDRS`")
	f.credentials.add(flags)
	settings.Declare(flags)
	return f
}

// run makes a command's RunE from a function that needs a client.
func (f *clientFlags) run(with func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		options, err := f.credentials.options()
		if err != nil {
			return err
		}
		c, err := client.Connect(f.servers, append(options, client.WithRetryFor(retryFor))...)
		if err != nil {
			return err
		}
		defer c.Close()
		return with(cmd, c, args)
	}
}

// nodeFlags are those that every server has.
type nodeFlags struct {
	config                   node.Config
	kafkaConfig, registryURL string
	security                 securityFlags
	logFormat                string
	logLevel                 slog.Level
}

func addNodeFlags(flags *pflag.FlagSet, listen, httpListen string) *nodeFlags {
	f := &nodeFlags{}
	flags.StringVar(&f.config.Listen, "listen", listen, "the `ADDR` to serve gRPC on")
	flags.StringVar(&f.config.Advertise, "advertise", "", "the `HOST[:PORT]` at which other nodes reach this one (default: --listen)")
	flags.StringVar(&f.config.HTTPListen, "http-listen", httpListen, "the `ADDR` to serve HTTP on")
	flags.StringSliceVar(&f.config.HTTPHosts, "http-host", nil, "the only `NAMES`, beside localhost, that the HTTP port answers to (default: none on loopback, any elsewhere)")
	f.security.add(flags)
	flags.BoolVar(&f.config.Insecure, "insecure", false, "allow addresses other than loopback without TLS and users, open to anyone who reaches them")
	flags.BoolVar(&f.config.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on the HTTP port")
	flags.StringVar(&f.config.ServiceID, "service-id", node.DefaultServiceID, "the cluster's `NAME`; clusters with different ones can share a Kafka")
	flags.StringVar(&f.config.DataDir, "data-dir", "", "the `DIR` for the metastore and the cache of state")
	flags.StringSliceVar(&f.config.Kafka.Brokers, "kafka", nil, "the Kafka brokers' `ADDRS`")
	flags.StringVar(&f.kafkaConfig, "kafka-config", "", "a properties `FILE` as for Kafka's Java clients, for TLS and SASL")
	flags.StringVar(&f.registryURL, "schema-registry", "", "the schema registry's `URL`, with user:password@ if it needs them")
	flags.StringVar(&f.config.RegistryAuth.CAFile, "schema-registry-ca", "", "the PEM `FILE` of the CA to trust for the schema registry (default: the system's)")
	flags.StringVar(&f.config.RegistryAuth.CertFile, "schema-registry-cert", "", "the PEM `FILE` of a certificate to show the schema registry")
	flags.StringVar(&f.config.RegistryAuth.KeyFile, "schema-registry-key", "", "the PEM `FILE` of that certificate's key")
	flags.StringVar(&f.config.RegistryAuth.TokenFile, "schema-registry-token-file", "", "a `FILE` with a bearer token for the schema registry, read for each request")
	flags.StringVar(&f.logFormat, "log-format", "text", "the `FORMAT` of the log on standard error: text or json")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
	return f
}

// addPostgres is for the servers that have a coordinator.
func (f *nodeFlags) addPostgres(flags *pflag.FlagSet) {
	flags.StringVar(&f.config.PostgresListen, "postgres-listen", "", "the `ADDR` to serve PostgreSQL's protocol on, for psql, drivers and BI tools")
}

// load reads the files that the flags name.
func (f *nodeFlags) load() (node.Config, error) {
	config := f.config
	switch options := (&slog.HandlerOptions{Level: f.logLevel}); f.logFormat {
	case "text":
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, options))
	case "json":
		config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	default:
		return config, fmt.Errorf("--log-format is %q: expected text or json", f.logFormat)
	}
	err := f.security.load(&config)
	if err != nil {
		return config, err
	}
	if f.kafkaConfig != "" {
		if config.Kafka.Properties, err = settings.ReadProperties(f.kafkaConfig); err != nil {
			return config, fmt.Errorf("--kafka-config: %w", err)
		}
	}
	if f.registryURL != "" {
		err = config.ConnectRegistry(f.registryURL)
	}
	return config, err
}

func addCoordinatorFlags(flags *pflag.FlagSet, config *coordinator.Config) (load func() error) {
	connectURL := flags.String("connect", "", "Kafka Connect's `URL`, for the statements about connectors")
	queriesFile := flags.String("queries-file", "", "make the cluster match the definitions in `FILE`, and refuse statements that change them")
	prune := flags.Bool("queries-prune", false, "drop what the queries file does not define")
	flags.Int32Var(&config.InternalReplicas, "internal-replicas", 0, "the replication factor `N` of changelogs and shuffles (default: 3, or one for each broker)")
	return func() (err error) {
		if *connectURL != "" {
			if config.Connect, err = connect.New(*connectURL); err != nil {
				return fmt.Errorf("--connect: %w", err)
			}
		}
		if flags.Changed("queries-file") {
			text, err := textfile.Read(*queriesFile)
			if err != nil {
				return fmt.Errorf("--queries-file: %w", err)
			}
			config.Script, err = headless.Read(*queriesFile, text, *prune)
			return err
		}
		return nil
	}
}

func addWorkerFlags(flags *pflag.FlagSet, config *worker.Config) {
	config.MemoryBytes, config.ShuffleBacklog = worker.DefaultMemoryBytes, worker.DefaultShuffleBacklog
	config.OpenDisk = func(dir string, memoryBytes int64) (worker.Disk, error) { return rocks.Open(dir, memoryBytes) }
	flags.Var((*byteSize)(&config.MemoryBytes), "memory", "the budget for state and records, such as 512MiB or 8GB")
	flags.Var((*byteSize)(&config.ShuffleBacklog), "shuffle-backlog", "how much a task may have unread in its shuffles before it waits for their readers")
	flags.IntVar(&config.Executors, "executors", 0, "run tasks on `N` threads (default: one for each core, up to 16)")
	flags.DurationVar(&config.CommitInterval, "commit-interval", worker.DefaultCommitInterval, "how often tasks that have caught up commit")
}

// variables is the value of --define.
type variables map[string]string

func addDefineFlag(flags *pflag.FlagSet) variables {
	v := variables{}
	flags.VarP(v, "define", "d", "give ${name} a value, which holds against DEFINE; may be repeated")
	return v
}

var variableName = regexp.MustCompile(`^[\w@]+$`)

func (v variables) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || !variableName.MatchString(name) {
		return errors.New("expected name=value, with a name of letters, digits and underscores")
	}
	maps.DeleteFunc(v, func(other, _ string) bool { return strings.EqualFold(other, name) })
	v[name] = value
	return nil
}

func (variables) String() string { return "" }

func (variables) Type() string { return "name=value" }

// byteSize is a flag's value such as 512MiB.
type byteSize int64

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return fmt.Errorf("expected a size such as %s", b)
	}
	*b = byteSize(size)
	return nil
}

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }

func (*byteSize) Type() string { return "SIZE" }
