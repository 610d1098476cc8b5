package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// broker is an Apache Kafka of scripts/kafka. Sluice reaches it through a proxy, which it advertises.
type broker struct {
	// direct has no faults, and is for the load and the checker.
	direct, proxied string
	environment     []string
	links           sync.Map // by node
}

func startBroker(ctx context.Context, dir string) (b *broker, err error) {
	port := freePorts(3)
	b = &broker{direct: loopback(port)}
	b.proxied, err = proxy(ctx, loopback(port+2), func(client, server net.Conn) { serveKafka(b.link, client, server) })
	if err != nil {
		return nil, err
	}
	b.environment = append(os.Environ(), fmt.Sprint("KAFKA_PORT=", port), "KAFKA_PROXY="+b.proxied, "KAFKA_DIR="+filepath.Join(dir, "kafka"),
		// The optimising compiler would take more of the machine after each restart than it gives back.
		"JDK_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	return b, b.do("start")
}

func (b *broker) link(node string) *link {
	l, _ := b.links.LoadOrStore(node, newLink())
	return l.(*link)
}

// do runs a command of scripts/kafka.
func (b *broker) do(command string) error {
	cmd := exec.Command("scripts/kafka", command)
	cmd.Env = b.environment
	return run(cmd)
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// portsGiven keeps the port of a node that is down from going to another.
var portsGiven = map[int]bool{}

// freePorts returns the first of n in a row. They are below those that the system hands
// out, so that no connection takes one while its process restarts.
func freePorts(n int) int {
search:
	for {
		first := 10_000 + rand.IntN(7_000)
		for port := first; port < first+n; port++ {
			if portsGiven[port] {
				continue search
			}
			portsGiven[port] = true
			listener, err := net.Listen("tcp", loopback(port))
			if err != nil {
				continue search
			}
			listener.Close()
		}
		return first
	}
}
