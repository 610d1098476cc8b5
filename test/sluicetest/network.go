package sluicetest

import (
	"context"
	"net"
	"sync"
	"testing"
)

// network is a set of loopback relays that fail together.
type network struct {
	t  testing.TB
	up context.Context
	// cut closes every relay and connection, for good.
	cut context.CancelFunc
	// gate is locked while bytes are held up.
	gate sync.RWMutex
}

func newNetwork(t testing.TB) *network {
	n := &network{t: t}
	n.up, n.cut = context.WithCancel(context.Background())
	t.Cleanup(n.cut)
	return n
}

func (n *network) hold() (release func()) {
	n.gate.Lock()
	release = sync.OnceFunc(n.gate.Unlock)
	n.t.Cleanup(release)
	return release
}

// relay returns an address that leads to target's.
func (n *network) relay(target func() string) string {
	n.t.Helper()
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		n.t.Fatal(err)
	}
	context.AfterFunc(n.up, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target())
			if err != nil {
				_ = near.Close()
				continue
			}
			go n.copy(near, far)
			go n.copy(far, near)
		}
	}()
	return listener.Addr().String()
}

func (n *network) copy(to, from net.Conn) {
	defer to.Close()
	defer context.AfterFunc(n.up, func() { _ = from.Close() })()
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		n.pass()
		if err != nil || n.up.Err() != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

// pass waits while bytes are held up.
func (n *network) pass() {
	n.gate.RLock()
	defer n.gate.RUnlock()
}
