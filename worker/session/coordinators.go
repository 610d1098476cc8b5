package session

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/sluice-sql/sluice/internal/node/keepalive"
)

// Coordinators holds a connection to each coordinator, and which one is in use. It is safe to share.
type Coordinators struct {
	given   []string
	options []grpc.DialOption

	mu sync.Mutex
	// links are tried in turn, and the first is in use.
	links []link
	// direct says that the worker reaches coordinators at the addresses that they advertise.
	direct bool
}

type link struct {
	address string
	conn    *grpc.ClientConn
}

// Dial connects on first use.
func Dial(addresses []string, options []grpc.DialOption) (*Coordinators, error) {
	c := &Coordinators{given: addresses, options: append([]grpc.DialOption{
		keepalive.Dial(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: reattachPause, Multiplier: 1.5, Jitter: 0.2, MaxDelay: reportInterval},
			MinConnectTimeout: helloTimeout,
		}),
		// An assignment holds the plans of all the worker's queries.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}, options...)}
	for _, address := range addresses {
		if err := c.add(address); err != nil {
			c.Close()
			return nil, fmt.Errorf("coordinator %s: %w", address, err)
		}
	}
	return c, nil
}

func (c *Coordinators) add(address string) error {
	if slices.ContainsFunc(c.links, func(l link) bool { return l.address == address }) {
		return nil
	}
	conn, err := grpc.NewClient(address, c.options...)
	if err == nil {
		c.links = append(c.links, link{address, conn})
	}
	return err
}

// learn follows the cluster's members. The given addresses always stay. If there is one for
// each member and none is a member's own, they are proxies, and are used alone.
func (c *Coordinators) learn(members []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.direct = c.direct || len(c.given) < len(members) ||
		slices.ContainsFunc(members, func(address string) bool { return slices.Contains(c.given, address) })
	if !c.direct {
		return
	}
	c.links = slices.DeleteFunc(c.links, func(l link) bool {
		gone := !slices.Contains(members, l.address) && !slices.Contains(c.given, l.address)
		if gone {
			_ = l.conn.Close()
		}
		return gone
	})
	for _, address := range members {
		// An address that cannot be dialled leaves the others.
		_ = c.add(address)
	}
}

func (c *Coordinators) conn() *grpc.ClientConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.links[0].conn
}

func (c *Coordinators) rotate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.links = append(c.links[1:], c.links[0])
}

func (c *Coordinators) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.links)
}

// Close drops the connections.
func (c *Coordinators) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		_ = l.conn.Close()
	}
}
