package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/base/sleep"
)

// checkInterval is how often the cluster is asked whether a broker that Sluice waits for is still in it.
const checkInterval = time.Second

var errDropped = errors.New("no answer has come, and the cluster has dropped a broker")

// router sends each request to the broker that its caller names. It is safe to share.
//
// franz-go's own routing asks one broker at a time where things are, and believes it. But a hung
// broker never answers, and one that has lost the controller answers with what was true then.
// So a router has one franz-go client for each address, and asks several: see metadata.go.
type router struct {
	options []kgo.Opt
	dial    dialFunc
	seeds   []string
	ctx     context.Context
	cancel  context.CancelFunc

	mu      sync.Mutex
	clients map[connection]*kgo.Client
	// addresses has every broker that has been heard of, and live those that are in the cluster now.
	addresses map[int32]string
	live      []int32
}

type connection struct {
	address string
	use     use
}

// use keeps the requests that may wait on a client of their own, since a client sends to a broker in order.
type use int

const (
	forMost use = iota
	forProofs
	// The rest only fetch.
	forPolls
	forLongPolls
	forBursts
	forFollowers
)

func newRouter(settings Settings, more ...kgo.Opt) (*router, error) {
	options, err := settings.Options()
	if err != nil {
		return nil, err
	}
	r := &router{options: append(options, more...), seeds: settings.seeds(), clients: map[connection]*kgo.Client{}, addresses: map[int32]string{}}
	if err := kgo.ValidateOpts(r.options...); err != nil {
		return nil, err
	}
	if r.dial, err = settings.dialer(); err != nil {
		return nil, err
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

func (r *router) close() {
	r.cancel()
	r.mu.Lock()
	clients := r.clients
	r.clients = nil
	r.mu.Unlock()
	for _, client := range clients {
		client.Close()
	}
}

func (r *router) client(to connection) (client *kgo.Client, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients == nil {
		return nil, kgo.ErrClientClosed
	}
	if client = r.clients[to]; client == nil {
		options := append(slices.Clip(r.options), kgo.SeedBrokers(to.address))
		if to.use >= forPolls {
			options = append(options, fetchDialing(r.dial)...)
		}
		if client, err = kgo.NewClient(options...); err == nil {
			r.clients[to] = client
		}
	}
	return client, err
}

// send makes one attempt. Its error is a requestError.
func (r *router) send(ctx context.Context, to connection, request kmsg.Request) (kmsg.Response, error) {
	client, err := r.client(to)
	if err != nil {
		return nil, &requestError{err}
	}
	response, err := client.SeedBrokers()[0].Request(ctx, request)
	if err != nil {
		return nil, &requestError{err}
	}
	return response, nil
}

func (r *router) liveBrokers() []int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.live
}

func (r *router) knownAddresses() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.addresses))
}

func (r *router) liveAddresses() (addresses []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range r.live {
		addresses = append(addresses, r.addresses[id])
	}
	return addresses
}

// broker is a kmsg.Requestor for one broker.
type broker struct {
	router *router
	id     int32
	use    use
}

func (r *router) broker(id int32) broker { return broker{router: r, id: id} }

// Request gives up as soon as the cluster has dropped the broker, whose work others have by then taken over.
// It also does if another is dropped, since a write may wait for that one as the coordinator of its transaction.
func (b broker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	r := b.router
	r.mu.Lock()
	to, alone := connection{r.addresses[b.id], b.use}, len(r.addresses) == 1
	live := r.live
	r.mu.Unlock()
	// Callers remember leaders, and each would otherwise wait to find out again that this one is gone.
	if dropped := len(live) > 0 && !slices.Contains(live, b.id); dropped || to.address == "" {
		return nil, &requestError{fmt.Errorf("broker %d: %w", b.id, kerr.BrokerNotAvailable)}
	}
	if alone || b.use == forLongPolls {
		return r.send(ctx, to, request)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	check := time.AfterFunc(checkInterval, func() {
		if r.awaitDrop(ctx, append(slices.Clip(live), b.id)) {
			cancel(errDropped)
		}
	})
	defer check.Stop()
	response, err := r.send(ctx, to, request)
	if err != nil && errors.Is(context.Cause(ctx), errDropped) {
		err = &requestError{fmt.Errorf("%s: %w", to.address, errDropped)}
	}
	return response, err
}

// awaitDrop reports whether the cluster has dropped one of some brokers before ctx ended.
func (r *router) awaitDrop(ctx context.Context, ids []int32) bool {
	dropped := func(id int32) bool { return !slices.Contains(r.liveBrokers(), id) }
	for {
		if _, err := r.describe(ctx); err == nil && slices.ContainsFunc(ids, dropped) {
			return true
		}
		if sleep.For(ctx, checkInterval/2) != nil {
			return false
		}
	}
}
