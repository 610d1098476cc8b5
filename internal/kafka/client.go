package kafka

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/base/sleep"
)

const dialTimeout = 10 * time.Second

// NewClient returns a franz-go client with these settings and any further options. It leaves a broker that
// the cluster has dropped. On its own, franz-go would wait for a hung one, and go on believing a deposed one.
func (s Settings) NewClient(more ...kgo.Opt) (*kgo.Client, error) {
	router, err := newRouter(s)
	if err != nil {
		return nil, err
	}
	d := &liveDialer{dial: router.dial, conns: map[*trackedConn]bool{}, dropped: map[string]bool{}}
	client, err := kgo.NewClient(slices.Concat(router.options, []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(d.dialLive)}, more)...)
	if err != nil {
		router.close()
		return nil, err
	}
	go d.followCluster(router, client)
	return client, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (s Settings) dialer() (dialFunc, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	security, err := s.security()
	if err != nil || security.tls == nil {
		return plain.DialContext, err
	}
	config, err := security.tls.config()
	return (&tls.Dialer{NetDialer: plain, Config: config}).DialContext, err
}

// liveDialer keeps a client's connections to the brokers that are in the cluster. It is safe to share.
type liveDialer struct {
	dial dialFunc

	mu    sync.Mutex
	conns map[*trackedConn]bool
	// dropped has the addresses that it has hung up on, until the cluster lists them again.
	dropped map[string]bool
}

type trackedConn struct {
	net.Conn
	address string
	dialer  *liveDialer
}

func (c *trackedConn) Close() error {
	c.dialer.mu.Lock()
	delete(c.dialer.conns, c)
	c.dialer.mu.Unlock()
	return c.Conn.Close()
}

func (d *liveDialer) dialLive(ctx context.Context, network, address string) (net.Conn, error) {
	d.mu.Lock()
	dropped := d.dropped[address]
	d.mu.Unlock()
	if dropped {
		// franz-go tries another broker after a closed connection.
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.ErrClosed}
	}
	conn, err := d.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	tracked := &trackedConn{conn, address, d}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conns[tracked] = true
	return tracked, nil
}

// followCluster runs until the client is closed.
func (d *liveDialer) followCluster(router *router, client *kgo.Client) {
	defer router.close()
	var before []string
	for pause := checkInterval; sleep.For(client.Context(), pause) == nil; {
		_, err := router.describe(client.Context())
		live := router.liveAddresses()
		if err != nil || len(live) == 0 {
			continue
		}
		if pause = checkInterval; len(router.knownAddresses()) == 1 {
			// A lone broker has no successor, unless the cluster grows.
			pause = epochInterval
		}
		changed := !slices.Equal(live, before)
		if before = live; changed {
			// A seed may be a dropped broker under another name.
			_ = client.UpdateSeedBrokers(live...) // Kafka has given these addresses.
		}
		if hungUp := d.keepOnly(live); hungUp || changed {
			client.ForceMetadataRefresh()
		}
	}
}

// keepOnly closes the connections to other addresses, and reports whether there were any.
func (d *liveDialer) keepOnly(live []string) (hungUp bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, address := range live {
		delete(d.dropped, address)
	}
	for conn := range d.conns {
		if !slices.Contains(live, conn.address) {
			d.dropped[conn.address], hungUp = true, true
			// A TLS connection may wait to say goodbye.
			go conn.Close()
		}
	}
	return hungUp
}
