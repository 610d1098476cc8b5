package testbed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Broker is an Apache Kafka of scripts/kafka. Sluice reaches it through a proxy, which it advertises.
type Broker struct {
	// Direct has no faults, and is for the load and the checker.
	Direct, proxied string
	environment     []string
	links           sync.Map // by node
}

// StartBroker keeps its data in dir. Stop it with Do("kill").
func StartBroker(ctx context.Context, dir string) (b *Broker, err error) {
	port := FreePorts(3)
	b = &Broker{Direct: Loopback(port)}
	b.proxied, err = proxy(ctx, Loopback(port+2), func(client, server net.Conn) { serveKafka(b.link, client, server) })
	if err != nil {
		return nil, err
	}
	return b, b.start(dir, port, "KAFKA_PROXY="+b.proxied)
}

// StartBrokerPair starts two. Direct is broker 1, which is also the controller. Sluice's seed is
// broker 2, which reaches the controller over the link that is returned. The nodes' Kafka links do nothing.
func StartBrokerPair(ctx context.Context, dir string) (*Broker, *Link, error) {
	port, link := FreePorts(6), newLink()
	controller, err := proxy(ctx, Loopback(port+1), link.serveBytes)
	if err != nil {
		return nil, nil, err
	}
	b := &Broker{Direct: Loopback(port), proxied: Loopback(port + 5)}
	return b, link, b.start(dir, port, "KAFKA_BROKERS=2", "KAFKA_CONTROLLER_PROXY="+controller, "KAFKA_SECURED=")
}

func (b *Broker) start(dir string, port int, settings ...string) error {
	b.environment = append(os.Environ(), fmt.Sprint("KAFKA_PORT=", port), "KAFKA_DIR="+filepath.Join(dir, "kafka"),
		// The optimising compiler would take more of the machine after each restart than it gives back.
		"JDK_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	b.environment = append(b.environment, settings...)
	return b.Do("start")
}

// StartEmbeddedBroker runs the sandbox's broker until ctx ends. It has no proxy, and takes no commands.
func StartEmbeddedBroker(ctx context.Context) (*Broker, error) {
	embedded, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, embedded.Close)
	address := embedded.ListenAddrs()[0]
	return &Broker{Direct: address, proxied: address}, nil
}

func (b *Broker) link(node string) *Link {
	l, _ := b.links.LoadOrStore(node, newLink())
	return l.(*Link)
}

// Do runs a command of scripts/kafka.
func (b *Broker) Do(command string) error {
	cmd := exec.Command("scripts/kafka", command)
	cmd.Env = b.environment
	return run(cmd)
}

func Loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// portsGiven keeps the port of a node that is down from going to another.
var portsGiven sync.Map

// FreePorts returns the first of n in a row. They are below those that the system hands
// out, so that no connection takes one while its process restarts.
func FreePorts(n int) int {
search:
	for {
		first := 10_000 + rand.IntN(7_000)
		for port := first; port < first+n; port++ {
			if _, given := portsGiven.LoadOrStore(port, true); given {
				continue search
			}
			listener, err := net.Listen("tcp", Loopback(port))
			if err != nil {
				continue search
			}
			listener.Close()
		}
		return first
	}
}
