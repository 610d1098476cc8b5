package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

const (
	connectTimeout = 10 * time.Second
	// stuckAfter is far longer than Kafka takes to end a transaction whose partitions are healthy.
	stuckAfter         = 3 * time.Second
	commitTimeout      = 45 * time.Second
	transactionTimeout = time.Minute
	// MaxOpen is longer than Kafka leaves any transaction of a Producer open.
	MaxOpen = 3 * transactionTimeout
	// ProgressRepeat is how often a task without news repeats its last entry in a progress topic.
	// So a new reader need not look far back for it, and it does not expire.
	ProgressRepeat = time.Minute
)

// Producer commits outboxes in transactions, one at a time. After an error it can only be closed.
//
// It sends Kafka's requests through franz-go itself, because franz-go's producer takes records one
// by one, at a fifth of a simple query's CPU time. It has none of a general client's recovery: it
// repeats a request unchanged while Kafka's answer allows that, and never aborts or renews its epoch.
type Producer struct {
	// Quota may be replaced, before the first commit, with that of an earlier producer.
	Quota *Quota
	// throttled is how long the open transaction has waited for the quota.
	throttled time.Duration

	router                   *router
	coordinator              *coordinator
	transactionalID, address string
	closing                  sync.Once
	// answering is held while a leader's answer is noted. One outbox may have records at several.
	answering sync.Mutex
	producerID
	// explicit says that the brokers lack version 2 of transactions (KIP-890), in which a
	// partition joins a transaction by being written to, and each transaction has its own epoch.
	explicit bool
	routes   map[record.Partition]*route
	// lastWritten has the partitions of the transaction before.
	lastWritten []record.Partition
	// limits has the batch size of each topic that has refused a larger one.
	limits map[string]int
}

type producerID struct {
	id    int64
	epoch int16
}

// NewProducer returns once Kafka has given the transactional id a new epoch, which ends
// the transaction of any earlier producer with that id and shuts that producer out.
func NewProducer(ctx context.Context, settings Settings, transactionalID string) (*Producer, error) {
	return newProducer(ctx, settings, transactionalID, false)
}

func newProducer(ctx context.Context, settings Settings, transactionalID string, explicit bool) (*Producer, error) {
	versions := kversion.Stable()
	// Later versions are for brokers alone.
	versions.SetMaxKeyVersion(kmsg.AddPartitionsToTxn.Int16(), 3)
	if explicit {
		// A broker tells the two protocols apart by the versions of these requests.
		versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	}
	router, err := newRouter(settings, kgo.MaxVersions(versions))
	if err != nil {
		return nil, err
	}
	p := &Producer{
		Quota: new(Quota), router: router, coordinator: router.coordinator(transactionalID), transactionalID: transactionalID, address: settings.Address(), explicit: explicit,
		routes: map[record.Partition]*route{}, limits: map[string]int{},
	}
	if err = p.start(ctx); err == nil {
		return p, nil
	}
	if router.close(); errors.Is(err, errExplicitOnly) {
		return newProducer(ctx, settings, transactionalID, true)
	}
	return nil, fmt.Errorf("starting a transactional producer on Kafka at %s: %w", p.address, err)
}

// ErrStuck says that a transactional id cannot be used until Kafka has ended its last transaction.
var ErrStuck = errors.New("the last transaction does not end, as one of its partitions may lack a leader or in-sync replicas")

var errExplicitOnly = errors.New("the brokers lack version 2 of transactions")

func (p *Producer) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	began := time.Now()
	return retryTransactional(ctx, func() (err error) {
		if !p.explicit {
			err = p.checkProtocol(ctx)
		}
		if err == nil {
			p.producerID, err = p.coordinator.takeID(ctx, transactionTimeout)
		}
		if errors.Is(err, kerr.ConcurrentTransactions) && time.Since(began) > stuckAfter {
			return ErrStuck
		}
		return err
	})
}

// checkProtocol returns errExplicitOnly unless the brokers have version 2 of transactions.
func (p *Producer) checkProtocol(ctx context.Context) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "sluice", "unknown"
	response, err := request.RequestWith(ctx, p.coordinator)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(response.FinalizedFeatures, func(feature kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return feature.Name == "transaction.version" && feature.MaxVersionLevel >= 2
	}) {
		return errExplicitOnly
	}
	return nil
}

// Close drops the connections. An open transaction stays open until the id is next used or fenced.
func (p *Producer) Close() { p.closing.Do(p.router.close) }

// Commit writes the outboxes in one transaction and empties them. After an error,
// only Kafka knows whether the transaction was committed.
func (p *Producer) Commit(ctx context.Context, outboxes []*Outbox) error {
	// The wait that the transaction before has earned is none of this one's time.
	if _, err := p.Quota.wait(ctx); err != nil {
		return err
	}
	p.throttled = 0
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	writes, err := p.write(ctx, outboxes)
	if err == nil {
		var receipts []*partitionWrite
		if outboxes, err = writeReceipts(outboxes); err == nil {
			receipts, err = p.write(ctx, outboxes)
		}
		writes = append(writes, receipts...)
	}
	var written int64
	for _, w := range writes {
		written += w.writtenBytes
	}
	p.Quota.adapt(written, p.throttled+max(p.Quota.left(), 0))
	if err == nil && len(writes) > 0 {
		err = retryTransactional(ctx, func() error { return p.end(ctx, writes) })
		p.lastWritten = p.lastWritten[:0]
		for _, w := range writes {
			p.lastWritten = append(p.lastWritten, w.to)
		}
	}
	if err != nil {
		return fmt.Errorf("committing to Kafka at %s: %w", p.address, err)
	}
	return nil
}

// write empties the outboxes into the open transaction.
func (p *Producer) write(ctx context.Context, outboxes []*Outbox) ([]*partitionWrite, error) {
	writes, err := p.gather(outboxes)
	if err != nil {
		return nil, err
	}
	return writes, p.deliver(ctx, writes)
}

// addToTransaction adds partitions to the transaction, which older brokers need before they take records for it.
func (p *Producer) addToTransaction(ctx context.Context, writes []*partitionWrite) {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = p.transactionalID, p.id, p.epoch
	var partitions []record.Partition
	for _, w := range writes {
		partitions = append(partitions, w.to)
	}
	for topic, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: indexes})
	}
	response, err := request.RequestWith(ctx, p.coordinator)
	asked := expectAnswers(writes, err)
	if err != nil {
		return
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if w := asked[answerKey{name: topic.Topic, index: answer.Partition}]; w != nil {
				w.err = p.coordinator.errorFor(answer.ErrorCode)
				if w.inTransaction = w.err == nil; !w.inTransaction && !isAny(w.err, kerr.TopicAuthorizationFailed, kerr.UnknownTopicOrPartition) {
					// The coordinator gives its own errors as those of every partition.
					w.err = &requestError{w.err}
				}
			}
		}
	}
}

// end commits the transaction. Kafka gives the same answer if it is asked again.
func (p *Producer) end(ctx context.Context, writes []*partitionWrite) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = p.transactionalID, p.id, p.epoch, true
	response, err := request.RequestWith(ctx, p.coordinator)
	if err == nil {
		err = p.coordinator.errorFor(response.ErrorCode)
	}
	if err == nil && response.Version >= 5 && response.ProducerID >= 0 {
		p.producerID = producerID{response.ProducerID, response.ProducerEpoch}
		for _, w := range writes {
			w.route.sequence = 0
		}
	}
	return err
}
