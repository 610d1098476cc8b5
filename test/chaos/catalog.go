package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/test/testbed"
)

// catalog keeps the streams whose creation has been acknowledged, which the metastore must never lose.
type catalog struct {
	topic   string
	streams []string
}

// create fails if a retry of the statement finds its own stream in the way.
func (c *catalog) create(ctx context.Context, sql *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	name := fmt.Sprint("PROBE_", len(c.streams))
	if _, err := sql.Exec(ctx, fmt.Sprintf("CREATE STREAM %s (amount BIGINT) WITH (KAFKA_TOPIC = '%s', VALUE_FORMAT = 'JSON');", name, c.topic)); err != nil {
		return fmt.Errorf("creating %s: %w", name, err)
	}
	c.streams = append(c.streams, name)
	return nil
}

// inspect adds to a verdict what a coordinator answers wrongly: about the catalog, and to a pull query of the table aggregate.
func (c *catalog) inspect(ctx context.Context, sql *client.Client, input history, v *verdict) error {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	results, err := sql.Exec(ctx, "SHOW STREAMS; SHOW QUERIES;")
	if err != nil {
		return err
	}
	missing := slices.Clone(c.streams)
	for _, listed := range results[0].GetSources().GetSources() {
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == listed.GetSource().GetName() })
	}
	for _, name := range missing {
		v.add(&v.Lost, 1, "the catalog has no stream %s", name)
	}
	if listed := len(results[1].GetQueries().GetQueries()); listed != len(queries) {
		v.add(&v.Wrong, 1, "the catalog has %d queries", listed)
	}

	type holding struct {
		Customer          int32
		N, Serial, Amount int64
	}
	pulled := table{}
	for h, err := range client.Select[holding](ctx, sql, "SELECT customer, n, serial, amount FROM holdings;") {
		if err != nil {
			return err
		}
		pulled[rowKey{id: h.Customer}] = values{N: h.N, Serial: h.Serial, Amount: h.Amount}
	}
	v.checkTotals("a pull query of "+tableSink, input.holdings(), pulled)
	return nil
}
