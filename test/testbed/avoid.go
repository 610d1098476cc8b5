package testbed

import (
	"context"
	"net"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

// avoided is a sick broker, which the test's own clients keep away from.
type avoided struct {
	mu      sync.Mutex
	address string
	conns   map[string][]net.Conn // by address
}

// Avoid closes the connections that clients with Dialer have to a broker, and refuses new ones until undo is called.
// So they get over its fault as soon as Kafka does, and not when their timeouts end.
func (b *Broker) Avoid(id int32) (undo func()) {
	a := &b.avoided
	a.mu.Lock()
	defer a.mu.Unlock()
	a.address = b.Addresses[id-1]
	for _, conn := range a.conns[a.address] {
		conn.Close()
	}
	delete(a.conns, a.address)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.address = ""
	}
}

// Dialer makes a client subject to Avoid.
func (b *Broker) Dialer() kgo.Opt {
	a := &b.avoided
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if address == a.address {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			if a.conns == nil {
				a.conns = map[string][]net.Conn{}
			}
			a.conns[address] = append(a.conns[address], conn)
		}
		return conn, err
	})
}
