// Package demo is the sample pipeline of `sluice demo`: a stream of orders, enriched from
// a table of customers and summed by country. It needs only a client of an empty cluster.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
)

//go:embed setup.sql
var setup string

const (
	firstQuery = "SELECT * FROM enriched_orders EMIT CHANGES LIMIT 10;"
	orderEvery = 100 * time.Millisecond
)

// Suggestions are statements to try in the shell while Feed runs.
const Suggestions = `Orders keep arriving. Try these, and stop a query with Ctrl-C:
  SELECT * FROM enriched_orders WHERE amount > 100 EMIT CHANGES;
  SELECT * FROM revenue EMIT CHANGES;
  SELECT * FROM revenue WHERE country = 'Japan';
  EXPLAIN CSAS_ENRICHED_ORDERS_0;`

type customer struct {
	ID                  int
	Name, Country, Tier string
}

var (
	customers = []customer{
		{1, "Harbour Books", "Canada", "gold"},
		{2, "Kite Studio", "Japan", "silver"},
		{3, "Nordlys Cafe", "Norway", "gold"},
		{4, "Acacia Labs", "Kenya", "bronze"},
		{5, "Ponte Bikes", "Brazil", "silver"},
		{6, "Maple Robotics", "Canada", "bronze"},
		{7, "Sora Games", "Japan", "gold"},
	}
	products = []string{"keyboard", "monitor", "desk lamp", "headset", "webcam", "cable"}
)

// Create makes the streams, tables and queries, and fills the table of customers.
func Create(ctx context.Context, c *client.Client) error {
	if _, err := c.Exec(ctx, setup); err != nil {
		return err
	}
	_, err := client.Insert(ctx, c, "customers", slices.Values(customers))
	return err
}

// Feed writes random orders until ctx ends, which is not an error.
func Feed(ctx context.Context, c *client.Client) error {
	orders, err := c.NewInserter(ctx, "orders")
	for id, tick := 1001, time.Tick(orderEvery); err == nil; id++ {
		amount := client.Decimal(fmt.Sprintf("%d.%02d", 5+rand.IntN(195), rand.IntN(100)))
		if err = orders.Add(id, customers[rand.IntN(len(customers))].ID, products[rand.IntN(len(products))], amount); err == nil {
			err = orders.Flush()
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// Show prints the pipeline's SQL to out, and then its first enriched rows through the shell.
func Show(ctx context.Context, s *shell.Shell, out io.Writer) error {
	fmt.Fprintf(out, "%s\n%s\n\n", setup, firstQuery)
	return s.Run(ctx, firstQuery)
}
