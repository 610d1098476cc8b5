package sqltest

import (
	"context"
	"slices"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/plan"
)

// positions finds places in a case's topics, whose records are all in partition 0. It has no consumer groups.
type positions map[string]*topic

// Positions implements plan.Environment.
func (e *engine) Positions() plan.Positions { return positions(e.topics) }

func (p positions) Extent(_ context.Context, name string) (plan.Extent, error) {
	partitions := max(p[name].info.Partitions, 1)
	extent := plan.Extent{First: make([]int64, partitions), End: make([]int64, partitions)}
	extent.End[0] = int64(len(p[name].records))
	return extent, nil
}

func (p positions) AtTime(_ context.Context, name string, millis int64) ([]int64, error) {
	return []int64{int64(slices.IndexFunc(p[name].records, func(r record.Record) bool { return r.Time >= millis }))}, nil
}

func (positions) Committed(context.Context, string, string) ([]int64, error) { return nil, nil }

func (positions) Members(context.Context, string) (int, error) { return 0, nil }
