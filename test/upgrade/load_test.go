package upgrade

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	partitions = 3
	// tickMillis is a tick's length, by the clock and in record time.
	tickMillis    = 50
	ordersPerTick = 6
	// How many different values each of these has.
	customers, accounts, visitors, shoppers = 8, 200, 300, 2000
	// A payment comes at most this many ticks after its order, which is within the join's window.
	paymentTicks = 80
	// The last orders come this much later than the rest, and so close every earlier window.
	closingMillis = 8000
)

var inputTopics = []string{"regions", "customers", "accounts", "limits", "orders", "payments"}

// event is an input record. All the topics share its fields.
type event struct {
	topic   string
	key     int32
	time    int64
	deleted bool

	Customer int32
	Visitor  int32
	Shopper  int32
	Amount   int64
}

// load writes seeded records in the order of their times, and keeps them.
type load struct {
	producer *kgo.Client
	random   *rand.Rand
	// now is the record time that it has reached.
	now atomic.Int64
	// history is for others to read once run has returned.
	history []event
	orders  int32
	// due has the payments of each tick to come, by its record time.
	due map[int64][]event
}

// newLoad creates the topics and fills the tables.
func newLoad(ctx context.Context, producer *kgo.Client) (*load, error) {
	l := &load{producer: producer, random: rand.New(rand.NewPCG(1, 1)), due: map[int64][]event{}}
	l.now.Store(time.Now().Add(-time.Hour).Truncate(time.Minute).UnixMilli())
	if err := testbed.CreateTopics(ctx, producer, partitions, inputTopics...); err != nil {
		return nil, err
	}
	var rows []event
	for id := range int32(customers) {
		rows = append(rows, l.event("regions", id), l.event("customers", id))
	}
	for id := range int32(accounts) {
		rows = append(rows, l.event("accounts", id))
	}
	return l, l.write(ctx, l.now.Load(), rows)
}

// run writes until stop is closed, and then writes the closing orders.
func (l *load) run(ctx context.Context, stop <-chan struct{}) error {
	ticker := time.NewTicker(tickMillis * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return l.close(ctx)
		case <-ticker.C:
			if err := l.tick(ctx); err != nil {
				return err
			}
		}
	}
}

// tick waits for the broker between the tables and the streams, so that each order has one right customer row.
func (l *load) tick(ctx context.Context) error {
	now := l.now.Add(tickMillis)
	rows := []event{l.event("customers", l.random.Int32N(customers))}
	for _, topic := range []string{"accounts", "accounts", "limits"} {
		row := l.event(topic, l.random.Int32N(accounts))
		row.deleted = l.random.IntN(10) == 0
		rows = append(rows, row)
	}
	if err := l.write(ctx, now-1, rows); err != nil {
		return err
	}
	events := l.due[now]
	delete(l.due, now)
	for range ordersPerTick {
		l.orders++
		events = append(events, l.event("orders", l.orders))
		if at := now + tickMillis*(1+l.random.Int64N(paymentTicks)); l.random.IntN(3) > 0 {
			l.due[at] = append(l.due[at], l.event("payments", l.orders))
		}
	}
	return l.write(ctx, now, events)
}

// close writes enough paid orders to reach every task of every query.
func (l *load) close(ctx context.Context) error {
	var events []event
	for i := range int32(100) {
		l.orders++
		order := l.event("orders", l.orders)
		order.Customer, order.Shopper = i%customers, i
		events = append(events, order, l.event("payments", l.orders))
	}
	return l.write(ctx, l.now.Add(closingMillis), events)
}

func (l *load) event(topic string, key int32) event {
	r := l.random
	return event{topic: topic, key: key, Customer: r.Int32N(customers), Visitor: r.Int32N(visitors), Shopper: r.Int32N(shoppers), Amount: 1 + r.Int64N(1_000_000)}
}

func (l *load) write(ctx context.Context, at int64, events []event) error {
	var records []*kgo.Record
	for _, e := range events {
		e.time = at
		record := &kgo.Record{Topic: e.topic, Key: testbed.IntKey(e.key), Timestamp: time.UnixMilli(at)}
		if !e.deleted {
			record.Value, _ = json.Marshal(e)
		}
		l.history, records = append(l.history, e), append(records, record)
	}
	return l.producer.ProduceSync(ctx, records...).FirstErr()
}
