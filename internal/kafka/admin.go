package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	confluent "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// adminTimeout bounds one administrative call, retries included.
	adminTimeout = 5 * time.Second
	// hungTimeout takes its place while one broker is silent and others answer. Kafka drops a broker after 9 s by default.
	hungTimeout     = 20 * time.Second
	adminRetryPause = 20 * time.Millisecond
)

// ErrUnreachable is wrapped by the error of a call that Kafka did not answer in time.
var ErrUnreachable = errors.New("cannot reach Kafka")

// Admin manages topics, groups and transactions. It is safe to share, and each call is
// safe to repeat and ends within seconds.
type Admin struct {
	settings Settings
	// producer only lends admin its connections. A bare admin client never drains its events.
	producer *confluent.Producer
	admin    *confluent.AdminClient
	// router sends the requests that librdkafka has no call for, and those that a sick broker must not hold up or answer alone.
	router *router
	// lastFault is the last thing that went wrong with a connection.
	lastFault atomic.Pointer[confluent.Error]
	// inUse keeps Close from freeing librdkafka's handle under a call.
	inUse sync.RWMutex
}

// NewAdmin does not wait for a connection.
func NewAdmin(settings Settings) (*Admin, error) {
	router, err := newRouter(settings)
	if err != nil {
		return nil, err
	}
	a := &Admin{settings: settings, router: router}
	if err := a.connect(); err != nil {
		router.close()
		return nil, err
	}
	return a, nil
}

func (a *Admin) connect() error {
	security, err := a.settings.security()
	if err != nil {
		return err
	}
	config := confluent.ConfigMap{
		"bootstrap.servers":        a.settings.Address(),
		"client.id":                a.settings.clientID() + "-admin",
		"allow.auto.create.topics": false,
		"enable.metrics.push":      false,
		"reconnect.backoff.max.ms": 1000,
		// A broker that is silent for this long is left for another.
		"socket.timeout.ms":                  2000,
		"socket.connection.setup.timeout.ms": 3000,
		"api.version.request.timeout.ms":     2000,
		"log_level":                          0,
		"go.events.channel.size":             16,
		"go.produce.channel.size":            1,
	}
	security.configure(config)
	if a.producer, err = confluent.NewProducer(&config); err != nil {
		return err
	}
	go func() {
		for event := range a.producer.Events() {
			if fault, ok := event.(confluent.Error); ok && fault.Code() != confluent.ErrAllBrokersDown {
				a.lastFault.Store(&fault)
			}
			if _, ok := event.(confluent.OAuthBearerTokenRefresh); ok {
				go a.renewToken(security.sasl)
			}
		}
	}()
	a.admin, err = confluent.NewAdminClientFromProducer(a.producer)
	return err
}

// Close waits for calls that are under way.
func (a *Admin) Close() {
	a.router.close()
	a.inUse.Lock()
	defer a.inUse.Unlock()
	a.admin.Close()
	a.producer.Close()
}

// errNotYet makes call try again.
var errNotYet = errors.New("the change has not reached every broker")

// call runs attempt, and retries it within adminTimeout.
func (a *Admin) call(ctx context.Context, doing string, attempt func(context.Context) error) error {
	a.inUse.RLock()
	defer a.inUse.RUnlock()
	bounded, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	try := func() error { return attempt(bounded) }
	err := retry(bounded, retriable, fixedBackoff(adminRetryPause), try)
	if errors.Is(err, context.DeadlineExceeded) && a.awaitsFailover(ctx) {
		bounded, cancel = context.WithTimeout(ctx, hungTimeout-adminTimeout)
		defer cancel()
		err = retry(bounded, retriable, fixedBackoff(adminRetryPause), try)
	}
	switch {
	case err == nil:
		a.lastFault.Store(nil)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil:
		if fault := a.lastFault.Load(); fault != nil {
			err = fault
		}
		return fmt.Errorf("%w at %s to %s: %s", ErrUnreachable, a.settings.Address(), doing, err.Error())
	default:
		return fmt.Errorf("cannot %s: %w", doing, err)
	}
}

// awaitsFailover reports whether some brokers answer and others do not.
func (a *Admin) awaitsFailover(ctx context.Context) bool {
	addresses := a.router.knownAddresses()
	if len(addresses) < 2 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	replies, err := askEach[*kmsg.MetadataResponse](ctx, a.router, addresses, func() kmsg.Request { return metadataRequest(nil) })
	return err == nil && len(replies) < len(addresses)
}

func retriable(err error) bool {
	return errors.Is(err, errNotYet) || temporary(err) || hasCode(err,
		confluent.ErrTransport, confluent.ErrTimedOut, confluent.ErrAllBrokersDown, confluent.ErrRequestTimedOut,
		confluent.ErrLeaderNotAvailable, confluent.ErrNotLeaderForPartition, confluent.ErrUnknownTopicOrPart,
		confluent.ErrNotCoordinator, confluent.ErrCoordinatorNotAvailable, confluent.ErrCoordinatorLoadInProgress,
		confluent.ErrUnstableOffsetCommit)
}

func hasCode(err error, codes ...confluent.ErrorCode) bool {
	var fault confluent.Error
	if !errors.As(err, &fault) {
		return false
	}
	for _, code := range codes {
		if fault.Code() == code {
			return true
		}
	}
	return false
}

// failure turns a result's status into an error, unless it is success or one of the harmless codes.
func failure(result confluent.Error, harmless ...confluent.ErrorCode) error {
	if result.Code() == confluent.ErrNoError || hasCode(result, harmless...) {
		return nil
	}
	return result
}

// Cluster describes a Kafka cluster.
type Cluster struct {
	ID      string
	Brokers int
}

// Cluster asks Kafka about itself.
func (a *Admin) Cluster(ctx context.Context) (cluster Cluster, err error) {
	err = a.call(ctx, "describe the cluster", func(ctx context.Context) error {
		result, err := a.admin.DescribeCluster(ctx)
		cluster.Brokers = len(result.Nodes)
		if result.ClusterID != nil {
			cluster.ID = *result.ClusterID
		}
		return err
	})
	return cluster, err
}

// Denied says whether Kafka's access rules caused an error.
func Denied(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed) ||
		hasCode(err, confluent.ErrTopicAuthorizationFailed, confluent.ErrGroupAuthorizationFailed, confluent.ErrClusterAuthorizationFailed)
}
