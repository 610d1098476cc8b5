package kafka

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// TopicWriteTimeout is how long Kafka may take to acknowledge the records of a Send.
	TopicWriteTimeout = 15 * time.Second
	// LatestWritableTime is the last timestamp, in the year 2262, that a TopicWriter can give a record: franz-go counts nanoseconds.
	LatestWritableTime = math.MaxInt64 / int64(time.Millisecond)
	// topicWriterIdle is how long a topic's writer is kept after its last use.
	topicWriterIdle = 30 * time.Second
	// topicWriterBuffer bounds the bytes that wait for Kafka, for each topic.
	topicWriterBuffer = 64 << 20
)

// TopicWriters keeps one writer for each topic that is in use, and is safe to share. A client
// remembers a topic's id and partitions, so a topic that is recreated or grows gets a new one.
type TopicWriters struct {
	Settings Settings

	mu      sync.Mutex
	byTopic map[string]*TopicWriter
}

// TopicWriter writes records to one topic, outside any transaction. It is safe to share.
type TopicWriter struct {
	pool   *TopicWriters
	client *kgo.Client
	topic  *Topic
	// users and idle are guarded by pool.mu.
	users int
	idle  *time.Timer
}

// Acquire returns the topic's writer. The caller must call Release.
func (pool *TopicWriters) Acquire(topic *Topic) (*TopicWriter, error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	w := pool.byTopic[topic.Name]
	if w == nil || !bytes.Equal(w.topic.ID, topic.ID) || w.topic.Partitions() != topic.Partitions() {
		settings := pool.Settings
		if len(topic.brokers) > 0 {
			// franz-go tries its seeds one at a time, and would wait for one that hangs.
			settings.Brokers = topic.brokers
		}
		client, err := settings.NewClient(
			kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
			kgo.ProducerBatchMaxBytes(1<<20), kgo.MaxBufferedRecords(1<<17), kgo.MaxBufferedBytes(topicWriterBuffer), kgo.MetadataMinAge(100*time.Millisecond))
		if err != nil {
			return nil, err
		}
		w = &TopicWriter{pool: pool, client: client, topic: topic}
		w.idle = time.AfterFunc(topicWriterIdle, func() { pool.closeIfIdle(w) })
		if pool.byTopic == nil {
			pool.byTopic = map[string]*TopicWriter{}
		}
		pool.byTopic[topic.Name] = w
	}
	w.users++
	return w, nil
}

// Release ends one use of the writer. Records that have been sent are still written.
func (w *TopicWriter) Release() {
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	w.users--
	w.idle.Reset(topicWriterIdle)
}

func (pool *TopicWriters) closeIfIdle(w *TopicWriter) {
	pool.mu.Lock()
	idle := w.users == 0
	if idle && pool.byTopic[w.topic.Name] == w {
		delete(pool.byTopic, w.topic.Name)
	}
	pool.mu.Unlock()
	if idle {
		w.client.Close()
	}
}

// Close closes every writer.
func (pool *TopicWriters) Close() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, w := range pool.byTopic {
		w.client.Close()
	}
	pool.byTopic = nil
}

// Send starts to write records, each to the partition that it names, and takes ownership of them.
// The end of ctx cancels those that have not been sent yet.
func (w *TopicWriter) Send(ctx context.Context, records []TopicRecord) *PendingWrite {
	pending := &PendingWrite{records: len(records), done: make(chan struct{}), writer: w}
	pending.remaining.Store(int64(len(records)))
	if len(records) == 0 {
		close(pending.done)
	}
	acknowledge := pending.acknowledge
	for i := range records {
		w.client.Produce(ctx, &records[i], acknowledge)
	}
	return pending
}

// PendingWrite is a batch on its way to Kafka.
type PendingWrite struct {
	writer    *TopicWriter
	records   int
	remaining atomic.Int64
	failure   atomic.Pointer[error]
	done      chan struct{}
}

func (p *PendingWrite) acknowledge(_ *kgo.Record, err error) {
	if err != nil {
		failure := err
		p.failure.CompareAndSwap(nil, &failure)
	}
	if p.remaining.Add(-1) == 0 {
		close(p.done)
	}
}

// Wait returns nil once Kafka has every record. After an error it may have some.
func (p *PendingWrite) Wait(ctx context.Context) error {
	topic := p.writer.topic.Name
	select {
	case <-p.done:
		if err := p.failure.Load(); err != nil {
			return fmt.Errorf("cannot write to topic %s: %w", topic, *err)
		}
		return nil
	case <-time.After(TopicWriteTimeout):
		return fmt.Errorf("%w at %s to write to topic %s", ErrUnreachable, p.writer.pool.Settings.Address(), topic)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Records is the number of records in the write.
func (p *PendingWrite) Records() int { return p.records }
