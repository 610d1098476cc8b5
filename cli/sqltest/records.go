package sqltest

import (
	"context"
	"fmt"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// feed passes the case's inputs through the queries.
func (c *jsonCase) feed(ctx context.Context, e *engine) error {
	for next := 0; next < len(c.Inputs); {
		name := c.Inputs[next].Topic
		t := e.topics[name]
		if t == nil || t.layout == nil {
			return fmt.Errorf("input %d: no stream or table has the topic %q", next+1, name)
		}
		run := 1
		for e.shake != nil && next+run < len(c.Inputs) && c.Inputs[next+run].Topic == name {
			run++
		}
		batch := make([]record.Record, e.batchSize(name, run))
		for i := range batch {
			var err error
			if batch[i], err = c.Inputs[next].Encode(ctx, e.registry, t.layout); err != nil {
				return fmt.Errorf("input %d: %w", next+1, err)
			}
			next++
		}
		if err := e.publish(name, batch); err != nil {
			return err
		}
	}
	return e.commit()
}
