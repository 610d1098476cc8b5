package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	partitions = 3
	// A tick writes to the tables and then to the stream, each at a record time of its own.
	tickInterval                   = 50 * time.Millisecond
	customers, accounts            = 24, 200
	ordersPerTick, accountsPerTick = 12, 6
	windowMillis                   = 2000

	// Bulky accounts outgrow the workers' memory. Their customer never changes, so they are not joined again and again.
	bulkyAccounts, bulkyPerTick, bulkyBytes = 1024, 32, 32 << 10
	bulkyCustomer                           = 0
)

// The topics, each of which gets a prefix.
const (
	customersTopic, accountsTopic, ordersTopic = "customers", "accounts", "orders"
	joinSink, foreignKeySink                   = "enriched", "owned"
	windowSink, tableSink                      = "spend", "holdings"
)

var sinkTopics = []string{joinSink, foreignKeySink, windowSink, tableSink}

// queries all cross a shuffle. The window has no grace, as no record is late in its own partition.
const queries = `
SET 'auto.offset.reset' = 'earliest';
CREATE TABLE customers (id INT PRIMARY KEY, revision BIGINT) WITH (KAFKA_TOPIC = '@customers', VALUE_FORMAT = 'JSON');
CREATE TABLE accounts (id INT PRIMARY KEY, serial BIGINT, customer INT, amount BIGINT, note STRING) WITH (KAFKA_TOPIC = '@accounts', VALUE_FORMAT = 'JSON');
CREATE STREAM orders (id INT KEY, serial BIGINT, customer INT, amount BIGINT) WITH (KAFKA_TOPIC = '@orders', VALUE_FORMAT = 'JSON');

CREATE STREAM enriched WITH (KAFKA_TOPIC = '@enriched') AS
  SELECT o.customer, o.serial, o.amount, c.revision FROM orders o JOIN customers c ON o.customer = c.id;
CREATE TABLE owned WITH (KAFKA_TOPIC = '@owned') AS
  SELECT a.id, a.serial, a.amount, a.note, c.revision FROM accounts a JOIN customers c ON a.customer = c.id;
CREATE TABLE spend WITH (KAFKA_TOPIC = '@spend') AS
  SELECT customer, COUNT(*) AS n, SUM(serial) AS serial, SUM(amount) AS amount
  FROM orders WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY customer;
CREATE TABLE holdings WITH (KAFKA_TOPIC = '@holdings') AS
  SELECT customer, COUNT(*) AS n, SUM(serial) AS serial, SUM(amount) AS amount FROM accounts GROUP BY customer;`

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
	history []event
	// now is the record time that it has reached.
	now atomic.Int64
	// bulky makes it add bulky accounts to each tick.
	bulky   atomic.Bool
	stopped atomic.Bool
	// done is closed when it has stopped, and err says why.
	done chan struct{}
	err  error
}

// startLoad creates the topics, and writes to them until stop is called.
func startLoad(ctx context.Context, brokers []string, prefix string, seed uint64) (*load, error) {
	producer, err := testbed.NewProducer(brokers...)
	if err != nil {
		return nil, err
	}
	var topics []string
	for _, topic := range append([]string{customersTopic, accountsTopic, ordersTopic}, sinkTopics...) {
		topics = append(topics, prefix+topic)
	}
	if err := testbed.CreateTopics(ctx, producer, partitions, topics...); err != nil {
		producer.Close()
		return nil, err
	}
	l := &load{prefix: prefix, producer: producer, random: rand.New(rand.NewPCG(seed, 1)), done: make(chan struct{})}
	l.now.Store(time.Now().Truncate(time.Minute).UnixMilli())
	go func() {
		defer producer.Close()
		defer close(l.done)
		l.err = l.run(ctx)
	}()
	return l, nil
}

// statements returns the SQL that reads the load's topics.
func (l *load) statements() string { return strings.ReplaceAll(queries, "@", l.prefix) }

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
	tables := []event{{topic: customersTopic, key: 1 + l.random.Int32N(customers-1)}}
	for range accountsPerTick {
		tables = append(tables, l.purchase(accountsTopic, l.random.Int32N(accounts)))
		tables[len(tables)-1].deleted = l.random.IntN(10) == 0
	}
	for i := 0; i < bulkyPerTick && l.bulky.Load(); i++ {
		key := accounts + int32(len(l.history)+i)%bulkyAccounts
		tables = append(tables, event{topic: accountsTopic, key: key, Customer: bulkyCustomer, Amount: 1, Note: bulkyNote})
	}
	if err := l.write(ctx, tables); err != nil {
		return err
	}
	var orders []event
	for range ordersPerTick {
		orders = append(orders, l.purchase(ordersTopic, l.random.Int32()))
	}
	return l.write(ctx, orders)
}

func (l *load) purchase(topic string, key int32) event {
	return event{topic: topic, key: key, Customer: 1 + l.random.Int32N(customers-1), Amount: 1 + l.random.Int64N(1_000_000)}
}

// write gives the events their serials and the next record time.
func (l *load) write(ctx context.Context, events []event) error {
	now := l.now.Add(tickInterval.Milliseconds() / 2)
	var records []*kgo.Record
	for _, e := range events {
		if e.time, e.Serial = now, int64(len(l.history)+1); e.topic == customersTopic {
			e.Revision = e.Serial
		}
		record := &kgo.Record{Topic: l.prefix + e.topic, Key: testbed.IntKey(e.key), Timestamp: time.UnixMilli(now)}
		if !e.deleted {
			record.Value, _ = json.Marshal(e)
		}
		l.history, records = append(l.history, e), append(records, record)
	}
	return l.producer.ProduceSync(ctx, records...).FirstErr()
}
