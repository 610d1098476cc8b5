package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"slices"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/standalone"
)

// connectToSandbox stands for client.Connect with the address of a `sluice standalone` that has a stream of orders.
func connectToSandbox(ctx context.Context) (c *client.Client, stop func()) {
	var config standalone.Config
	config.Logger = slog.New(slog.DiscardHandler)
	server, err := standalone.Start(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	if c, err = client.Connect([]string{server.Address}); err != nil {
		log.Fatal(err)
	}
	if _, err := c.Exec(ctx, `CREATE STREAM orders (id BIGINT KEY, item STRING, unit_price DECIMAL(8, 2))
		WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON', PARTITIONS = 1);`); err != nil {
		log.Fatal(err)
	}
	return c, func() { _, _ = c.Close(), server.Stop() }
}

func Example() {
	ctx := context.Background()
	c, stop := connectToSandbox(ctx)
	defer stop()

	type Order struct {
		ID        int64
		Item      string
		UnitPrice client.Decimal
	}
	orders := []Order{{1, "lamp", "24.50"}, {2, "cable", "3.00"}, {3, "desk", "180.00"}}
	if _, err := client.Insert(ctx, c, "orders", slices.Values(orders)); err != nil {
		log.Fatal(err)
	}
	for order, err := range client.Select[Order](ctx, c, "SELECT * FROM orders WHERE unit_price > ?", 10) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.Item, order.UnitPrice)
	}
	// Output:
	// lamp 24.50
	// desk 180.00
}

func ExampleClient_Query() {
	ctx := context.Background()
	c, stop := connectToSandbox(ctx)
	defer stop()

	// Once Query has returned, the push query sees every later record.
	rows, err := c.Query(ctx, "SELECT id, UCASE(item) FROM orders EMIT CHANGES")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := c.Exec(ctx, "INSERT INTO orders (id, item) VALUES (?, ?)", 7, "it's a lamp"); err != nil {
		log.Fatal(err)
	}
	for row, err := range rows.All() {
		var id int
		var item string
		if err == nil {
			err = row.Scan(&id, &item)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id, item)
		break // This stops the query.
	}
	// Output: 7 IT'S A LAMP
}

func ExampleInserter() {
	ctx := context.Background()
	c, stop := connectToSandbox(ctx)
	defer stop()

	inserter, err := c.NewInserter(ctx, "orders", "id", "item")
	if err != nil {
		log.Fatal(err)
	}
	for id := range 5000 {
		if err := inserter.Add(id, "cable"); err != nil {
			log.Fatal(err)
		}
	}
	if err := inserter.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(inserter.Written())
	// Output: 5000
}
