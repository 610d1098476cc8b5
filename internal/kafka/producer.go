package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/limits"
)

const (
	connectTimeout     = 10 * time.Second
	commitTimeout      = 45 * time.Second
	transactionTimeout = time.Minute
	// askTimeout bounds the questions that a commit can do without.
	askTimeout = 3 * time.Second
	// MaxOpen is longer than Kafka leaves any transaction of a Producer open.
	MaxOpen = 3 * transactionTimeout

	// The client holds this much at a time: enough for large batches in several partitions,
	// and little enough that its request buffers stay small and in the CPU's cache.
	windowRecords = 16 << 10
	windowBytes   = 2 << 20
	// Kafka's default max.message.bytes, and what Sluice's own topics allow at least.
	sinkBatchBytes     = 1<<20 + 12
	internalBatchBytes = limits.StateValueBytes + 32<<10
	// The client takes no lower limit.
	minBatchBytes = 512
)

// Producer commits outboxes in transactions, one at a time. After an error it can only be closed.
type Producer struct {
	client      *kgo.Client
	id, address string
	names       Names
	window      []kgo.Record
	closing     sync.Once

	// mu guards the fields below, and the results that promises leave in the outboxes.
	mu sync.Mutex
	// topicLimits has the largest batch of each topic that has been asked about. It is nil unless limits are heeded.
	topicLimits map[string]int32
	// stalled says that the records which are still unanswered have held the commit up.
	stalled bool
}

// NewProducer returns once Kafka has given the transactional id a new epoch, which ends
// the transaction of any earlier producer with that id and shuts that producer out.
func NewProducer(ctx context.Context, settings Settings, names Names, transactionalID string) (*Producer, error) {
	p := &Producer{id: transactionalID, address: settings.Address(), names: names}
	client, err := settings.NewClient(
		kgo.TransactionalID(transactionalID),
		kgo.TransactionTimeout(transactionTimeout),
		kgo.ConcurrentTransactionsBackoff(5*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(2*windowRecords),
		kgo.MetadataMinAge(retryPause),
		kgo.ConsiderMissingTopicDeletedAfter(2*time.Second),
		kgo.ProducerBatchMaxBytesFn(p.batchBytes),
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("starting a transactional producer on Kafka at %s: %w", settings.Address(), err)
	}
	p.client = client
	return p, nil
}

// HeedTopicLimits has the producer ask for each topic's max.message.bytes and keep its batches
// within that. Otherwise a topic with a low limit may refuse a batch whose records would each fit.
// Call it before the first commit.
func (p *Producer) HeedTopicLimits() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.topicLimits = map[string]int32{}
}

func (p *Producer) batchBytes(topic string) int32 {
	if strings.HasPrefix(topic, p.names.Prefix()) {
		return internalBatchBytes
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.topicLimits[topic], sinkBatchBytes)
}

// learnLimits assumes Kafka's default for a topic whose settings it may not read.
func (p *Producer) learnLimits(ctx context.Context, outboxes []*Outbox) {
	if p.topicLimits == nil {
		return
	}
	learnt := map[string]int32{}
	for _, o := range outboxes {
		for _, topic := range o.topics {
			if p.topicLimits[topic] == 0 {
				learnt[topic] = sinkBatchBytes
			}
		}
	}
	if len(learnt) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	topics, _ := kadm.NewClient(p.client).DescribeTopicConfigs(ctx, slices.Collect(maps.Keys(learnt))...)
	for _, topic := range topics {
		for _, config := range topic.Configs {
			if limit, err := strconv.Atoi(config.MaybeValue()); config.Key == "max.message.bytes" && err == nil {
				learnt[topic.Name] = int32(min(max(limit, minBatchBytes), sinkBatchBytes))
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.topicLimits, learnt)
}

// Close drops the connections. An open transaction stays open until the id is next used or fenced.
func (p *Producer) Close() { p.closing.Do(p.client.Close) }

// Commit writes the outboxes in one transaction and empties them. After an error,
// only Kafka knows whether the transaction was committed.
func (p *Producer) Commit(ctx context.Context, outboxes []*Outbox) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	p.learnLimits(ctx, outboxes)
	err := p.client.BeginTransaction()
	if err == nil {
		err = p.produce(ctx, outboxes)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		p.traceStall()
	}
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return fmt.Errorf("committing to Kafka at %s: %w", p.address, err)
	}
	for _, o := range outboxes {
		o.recycle()
	}
	return nil
}

var errStalled = errors.New("the broker has not taken the records in time: the partition may lack a leader or in-sync replicas")

// traceStall fails the outboxes whose records the client is still retrying, as it would for
// ever. If even the transaction's coordinator does not answer, the fault is none of theirs.
func (p *Producer) traceStall() {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	transactions, err := kadm.NewClient(p.client).DescribeTransactions(ctx, p.id)
	if err != nil || transactions[p.id].Err != nil {
		return
	}
	p.mu.Lock()
	p.stalled = true
	p.mu.Unlock()
	// Closing fails those records, and Flush waits for their promises.
	p.Close()
	_ = p.client.Flush(ctx)
}

func (p *Producer) produce(ctx context.Context, outboxes []*Outbox) error {
	now, used, size := time.Now(), 0, 0
	for _, o := range outboxes {
		promise, lastPromise := p.promises(o)
		for i, chunk := range o.chunks {
			for len(chunk) > 0 {
				if used == windowRecords || size >= windowBytes {
					if err := p.flush(ctx, outboxes, used); err != nil {
						return err
					}
					used, size = 0, 0
				}
				if used == len(p.window) {
					// The client keeps its pointers into the smaller window.
					p.window = make([]kgo.Record, min(max(4*used, 64), windowRecords))
				}
				r := &p.window[used]
				used++
				if chunk = o.read(chunk, r, now); len(chunk) == 0 && i == len(o.chunks)-1 {
					promise = lastPromise
				}
				size += len(r.Key) + len(r.Value)
				p.client.Produce(context.Background(), r, promise)
			}
		}
	}
	return p.flush(ctx, outboxes, used)
}

func (p *Producer) promises(o *Outbox) (each, last func(*kgo.Record, error)) {
	each = func(r *kgo.Record, err error) {
		if err == nil {
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.stalled {
			err = errStalled
		}
		if o.err == nil {
			o.err = fmt.Errorf("writing to %s partition %d: %w", r.Topic, r.Partition, err)
		}
	}
	return each, func(r *kgo.Record, err error) {
		each(r, err)
		p.mu.Lock()
		defer p.mu.Unlock()
		o.lastOffset = r.Offset
	}
}

// flush waits for the records in the window. The client's Flush says nothing of records that failed.
func (p *Producer) flush(ctx context.Context, outboxes []*Outbox, used int) error {
	err := p.client.Flush(ctx)
	if err == nil {
		// The client answers records that it refuses outright apart from those that Flush waits
		// for, but in order: this one is refused too, so its answer comes after theirs.
		refused := make(chan struct{})
		p.client.Produce(ctx, &kgo.Record{}, func(*kgo.Record, error) { close(refused) })
		<-refused
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range outboxes {
		if o.err != nil && (err == nil || ownFault(o.err)) {
			err = o.err
		}
	}
	if err == nil {
		for i := range used {
			p.window[i].Key, p.window[i].Value = nil, nil
		}
	}
	return err
}

// Fault returns the error of an outbox whose own records or topics made a commit fail, or nil.
func (p *Producer) Fault(o *Outbox) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ownFault(o.err) {
		return o.err
	}
	return nil
}

// sharedFaults are about the producer or its transaction, and befall any record.
var sharedFaults = []error{
	context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, kgo.ErrClientClosed, kgo.ErrAborting,
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
	kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.ConcurrentTransactions, kerr.OperationNotAttempted,
	kerr.OutOfOrderSequenceNumber, kerr.TransactionalIDAuthorizationFailed,
}

func ownFault(err error) bool {
	var network net.Error
	return err != nil && !errors.As(err, &network) &&
		!slices.ContainsFunc(sharedFaults, func(shared error) bool { return errors.Is(err, shared) })
}
