package testbed

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
)

// The layout of scripts/kafka's ports.
const portsPerBroker, controllerPort, proxiedPort = 5, 1, 2

// Broker is an Apache Kafka of scripts/kafka, with one broker or several. Sluice reaches them through proxies, which they advertise.
type Broker struct {
	// Addresses pass no link, and are for the load and the checker. Direct is the first, that of broker 1, which is also the controller.
	Addresses       []string
	Direct, proxied string
	// Sent has the bytes that each has sent to Sluice.
	Sent        []atomic.Int64
	environment []string
	links       sync.Map // by client id
	avoided     avoided
}

// StartBroker keeps its data in dir. Stop it with Do("kill").
func StartBroker(ctx context.Context, dir string) (*Broker, error) { return StartBrokers(ctx, dir, 1) }

// StartBrokers is StartBroker for a cluster, whose ids count from 1. The properties are lines for each broker's settings.
func StartBrokers(ctx context.Context, dir string, n int, properties ...string) (*Broker, error) {
	b, port := &Broker{Sent: make([]atomic.Int64, n)}, FreePorts(n*portsPerBroker)
	serve := func(client, server net.Conn) { serveKafka(b.link, client, server) }
	var proxies []string
	for first := port; len(proxies) < n; first += portsPerBroker {
		sent := &b.Sent[len(proxies)]
		address, err := proxy(ctx, Loopback(first+proxiedPort), func(client, server net.Conn) { serve(countingConn{client, sent}, server) })
		if err != nil {
			return nil, err
		}
		b.Addresses, proxies = append(b.Addresses, Loopback(first)), append(proxies, address)
	}
	b.Direct, b.proxied = b.Addresses[0], strings.Join(proxies, ",")
	// The optimising compiler would take more of the machine after each restart than it gives back.
	java := "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:-UsePerfData"
	b.environment = append(os.Environ(), fmt.Sprint("KAFKA_PORT=", port), "KAFKA_DIR="+filepath.Join(dir, "kafka"),
		fmt.Sprint("KAFKA_BROKERS=", n), "KAFKA_PROXY="+b.proxied, "KAFKA_SECURED=", "JDK_JAVA_OPTIONS="+java)
	if n > 1 {
		controller, err := proxy(ctx, Loopback(port+controllerPort), serve)
		if err != nil {
			return nil, err
		}
		b.environment = append(b.environment, "KAFKA_CONTROLLER_PROXY="+controller)
		properties = append([]string{clusterProperties}, properties...)
	}
	b.environment = append(b.environment, "KAFKA_PROPERTIES="+strings.Join(properties, "\n"))
	return b, b.Do("start")
}

// countingConn counts the bytes that are written to it.
type countingConn struct {
	net.Conn
	written *atomic.Int64
}

func (c countingConn) Write(data []byte) (int, error) {
	c.written.Add(int64(len(data)))
	return c.Conn.Write(data)
}

// clusterProperties make a broker's faults take seconds and not tens of seconds, and leave elections to the test.
const clusterProperties = `
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
request.timeout.ms=3000
replica.fetch.backoff.ms=100
auto.leader.rebalance.enable=false
quota.window.num=2
num.network.threads=1
num.io.threads=2
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=3
log.index.size.max.bytes=262144`

// StartEmbeddedBroker runs the sandbox's broker until ctx ends. It has no proxy, and takes no commands.
func StartEmbeddedBroker(ctx context.Context) (*Broker, error) {
	embedded, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, embedded.Close)
	address := embedded.ListenAddrs()[0]
	return &Broker{Addresses: []string{address}, Direct: address, proxied: address}, nil
}

// SeedOnly has the nodes that are added from now on name just one broker.
func (b *Broker) SeedOnly(id int32) { b.proxied = strings.Split(b.proxied, ",")[id-1] }

// link takes a client id. A broker's is its number, or for the metadata log that with a prefix.
func (b *Broker) link(clientID string) *Link {
	l, _ := b.links.LoadOrStore(strings.TrimPrefix(clientID, "raft-client-"), newLink())
	return l.(*Link)
}

// ToController returns a broker's link to the controller. Broker 1 has none.
func (b *Broker) ToController(id int32) *Link { return b.link(fmt.Sprint(id)) }

// Do runs a command of scripts/kafka for all brokers.
func (b *Broker) Do(command string) error { return run(b.script(command)) }

// DoTo runs it for one.
func (b *Broker) DoTo(id int32, command string) error {
	return run(b.script(command, fmt.Sprint("KAFKA_NODE=", id)))
}

// Signal signals a broker's process.
func (b *Broker) Signal(id int32, signal syscall.Signal) error {
	output, err := b.script("pid", fmt.Sprint("KAFKA_NODE=", id)).Output()
	if err != nil {
		return fmt.Errorf("broker %d is not running: %w", id, err)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(output)))
	if err != nil {
		return err
	}
	return syscall.Kill(pid, signal)
}

func (b *Broker) script(command string, settings ...string) *exec.Cmd {
	cmd := exec.Command("scripts/kafka", command)
	cmd.Env = slices.Concat(b.environment, settings)
	return cmd
}
