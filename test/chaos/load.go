package main

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	partitions = 2
	// A tick writes to the tables and the payments and then to the orders, each at a record time of its own.
	tickInterval                   = 200 * time.Millisecond
	customers, accounts            = 24, 200
	customersPerTick               = 3
	ordersPerTick, accountsPerTick = 36, 18

	// Bulky accounts outgrow the workers' memory. Their customer never changes, so they are not joined again and again.
	bulkyAccounts, bulkyPerTick, bulkyBytes = 1024, 96, 32 << 10
	bulkyCustomer                           = 0
)

// kafkaAccess is how the test's own clients reach its topics.
type kafkaAccess struct {
	brokers []string
	prefix  string
	// dialer may be nil.
	dialer kgo.Opt
}

func (a kafkaAccess) options() []kgo.Opt {
	if a.dialer == nil {
		return nil
	}
	return []kgo.Opt{a.dialer}
}

// event is one input record. Its serial is its place in the load's history, from 1.
type event struct {
	topic   string
	key     int32
	time    int64
	deleted bool

	Serial   int64  `json:"serial"`
	Revision int64  `json:"revision,omitempty"`
	Customer int32  `json:"customer"`
	Amount   int64  `json:"amount"`
	Note     string `json:"note,omitempty"`
}

var bulkyNote = strings.Repeat("ballast ", bulkyBytes/8)

// load writes uniquely numbered records, and keeps them for the checker.
type load struct {
	prefix   string
	producer *kgo.Client
	random   *rand.Rand
	// history is for others to read once stop has returned.
	history history
	clock   *recordClock
	// partitions has the number that each input topic has, which may grow.
	partitions map[string]*atomic.Int32
	// unpaid has the keys of the orders that the next tick pays.
	unpaid []int32
	// bulky counts the bulky accounts that it has yet to write.
	bulky   atomic.Int32
	stopped atomic.Bool
	// done is closed when it has stopped, and err says why.
	done chan struct{}
	err  error
}

// startLoad creates the topics, and writes to them until stop is called.
func startLoad(ctx context.Context, to kafkaAccess, seed uint64) (*load, error) {
	producer, err := testbed.NewClient(to.brokers, append(to.options(), kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(toNamedPartition)))...)
	if err != nil {
		return nil, err
	}
	for _, topic := range slices.Concat(inputTopics, sinkTopics(), []string{plainSink}) {
		if err := testbed.CreateTopics(ctx, producer, partitionsOf(topic), to.prefix+topic); err != nil {
			producer.Close()
			return nil, err
		}
	}
	l := &load{
		prefix: to.prefix, producer: producer, random: rand.New(rand.NewPCG(seed, 1)),
		clock: newRecordClock(), partitions: map[string]*atomic.Int32{}, done: make(chan struct{}),
	}
	for _, topic := range inputTopics {
		l.partitions[topic] = new(atomic.Int32)
		l.partitions[topic].Store(partitions)
	}
	go func() {
		defer producer.Close()
		defer close(l.done)
		l.err = l.run(ctx)
	}()
	return l, nil
}

// toNamedPartition takes another while the client has not yet heard of a new one.
func toNamedPartition(string) func(*kgo.Record, int) int {
	return func(r *kgo.Record, known int) int { return int(r.Partition) % known }
}

func (l *load) stop() error {
	l.stopped.Store(true)
	<-l.done
	return l.err
}

func (l *load) run(ctx context.Context) error {
	var everyone []event
	for id := range int32(customers) {
		everyone = append(everyone, event{topic: customersTopic, key: id})
	}
	err := l.write(ctx, everyone)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for ; err == nil && !l.stopped.Load(); <-ticker.C {
		err = l.tick(ctx)
	}
	return err
}

// tick waits for the broker between the customers and the orders, so that each order has one right revision.
func (l *load) tick(ctx context.Context) error {
	var tables []event
	for range customersPerTick {
		tables = append(tables, event{topic: customersTopic, key: 1 + l.random.Int32N(customers-1)})
	}
	for range accountsPerTick {
		tables = append(tables, l.purchase(accountsTopic, l.random.Int32N(accounts)))
		tables[len(tables)-1].deleted = l.random.IntN(10) == 0
	}
	for i := 0; i < bulkyPerTick && l.bulky.Load() > 0; i++ {
		key := accounts + l.bulky.Add(-1)
		tables = append(tables, event{topic: accountsTopic, key: key, Customer: bulkyCustomer, Amount: 1, Note: bulkyNote})
	}
	for _, key := range l.unpaid {
		tables = append(tables, event{topic: paymentsTopic, key: key})
	}
	if err := l.write(ctx, tables); err != nil {
		return err
	}
	var orders []event
	l.unpaid = nil
	for i := range ordersPerTick {
		key := int32(len(l.history) + i)
		if orders = append(orders, l.purchase(ordersTopic, key)); l.random.IntN(3) > 0 {
			l.unpaid = append(l.unpaid, key)
		}
	}
	return l.write(ctx, orders)
}

func (l *load) purchase(topic string, key int32) event {
	return event{topic: topic, key: key, Customer: 1 + l.random.Int32N(customers-1), Amount: 1 + l.random.Int64N(1_000_000)}
}

// anyPartitioner returns Java's, librdkafka's, or one that ignores the key.
func (l *load) anyPartitioner() func(key []byte, partitions int) int {
	switch l.random.IntN(3) {
	case 0:
		java := kgo.StickyKeyPartitioner(nil).ForTopic("")
		return func(key []byte, n int) int { return java.Partition(&kgo.Record{Key: key}, n) }
	case 1:
		return func(key []byte, n int) int { return int(crc32.ChecksumIEEE(key)) % n }
	default:
		sticky := l.random.IntN(1 << 20)
		return func(_ []byte, n int) int { return sticky % n }
	}
}

// write gives the events their serials and the next record time.
func (l *load) write(ctx context.Context, events []event) error {
	now, partitioner := l.clock.advance(), l.anyPartitioner()
	// A key keeps to one partition within a record time, or its versions would have no order.
	counts := map[string]int{}
	for topic, count := range l.partitions {
		counts[topic] = int(count.Load())
	}
	var records []*kgo.Record
	for _, e := range events {
		if e.time, e.Serial = now, int64(len(l.history)+1); e.topic == customersTopic || e.topic == paymentsTopic {
			e.Revision = e.Serial
		}
		record := &kgo.Record{Topic: l.prefix + e.topic, Key: testbed.IntKey(e.key), Timestamp: time.UnixMilli(now)}
		record.Partition = int32(partitioner(record.Key, counts[e.topic]))
		if !e.deleted {
			record.Value, _ = json.Marshal(e)
		}
		l.history, records = append(l.history, e), append(records, record)
	}
	return l.producer.ProduceSync(ctx, records...).FirstErr()
}
